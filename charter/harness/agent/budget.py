"""What a run's agents have cost, against `--budget`."""

import threading

from charter.events.errors import CharterError
from charter.events.requests import Usage
from charter.harness.context import Run


class Budget:
    def __init__(self, run: Run, limit_usd: float | None) -> None:
        self._run = run
        self._limit_usd = limit_usd
        self._lock = threading.Lock()
        self.spent_usd = 0.0
        self.requests_without_cost = 0

    def charge(self, runner: str, usage: Usage) -> None:
        """For a request that ran its course, and so should have a cost."""
        self.spend(usage)
        if usage.cost_usd is not None:
            return
        with self._lock:
            self.requests_without_cost += 1
        if self._limit_usd is not None:
            self._run.warn_once(
                f"The runner {runner!r} reported no cost, so --budget cannot count its work. "
                "Give its model's prices under [prices] in charter.toml."
            )

    def spend(self, usage: Usage) -> None:
        with self._lock:
            self.spent_usd += usage.cost_usd or 0

    def used_up(self) -> CharterError | None:
        if self._limit_usd is None or self.spent_usd < self._limit_usd:
            return None
        message = f"The budget of ${self._limit_usd:g} is used up: ${self.spent_usd:.2f} was spent."
        return CharterError(message, "The rest is still queued. Run again to go on.", code="budget")
