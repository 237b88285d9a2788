// Why a packet stands where it does: what a person reads before deciding on it.

import { h } from "./dom.js";
import { commandList, nameList, terminal } from "./parts.js";

export function grounds(card) {
  const { question, reason, held_commands: commands, failure, signing_command } = card;
  if (card.disagreement) return disagreement(card.disagreement);
  return [
    (question || reason) && h("p.reason", question || reason),
    commands.length > 0 && commandList(commands),
    card.phase === "BLOCKED" && whyTestsChanged(card),
    nameList("Tests concerned", card.held_tests),
    nameList("Files concerned", card.held_files),
    failure?.with_originals && h("p.reason", "With the original protected files, this check fails:"),
    failure && terminal(`$ ${failure.command}\n${failure.output}`),
    signing_command && [h("p.none", "The board cannot sign. To approve it:"), commandList([signing_command])],
  ].filter(Boolean);
}

const quoted = (title, text) => text && h("div.names.quoted", h("strong", title), h("blockquote.prose", text));

export const whyTestsChanged = (card) => quoted("Why the agent changed tests", card.changed_tests);

function disagreement({ text, explanation }) {
  return [
    h("p.reason", "A second agent solved this alone, and its test fails on the first one's work. Either may be wrong."),
    terminal(text, { class: "disagreement" }),
    quoted("The first agent explains", explanation),
  ];
}
