// The dialog behind every action. What it shows does not change while it is open, and it ends with the real outcome.

import { get } from "./api.js";
import { openDialog, toast } from "./dialog.js";
import { h, update } from "./dom.js";
import { grounds } from "./grounds.js";
import { problem, stateOf, statePill } from "./parts.js";
import { refresh } from "./route.js";

const unsent = new Map(); // what was typed into a dialog that was then closed or refused

export function field(label, control, isOptional = true) {
  return h("label.field", h("span", label, isOptional && h("small", " optional")), control);
}

export function choice(label, attributes, note) {
  return h("label.choice", h("input", attributes), h("span", label, note && h("small", note)));
}

export function submitOnCtrlEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
}

// `send(form)` does the action. `done` is its past tense, and `runsChecks` says that it can end in a failure.
// An action on no one packet has a `card` of null, `report(result)` in place of `done`, and perhaps `failure(result)`.
export function ask(card, words, send, ...content) {
  const { title, verb, done, report, failure, kind = "primary", runsChecks = () => false } = words;
  const outcome = h("div.outcome");
  const submit = h("button.button", { class: kind, autofocus: true }, verb);
  const close = h("button.button", { type: "button", onclick: () => dialog.close() }, "Close");
  const draftOf = (control) => `${card?.id} ${title} ${control.name}`;

  function stopAt(now, error) {
    update(outcome, [problem(error), now && h("div.stack", h("p", "It is now ", statePill(now)), grounds(now))]);
    submit.hidden = true;
    close.focus();
    if (!dialog.open) toast(error.message);
  }

  async function refused(error) {
    const now = await cardNow(card);
    if (now && now.updated_at !== card.updated_at) return stopAt(now, error);
    update(outcome, problem(error));
    submit.disabled = false;
    if (!dialog.open) toast(error.message);
  }

  async function succeeded(answers, result) {
    texts.forEach((control) => unsent.delete(draftOf(control)));
    if (failure?.(result)) return stopAt(null, { message: failure(result) });
    const now = runsChecks(answers) && (await cardNow(card));
    if (now && ["failed", "blocked"].includes(now.status))
      return stopAt(now, { message: `${done} ${card.id}, but it did not get through.` });
    dialog.close();
    toast(report?.(result) ?? `${done} ${card.id}${now ? `. ${stateOf(now)}.` : ""}`);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.disabled) return;
    const answers = new FormData(form);
    submit.disabled = true;
    update(outcome, h("p.none", runsChecks(answers) ? "Running the checks…" : "Working…"));
    await send(answers).then((result) => succeeded(answers, result), refused);
    refresh();
  }

  const form = h("form", { onsubmit, onkeydown: submitOnCtrlEnter }, content, outcome, h("div.buttons", close, submit));
  const texts = form.querySelectorAll("textarea, input:not([type])");
  for (const control of texts) {
    control.value = unsent.get(draftOf(control)) ?? control.value;
    control.oninput = () => unsent.set(draftOf(control), control.value);
  }
  const dialog = openDialog(title, card && h("p.subject", statePill(card), h("code", card.id), card.title), form);
  return dialog;
}

async function cardNow(card) {
  const answer = card && (await get("packet", { id: card.id, tab: "checks" }).catch(() => null));
  return answer?.card;
}
