"""The words for a packet's proof, and for what else weakens a `verified`."""

from collections import Counter
from collections.abc import Iterable, Iterator

from charter import Packet

_WORDS = {
    "hidden_test": "proven by a hidden test",
    "given_test": "proven by an existing test",
    "own_test": "proven by the agent's own test",
    "none": "not proven",
}


def proof_words(proof: str | None) -> str:
    """Empty for work that is not DONE, or that is from before proofs."""
    return _WORDS[proof] if proof else ""


def with_proof(state: tuple[str, str | None], proof: str | None) -> tuple[str, str | None]:
    words, style = state
    return ", ".join(filter(None, [words, proof_words(proof)])), style


def proof_explained(proof: str | None, reason: str | None) -> str | None:
    """What stands beside the label "Proof"."""
    return f"none: {reason}" if proof == "none" else reason


def proof_counts(packets: Iterable[Packet]) -> str:
    counts = Counter(proof_words(packet.proof) for packet in packets)
    return "; ".join(f"{counts[words]} {words}" for words in _WORDS.values() if words in counts)


def proof_note(packet: Packet) -> str:
    """One line to put under `verified`."""
    if not packet.verified:
        return ""
    proof = f"not proven: {packet.proof_reason}" if packet.proof == "none" else proof_words(packet.proof)
    return "; ".join(filter(None, [proof, *caveats(packet)]))


def caveats(packet: Packet) -> Iterator[str]:
    if not (packet.verified and (result := packet.result)):
        return
    if any(check.flaky for check in result.verification_result.checks):
        yield "a check passed only on a retry"
    if unconfirmed := sum(met is None for met in result.criteria_met.values()):
        yield "1 criterion is not confirmed" if unconfirmed == 1 else f"{unconfirmed} criteria are not confirmed"
    if result.allowed_changes:
        yield "it changed tests, as " + ("its author allowed" if packet.may_change else "a revision may")
