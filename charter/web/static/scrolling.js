// Keeping a reader's place: in a page that they come back to, and at the end of output that grows.

const NEAR_END = 24; // pixels
const places = new Map(); // by address
const scrolledUp = new WeakSet();

export function leave(main, address) {
  const item = document.activeElement.closest("[data-item]")?.getAttribute("href");
  places.set(address, { top: main.scrollTop, item });
}

// Returns whether the reader has been here before.
export function comeBack(main, address) {
  const { top = 0, item } = places.get(address) ?? {};
  main.scrollTo(0, top);
  const items = [...main.querySelectorAll("[data-item]")];
  items.find((each) => item && each.getAttribute("href") === item)?.focus({ preventScroll: true });
  return places.has(address);
}

// Draw, and then show the end of all `data-follow` output, unless the reader had scrolled up in it.
export function following(draw) {
  const outputs = () => document.querySelectorAll("[data-follow]");
  for (const output of outputs()) {
    if (output.scrollHeight - output.scrollTop - output.clientHeight < NEAR_END) scrolledUp.delete(output);
    else scrolledUp.add(output);
  }
  draw();
  for (const output of outputs()) if (!scrolledUp.has(output)) output.scrollTop = output.scrollHeight;
}
