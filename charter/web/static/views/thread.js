// A packet and its revisions as one conversation: what was asked each time, and what came of it.

import { commentList } from "../comments.js";
import { h } from "../dom.js";
import { age, packetLink, panel, pullRequest, statePill } from "../parts.js";
import { proofPill } from "../proof.js";

export function thread(answer) {
  const turn = ({ card, asked, by, created_at, comments, summary }, index) =>
    h(
      "li",
      { "data-key": card.id, "aria-current": card.id === answer.card.id && "true" },
      h(
        "div.meta",
        h(
          "a",
          { href: packetLink(card.id), "data-item": true },
          h("strong", index ? `Revision ${index}` : "First version"),
          " ",
          h("code", card.id),
        ),
        statePill(card),
        proofPill(card),
        pullRequest(card),
        h("span", `asked by ${by} `, age(created_at, answer)),
      ),
      h("p.prose", asked),
      commentList(comments),
      summary && h("blockquote.prose", summary),
    );
  return answer.thread.length > 0 && panel("Thread", h("ol.thread", answer.thread.map(turn)));
}
