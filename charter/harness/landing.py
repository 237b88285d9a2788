"""Moving the target: append the intent, move the branch by compare-and-swap, append the outcome."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import ClassVar

from charter.events.packets import Cause, RecordedVerdict
from charter.events.requests import LandingAbandoned, LandingFinished, LandingStarted
from charter.findings import Hold
from charter.git.target import Target, Unmovable
from charter.harness.commit_message import packet_commit
from charter.harness.context import Job, Run
from charter.names import some_names
from charter.packets.trains import trains
from charter.projections.packets import CLAIMED
from charter.projections.state import Selection, State
from charter.rules.attempts import ACTOR
from charter.rules.outcome import Done

QUIET_SECONDS = 3  # a longer wait for the turn is announced


class CannotLand(Hold, frozen=True):
    cause: ClassVar[Cause] = "landing"
    problem: str
    hint: str

    def sentence(self) -> str:
        return f"{self.problem} {self.hint}"


def land(target: Target, tip: str, results: Sequence[tuple[Job, RecordedVerdict]]) -> bool:
    """Put a commit for each on the target, in one move. False if another got there first."""
    intents: list[LandingStarted] = []
    for job, verdict in results:
        parent = intents[-1].commit if intents else tip
        commit = packet_commit(job.ledger, target.git, job.packet(), job.request_id, parent, verdict)
        intents.append(
            LandingStarted(
                **job.ids, target=target.branch, old_commit=parent, commit=commit, run=job.run.id, verdict=verdict
            )
        )

    def fenced(state: State) -> list[LandingStarted]:
        for job, _ in results:
            job.fence(state)
        return intents

    run = results[0][0].run
    run.ledger.transact(fenced, actor=ACTOR)
    return carry_out(run, *intents)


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
    """Recovery does this too, for a run that died."""
    branches = []
    for intent in intents:
        job = Job(run, intent.packet, intent.request)
        settled: LandingFinished | LandingAbandoned = LandingAbandoned(**job.ids, reason=reason)
        if moved:
            settled = LandingFinished(**job.ids, target=intent.target, commit=intent.commit, revert=intent.revert)
        job.act(Done(intent.verdict) if moved and intent.verdict else None, after=settled, intent=intent)
        if moved and intent.verdict and (workspace := job.request().workspace):
            branches.append(f"delete refs/heads/{workspace.branch}\n")
    if branches:
        run.git.run("update-ref", "--stdin", stdin="".join(branches).encode(), ok=None)


class LandingTurn:
    """The turn to land on a target, among all runs. It only spares repeated checks: landing is safe without it."""

    def __init__(self, run: Run, target: Target) -> None:
        self._run, self._target = run, target
        self._held: ExitStack | None = None
        self._announce_at: float | None = None

    @property
    def is_held(self) -> bool:
        return self._held is not None

    def try_to_take(self) -> bool:
        if self._held is None:
            with ExitStack() as trying:
                if trying.enter_context(self._target.try_lock()):
                    self._held, self._announce_at = trying.pop_all(), None
                    return True
            self._announce_at = self._announce_at or time.monotonic() + QUIET_SECONDS
            if time.monotonic() > self._announce_at:
                self._announce_at = math.inf
                self._run.observer.notice(
                    f"Waiting for {self._holder()}, which has the turn to land on {self._target.branch}."
                )
        return self.is_held

    def release(self) -> None:
        if self._held:
            self._held.close()
        self._held = None

    @contextmanager
    def taken(self, guard: Callable[[], None]) -> Iterator[None]:
        while not self.try_to_take():
            guard()
            time.sleep(0.01)
        try:
            yield
        finally:
            self.release()

    def _holder(self) -> str:
        """A run on this machine says that it has the turn. Of another host, the log tells only that it is at work."""
        run = self._run
        for train in trains(run.ledger):
            if train.landing and train.target == self._target.branch:
                return f"{train.run} (process {train.process})"
        claimed = run.ledger.read(lambda state: state.packets(Selection(phases=CLAIMED)))
        owners = [each.owner for each in claimed if each.owner and each.owner.run not in (None, run.id)]
        names = sorted({f"{owner.run} on {owner.host}" for owner in owners})
        if not names:
            return "another command"
        return names[0] if len(names) == 1 else f"one of {some_names(names)}"
