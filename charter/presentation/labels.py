"""The words and colours for a packet's state and its proof, the same in every view."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from charter import Comment, Packet
from charter.events.packets import RELEASED_BY_APPROVAL, Proof
from charter.findings import PROOF_WORDS, proof_words
from charter.names import some_names

STYLES = {
    "claimed": "cyan",
    "running": "cyan",
    "done": "green",
    "failed": "red",
    "blocked": "yellow",
    "cancelled": "dim",
    "interrupted": "yellow",
}
NAMES_SHOWN = 20
PLACES = {
    "clean_tree": "in a clean tree",
    "checkout": "in the checkout",
    "beside_ignored_files": "beside ignored files",
}


def with_proof(state: tuple[str, str | None], proof: Proof | None) -> tuple[str, str | None]:
    words, style = state
    return ", ".join(filter(None, [words, proof_words(proof)])), style


def proof_explained(proof: str | None, reason: str | None) -> str | None:
    """What stands beside the label "Proof"."""
    return f"untested: {reason}" if proof == "none" else reason


def proof_counts(packets: Iterable[Packet]) -> str:
    counts = Counter(proof_words(packet.proof) for packet in packets)
    return "; ".join(f"{counts[words]} {words}" for words in map(proof_words, PROOF_WORDS) if words in counts)


def proof_note(packet: Packet) -> str:
    """One line to put under `verified`."""
    if not packet.verified:
        return ""
    proof = f"untested: {packet.proof_reason}" if packet.proof == "none" else proof_words(packet.proof)
    return "; ".join(filter(None, [proof, *caveats(packet)]))


def caveats(packet: Packet) -> Iterator[str]:
    if not (packet.verified and (result := packet.result)):
        return
    if any(check.flaky for check in result.verification_result.checks):
        yield "a check passed only on a retry"
    if unconfirmed := sum(met is None for met in result.criteria_met.values()):
        yield "1 criterion is not confirmed" if unconfirmed == 1 else f"{unconfirmed} criteria are not confirmed"
    if result.allowed_changes:
        yield "it changed tests, as " + (
            "its author allowed" if packet.may_change else "its revision or its spec allows"
        )
    if result.same_behaviour and packet.proof == "none":
        yield "its agent says that the behaviour is the same"
    if result.exit_code_only:
        yield "a test check reported no tests, so only its exit code was seen"
    if result.uncovered_files:
        yield f"no check covers {some_of(result.uncovered_files)}"
    if result.second_opinion and result.second_opinion.outcome != "agreed":
        yield result.second_opinion.summary


def state_of(packet: Packet) -> tuple[str, str | None]:
    if packet.phase != "DONE":
        return packet.phase, STYLES.get(packet.status)
    return done_state(verified=packet.verified, recheck_holds=packet.recheck_holds)


def waits_for(packet: Packet) -> str:
    """What a person is to do with a blocked packet."""
    if packet.cause == "question":
        return "has a question"
    if packet.cause == "disagreement":
        return "agents disagree"
    return "ready for review" if packet.cause in RELEASED_BY_APPROVAL else ""


def done_state(*, verified: bool, recheck_holds: bool | None) -> tuple[str, str]:
    """`verified` is what the verdict said. A recheck that failed stands beside it, and does not change it."""
    words, style = ("DONE, verified", "green") if verified else ("DONE, unverified", "yellow")
    return (f"{words}, recheck failed", "red") if recheck_holds is False else (words, style)


def where_checked(checked_in: str | None, sandbox: str | None) -> str:
    """Empty if no check ran, and for a verdict from before Charter recorded this."""
    if checked_in is None:
        return ""
    return f"{PLACES[checked_in]}, " + ("with no sandbox" if sandbox in (None, "off") else f"sandboxed ({sandbox})")


def is_as_added(packet: Packet) -> bool:
    """Whether it has not moved since it was added, so that its reason tells nothing."""
    return packet.phase == "PENDING" and len(packet.phase_history) == 1 and packet.source is None


def reason_of(packet: Packet) -> str:
    """Why it is where it is, if that is news."""
    if packet.owner_died:
        return "its runner died; the next run carries on"
    if packet.phase == "PENDING" and packet.waiting_for:
        names = (f"{each.id} ({'not landed' if each.phase == 'DONE' else each.phase})" for each in packet.waiting_for)
        return "waits for " + ", ".join(names)
    if packet.phase == "DONE" and not packet.needs_person and packet.result and packet.result.unverified_reason:
        return packet.result.unverified_reason
    if packet.rejected_on_target:
        return f"{packet.reason.rstrip('.')}. Its commit is still on the target: revise it, revert it or keep it"
    return "" if is_as_added(packet) else packet.reason


def place_of(comment: Comment) -> str:
    return f"{comment.file}:{comment.line}" if comment.line else comment.file or "the whole work"


def thread_note(packet: Packet) -> str:
    """How it stands in its thread, if it has one."""
    if packet.revises:
        return f"revises {packet.revises}"
    revisions = [f"{each.id} ({each.phase})" for each in packet.thread[1:]]
    return f"revised by {', '.join(revisions)}" if revisions else ""


def some_of(names: Sequence[str]) -> str:
    return some_names(names, NAMES_SHOWN)


def age(timestamp: str, now: str | None = None) -> str:
    """`now` is for a view of the past."""
    end = datetime.fromisoformat(now) if now else datetime.now(UTC)
    return span((end - datetime.fromisoformat(timestamp)).total_seconds())


def span(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(0, int(seconds))}s"


def local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def dollars(cost_usd: float | None) -> str:
    if cost_usd is None:
        return ""
    return f"${cost_usd:.2f}" if cost_usd >= 1 else f"${cost_usd:.4f}"
