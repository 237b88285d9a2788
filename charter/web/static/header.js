// The bar at the top: the views, the theme and the list of keys.

import { h } from "./dom.js";
import { compact } from "./format.js";
import { icon } from "./icons.js";
import { showKeys } from "./keys.js";
import { current, link } from "./route.js";

const TABS = {
  review: "Review",
  board: "Board",
  graph: "Graph",
  specs: "Specs",
  charts: "Charts",
  sql: "SQL",
  land: "Land",
};
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", (root.dataset.theme = next === system ? "" : next));
}

export const needsYou = ({ needs_person = 0, concerns }) => needs_person + (concerns?.total ?? 0);

export function header(status) {
  const { view, params } = current();
  const tab = ([name, label]) =>
    h(
      "a",
      { href: link(name), "aria-current": name === view && "page" },
      label,
      name === "review" && !params.at && needsYou(status) > 0 && h("span.badge", compact(needsYou(status))),
    );
  const tool = (name, label, onclick) =>
    h("button.button.quiet", { class: `for-${name}`, "aria-label": label, title: label, onclick }, icon(name));
  return [
    h("button.skip.button", { onclick: () => document.getElementById("view").focus() }, "Skip to the content"),
    h(
      "div.brand",
      h("img", { src: new URL("logo.svg", import.meta.url), alt: "" }),
      h("strong", "Charter"),
      h("span", status.project),
    ),
    h("nav.tabs", { "aria-label": "Views" }, Object.entries(TABS).map(tab)),
    h(
      "div.tools",
      status.read_only && h("span.pill", "Read-only"),
      tool("keys", "Keyboard shortcuts", showKeys),
      tool("theme", "Switch between light and dark", switchTheme),
    ),
  ];
}
