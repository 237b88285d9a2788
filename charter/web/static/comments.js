// Comments on the lines of a diff. They wait in this browser, through reloads too, until they are sent as one revision.
// All its tabs share them, so each change starts from what is stored at that moment.

import { h } from "./dom.js";
import { plural } from "./format.js";
import { notice } from "./parts.js";
import { redraw } from "./route.js";

const storageKey = (card) => `comments on ${card.id} ${card.worked}`;
const read = (key) => JSON.parse(localStorage.getItem(key)) ?? [];
const stored = (card) => read(storageKey(card));
const hasText = (comment) => comment.text.trim();
const isAt = (place) => (comment) =>
  comment.file === place.file && comment.line === place.line && comment.removed === place.removed;
const keysOf = (id) => Object.keys(localStorage).filter((key) => key.startsWith(`comments on ${id} `));

export const unsentComments = (card) => stored(card).filter(hasText);
const placeName = ({ file, line, removed }) => `${file}${line ? `:${line}` : ""}${removed ? " (removed)" : ""}`;

addEventListener("storage", redraw);

// What another tab wrote or changed meanwhile was not sent, and stays.
export function forgetComments(card, sent) {
  const wasSent = (comment) => sent.find(isAt(comment))?.text === comment.text;
  const left = unsentComments(card).filter((comment) => !wasSent(comment));
  if (left.length) localStorage.setItem(storageKey(card), JSON.stringify(left));
  else localStorage.removeItem(storageKey(card));
}

// For a dialog that decides on these packets without their comments.
export function unsentWarning(ids) {
  const comments = ids.flatMap(keysOf).flatMap(read).filter(hasText);
  const text = "This does not send them, and no agent has read them. They stay on the packet's page.";
  return (
    comments.length > 0 && [
      notice(h("strong", `${plural(comments.length, "comment")} not sent.`), text),
      commentList(comments),
    ]
  );
}

// Those that no diff shows any more, since the work was redone or can no longer be revised.
export function strandedComments(card) {
  const keys = keysOf(card.id).filter((key) => key !== storageKey(card) || !card.offers.revise);
  const comments = keys.flatMap(read).filter(hasText);
  function discard() {
    keys.forEach((key) => localStorage.removeItem(key));
    redraw();
  }
  return (
    comments.length > 0 && [
      notice(
        h("strong", `${plural(comments.length, "comment")} not sent.`),
        "The work has moved on since you wrote them.",
        h("button.button", { onclick: discard }, "Discard"),
      ),
      commentList(comments),
    ]
  );
}

// A text of null takes the comment away.
function save(card, place, text) {
  const comments = stored(card);
  const index = comments.findIndex(isAt(place));
  comments.splice(index < 0 ? comments.length : index, 1, ...(text === null ? [] : [{ ...place, text }]));
  localStorage.setItem(storageKey(card), JSON.stringify(comments));
}

// What a diff needs to take comments: `start(place, line)` opens one below a line, and `below(place)` draws it.
export function commenting(card) {
  const comments = stored(card);
  return {
    start(place, line) {
      if (!stored(card).some(isAt(place))) save(card, place, "");
      redraw();
      line.nextElementSibling.querySelector("textarea").focus();
    },
    below: (place) => comments.filter(isAt(place)).map(({ text }) => editor(card, place, text)),
  };
}

function editor(card, place, text) {
  function oninput({ target }) {
    const before = unsentComments(card).length;
    save(card, place, target.value);
    if (unsentComments(card).length !== before) redraw();
  }
  // Back to its line. A comment with no text goes.
  function finish(control, isRemoved) {
    control.closest(".comment").previousElementSibling.focus();
    if (isRemoved || !unsentComments(card).some(isAt(place))) save(card, place, null);
    redraw();
  }
  function onkeydown(event) {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    finish(event.target, false);
  }
  const name = placeName(place);
  return h(
    "div.comment",
    { "data-key": name },
    h("textarea", {
      rows: 2,
      value: text,
      placeholder: "What should change here?",
      "aria-label": `Comment on ${name}`,
      oninput,
      onkeydown,
    }),
    h("button.button.quiet", { onclick: ({ target }) => finish(target, true) }, "Remove"),
  );
}

export function commentList(comments) {
  const line = (comment) =>
    h(
      "li",
      h("span.faint", comment.file && h("code", placeName(comment)), comment.author && ` ${comment.author}`),
      comment.quote && h("code.quote", comment.quote),
      h("p.reason", comment.text),
    );
  return comments.length > 0 && h("ul.comments", comments.map(line));
}
