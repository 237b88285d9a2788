"""The runners of one run: who gets which, which are paused, and what they have cost."""

from charter.events.errors import CharterError
from charter.events.requests import Usage
from charter.harness.agent.assignment import Assigner, RunnerChoice
from charter.harness.agent.budget import Budget
from charter.harness.agent.pauses import Pauses
from charter.harness.agent.streaks import Streaks
from charter.harness.context import Run


class RunnerPool:
    def __init__(
        self, run: Run, choice: RunnerChoice | None = None, budget: Budget | None = None, pauses: Pauses | None = None
    ) -> None:
        self._run = run
        self.assigner = Assigner(run.ledger.config, choice or RunnerChoice())
        self.budget = budget or Budget(run, None)
        self.pauses = pauses or Pauses(run)
        self.streaks = Streaks(run)

    def note_success(self, runner: str, usage: Usage) -> None:
        self.pauses.note_success(runner)
        self.budget.charge(runner, usage)

    def stop_reason(self) -> CharterError | None:
        """Why no further attempt may start."""
        return self._run.halted or self.budget.used_up()
