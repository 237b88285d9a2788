// What needs a person, with enough beside each to decide on it.

import { actionButtons, askToApproveAll, isApprovable } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { capital, count, localTime, plural } from "../format.js";
import { grounds } from "../grounds.js";
import {
  age,
  commandList,
  empty,
  heading,
  labels,
  mark,
  packetLink,
  packetRow,
  pager,
  panel,
  pill,
  priority,
  pullRequest,
  recheckFailed,
  stateOf,
  statePill,
  terminal,
  titleOf,
  withCode,
} from "../parts.js";
import { link, redraw } from "../route.js";

const CONCERNS = {
  run_stopped: ["blocked", "Run stopped"],
  run_died: ["failed", "Run died"],
  runner_paused: ["blocked", "Runner paused"],
  stuck: ["blocked", "Stuck"],
};

const chosen = new Set(); // a tick is for a packet as it was then, and goes when that changes
const tickOf = (card) => `${card.id} ${card.updated_at}`;

export const load = ({ params }) => get("review", params);

// A death, or the end of a pause, appends no event.
export const isStale = (answer, status) =>
  answer.seq !== status.seq || JSON.stringify(answer.concerns) !== JSON.stringify(status.concerns);

export function render(answer, route, { canAct }) {
  const { concerns, items, paging, counts, running, finished } = answer;
  const total = paging.total + concerns.total;
  const verb = route.params.at ? "needed" : total === 1 ? "needs" : "need";
  if (!Object.values(counts).some(Boolean)) {
    const start = 'charter add "What to build" --test "how to check it"\ncharter agent --exec --runner claude';
    return [
      heading("Review"),
      empty("board", "No packets yet", "Queue some work, and it appears here as it happens.", terminal(start)),
    ];
  }
  const rows = (cards, trailing, otherwise) =>
    cards.length ? cards.map((card) => packetRow(card, trailing(card))) : h("p.none", otherwise);
  return [
    heading(
      total ? `${plural(total, concerns.total ? "thing" : "packet")} ${verb} you` : "Review",
      "Questions, work to review and failures, most urgent first.",
      canAct && together(items.filter(isApprovable), answer.seq),
    ),
    h(
      "div.split",
      h(
        "div.stack",
        concerns.items.map((each) => concern(each, answer)),
        concerns.total > concerns.items.length && h("p.none", withCode("`charter work` lists the rest.")),
        items.map((card) => item(card, answer, canAct)),
        total === 0 && empty("done", "Nothing needs you", "No work has failed, asked a question or been held."),
        pager(paging),
      ),
      h(
        "aside.stack",
        totals(counts),
        panel(
          "Running",
          rows(running, (card) => h("span.faint", stateOf(card)), "No agent is at work."),
          !running.length &&
            answer.ready > 0 &&
            !route.params.at && [
              h("p.none", `To run the ${plural(answer.ready, "ready packet")}:`),
              commandList([answer.run_command]),
            ],
        ),
        panel(
          "Recently done",
          rows(finished, (card) => h("span.faint", doubt(card) || age(card.updated_at, answer)), "Nothing yet."),
          finished.length > 0 &&
            h("p.none", h("a", { href: link("land") }, "Read finished work, and take it to a branch")),
        ),
      ),
    ),
  ];
}

function doubt(card) {
  if (recheckFailed(card)) return "recheck failed";
  if (!card.verified) return "unverified";
  if (card.outdated_specs.length > 0) return "old spec";
  return card.proof === "none" && "untested";
}

// What needs a person, though no packet has stopped to ask.
function concern({ kind, message, next_command, since, until, packet, title, run }, answer) {
  return h(
    "article.item",
    { "data-key": `${kind} ${packet ?? run}` },
    h(
      "div.meta",
      pill(...(CONCERNS[kind] ?? ["blocked", capital(kind)])),
      h("code", packet ?? run),
      age(since, answer),
    ),
    packet && h("h2", h("a", { href: packetLink(packet), "data-item": true }, title)),
    h("p.reason", capital(message), until && ` It goes on at ${localTime(until)}.`),
    next_command && commandList([next_command]),
  );
}

function choose(cards, isChosen) {
  for (const card of cards) isChosen ? chosen.add(tickOf(card)) : chosen.delete(tickOf(card));
  redraw();
}

function together(cards, seen) {
  const ticked = cards.filter((card) => chosen.has(tickOf(card)));
  const hasAll = ticked.length === cards.length;
  return (
    cards.length > 1 && [
      h("button.button.quiet", { onclick: () => choose(cards, !hasAll) }, hasAll ? "Choose none" : "Choose all"),
      h(
        "button.button.primary",
        { disabled: !ticked.length, "aria-keyshortcuts": "A", onclick: () => askToApproveAll(ticked, seen) },
        ticked.length ? `Approve ${plural(ticked.length, "packet")}…` : "Approve several…",
      ),
    ]
  );
}

function item(card, answer, canAct) {
  const box = {
    type: "checkbox",
    checked: chosen.has(tickOf(card)),
    "aria-label": `Choose ${card.id}`,
    "aria-keyshortcuts": "s",
    onchange: ({ target }) => choose([card], target.checked),
  };
  return h(
    "article.item",
    { "data-key": card.id },
    h(
      "div.meta",
      canAct && isApprovable(card) && answer.items.filter(isApprovable).length > 1 && h("input", box),
      statePill(card),
      h("code", card.id),
      priority(card),
      labels(card),
      pullRequest(card),
      h("span", card.agent),
      card.attempts > 0 && h("span", plural(card.attempts, "attempt")),
      age(card.updated_at, answer),
    ),
    h("h2", h("a", { href: packetLink(card.id), "data-item": true }, titleOf(card))),
    grounds(card),
    h(
      "div.buttons",
      canAct && actionButtons(card, answer.seq),
      card.files_changed > 0 &&
        h("a.button.quiet", { href: packetLink(card.id, { tab: "diff" }), "aria-keyshortcuts": "d" }, "Read the diff"),
    ),
  );
}

function totals(counts) {
  const lanes = Object.entries(counts);
  return panel(
    "All work",
    h(
      "div.meter",
      lanes.map(([lane, number]) => number > 0 && h("span", { class: lane, style: { "flex-grow": number } })),
    ),
    h(
      "div.totals",
      lanes.map(([lane, number]) =>
        h(
          "a.row",
          { href: link("board", { status: lane }) },
          mark(lane),
          h("span.row-title", capital(lane)),
          h("strong", count(number)),
        ),
      ),
    ),
  );
}
