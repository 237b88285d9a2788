// Shortcuts. Everything can also be reached with Tab.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { backToNow } from "./replay.js";
import { link } from "./route.js";

const HELP = [
  [["1", "…", "7"], "Go to a view"],
  [["/"], "Search the board"],
  [["j", "k"], "Next or previous packet"],
  [["Enter"], "Open it, or comment on a line of its diff"],
  [["a"], "Approve it, or sign it off"],
  [["a", "b"], "When agents disagree: take the first, or the second"],
  [["r"], "Retry it, or answer its question"],
  [["c"], "Request changes to it"],
  [["x"], "Cancel or reject it"],
  [["d"], "Read its diff"],
  [["s"], "Choose it, to approve or land several at once"],
  [["A", "l"], "Approve the chosen ones, or land them"],
  [["↑", "↓", "←", "→"], "Move among the lines of a diff, or the days of a chart"],
  [["Ctrl", "Enter"], "Send a dialog, or run a query"],
  [["Esc"], "Close a dialog, or clear the filters"],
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

let lastItem = -1; // where the focus was, for when an action has taken its packet off the list

const items = () => [...document.querySelectorAll("[data-item]")].filter((item) => item.checkVisibility());
const hasFocus = (item) => (item.closest("article, li") ?? item).contains(document.activeElement);

function moveFocus(step) {
  const all = items();
  const at = all.findIndex(hasFocus);
  const next = at >= 0 ? at + step : lastItem + Math.min(step, 0);
  all[Math.max(0, Math.min(all.length - 1, next))]?.focus();
}

// A control names its own key. On a list, the key goes to the packet that has the focus.
// While the next page loads, a key that is meant for it must not act on this one.
function controlFor(key) {
  const controls = [...document.querySelectorAll("main:not([data-leaving]) [aria-keyshortcuts]")];
  const applies = (control) => control.closest("article")?.contains(document.activeElement) ?? true;
  return controls.find((control) => control.getAttribute("aria-keyshortcuts") === key && applies(control));
}

// Many small things, such as lines, are one stop for Tab. `data-steps` names the keys that move among them.
function stepWithin(group, key) {
  const direction = group.dataset.steps.split(" ").indexOf(key);
  if (direction < 0) return null;
  const steps = [...group.querySelectorAll("[data-step]")].filter((step) => !step.closest("details:not([open])"));
  const at = steps.indexOf(document.activeElement);
  const first = document.activeElement.querySelector("[data-step]");
  return () => (at < 0 ? first : steps[at + (direction ? 1 : -1)])?.focus();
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

function actionFor({ key, target }) {
  const group = target.closest("[data-steps]");
  const control = /^[1-9]$/.test(key) ? document.querySelectorAll("#top nav a")[key - 1] : controlFor(key);
  return (group && stepWithin(group, key)) ?? (control ? () => control.click() : SHORTCUTS[key]);
}

// Only the view scrolls, and a browser scrolls only what holds the focus.
function passScrolling({ key, target }) {
  const scrolls = /^(Page|Arrow)(Up|Down)$|^(Home|End)$/.test(key) || (key === " " && target === document.body);
  if (scrolls && !target.closest("main, input")) document.querySelector("main").focus({ preventScroll: true });
}

addEventListener("focusin", () => {
  if (!document.activeElement.closest("dialog")) lastItem = items().findIndex(hasFocus);
});
addEventListener("hashchange", () => (lastItem = -1));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.target.matches("input:not([type=range], [type=checkbox]), textarea, select")) {
    if (event.key !== "Escape") return;
    event.target.blur();
  }
  passScrolling(event);
  const act = actionFor(event);
  if (act) {
    event.preventDefault();
    act();
  }
});
