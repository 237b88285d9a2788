// Which parts of the spec are built, and which tests say so.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { empty, figure, heading, mark, packetLink, pager, pill, recheckFailed, withCode } from "../parts.js";
import { here } from "../route.js";

const STATES = {
  built: ["done", "Built"],
  claimed: ["unverified", "Claimed"],
  in_progress: ["running", "In progress"],
  failing: ["failed", "Failing"],
  stale: ["blocked", "Stale"],
  unbuilt: ["queued", "Not built"],
};
// Tracing reads every document, so it is not done each second. An edited file moves no seq, so it is done anyway.
const [BUSY_POLL_MS, IDLE_POLL_MS] = [3000, 15_000];

let loadedAt;

export function load({ params }) {
  loadedAt = Date.now();
  return get("specs", params);
}

export const isStale = (answer, status) =>
  Date.now() - loadedAt > (answer.seq === status.seq ? IDLE_POLL_MS : BUSY_POLL_MS);

export function render({ counts, tested, documents, paging, unsynced, problems, hint }, { params }) {
  const top = [
    heading("Spec coverage", params.at ? "The spec as it was last synced before that moment." : resultsOf(tested)),
    problems.length > 0 &&
      h(
        "div.problem",
        problems.map((text) => h("p", text)),
      ),
  ];
  if (!documents.length) return [top, empty("document", "No spec documents", hint ?? "None had been synced.")];
  return [
    top,
    h(
      "div.figures",
      Object.entries(STATES).map(([state, [tone, name]]) =>
        figure([mark(tone), name], count(counts[state]), `of ${plural(sum(counts), "requirement")}`),
      ),
    ),
    unsynced > 0 &&
      h(
        "p.verdict.blocked",
        h("span", withCode(`${plural(unsynced, "change")} not synced: see \`charter spec status\`.`)),
      ),
    h(
      "div.list.panel",
      documents.map((each) => documentRows(each, paging.page)),
    ),
    pager(paging),
  ];
}

const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);
const stateOf = (part) =>
  !part.own_state && part.basis === "informative" ? ["queued", "Informative"] : STATES[part.state];

function resultsOf(tested) {
  if (!tested) return "A requirement is built when a test that is linked to it passes.";
  if (!tested.commit) return "The test results are of uncommitted files.";
  return `The test results are of commit ${tested.commit.slice(0, 8)}${tested.edited ? ", with edits" : ""}.`;
}

function documentRows(part, page) {
  const total = sum(part.counts);
  const share = ([state, [tone]]) =>
    part.counts[state] > 0 && h("span", { class: tone, style: { "flex-grow": part.counts[state] } });
  const { sections } = part;
  const top = Math.min(...(sections ?? []).filter((each) => each.title !== "Introduction").map((each) => each.depth));
  const href = here({ spec: sections ? null : part.ref, page: page > 1 && page });
  return [
    h(
      "a.row.document",
      { href, "data-key": part.ref, "data-item": true, "aria-expanded": String(Boolean(sections)) },
      h("span.row-title", h("strong", part.title), h("span.faint", part.path, part.draft && " · draft")),
      h("span.who.faint", `${part.counts.built ?? 0} of ${total}`),
      h("span.meter", Object.entries(STATES).map(share)),
      h("span.state", pill(...stateOf(part))),
    ),
    sections?.map((section) => sectionRow(section, Math.max(0, section.depth - top))),
    sections && part.cut && h("p.row.section.none", withCode("`charter spec trace` lists the rest.")),
  ];
}

function noteOn(part) {
  if (recheckFailed(part)) return part.verified ? "verified, recheck failed" : "unverified, recheck failed";
  if (["accepted", "acknowledged"].includes(part.basis)) return part.basis;
  return part.packet && !part.verified && "unverified";
}

function sectionRow(part, depth) {
  const [tone, name] = stateOf(part);
  const packets = [...new Set([part.packet, ...part.working].filter(Boolean))].slice(0, 3);
  const note = noteOn(part);
  const row = h(
    "div.row.section",
    { style: { "--depth": depth } },
    mark(tone),
    h("span.row-title", part.title),
    h(
      "span.packets",
      packets.map((id) => h("a", { href: packetLink(id), "data-item": true }, h("code", id))),
    ),
    h("span.state.faint", name, note && `, ${note}`),
  );
  if (!part.text && !part.tests.length) return row;
  const tests = part.tests.map((test) => h("li", mark(...resultOf(test, part)), h("code", test)));
  const none = part.own_state && h("p.faint", "No test is linked.");
  const beside = tests.length ? h("ul", tests) : none;
  return [row, h("div.requirement", { style: { "--depth": depth } }, h("p.wording", part.text), beside)];
}

function resultOf(test, part) {
  if (part.failed_tests.includes(test)) return ["failed", "Failed"];
  return part.tests_not_run.includes(test) ? ["queued", "Not run"] : ["done", "Passed"];
}
