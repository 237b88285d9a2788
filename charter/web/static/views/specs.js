// Which parts of the spec are built, and by which packet.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, plural } from "../format.js";
import { empty, figure, heading, mark, packetLink, pager, pill, recheckFailed, withCode } from "../parts.js";
import { here } from "../route.js";

const STATES = {
  built: ["done", "Built"],
  in_progress: ["running", "In progress"],
  stale: ["unverified", "Stale"],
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

export function render({ counts, documents, paging, unsynced, problems, hint }, { params }) {
  const top = [
    heading(
      "Spec coverage",
      params.at ? "The spec as it was last synced before that moment." : "A stale part has changed since it was built.",
    ),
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
        figure([mark(tone), name], count(counts[state]), `of ${plural(paging.total, "document")}`),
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

function documentRows(part, page) {
  const total = Object.values(part.counts).reduce((a, b) => a + b);
  const share = ([state, [tone]]) =>
    part.counts[state] > 0 && h("span", { class: tone, style: { "flex-grow": part.counts[state] } });
  const { sections } = part;
  const href = here({ spec: sections ? null : part.ref, page: page > 1 && page });
  return [
    h(
      "a.row.document",
      { href, "data-key": part.ref, "data-item": true, "aria-expanded": String(Boolean(sections)) },
      h("span.row-title", h("strong", part.title), h("span.faint", part.path, part.draft && " · draft")),
      h("span.who.faint", `${part.counts.built ?? 0} of ${total}`),
      h("span.meter", Object.entries(STATES).map(share)),
      h("span.state", pill(...STATES[part.state])),
    ),
    sections?.map((section) => sectionRow(section, section.depth - sections[0].depth)),
    sections && part.cut && h("p.row.section.none", withCode("`charter spec trace` lists the rest.")),
  ];
}

function noteOn(part) {
  if (recheckFailed(part)) return part.verified ? "verified, recheck failed" : "unverified, recheck failed";
  if (part.basis && part.basis !== "packet") return part.basis;
  return part.packet && !part.verified && "unverified";
}

function sectionRow(part, depth) {
  const [tone, name] = STATES[part.state];
  const packets = [...new Set([part.packet, ...part.working].filter(Boolean))].slice(0, 3);
  const note = noteOn(part);
  return h(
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
}
