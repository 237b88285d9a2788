"""The lock on a target. It only spares repeated checks: moving the target is safe without it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from charter.git.target import Target


class LandingLock:
    """Once taken it is held to the end of the block, so work that must be checked again is not overtaken twice."""

    def __init__(self, guard: Callable[[], None]) -> None:
        self._guard = guard
        self._held: ExitStack | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._held.close()

    def take(self, target: Target) -> None:
        while not self._held:
            with ExitStack() as trying:
                if trying.enter_context(target.try_lock()):
                    self._held = trying.pop_all()
                    return
            self._guard()
            time.sleep(0.01)
