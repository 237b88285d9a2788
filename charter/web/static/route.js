// The address is the whole state of a view: #/board?search=jwt&at=120.

export function current() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const [, view, id] = path.split("/");
  return { view: view || "review", id, params: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

// A link to another view, at the same moment.
export function link(path, params = {}) {
  const given = Object.entries({ at: current().params.at, ...params }).filter(([, value]) => value);
  return `#/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
}

// A link to this view, with some parameters changed.
export function here(changes) {
  const { view, id, params } = current();
  return link(id ? `${view}/${id}` : view, { ...params, ...changes });
}

// Go there without a step in the history, as for each letter of a search.
export function adjust(changes) {
  location.replace(here(changes));
}

// Draw the same answer again, after a change that only this page knows of.
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

// Ask the server what has happened.
export function refresh() {
  dispatchEvent(new Event("refresh"));
}
