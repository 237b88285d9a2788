// Comments on the lines of a diff. They wait in this browser, through reloads too, until they are sent as one revision.

import { h } from "./dom.js";
import { redraw } from "./route.js";

const storageKey = (card) => `comments on ${card.id} ${card.worked}`;
const stored = (card) => JSON.parse(localStorage.getItem(storageKey(card))) ?? [];
const isAt = (place) => (comment) =>
  comment.file === place.file && comment.line === place.line && comment.removed === place.removed;

export const unsentComments = (card) => stored(card).filter((comment) => comment.text.trim());
export const forgetComments = (card) => localStorage.removeItem(storageKey(card));
export const placeName = ({ file, line, removed }) => `${file}${line ? `:${line}` : ""}${removed ? " (removed)" : ""}`;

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
  function finish(control, text) {
    control.closest(".comment").previousElementSibling.focus();
    if (!text.trim()) save(card, place, null);
    redraw();
  }
  function onkeydown(event) {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    finish(event.target, event.target.value);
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
    h("button.button.quiet", { onclick: ({ target }) => finish(target, "") }, "Remove"),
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
