"""The one place that acts on an outcome."""

from typing import ClassVar

from charter.events.packets import Cause, Verdict
from charter.events.work import Policy
from charter.git.target import Unmovable
from charter.harness.context.job import Job
from charter.harness.gates.submission import Submission
from charter.harness.job import reveal
from charter.harness.job.feedback import store_feedback
from charter.harness.landing.land import land
from charter.harness.landing.lock import LandingLock
from charter.harness.landing.publish import publish
from charter.harness.workspace.worktree import Worktree
from charter.rules import phases
from charter.rules.evidence import Evidence
from charter.rules.findings import Hold, Objection
from charter.rules.outcome import Block, Done, Fail, Fix, Land, Outcome, Reopen, outcome
from charter.rules.verdict import verdict as verdict_of


class CannotLand(Hold, frozen=True):
    cause: ClassVar[Cause] = "landing"
    problem: str
    hint: str

    def sentence(self) -> str:
        return f"{self.problem} {self.hint}"


def act(submission: Submission, decided: Outcome, lock: LandingLock) -> Outcome | None:
    """Returns the outcome that was recorded, or None if the target moved before the work could land."""
    job, workspace, evidence = submission.job, submission.workspace, submission.evidence
    if not isinstance(decided, Land):
        objections = decided.objections if isinstance(decided, Fix | Reopen) else evidence.found(Objection)
        _record(job, decided, store_feedback(submission, objections) if objections else None)
        if isinstance(decided, Done) and submission.hidden and workspace.target is None:
            reveal.write_to_checkout(submission)
        return decided
    assert isinstance(workspace, Worktree)
    lock.take(workspace.target)
    try:
        return _deliver(submission, workspace, decided.verdict)
    except Unmovable as error:
        evidence.findings.append(CannotLand(error.message, error.hint))
        return conclude(job, evidence)


def conclude(job: Job, evidence: Evidence) -> Outcome:
    """For evidence that needs no more gates, has no objection, and has nothing to land."""
    packet = job.packet()
    decided = outcome(packet, packet.policy or Policy(), evidence)
    assert not isinstance(decided, Land)
    _record(job, decided, None)
    return decided


def _deliver(submission: Submission, worktree: Worktree, verdict: Verdict) -> Done | None:
    is_published = submission.packet.work.expected_output.type == "pr"
    if not is_published and worktree.target.tip() != worktree.base_commit:
        return None
    if submission.hidden:
        reveal.add_to_tree(submission)
        verdict = verdict_of(submission.packet.work, submission.evidence, "done")
    if is_published:
        publish(submission.job, worktree, submission.station, verdict)
    elif not land(submission.job, worktree, verdict):
        return None
    return Done(verdict)


def _record(job: Job, decided: Done | Fix | Reopen | Block | Fail, feedback_blob: str | None) -> None:
    job.decide(lambda state, packet: phases.conclude(packet, job.request_id, decided, feedback_blob))
    if isinstance(decided, Fix):
        job.step(f"sent back: {phases.in_words(decided.objections)}")
