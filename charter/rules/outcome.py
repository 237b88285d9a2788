"""The one rule that says what becomes of an attempt. The first row that fits decides.

| The evidence has                 | And                                      | Outcome |
| -------------------------------- | ---------------------------------------- | ------- |
| a Failure                        |                                          | Fail    |
| an Objection                     | a person was closing the packet by hand  | Reopen  |
| only a Conflict                  | a person approved the work               | Reopen  |
| an Objection                     | an attempt is left                       | Fix     |
| an Objection                     |                                          | Fail    |
| a finding with a topic           | its agent was not yet asked about that   | Fix     |
| a Hold                           |                                          | Block   |
| at most Doubts and Notes         | the work is in a worktree                | Land    |
| at most Doubts and Notes         |                                          | Done    |

With `prove` at `ask` or `require`, a missing proof is such a topic. With `require` it is a Hold too.
"""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from charter.events.packets import RELEASED_BY_APPROVAL, Cause, RecordedVerdict
from charter.events.work import NEEDS_NO_FILES, PinnedSettings, Prove
from charter.findings import (
    Failure,
    Finding,
    Hold,
    NoProof,
    Objection,
    ProofRequired,
    ProofWanted,
    Why,
    of_kind,
    strongest,
)
from charter.names import some_names
from charter.projections.packets import PacketState
from charter.rules.evidence import Evidence, recorded_verdict, why_unverified
from charter.rules.lifecycle import MAX_ATTEMPTS


class Done(Struct, frozen=True):
    verdict: RecordedVerdict


class Land(Struct, frozen=True):
    """It is Done once its commit is on the target, or is published."""

    verdict: RecordedVerdict


class Fix(Struct, frozen=True):
    reasons: tuple[Finding, ...]
    attempts_spent: int


class Reopen(Struct, frozen=True):
    """There is no agent to send it back to, so it returns to the queue."""

    reasons: tuple[Finding, ...]


class Block(Struct, frozen=True):
    holds: tuple[Hold, ...]  # the first gives the cause
    verdict: RecordedVerdict | None


class Fail(Struct, frozen=True):
    findings: tuple[Finding, ...]
    verdict: RecordedVerdict
    attempts_spent: int | None = None  # if that is why


Outcome = Done | Land | Fix | Reopen | Block | Fail


class Conflict(Objection, frozen=True):
    """The work does not merge with what has landed. `is_new` is false for markers that the agent left in."""

    paths: tuple[str, ...]
    is_new: bool
    branch: str | None = None

    def sentence(self) -> str:
        return f"merge conflict in {some_names(self.paths)}"

    def advice(self) -> str:
        listing = "\n".join(f"- {path}" for path in self.paths[:200])
        return (
            "Other work landed while you worked, and your edits now lie on top of it. Resolve the conflicts in "
            "these files, keeping what both sides meant, and remove every marker. A file with no marker is binary, "
            "or was deleted or moved on one side. It stays in conflict until you write it or delete it. Your own "
            f"version is on the branch {self.branch}.\n\n{listing}"
        )


class Divided(Hold, frozen=True):
    """The architect has added the packet's children, which do its work."""

    cause: ClassVar[Cause] = "children"

    def sentence(self) -> str:
        return "waits for its children"


def outcome(packet: PacketState, evidence: Evidence) -> Outcome:
    work = packet.work
    if failures := of_kind(Failure, evidence.findings):
        return Fail(tuple(failures), recorded_verdict(work, evidence, "failed"))
    holds, lack = of_kind(Hold, evidence.findings), _proof_lacking(packet, evidence)
    questions = [each for each in evidence.findings if _is_yet_to_be_asked(packet, evidence, each)]
    if objections := of_kind(Objection, evidence.findings):
        return _objected(packet, evidence, objections, questions)

    may_be_approved = all(hold.cause in RELEASED_BY_APPROVAL for hold in holds)
    if (
        lack
        and not holds
        and lack.why in _A_TEST_COULD_HELP
        and _is_yet_to_be_asked(packet, evidence, ProofWanted(lack))
    ):
        questions.append(ProofWanted(lack))
    if questions and may_be_approved:
        return Fix(tuple(questions), packet.fix_iteration)
    if lack and prove_mode(packet) == "require" and may_be_approved:
        holds.append(ProofRequired(lack))
    if holds:
        holds.sort(key=lambda hold: (hold.cause in RELEASED_BY_APPROVAL, hold.cause != "disagreement"))
        has_no_result_yet = isinstance(holds[0], Divided)
        return Block(tuple(holds), None if has_no_result_yet else recorded_verdict(work, evidence, "blocked"))
    done = recorded_verdict(work, evidence, "done")
    return Land(done) if evidence.must_land else Done(done)


def prove_mode(packet: PacketState) -> Prove:
    return packet.work.prove or (packet.policy or PinnedSettings()).prove


_A_TEST_COULD_HELP: tuple[Why, ...] = ("unnoticed", "flaky", "weak")


def _objected(
    packet: PacketState, evidence: Evidence, objections: Sequence[Finding], questions: Sequence[Finding]
) -> Outcome:
    only_conflicts = all(isinstance(each, Conflict) for each in objections)
    if evidence.by_hand or (only_conflicts and evidence.is_approved and not evidence.may_fix):
        return Reopen(tuple(objections))
    failed = recorded_verdict(packet.work, evidence, "failed")
    if not evidence.may_fix:
        return Fail(tuple(objections), failed)
    attempts_spent = packet.fix_iteration
    if not all(_is_repeated_conflict(packet, each) for each in objections):
        attempts_spent += 1
    if attempts_spent < MAX_ATTEMPTS[packet.work.complexity]:
        return Fix((*objections, *questions), attempts_spent)
    return Fail(tuple(objections), failed, attempts_spent)


def _is_yet_to_be_asked(packet: PacketState, evidence: Evidence, finding: Finding) -> bool:
    """An agent is asked once about each topic, unless its report has answered already."""
    answered = {"tests": evidence.report.changed_tests, "proof": evidence.report.same_behaviour}
    if finding.topic is None or not evidence.may_fix or evidence.by_hand:
        return False
    return finding.topic not in packet.asked and not answered.get(finding.topic)


def _proof_lacking(packet: PacketState, evidence: Evidence) -> NoProof | None:
    """If the packet is one that needs a proof. A divided one's children have answered for their own."""
    work = packet.work
    is_report = work.expected_output.type in NEEDS_NO_FILES and not evidence.changes_code
    is_exempt = is_report or evidence.documents_only or not evidence.files
    if prove_mode(packet) in ("off", "record") or is_exempt or evidence.is_approved:
        return None
    if why_unverified(work, evidence):
        return NoProof("unverified")
    proof = strongest(evidence.findings)
    return proof if isinstance(proof, NoProof) else None


def _is_repeated_conflict(packet: PacketState, finding: Finding) -> bool:
    """An agent that resolved the last conflict and was beaten again has not failed. Each time, other work landed."""
    is_new_conflict = isinstance(finding, Conflict) and finding.is_new
    return is_new_conflict and packet.fix_iteration > 0 and packet.sent_back_for_conflict
