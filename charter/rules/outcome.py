"""The one rule that says what becomes of an attempt. The first row that fits decides.

| The evidence has | And                                                | Outcome |
| ---------------- | -------------------------------------------------- | ------- |
| a Failure        |                                                    | Fail    |
| an Objection     | a person was closing the packet by hand            | Reopen  |
| an Objection     | an attempt is left                                 | Fix     |
| an Objection     |                                                    | Fail    |
| a Hold           |                                                    | Block   |
| no proof         | `ask` or `require`, and it was not yet asked for   | Fix     |
| no proof         | `require`                                          | Block   |
| at most Doubts   | the work is in a worktree                          | Land    |
| at most Doubts   |                                                    | Done    |
"""

from msgspec import Struct

from charter.events.packets import Verdict
from charter.events.work import NEEDS_NO_FILES, Policy
from charter.projections.packets import PacketState
from charter.rules.evidence import Evidence
from charter.rules.findings import Conflict, Divided, Failure, Finding, Hold, Objection
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.proof import NoProof, ProofRequired, ProofWanted, prove_mode
from charter.rules.verdict import verdict, why_unverified


class Done(Struct, frozen=True):
    verdict: Verdict


class Land(Struct, frozen=True):
    """It is Done once its commit is on the target, or is published."""

    verdict: Verdict


class Fix(Struct, frozen=True):
    objections: tuple[Objection, ...]
    attempts_spent: int


class Reopen(Struct, frozen=True):
    """There is no agent to send it back to, so it returns to the queue."""

    objections: tuple[Objection, ...]


class Block(Struct, frozen=True):
    holds: tuple[Hold, ...]  # the first gives the cause
    verdict: Verdict | None


class Fail(Struct, frozen=True):
    findings: tuple[Finding, ...]
    verdict: Verdict
    attempts_spent: int | None = None  # if that is why


Outcome = Done | Land | Fix | Reopen | Block | Fail


def outcome(packet: PacketState, policy: Policy, evidence: Evidence) -> Outcome:
    work = packet.work
    if failures := evidence.found(Failure):
        return Fail(tuple(failures), verdict(work, evidence, "failed"))
    if objections := tuple(evidence.found(Objection)):
        return _objected(packet, evidence, objections)
    holds, lack = evidence.found(Hold), _proof_lacking(packet, policy, evidence)
    if lack and not holds and _may_ask_for_proof(packet, evidence):
        return Fix((ProofWanted(lack),), packet.fix_iteration)
    if lack and prove_mode(work, policy) == "require" and all(hold.cause == "protected" for hold in holds):
        holds.append(ProofRequired(lack))
    if holds:
        has_no_result_yet = isinstance(holds[0], Divided)
        return Block(tuple(holds), None if has_no_result_yet else verdict(work, evidence, "blocked"))
    done = verdict(work, evidence, "done")
    return Land(done) if evidence.must_land else Done(done)


def _objected(packet: PacketState, evidence: Evidence, objections: tuple[Objection, ...]) -> Outcome:
    if evidence.by_hand:
        return Reopen(objections)
    failed = verdict(packet.work, evidence, "failed")
    if not evidence.may_fix:
        return Fail(objections, failed)
    attempts_spent = packet.fix_iteration
    if not all(is_repeated_conflict(packet, each) for each in objections):
        attempts_spent += 1
    if attempts_spent < MAX_ATTEMPTS[packet.work.complexity]:
        return Fix(objections, attempts_spent)
    return Fail(objections, failed, attempts_spent)


def _proof_lacking(packet: PacketState, policy: Policy, evidence: Evidence) -> NoProof | None:
    """If the packet is one that needs a proof. A divided one's children have answered for their own."""
    work = packet.work
    is_report = work.expected_output.type in NEEDS_NO_FILES and not evidence.changes_code
    is_exempt = is_report or evidence.documents_only or not evidence.files
    if prove_mode(work, policy) in ("off", "record") or is_exempt or evidence.is_approved:
        return None
    if why_unverified(work, evidence):
        return NoProof("unverified")
    return evidence.proof if isinstance(evidence.proof, NoProof) else None


def _may_ask_for_proof(packet: PacketState, evidence: Evidence) -> bool:
    """Once, with no attempt spent, and only where a new test could help."""
    could_help = evidence.proof in (NoProof("unnoticed"), NoProof("flaky"))
    return could_help and evidence.may_fix and not packet.asked_for_proof


def is_repeated_conflict(packet: PacketState, finding: Finding) -> bool:
    """An agent that resolved the last conflict and was beaten again has not failed. Each time, other work landed."""
    is_new_conflict = isinstance(finding, Conflict) and finding.is_new
    return is_new_conflict and packet.fix_iteration > 0 and packet.sent_back_for_conflict
