"""The one place that acts on an outcome."""

from charter.events.packets import Verdict
from charter.events.work import Policy
from charter.git.target import Unmovable
from charter.harness.context import Job
from charter.harness.gates.submission import Submission
from charter.harness.job import reveal
from charter.harness.job.feedback import store_feedback
from charter.harness.landing.land import CannotLand
from charter.harness.landing.lock import LandingLock
from charter.harness.landing.publish import publish
from charter.harness.workspace.worktree import Worktree
from charter.rules import phases
from charter.rules.evidence import Evidence
from charter.rules.findings import Objection
from charter.rules.outcome import Block, Done, Fail, Fix, Land, Outcome, Reopen, outcome


def act(submission: Submission, decided: Outcome) -> Outcome:
    """Returns the outcome that was recorded. Only work that is to be published comes here to Land."""
    job, workspace, evidence = submission.job, submission.workspace, submission.evidence
    if isinstance(decided, Land):
        return _publish(submission, decided.verdict)
    objections = decided.objections if isinstance(decided, Fix | Reopen) else evidence.found(Objection)
    _record(job, decided, store_feedback(submission, objections) if objections else None)
    if isinstance(decided, Done) and submission.hidden and workspace.target is None:
        reveal.write_to_checkout(submission)
    return decided


def conclude(job: Job, evidence: Evidence) -> Outcome:
    """For evidence that needs no more gates, has no objection, and has nothing to land."""
    packet = job.packet()
    decided = outcome(packet, packet.policy or Policy(), evidence)
    assert not isinstance(decided, Land)
    _record(job, decided, None)
    return decided


def _publish(submission: Submission, verdict: Verdict) -> Outcome:
    job, worktree = submission.job, submission.workspace
    assert isinstance(worktree, Worktree)
    if submission.hidden:
        verdict = reveal.add_to_tree(submission)
    try:
        with LandingLock(job.run, job.guard) as lock:
            lock.take(worktree.target)
            publish(job, worktree, submission.station, verdict)
    except Unmovable as error:
        submission.evidence.findings.append(CannotLand(error.message, error.hint))
        return conclude(job, submission.evidence)
    return Done(verdict)


def _record(job: Job, decided: Done | Fix | Reopen | Block | Fail, feedback_blob: str | None) -> None:
    job.decide(lambda state, packet: phases.conclude(packet, job.request_id, decided, feedback_blob))
    if isinstance(decided, Fix):
        job.step(f"sent back: {phases.in_words(decided.objections)}")
