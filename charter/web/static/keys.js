// Shortcuts. Everything can also be reached with Tab.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { backToNow } from "./replay.js";
import { link } from "./route.js";

const HELP = [
  [["1", "…", "6"], "Go to a view"],
  [["/"], "Search the board"],
  [["j", "k"], "Next or previous packet"],
  [["Enter"], "Open it"],
  [["t"], "Go to the replay slider; the arrow keys move it"],
  [["n"], "Back to now"],
  [["?"], "This list"],
];

export function showKeys() {
  const line = ([keys, text]) => [
    h(
      "dt",
      keys.map((key) => (key === "…" ? key : h("kbd", key))),
    ),
    h("dd", text),
  ];
  const close = h("button.button", { onclick: () => dialog.close() }, "Close");
  const dialog = openDialog("Keyboard shortcuts", h("dl.keys", HELP.map(line)), h("div.buttons", close));
}

function moveFocus(step) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.findIndex(
    (item) => item === document.activeElement || item.closest("article")?.contains(document.activeElement),
  );
  items[Math.max(0, Math.min(items.length - 1, at + step))]?.focus();
}

function search() {
  const focus = () => document.querySelector("input[type=search]")?.focus();
  if (document.querySelector("input[type=search]")) return focus();
  addEventListener("drawn", focus, { once: true });
  location.hash = link("board");
}

const SHORTCUTS = {
  "/": search,
  "?": showKeys,
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  t: () => document.querySelector("#replay input[type=range]")?.focus(),
  n: backToNow,
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (event.target.matches("input:not([type=range]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const tab = /^[1-9]$/.test(event.key) && document.querySelectorAll("#top nav a")[event.key - 1];
  const act = tab ? () => tab.click() : SHORTCUTS[event.key];
  if (act) {
    event.preventDefault();
    act();
  }
});
