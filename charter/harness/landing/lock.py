"""The turn to land on a target, among all runs. It only spares repeated checks: landing is safe without it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from charter.git.target import Target
from charter.harness.context import Run
from charter.packets.trains import trains
from charter.projections.packets import CLAIMED
from charter.projections.state import Selection
from charter.rules.names import some_names

QUIET_SECONDS = 3  # a longer wait is announced


class LandingLock:
    """Once taken it is held to the end of the block, so work that must be checked again is not overtaken twice."""

    def __init__(self, run: Run, guard: Callable[[], None]) -> None:
        self._run = run
        self._guard = guard
        self._held: ExitStack | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        if self._held:
            self._held.close()
            self._held = None

    def take(self, target: Target) -> None:
        announce_at: float | None = time.monotonic() + QUIET_SECONDS
        while not self._held:
            with ExitStack() as trying:
                if trying.enter_context(target.try_lock()):
                    self._held = trying.pop_all()
                    return
            if announce_at and time.monotonic() > announce_at:
                announce_at = None
                holder = _holder(self._run, target)
                self._run.observer.notice(f"Waiting for {holder}, which has the turn to land on {target.branch}.")
            self._guard()
            time.sleep(0.01)


def _holder(run: Run, target: Target) -> str:
    """A run on this machine says that it has the turn. Of another host, the log tells only that it is at work."""
    for train in trains(run.ledger):
        if train.landing and train.target == target.branch:
            return f"{train.run} (process {train.process})"
    claimed = run.ledger.read(lambda state: state.packets(Selection(phases=CLAIMED)))
    owners = [each.owner for each in claimed if each.owner and each.owner.run not in (None, run.id)]
    names = sorted({f"{owner.run} on {owner.host}" for owner in owners})
    if not names:
        return "another command"
    return names[0] if len(names) == 1 else f"one of {some_names(names)}"
