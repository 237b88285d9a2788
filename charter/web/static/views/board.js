// Every packet by phase: the top of each lane, or one lane as a list in pages.

import { get } from "../api.js";
import { h } from "../dom.js";
import { capital, count, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  age,
  empty,
  heading,
  labels,
  mark,
  packetLink,
  packetRow,
  pager,
  priority,
  recheckFailed,
  stateOf,
  titleOf,
  toneOf,
} from "../parts.js";
import { proofName } from "../proof.js";
import { adjust, here, link } from "../route.js";
import { trains } from "./train.js";

const TYPING_MS = 150;
let typing;

export const load = ({ params }) => get("board", params);

const isFiltered = (params) => params.search || params.agent || params.priority || params.label || params.status;

export function render(answer, { params }, { status }) {
  const filtered = isFiltered(params);
  const total = answer.paging?.total ?? Object.values(answer.counts).reduce((a, b) => a + b);
  const top = heading("Board", `${plural(total, "packet")}${filtered ? " found" : ""}`, filters(answer, params));
  if (total) return [top, !params.at && trains(status), answer.lanes ? lanes(answer) : list(answer)];
  return [
    top,
    filtered
      ? empty("search", "No packet matches", "The search looks for every word, in titles, labels, instructions and ids.")
      : empty("board", "No packets yet", 'Queue one with `charter add "What to build"`.'),
  ];
}

function filters(answer, params) {
  const shownLabels = (answer.items ?? Object.values(answer.lanes).flat()).flatMap((card) => card.labels).sort();
  const choice = (name, any, values, label = (value) => value) =>
    h(
      "select",
      {
        "data-key": name,
        "aria-label": capital(name),
        onchange: ({ target }) => (location.hash = here({ [name]: target.value, page: null })),
      },
      h("option", { value: "" }, any),
      [...new Set([...values, params[name] || values[0]])].map((value) =>
        h("option", { value, selected: value === params[name] }, label(value)),
      ),
    );
  function oninput({ target }) {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && adjust({ search: target.value, page: null }), TYPING_MS);
  }
  function onkeydown({ key, target }) {
    if (key === "Enter") target.blur();
    if (key !== "Escape") return;
    clearTimeout(typing);
    target.value = "";
  }
  return [
    h(
      "label.search",
      icon("search"),
      h("input", {
        type: "search",
        placeholder: "Search",
        "aria-label": "Search",
        value: params.search ?? "",
        oninput,
        onkeydown,
      }),
      h("kbd", "/"),
    ),
    choice("status", "Any status", Object.keys(answer.counts), capital),
    choice("agent", "Any agent", answer.agents),
    choice("priority", "Any priority", ["P0", "P1", "P2"]),
    (params.label || shownLabels.length > 0) && choice("label", "Any label", shownLabels),
    isFiltered(params) &&
      h("a.button.quiet", { href: link("board"), "aria-keyshortcuts": "Escape" }, "Clear the filters"),
  ];
}

function lanes(answer) {
  const lane = ([name, cards]) => {
    const [total, href] = [answer.counts[name], here({ status: name })];
    return h(
      "section.lane",
      { "data-key": name, "aria-label": capital(name) },
      h("h2", h("a", { href }, mark(name), capital(name), h("span.faint", count(total)))),
      cards.length ? cards.map((each) => card(each, answer)) : h("p.none", "None"),
      h("a.all.button.quiet", { href, class: total > cards.length && "cut" }, `Show all ${count(total)}`),
    );
  };
  return h(
    "div.lanes",
    Object.entries(answer.lanes)
      .filter(([name, cards]) => cards.length || name !== "cancelled")
      .map(lane),
  );
}

// What stands against finished work, if anything does.
function doubt(packet) {
  if (packet.status !== "done") return false;
  if (recheckFailed(packet)) return packet.verified ? "Verified, recheck failed" : "Unverified, recheck failed";
  return !packet.verified && "Unverified";
}

function card(packet, answer) {
  const tone = toneOf(packet);
  const state = doubt(packet) || (["running", "blocked", "held"].includes(tone) && stateOf(packet));
  const saidByState =
    packet.owner_died ||
    recheckFailed(packet) ||
    ["commands", "disagreement"].includes(packet.cause) ||
    tone === "held";
  const note =
    !saidByState && (!["done", "queued"].includes(tone) || packet.outdated_specs.length > 0) && packet.reason;
  return h(
    "a.card",
    { href: packetLink(packet.id), "data-key": packet.id, "data-item": true },
    h("div.meta", mark(tone, stateOf(packet)), h("code", packet.id), priority(packet)),
    h("h3", titleOf(packet)),
    (state || note) && h("p", state && h("strong", { class: tone }, state), state && note && " · ", note),
    proofName(packet) && h("p", proofName(packet)),
    h(
      "div.meta",
      h("span", packet.agent),
      labels(packet),
      packet.attempts > 1 && h("span", plural(packet.attempts, "attempt")),
      age(packet.updated_at, answer),
    ),
  );
}

function list(answer) {
  const row = (packet) =>
    packetRow(
      packet,
      labels(packet),
      h(
        "span.why.faint",
        doubt(packet) && `${doubt(packet)} · `,
        proofName(packet) || packet.reason || stateOf(packet),
      ),
      h("code", packet.id),
      priority(packet),
      h("span.who.faint", packet.agent),
      age(packet.updated_at, answer),
    );
  return [h("div.list.panel", answer.items.map(row)), pager(answer.paging)];
}
