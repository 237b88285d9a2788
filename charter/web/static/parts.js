// Pieces that several views use.

import { h } from "./dom.js";
import { ago, capital, count, localTime } from "./format.js";
import { icon } from "./icons.js";
import { current, here, link } from "./route.js";

const READY_FOR_REVIEW = ["protected", "proof", "approvals", "secret"];
const CAUSES = {
  ...Object.fromEntries(READY_FOR_REVIEW.map((cause) => [cause, "Ready for review"])),
  commands: "Commands held",
  question: "Has a question",
  disagreement: "Agents disagree",
  permission: "Needs a permission",
  deferred: "Deferred",
  landing: "Could not land",
  environment: "Could not be checked",
  unrecordable: "Could not be recorded",
  children: "Waits for its children",
};

// `verified` is what the verdict said, and a later recheck stands beside it.
export const recheckFailed = (card) => card.recheck_holds === false;

// The name of a packet's icon and colour.
export function toneOf(card) {
  if (card.owner_died || card.rejected_on_target) return "blocked";
  if (READY_FOR_REVIEW.includes(card.cause)) return "held";
  if (card.status === "done" && recheckFailed(card)) return "failed";
  if (card.status === "done") return card.verified ? "done" : "unverified";
  if (card.status === "queued") return card.ready ? "queued" : "waiting";
  return card.status === "claimed" ? "running" : card.status;
}

export function stateOf(card) {
  if (card.owner_died) return "Runner died";
  if (card.rejected_on_target) return "Rejected, still on the target";
  if (card.status === "queued") return card.ready ? "Ready" : "Waiting";
  return CAUSES[card.cause] ?? capital(card.state.toLowerCase());
}

export const mark = (tone, label) =>
  h("span.mark", { class: tone, role: label && "img", "aria-label": label }, icon(tone));
export const pill = (tone, text) => h("span.pill", { class: tone }, icon(tone), text);
export const statePill = (card) => pill(toneOf(card), stateOf(card));
export const priority = (card) => h("span.priority", { class: card.priority }, card.priority);
export const labels = (card) => card.labels.map((label) => h("span.tag.label", label));
export const packetLink = (id, params) => link(`packets/${id}`, params);

// In a replay, ages count from the moment shown.
export function age(timestamp, shown) {
  const now = current().params.at ? new Date(shown.ts) : new Date();
  return h("time", { datetime: timestamp, title: localTime(timestamp) }, ago(timestamp, now));
}

// A revision's own title is the reviewer's note, which seldom names the work.
export const titleOf = (card) =>
  card.revises ? [h("span.tag", "Revision"), card.title.replace(/^Revise: /, "")] : card.title;

export function packetRow(card, ...trailing) {
  return h(
    "a.row",
    { href: packetLink(card.id), "data-key": card.id, "data-item": true },
    mark(toneOf(card), stateOf(card)),
    h("span.row-title", titleOf(card)),
    trailing,
  );
}

// The address comes from the forge, so only a web address becomes a link.
export function pullRequest({ pull_request: pull }) {
  if (!pull) return null;
  const href = /^https?:\/\//i.test(pull.url) && pull.url;
  return h(
    "a.pull-request",
    { href, target: "_blank", rel: "noreferrer", title: pull.url },
    `Pull request, ${pull.state}`,
  );
}

// Text in which `backticks` mark commands, as in Charter's hints.
export function withCode(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

export function empty(iconName, title, text, ...more) {
  return h("div.empty", h("span.empty-icon", icon(iconName)), h("h2", title), h("p", withCode(text)), more);
}

export function problem(error) {
  return h("div.problem", { role: "alert" }, h("strong", error.message), error.hint && h("p", withCode(error.hint)));
}

export function heading(title, subtitle, ...tools) {
  return h(
    "div.heading",
    h("div", h("h1", title), subtitle && h("p", subtitle)),
    tools.length > 0 && h("div.tools", tools),
  );
}

export function panel(title, ...content) {
  return h("section.panel", { "data-key": title }, h("h2", title), content);
}

export function figure(label, value, note) {
  return h("div.figure", h("span", label), h("strong", value), note && h("small", note));
}

export function pager({ page, size, total }) {
  if (total <= size) return null;
  const step = (to, name, label) =>
    h(
      "a.button",
      { href: to >= 1 && (to - 1) * size < total && here({ page: to }), "aria-label": label, role: "link" },
      icon(name),
    );
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span", `${count((page - 1) * size + 1)}–${count(Math.min(page * size, total))} of ${count(total)}`),
    step(page - 1, "back", "Previous page"),
    step(page + 1, "next", "Next page"),
  );
}

// A command's output, without the escape sequences that would have coloured it. A progress bar gets a line a step.
export function terminal(text, attributes = {}) {
  return h(
    "pre.terminal",
    { tabindex: 0, ...attributes },
    // eslint-disable-next-line no-control-regex -- an escape sequence starts with one
    text.replace(/\x1b\[[0-9;]*[mK]/g, "").replace(/\r\n?/g, "\n"),
  );
}

export const commandList = (commands) =>
  h(
    "ul.commands",
    commands.map((command) => h("li", h("code", command))),
  );

const MAX_NAMES = 12;

export function nameList(title, names) {
  const list = (some) =>
    h(
      "ul",
      some.map((name) => h("li", h("code", name))),
    );
  const more = names.slice(MAX_NAMES);
  return (
    names.length > 0 &&
    h(
      "div.names",
      { "data-key": title },
      h("strong", title),
      list(names.slice(0, MAX_NAMES)),
      more.length > 0 && h("details", h("summary.faint", `and ${count(more.length)} more`), list(more)),
    )
  );
}

// Something that holds for the whole page, such as that it is out of date.
export const notice = (...content) => h("div.notice", { role: "note" }, content);

export function table(headers, rows, numeric = []) {
  const cell = (tag) => (value, index) => h(tag, { class: numeric[index] ? "number" : null }, value);
  return h(
    "div.table",
    { tabindex: 0 },
    h(
      "table",
      h("thead", h("tr", headers.map(cell("th")))),
      h(
        "tbody",
        rows.map((row) => h("tr", row.map(cell("td")))),
      ),
    ),
  );
}
