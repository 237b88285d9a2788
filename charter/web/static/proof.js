// What "verified" rests on. A proof says that a test notices the change, and never that the test is a good one.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { mark, nameList, panel } from "./parts.js";

const PROOFS = {
  hidden_test: { tone: "done", name: "Proven by a hidden test" },
  given_test: { tone: "done", name: "Proven by an existing test" },
  own_test: {
    tone: "done",
    name: "Proven by its own test",
    advice: "Read that test, since the agent chose what it expects.",
  },
  none: {
    tone: "unverified",
    name: "No test proves it",
    advice: "So the checks do not show that the change works. Read the diff.",
  },
};

export const proofName = (card) => card.verified && PROOFS[card.proof]?.name;

export function proofPill(card) {
  if (!proofName(card)) return null;
  return h("span.proof.pill", { class: PROOFS[card.proof].tone, title: capital(card.proof_reason) }, proofName(card));
}

export function proofPanel(packet) {
  if (!proofName(packet)) return null;
  const { tone, name, advice } = PROOFS[packet.proof];
  const line = (tone, title, ...text) => h("li", mark(tone), h("span", h("strong", `${title}. `), text));
  return panel(
    "What the checks show",
    h(
      "ul.shown",
      line("done", "Verified", "Charter itself ran the checks on exactly these files, and they passed."),
      line(tone, name, `${capital(packet.proof_reason)}. `, advice),
    ),
    packet.proving_tests.length > 0 && nameList("Proving tests", packet.proving_tests),
  );
}
