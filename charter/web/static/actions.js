// Approve, retry and cancel. Each first shows exactly what it will do, and that does not change while it is open.

import { post } from "./api.js";
import { openDialog, toast } from "./dialog.js";
import { h, update } from "./dom.js";
import { commandList, packetLink, problem } from "./parts.js";
import { refresh } from "./route.js";

const APPROVALS = {
  commands: [
    "Approve",
    "Approve these commands?",
    "Charter will run them on this machine, outside any agent's sandbox.",
  ],
  tree: [
    "Approve",
    "Approve the change to protected files?",
    "These files judge the work. The checks then run on exactly this tree.",
  ],
  work: ["Sign off", "Sign off this work?", "The ledger records that you accept it."],
};

export function actionButtons(card, seen) {
  const { approve, retry, cancel } = card.offers;
  const button = (label, act, kind) =>
    h("button.button", { class: kind, "data-key": label, onclick: () => act(card, seen) }, label);
  return [
    approve && button(APPROVALS[approve.subject][0], askApproval, approve.subject === "work" ? null : "primary"),
    retry && button(card.cause === "question" ? "Answer" : "Retry", askRetry, approve ? null : "primary"),
    cancel && button(card.phase === "DONE" ? "Reject" : "Cancel", askCancel),
  ];
}

function askApproval(card, seen) {
  const { subject, commands, tree } = card.offers.approve;
  const [verb, title, text] = APPROVALS[subject];
  const diff = h("a", { href: packetLink(card.id, { tab: "diff" }), onclick: () => dialog.close() }, "Read the diff");
  const dialog = ask(
    card,
    { title, verb, done: subject === "work" ? "Signed off" : "Approved" },
    (form) => post("approve", { id: card.id, seen, reason: form.get("reason") }),
    h("p", text),
    commands.length > 0 && commandList(commands),
    tree && h("p", "Tree ", h("code", tree.slice(0, 12)), " · ", diff),
    field("Reason", h("input", { name: "reason", autofocus: true, autocomplete: "off" })),
  );
}

function askRetry(card) {
  const usual = { question: "keep", permission: "keep", landing: "checks" }[card.cause] ?? "scratch";
  const { keep, checks_only } = card.offers;
  const choice = (value, label) =>
    h("label.choice", h("input", { type: "radio", name: "how", value, checked: value === usual }), label);
  ask(
    card,
    { title: card.cause === "question" ? "Answer the agent" : "Retry this packet?", verb: "Retry", done: "Retried" },
    (form) => {
      const how = form.get("how");
      return post("retry", {
        id: card.id,
        note: form.get("note"),
        keep: how === "keep",
        checks_only: how === "checks",
      });
    },
    h("blockquote", card.reason),
    field("Note for the agent", h("textarea", { name: "note", rows: 3, autofocus: true })),
    keep &&
      h(
        "fieldset",
        { "aria-label": "Where to start" },
        choice("scratch", "Start from scratch"),
        choice("keep", "Go on from its edits"),
        checks_only && choice("checks", "Only run the checks again"),
      ),
  );
}

function askCancel(card) {
  const [verb, done] = card.phase === "DONE" ? ["Reject work", "Rejected"] : ["Cancel packet", "Cancelled"];
  ask(
    card,
    { title: card.phase === "DONE" ? "Reject this work?" : "Cancel this packet?", verb, done, kind: "danger" },
    (form) => post("cancel", { id: card.id, reason: form.get("reason"), revert: form.has("revert") }),
    h(
      "p",
      card.status === "running" && "Its agent will be stopped. ",
      "Packets that come after it will wait until it is retried and done.",
    ),
    field("Reason", h("input", { name: "reason", autofocus: true, autocomplete: "off" })),
    card.offers.revert &&
      h("label.choice", h("input", { type: "checkbox", name: "revert" }), "Also land a checked revert"),
  );
}

function field(label, control) {
  return h("label.field", h("span", label, h("small", " optional")), control);
}

function ask(card, { title, verb, done, kind = "primary" }, send, ...content) {
  const refusal = h("div.refusal");
  const submit = h("button.button", { class: kind }, verb);
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    update(refusal, h("p.none", "Working…")); // approving a tree runs its checks
    try {
      await send(new FormData(event.target));
      dialog.close();
      toast(`${done} ${card.id}`);
    } catch (error) {
      update(refusal, problem(error));
      submit.disabled = false;
    }
    refresh();
  }
  const close = h("button.button", { type: "button", onclick: () => dialog.close() }, "Close");
  const dialog = openDialog(
    title,
    h("p.subject", h("code", card.id), " ", card.title),
    h("form", { onsubmit }, content, refusal, h("div.buttons", close, submit)),
  );
  return dialog;
}
