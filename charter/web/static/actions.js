// What a person does to a packet. `seen` is the seq that the page showed: a packet that has changed since is refused.

import { post } from "./api.js";
import { ask, choice, field } from "./ask.js";
import { commentList, forgetComments, unsentComments } from "./comments.js";
import { h } from "./dom.js";
import { commandList, nameList, packetLink } from "./parts.js";

const APPROVALS = {
  commands: [
    "Approve",
    "Approve these commands?",
    "Charter will run them on this machine, outside any agent's sandbox.",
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
  const isSignOff = approve?.subject === "work";
  return [
    approve &&
      !card.signing_command &&
      !(isSignOff && card.signed_off_by_you) &&
      button(APPROVALS[approve.subject][0], "a", askApproval, isSignOff ? null : "primary"),
    retry &&
      !card.rejected_on_target &&
      button(card.cause === "question" ? "Answer" : "Retry", "r", askRetry, approve ? null : "primary"),
    revise && button("Request changes", "c", askRevision),
    card.rejected_on_target && [button("Revert", "x", askRevert), button("Keep it", "a", askToKeep)],
    cancel && button(card.phase === "DONE" ? "Reject" : "Cancel", "x", askCancel),
  ];
}

const reasonField = () => field("Reason", h("input", { name: "reason", autofocus: true, autocomplete: "off" }));

function askApproval(card, seen) {
  const { subject, commands, tree } = card.offers.approve;
  const [verb, title, text] = APPROVALS[subject];
  const diff = h("a", { href: packetLink(card.id, { tab: "diff" }), onclick: () => dialog.close() }, "Read the diff");
  const dialog = ask(
    card,
    { title, verb, done: subject === "work" ? "Signed off" : "Approved", runsChecks: () => subject === "tree" },
    (form) => post("approve", { id: card.id, seen, reason: form.get("reason") }),
    subject === "tree" && h("blockquote", card.reason),
    h("p", text),
    commands.length > 0 && commandList(commands),
    card.held_tests.length > 0 && nameList("Tests concerned", card.held_tests),
    tree && h("p", "Tree ", h("code", tree.slice(0, 12)), " · ", diff),
    reasonField(),
  );
}

function askRetry(card, seen) {
  const isQuestion = card.cause === "question";
  const [title, verb, done] = isQuestion
    ? ["Answer the agent", "Send the answer", "Answered"]
    : ["Retry this packet?", "Retry", "Retried"];
  const onlyChecks = (form) => form.get("how") === "checks";
  ask(
    card,
    { title, verb, done, runsChecks: onlyChecks },
    (form) => {
      const how = { keep: form.get("how") === "keep", checks_only: onlyChecks(form) };
      return post("retry", { id: card.id, seen, note: form.get("note"), ...how });
    },
    h("blockquote", card.question || card.reason),
    field("Note for the agent", h("textarea", { name: "note", rows: 3, autofocus: true })),
    card.offers.keep && waysToRetry(card),
  );
}

// Charter never takes edits out of a person's own checkout, so work that was done there cannot start from scratch.
function waysToRetry(card) {
  const askedBeforeEditing = card.cause === "question" && !card.files_changed;
  if (askedBeforeEditing) return h("input", { type: "hidden", name: "how", value: "keep" }); // it goes on where it was
  const usual = { question: "keep", permission: "keep", landing: "checks" }[card.cause] ?? "scratch";
  const way = (value, label, note) =>
    choice(label, { type: "radio", name: "how", value, checked: value === usual }, note);
  return h(
    "fieldset",
    { "aria-label": "Where to start" },
    card.edits_in_checkout
      ? way("scratch", "Start again, with its edits still in your checkout", howToUndo(card))
      : way("scratch", "Start from scratch"),
    way("keep", "Go on from its edits"),
    card.offers.checks_only && way("checks", "Only run the checks again"),
  );
}

const howToUndo = (card) => ["To undo them: ", h("code", `charter show ${card.id} --diff | git apply -R`)];

export function askRevision(card, seen) {
  const comments = unsentComments(card);
  async function send(form) {
    await post("revise", { id: card.id, seen, note: form.get("note"), comments });
    forgetComments(card);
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
