"""Landing: append the intent, move the branch by compare-and-swap, append the outcome."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from charter.events.envelope import Event
from charter.events.packets import Cause, Verdict
from charter.events.requests import LandingAbandoned, LandingFinished, LandingStarted
from charter.git.target import Unmovable
from charter.harness.context import ACTOR, Job, Run
from charter.harness.workspace.commit_message import packet_commit
from charter.harness.workspace.worktree import Worktree
from charter.projections.state import State
from charter.rules import phases
from charter.rules.findings import Hold
from charter.rules.outcome import Done


class CannotLand(Hold, frozen=True):
    cause: ClassVar[Cause] = "landing"
    problem: str
    hint: str

    def sentence(self) -> str:
        return f"{self.problem} {self.hint}"


class Landing(NamedTuple):
    job: Job
    worktree: Worktree
    verdict: Verdict


def land(tip: str, landings: Sequence[Landing]) -> str | None:
    """Put a commit for each on the target, in one move. Returns the new tip, or None if another got there first."""
    intents: list[LandingStarted] = []
    for job, worktree, verdict in landings:
        worktree.stand_on(intents[-1].commit if intents else tip)
        # Made anew, so that its ledger head covers the checks.
        commit = packet_commit(job.ledger, worktree.git, worktree.packet, job.request_id, worktree.base_commit, verdict)
        intents.append(
            LandingStarted(
                **job.ids,
                target=worktree.target.branch,
                old_commit=worktree.base_commit,
                commit=commit,
                run=job.run.id,
                verdict=verdict,
            )
        )

    def fenced(state: State) -> list[LandingStarted]:
        for each in landings:
            each.job.fence(state)
        return intents

    run = landings[0].job.run
    run.ledger.transact(fenced, actor=ACTOR)
    if not carry_out(run, *intents):
        return None
    deletions = "".join(f"delete refs/heads/{each.worktree.branch}\n" for each in landings)
    run.git.run("update-ref", "--stdin", stdin=deletions.encode(), ok=None)
    return intents[-1].commit


def carry_out(run: Run, *intents: LandingStarted) -> bool:
    """Move the target as recorded intents say, and record what came of it."""
    try:
        moved = run.target(intents[0].target).land(intents[0].old_commit, [intent.commit for intent in intents])
    except Unmovable as error:
        record_landing(run, *intents, moved=False, reason=error.message)
        raise
    record_landing(run, *intents, moved=moved, reason="the target moved first")
    return moved


def record_landing(run: Run, *intents: LandingStarted, moved: bool, reason: str) -> None:
    def events_for(state: State, intent: LandingStarted) -> list[Event]:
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

    run.ledger.transact(lambda state: [event for each in intents for event in events_for(state, each)], actor=ACTOR)
