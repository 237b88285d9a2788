// What "verified" rests on. A proof says that a test notices the change, and never that the test is a good one.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { mark, nameList, panel } from "./parts.js";

// Only a test that the agent did not write proves its work.
const PROOFS = {
  hidden_test: { tone: "done", name: "Proven by a hidden test" },
  independent_test: { tone: "done", name: "Proven by a second agent's test" },
  given_test: { tone: "done", name: "Proven by an existing test" },
  own_test: {
    tone: "queued",
    name: "Tested by the agent's own test",
    advice: "Read that test, since the agent chose what it expects.",
  },
  none: {
    tone: "unverified",
    name: "Untested",
    advice: "So the checks do not show that the change works. Read the diff.",
  },
};

const OPINIONS = {
  agreed: ["done", "A second agent agrees", "It solved the packet alone, and its tests pass on this work."],
  disagreed: [
    "blocked",
    "A second agent disagrees",
    "It solved the packet alone, and its test failed on the first work.",
  ],
  mended: [
    "unverified",
    "Mended after a second opinion",
    "The agent saw the other's test, which is thus not independent.",
  ],
  none: ["waiting", "No second opinion"],
};

export const proofName = (card) => card.verified && PROOFS[card.proof]?.name;

export function proofPill(card) {
  if (!proofName(card)) return null;
  return h("span.proof.pill", { class: PROOFS[card.proof].tone, title: sentence(card.proof_reason) }, proofName(card));
}

const line = (tone, title, text, names = []) =>
  h("li", mark(tone), h("div", h("strong", `${title}. `), text, nameList("", names)));
const sentence = (text) => text && `${capital(text).replace(/\.$/, "")}. `;

export function proofPanel(packet) {
  if (!packet.result) return null;
  const { exit_code_only: blind, uncovered_files: uncovered, same_behaviour, second_opinion: second } = packet.result;
  const proof = proofName(packet) && PROOFS[packet.proof];
  const [tone, title, text] = OPINIONS[second?.outcome] ?? [];
  const lines = [
    proof && line("done", "Verified", "Charter itself ran the checks on exactly these files, and they passed."),
    proof && line(proof.tone, proof.name, [sentence(packet.proof_reason), proof.advice], packet.proving_tests),
    ...packet.result.requirements.map(({ ref, tests }) =>
      tests.length ? line("done", ref, "These tests passed.", tests) : line("unverified", ref, "No linked test passed."),
    ),
    second && packet.cause !== "disagreement" && line(tone, title, text ?? sentence(second.reason), second.tests),
    blind.length > 0 && line("unverified", "Judged by exit code only", "These checks reported no tests.", blind),
    uncovered.length > 0 && line("unverified", "Not covered", "No check covers these changed files.", uncovered),
    same_behaviour && line("waiting", "Same behaviour", "That is the agent's word, and no check showed it."),
  ].filter(Boolean);
  return lines.length > 0 && panel("What the checks show", h("ul.shown", lines));
}
