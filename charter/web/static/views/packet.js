// One packet: what was asked, each attempt at it, and what Charter concluded.

import { actionButtons } from "../actions.js";
import { get } from "../api.js";
import { strandedComments } from "../comments.js";
import { h } from "../dom.js";
import { capital, dollars, localTime } from "../format.js";
import { grounds } from "../grounds.js";
import { icon } from "../icons.js";
import { age, labels, mark, packetRow, panel, priority, pullRequest, statePill, toneOf } from "../parts.js";
import { proofPanel, proofPill } from "../proof.js";
import { link } from "../route.js";
import { attempts, showEvidence } from "./attempts.js";
import { thread } from "./thread.js";

const PLACES = {
  clean_tree: "A clean tree",
  checkout: "The checkout",
  beside_ignored_files: "A tree with ignored files",
};

const RELATED = { after: "Comes after", dependants: "Comes before", parent: "Part of", children: "Children" };

export const load = ({ id, params }) => get("packet", { ...params, id: id ?? "" });
export const title = ({ card }) => card.id;
export const isStale = (answer, status) => answer.attempt?.live || answer.seq !== status.seq;

// A link to one tab, such as "Read the diff", opens on it.
export function arrive({ params }) {
  if (params.tab) showEvidence();
}

export function render(answer, route, { canAct }) {
  const { card, packet, related } = answer;
  const instruction = packet.instruction.trim();
  const rest = instruction.startsWith(`${card.title}\n`) ? instruction.slice(card.title.length).trim() : instruction;
  const linked = related.after.length + related.dependants.length > 0;
  return [
    h(
      "div.heading",
      h(
        "div",
        h(
          "div.meta",
          statePill(card),
          proofPill(card),
          h("code", card.id),
          priority(card),
          labels(card),
          pullRequest(card),
        ),
        h("h1", card.title),
        rest !== card.title && h("p.prose", rest),
      ),
      h(
        "div.tools",
        canAct && actionButtons(card, answer.seq),
        linked && h("a.button", { href: link("graph", { focus: card.id }) }, icon("graph"), "Graph"),
      ),
    ),
    h(
      "div.split",
      h(
        "div.stack",
        verdict(card),
        strandedComments(card),
        decisions(answer),
        thread(answer),
        packet.context.notes && panel("Notes", h("p.prose", packet.context.notes)),
        result(answer),
        proofPanel(packet),
        criteria(packet),
        attempts(answer, canAct),
      ),
      h(
        "aside.stack",
        details(answer),
        Object.entries(RELATED).map(
          ([name, label]) =>
            related[name].length > 0 &&
            panel(
              label,
              related[name].map((each) => packetRow(each)),
            ),
        ),
        history(packet),
      ),
    ),
  ];
}

// The agent's report, unless the page has it already as its question, its explanation or in the thread.
function result({ card, packet: { result, thread } }) {
  const text = result?.result_text.trim();
  const isShown = card.question || ((thread.length > 0 || card.disagreement) && text === result?.summary.trim());
  return text && !isShown && panel("Result", h("p.prose", text));
}

// Of verified work, the panel on its proof says more than its reason does.
function verdict(card) {
  const isPlain = card.verified && card.proof && !card.needs_person && !card.outdated_specs.length;
  const lines = isPlain ? [] : grounds(card);
  return lines.length > 0 && h("div.verdict", { class: toneOf(card) }, lines);
}

function decisions(answer) {
  const line = ({ by, what, why, at }) =>
    h("li", h("p", h("strong", by), ` ${what}`), age(at, answer), why && h("blockquote.prose", why));
  return answer.decisions.length > 0 && panel("Decisions", h("ol.decisions", answer.decisions.map(line)));
}

function criteria({ success_criteria: asked, result }) {
  const [met, by] = [
    new Map(Object.entries(result?.criteria_met ?? {})),
    new Map(Object.entries(result?.confirmed_by ?? {})),
  ];
  const line = (text) => {
    const [tone, word] = met.get(text)
      ? ["done", "met"]
      : met.get(text) === false
        ? ["failed", "not met"]
        : ["waiting", "not confirmed"];
    return h("li", mark(tone), h("span", text), h("span.faint", word, by.has(text) && ` · ${by.get(text)}`));
  };
  return asked.length > 0 && panel("Criteria", h("ul.criteria", asked.map(line)));
}

// Agents and reviewers together, as in `charter replay ID`.
function cost({ runs, cost_usd, unknown_cost }) {
  if (unknown_cost === runs) return runs > 0 && "unknown";
  return `${unknown_cost ? "at least " : ""}${dollars(cost_usd)}`;
}

function details({ card, packet, spending, checks, max_attempts }) {
  const { context, expected_output: expected, source } = packet;
  const codes = (values) => values.length > 0 && values.map((value) => h("code", value));
  const specs = (refs) =>
    refs.length > 0 && refs.map((ref) => h("a", { href: link("specs", { spec: ref.split("#")[0] }) }, ref));
  const facts = {
    Agent: packet.agent,
    "Added by": packet.invoked_by,
    "Held by": packet.owner?.name,
    Size: capital(packet.complexity),
    Limit: `${max_attempts} attempts, ${packet.timeout_minutes} min each`,
    Cost: cost(spending),
    Expects: [expected.type, expected.description].filter(Boolean).join(": "),
    Checks: codes(checks.map((check) => check.command)),
    "Checked in": PLACES[packet.result?.checked_in],
    Sandbox: packet.result?.sandbox,
    Specs: specs(packet.specs),
    "Old spec": specs(card.outdated_specs),
    Files: codes([...context.files, ...context.directories]),
    References: codes(context.references),
    Source: source && `${source.tool} ${source.id}`,
    Commit: packet.commit && h("code", packet.commit.slice(0, 12)),
    Branch: packet.published_branch && h("code", packet.published_branch),
    "Pull request": packet.pull_request?.url,
    "Signed off": packet.signed_off_by,
    Next: packet.next_command && h("code", packet.next_command),
  };
  return panel(
    "Details",
    h(
      "dl.facts",
      Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
    ),
  );
}

function history(packet) {
  const entry = ({ phase, timestamp, reason }) =>
    h(
      "li",
      h("strong", capital(phase.toLowerCase())),
      h("time", { datetime: timestamp }, localTime(timestamp, "short")),
      h("p", reason),
    );
  return panel("History", h("ol.history", packet.phase_history.toReversed().map(entry)));
}
