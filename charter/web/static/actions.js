// What a person does to a packet. `seen` is the seq that the page showed: a packet that has changed since is refused.

import { post } from "./api.js";
import { ask, choice, field } from "./ask.js";
import { commentList, forgetComments, unsentComments, unsentWarning } from "./comments.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { grounds } from "./grounds.js";
import { packetLink, statePill } from "./parts.js";

const APPROVALS = {
  commands: [
    "Approve",
    "Approve these commands?",
    "Charter will run the commands on this machine, outside any agent's sandbox.",
  ],
  tree: [
    "Approve",
    "Approve this held change?",
    "The checks then run on exactly this tree, and it lands if they pass.",
  ],
  work: ["Sign off", "Sign off this work?", "The ledger records that you accept it."],
};

export function actionButtons(card, seen) {
  const { approve, retry, cancel, revise } = card.offers;
  const button = (label, key, act, kind) =>
    h(
      "button.button",
      { class: kind, "data-key": label, "aria-keyshortcuts": key, onclick: () => act(card, seen) },
      label,
    );
  if (card.disagreement)
    return [
      approve && [
        button("Take the first", "a", askToTake("first")),
        button("Take the second", "b", askToTake("second")),
      ],
      retry && button("Answer", "r", askAnswer),
      cancel && button("Cancel", "x", askCancel, "quiet"),
    ];
  const isSignOff = approve?.subject === "work";
  const [retryLabel, retryDialog] = card.cause === "question" ? ["Answer", askAnswer] : ["Retry", askRetry];
  return [
    approve &&
      !card.signing_command &&
      !(isSignOff && card.signed_off_by_you) &&
      button(APPROVALS[approve.subject][0], "a", askApproval, isSignOff ? null : "primary"),
    retry && !card.rejected_on_target && button(retryLabel, "r", retryDialog, approve ? null : "primary"),
    revise && button("Request changes", "c", askRevision),
    card.rejected_on_target && [button("Revert", "x", askRevert), button("Keep it", "a", askToKeep)],
    cancel && button(card.phase === "DONE" ? "Reject" : "Cancel", "x", askCancel),
  ];
}

const reasonField = () => field("Reason", h("input", { name: "reason", autofocus: true, autocomplete: "off" }));

function askApproval(card, seen) {
  const { subject, tree } = card.offers.approve;
  const [verb, title, text] = APPROVALS[subject];
  const diff = h("a", { href: packetLink(card.id, { tab: "diff" }), onclick: () => dialog.close() }, "Read the diff");
  const dialog = ask(
    card,
    { title, verb, done: subject === "work" ? "Signed off" : "Approved", runsChecks: () => subject === "tree" },
    (form) => post("approve", { ids: [card.id], seen, reason: form.get("reason") }),
    subject !== "work" && grounds(card),
    h("p", text),
    tree && h("p", "Tree ", h("code", tree.slice(0, 12)), " · ", diff),
    unsentWarning([card.id]),
    reasonField(),
  );
}

// Whether it may be approved together with others.
export const isApprovable = (card) =>
  ["commands", "tree"].includes(card.offers.approve?.subject) && !card.signing_command && !card.disagreement;

export function askToApproveAll(cards, seen) {
  const what = plural(cards.length, "packet");
  const covered = (card) =>
    h("li.stack", h("p.subject", statePill(card), h("code", card.id), card.title), grounds(card));
  function failure(now) {
    const stopped = now.filter(({ status }) => ["failed", "blocked"].includes(status)).map(({ id }) => id);
    return stopped.length > 0 && `Approved ${what}, but ${stopped.join(", ")} did not get through.`;
  }
  ask(
    null,
    { title: `Approve ${what}?`, verb: "Approve", report: () => `Approved ${what}.`, failure, runsChecks: () => true },
    (form) => post("approve", { ids: cards.map(({ id }) => id), seen, reason: form.get("reason") }),
    h("ul.covered", cards.map(covered)),
    cards.some((card) => card.offers.approve.subject === "commands") && h("p", APPROVALS.commands[2]),
    cards.some((card) => card.offers.approve.subject === "tree") &&
      h("p", "Each held change lands if its checks pass."),
    reasonField(),
  );
}

const TAKING = {
  first: "The second agent's test is set aside, and the first agent's work lands if its checks pass.",
  second: "The second agent's work and tests take the place of the first's, and are then judged in full.",
};

const askToTake = (which) => (card, seen) =>
  ask(
    card,
    { title: `Take the ${which} agent's work?`, verb: `Take the ${which}`, done: "Approved", runsChecks: () => true },
    (form) => post("approve", { ids: [card.id], seen, reason: form.get("reason"), second: which === "second" }),
    h("p", TAKING[which]),
    reasonField(),
  );

const noteField = (required) =>
  field("Note for the agent", h("textarea", { name: "note", rows: 3, autofocus: true, required }), !required);

function askAnswer(card, seen) {
  const hasChoice = card.offers.keep && card.files_changed > 0 && !card.disagreement;
  const keep = (form) => (hasChoice ? form.get("how") === "keep" : card.offers.keep);
  ask(
    card,
    { title: "Answer the agent", verb: "Send the answer", done: "Answered" },
    (form) => post("retry", { id: card.id, seen, note: form.get("note"), keep: keep(form) }),
    card.disagreement ? grounds(card) : h("blockquote", card.question || card.reason),
    noteField(true),
    hasChoice && waysToRetry(card, "keep", false),
  );
}

function askRetry(card, seen) {
  const onlyChecks = (form) => form.get("how") === "checks";
  const usual = { permission: "keep", landing: "checks", environment: "checks", unrecordable: "checks" }[card.cause];
  ask(
    card,
    { title: "Retry this packet?", verb: "Retry", done: "Retried", runsChecks: onlyChecks },
    (form) => {
      const how = { keep: form.get("how") === "keep", checks_only: onlyChecks(form) };
      return post("retry", { id: card.id, seen, note: form.get("note"), ...how });
    },
    h("blockquote", card.reason),
    noteField(false),
    card.offers.keep && waysToRetry(card, usual ?? "scratch", card.offers.checks_only),
    unsentWarning([card.id]),
  );
}

// Charter never takes edits out of a person's own checkout, so work that was done there cannot start from scratch.
function waysToRetry(card, usual, withChecksOnly) {
  const way = (value, label, note) =>
    choice(label, { type: "radio", name: "how", value, checked: value === usual }, note);
  return h(
    "fieldset",
    { "aria-label": "Where to start" },
    card.edits_in_checkout
      ? way("scratch", "Start again, with its edits still in your checkout", howToUndo(card))
      : way("scratch", "Start from scratch"),
    way("keep", "Go on from its edits"),
    withChecksOnly && way("checks", "Only run the checks again", "No agent runs, so this takes no note."),
  );
}

const howToUndo = (card) => ["To undo them: ", h("code", `charter show ${card.id} --diff | git apply -R`)];

export function askRevision(card, seen) {
  const comments = unsentComments(card);
  async function send(form) {
    await post("revise", { id: card.id, seen, note: form.get("note"), comments });
    forgetComments(card, comments);
  }
  const isOptional = comments.length > 0 || card.phase === "CANCELLED"; // then the agent gets the rejection's reason
  ask(
    card,
    { title: "Request changes", verb: "Queue the revision", done: "Queued a revision of" },
    send,
    h("p", "A new packet goes on from this work, and must pass the same checks."),
    commentList(comments),
    field(
      "What should change",
      h("textarea", { name: "note", rows: 3, autofocus: true, required: !isOptional }),
      isOptional,
    ),
  );
}

function askRevert(card, seen) {
  ask(
    card,
    { title: "Revert this work?", verb: "Land the revert", done: "Reverted", kind: "danger" },
    () => post("cancel", { id: card.id, seen, revert: true }),
    h("p", "A commit that undoes it lands on the target, if the project's checks pass without it."),
  );
}

function askToKeep(card, seen) {
  ask(
    card,
    { title: "Keep this rejected work?", verb: "Keep it", done: "Kept" },
    (form) => post("cancel", { id: card.id, seen, reason: form.get("reason"), keep: true }),
    h("p", "Its commit stays on the target, and the ledger records that you know."),
    reasonField(),
  );
}

function askCancel(card, seen) {
  const [verb, done] = card.phase === "DONE" ? ["Reject work", "Rejected"] : ["Cancel packet", "Cancelled"];
  ask(
    card,
    { title: card.phase === "DONE" ? "Reject this work?" : "Cancel this packet?", verb, done, kind: "danger" },
    (form) => post("cancel", { id: card.id, seen, reason: form.get("reason"), revert: form.has("revert") }),
    h(
      "p",
      card.status === "running" && "Its agent will be stopped. ",
      "Packets that come after it will wait until it is retried and done.",
    ),
    unsentWarning([card.id]),
    card.edits_in_checkout && h("p", "Its edits stay in your checkout. ", howToUndo(card)),
    reasonField(),
    card.offers.revert &&
      choice(
        "Also land a checked revert",
        { type: "checkbox", name: "revert" },
        "Otherwise its commit stays on the target.",
      ),
  );
}
