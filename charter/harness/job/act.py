"""The one place that acts on an outcome."""

from typing import ClassVar

from charter.events.packets import Cause, Verdict
from charter.events.work import Policy
from charter.git.target import Unmovable
from charter.harness.context.job import Job
from charter.harness.gates.submission import Submission
from charter.harness.job.feedback import store_feedback
from charter.harness.landing.land import land
from charter.harness.landing.lock import LandingLock
from charter.harness.landing.publish import publish
from charter.harness.workspace.station import Station
from charter.harness.workspace.worktree import Worktree
from charter.rules import phases
from charter.rules.evidence import Evidence
from charter.rules.findings import Hold
from charter.rules.outcome import Done, Fix, Land, Outcome, outcome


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
        return _record(job, decided, evidence)
    assert isinstance(workspace, Worktree)
    lock.take(workspace.target)
    try:
        return Done(decided.verdict) if _deliver(job, workspace, submission.station, decided.verdict) else None
    except Unmovable as error:
        evidence.findings.append(CannotLand(error.message, error.hint))
        return conclude(job, evidence)


def conclude(job: Job, evidence: Evidence) -> Outcome:
    """For evidence that needs no more gates, and has nothing to land."""
    packet = job.packet()
    return _record(job, outcome(packet, packet.policy or Policy(), evidence), evidence)


def _deliver(job: Job, worktree: Worktree, station: Station, verdict: Verdict) -> bool:
    if job.packet().work.expected_output.type != "pr":
        return land(job, worktree, verdict)
    publish(job, worktree, station, verdict)
    return True


def _record(job: Job, decided: Outcome, evidence: Evidence) -> Outcome:
    assert not isinstance(decided, Land)
    feedback_blob = store_feedback(job.ledger, evidence)
    job.decide(lambda state, packet: phases.conclude(packet, job.request_id, decided, feedback_blob))
    if isinstance(decided, Fix):
        job.step(f"sent back: {phases.in_words(decided.objections)}")
    return decided
