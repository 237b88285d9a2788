// Finished work, from which a person takes what they want to a branch.

import { get, post } from "../api.js";
import { ask } from "../ask.js";
import { unsentWarning } from "../comments.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import {
  age,
  empty,
  heading,
  mark,
  notice,
  packetLink,
  pager,
  problem,
  pullRequest,
  stateOf,
  titleOf,
  toneOf,
} from "../parts.js";
import { proofName } from "../proof.js";
import { redraw } from "../route.js";

const WHY = {
  thread: "in the thread of",
  part: "a part of",
  dependency: "needed by",
  overlap: "its lines are changed by",
};

const chosen = new Set();
let branch = localStorage.getItem("branch") ?? "";
let planning = null; // { isBusy } or { error }
let dropped = []; // they were chosen, and are no longer finished

export async function load({ params }) {
  const answer = await get("finished", { ...params, chosen: params.at ? "" : [...chosen].join(",") });
  dropped.push(...answer.withdrawn.filter((id) => chosen.delete(id)));
  return answer;
}

export function render(answer, route, { canAct }) {
  const { items, paging } = answer;
  const text = "Choose finished work for a branch. It is checked as it will stand there.";
  if (!items.length) return [heading("Land"), empty("done", "No work is finished", "It appears here when it is done.")];
  return [
    heading("Land", text, canAct && form(items)),
    dropped.length > 0 && notice(`No longer finished, and so dropped from your choice: ${dropped.join(", ")}.`),
    planning?.error && problem(planning.error),
    h(
      "div.list.panel",
      items.map((card) => row(card, answer, canAct)),
    ),
    pager(paging),
  ];
}

function choose(ids, isChosen) {
  for (const id of ids) isChosen ? chosen.add(id) : chosen.delete(id);
  [planning, dropped] = [null, []];
  redraw();
}

function row(card, answer, canAct) {
  const box = {
    type: "checkbox",
    checked: chosen.has(card.id),
    disabled: !card.has_commit,
    "aria-label": `Choose ${card.id}`,
    "aria-keyshortcuts": "s",
    onchange: ({ target }) => choose([card.id], target.checked),
  };
  const facts = [proofName(card) || stateOf(card), card.signed_off && "signed off", !card.has_commit && "no commit"];
  return h(
    "article.row",
    { "data-key": card.id },
    canAct && h("input", box),
    mark(toneOf(card), stateOf(card)),
    h("a.row-title", { href: packetLink(card.id, { tab: "diff" }), "data-item": true }, titleOf(card)),
    card.taken_to.map((name) => h("span.tag", `taken to ${name}`)),
    pullRequest(card),
    h("span.why.faint", facts.filter(Boolean).join(" · ")),
    h("code", card.id),
    age(card.updated_at, answer),
  );
}

function form(items) {
  const ids = items.filter((card) => card.has_commit).map((card) => card.id);
  const hasAll = chosen.size > 0 && ids.every((id) => chosen.has(id));
  const input = {
    value: branch,
    required: true,
    placeholder: "Branch, such as main",
    "aria-label": "Branch",
    spellcheck: "false",
    oninput: ({ target }) => (branch = target.value.trim()),
  };
  return h(
    "form.tools",
    { onsubmit },
    h(
      "button.button.quiet",
      { type: "button", onclick: () => choose(hasAll ? [...chosen] : ids, !hasAll) },
      hasAll ? "Choose none" : "Choose all",
    ),
    h("input", input),
    h(
      "button.button.primary",
      { disabled: !chosen.size || planning?.isBusy, "aria-keyshortcuts": "l" },
      chosen.size ? `Land ${plural(chosen.size, "packet")}…` : "Land…",
    ),
  );
}

async function onsubmit(event) {
  event.preventDefault();
  const choice = { ids: [...chosen], into: branch };
  planning = { isBusy: true };
  redraw();
  try {
    const plan = await post("plan_landing", choice);
    const hasAll = !plan.picked.length && !plan.created;
    planning = hasAll ? { error: { message: `${plan.branch} has that work already.` } } : null;
    if (!hasAll) askToLand(choice, plan);
  } catch (error) {
    planning = { error };
  }
  redraw();
}

function askToLand(choice, { branch: name, created, picked }) {
  async function send() {
    const landed = await post("land", { ...choice, commits: picked.map((each) => each.original) });
    localStorage.setItem("branch", name);
    chosen.clear();
    dropped = [];
    return landed;
  }
  const line = ({ packet, title, why, needed_by, extra }) =>
    h(
      "li",
      h("code", packet),
      " ",
      title,
      why !== "named" && h("small", { class: extra && "extra" }, `${WHY[why]} ${needed_by}`),
    );
  const extras = picked.filter((each) => each.extra).length;
  const report = ({ commit, verified }) =>
    commit
      ? `${name} is now at ${commit.slice(0, 12)}, ${verified ? "verified" : "unverified"}.`
      : `${name} has that work already.`;
  ask(
    null,
    { title: `Land on ${name}?`, verb: `Land ${plural(picked.length, "commit")}`, report, runsChecks: () => true },
    send,
    h(
      "p",
      created && `${name} is a new branch. `,
      extras > 0 && h("strong", `It must also bring ${plural(extras, "commit")} that you did not choose. `),
      "The branch moves only if the checks pass.",
    ),
    h("ol.picked", picked.map(line)),
    unsentWarning([...new Set(picked.map((each) => each.packet))]),
  );
}
