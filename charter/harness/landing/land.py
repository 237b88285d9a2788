"""Landing: append the intent, move the branch by compare-and-swap, append the outcome."""

from charter.events.envelope import Event
from charter.events.packets import Verdict
from charter.events.requests import LandingAbandoned, LandingFinished, LandingStarted
from charter.git.target import Unmovable
from charter.harness.context.job import Job
from charter.harness.context.run import ACTOR, Run
from charter.harness.workspace.worktree import Worktree
from charter.projections.state import State
from charter.rules import phases
from charter.rules.outcome import Done


def land(job: Job, worktree: Worktree, verdict: Verdict) -> bool:
    """False if the target has moved since the checks, which must then run again."""
    assert verdict.tree
    if worktree.target.tip() != worktree.base_commit:
        return False
    intent = LandingStarted(
        **job.ids,
        target=worktree.target.branch,
        old_commit=worktree.base_commit,
        commit=worktree.commit(job.request_id, verdict.tree),  # made anew, so that its ledger head covers the checks
        run=job.run.id,
        verdict=verdict,
    )
    job.record(intent)
    if landed := carry_out(job.run, intent):
        worktree.git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", ok=None)
    return landed


def carry_out(run: Run, intent: LandingStarted) -> bool:
    """Move the target as a recorded intent says, and record what came of it."""
    try:
        moved = run.target(intent.target).land(intent.old_commit, intent.commit)
    except Unmovable as error:
        record_landing(run, intent, moved=False, reason=error.message)
        raise
    record_landing(run, intent, moved=moved, reason="the target moved first")
    return moved


def record_landing(run: Run, intent: LandingStarted, *, moved: bool, reason: str) -> None:
    def decide(state: State) -> list[Event]:
        packet = state.packet(intent.packet)
        if packet.landing is None or packet.landing.commit != intent.commit:
            return []  # another run's recovery was quicker
        if not moved:
            return [LandingAbandoned(packet=packet.id, request=intent.request, reason=reason)]
        finished = LandingFinished(
            packet=packet.id, request=intent.request, target=intent.target, commit=intent.commit, revert=intent.revert
        )
        if (verdict := intent.verdict) is None:
            return [finished]
        return [finished, *phases.conclude(packet, intent.request, Done(verdict))]

    run.ledger.transact(decide, actor=ACTOR)
