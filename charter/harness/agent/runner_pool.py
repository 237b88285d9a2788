"""The runners of one run: which one a packet gets, which are paused, and what they have cost."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import timestamp
from charter.events.errors import BadInput, CharterError
from charter.events.ledger import RunnerPaused
from charter.events.requests import Usage
from charter.events.work import Complexity
from charter.harness.agent.roles import role_of
from charter.harness.context.run import ACTOR, Run
from charter.ledger.config import RunnerSettings
from charter.runners.base import Fault, Runner
from charter.runners.command import Command
from charter.runners.registry import load_runner

FIRST_BACKOFF_SECONDS = 5
MAX_BACKOFF_SECONDS = 600
MAX_FAULTS = 12  # in a row from one runner, before a run that is not watching gives up


class RunnerChoice(Struct, kw_only=True, frozen=True):
    """What the user named for this run. It goes before the roles' runners and the project's."""

    runner: str | None = None
    agent_command: str | None = None
    letta_agent: str | None = None
    model: str | None = None


class Assignment(Struct):
    name: str
    runner: Runner
    model: str | None


class Fleet:
    def __init__(
        self, run: Run, choice: RunnerChoice | None = None, budget_usd: float | None = None, *, patient: bool = False
    ) -> None:
        self._run, self._choice, self._patient = run, choice or RunnerChoice(), patient
        self._budget_usd = budget_usd
        self._config, self._named = run.ledger.config, self._choice.runner
        self._runners: dict[str, Runner] = {}
        self._paused: dict[str, datetime] = {}
        self._faults: dict[str, int] = {}
        self._lock = threading.Lock()
        self.waits = False  # for a paused runner, instead of stopping
        self.spent_usd = 0.0
        self.unpriced = 0  # requests whose cost is unknown
        self.halted: CharterError | None = None  # why nothing more is dispatched
        self._take_choice(self._choice)

    def _take_choice(self, choice: RunnerChoice) -> None:
        if sum(each is not None for each in (choice.runner, choice.agent_command, choice.letta_agent)) > 1:
            raise BadInput("--runner, --agent-command and --letta-agent each name the runner.", "Give one of them.")
        if choice.agent_command is not None:
            self._named, self._runners["command"] = "command", Command(RunnerSettings(command=choice.agent_command))
        elif choice.letta_agent is not None:
            letta = replace(self._config.runners.get("letta", RunnerSettings()), agent_id=choice.letta_agent)
            self._named, self._config = "letta", replace(self._config, runners={**self._config.runners, "letta": letta})

    def assign(self, agent: str, complexity: Complexity, *, own_runner_first: bool = False) -> Assignment:
        role = role_of(self._config, agent)
        first, second = (role.runner, self._named) if own_runner_first else (self._named, role.runner)
        if not (name := first or second or self._config.runner):
            raise BadInput(
                f"No runner is named for the agent {agent!r}, and Charter never picks one.",
                "Give --runner claude or --agent-command CMD, or set `runner` in charter.toml.",
                code="no_runner",
            )
        with self._lock:
            runner = self._runners[name] = self._runners.get(name) or load_runner(name, self._config)
        by_role = role.models.get(complexity) if role.runner in (None, name) else None
        chosen = self._choice.model if not (own_runner_first and role.runner) else None
        return Assignment(name, runner, chosen or by_role or self._config.runners.get(name, RunnerSettings()).model)

    def require_usable(self, assignment: Assignment) -> None:
        if problem := assignment.runner.problem():
            raise _cannot_run(assignment.name, problem, "missing")

    def paused_until(self, name: str) -> datetime | None:
        until = self._paused.get(name)
        return until if until and until > datetime.now(UTC) else None

    def pause_error(self, until: datetime) -> CharterError:
        message = f"The runner is paused until {until.astimezone():%a %H:%M:%S}."
        return CharterError(message, "The queue is intact. Run again then.", code="runner_paused")

    def wait_for(self, name: str, guard: Callable[[], None]) -> None:
        """For a job that has only its review left."""
        while until := self.paused_until(name):
            if not self.waits:
                raise self.pause_error(until)
            guard()
            time.sleep(0.2)

    def charge(self, name: str, usage: Usage) -> None:
        with self._lock:
            self._faults.pop(name, None)
            self.unpriced += usage.cost_usd is None
        if usage.cost_usd is None and self._budget_usd is not None:
            self._run.warn_once(
                f"The runner {name!r} reported no cost, so --budget cannot count its work. "
                "Give its model's prices under [prices] in charter.toml."
            )
        self.spend(usage)

    def spend(self, usage: Usage) -> None:
        with self._lock:
            self.spent_usd += usage.cost_usd or 0

    def stop_reason(self) -> CharterError | None:
        """Why no further attempt may start."""
        if self.halted is None and self._budget_usd is not None and self.spent_usd >= self._budget_usd:
            message = f"The budget of ${self._budget_usd:g} is used up: ${self.spent_usd:.2f} was spent."
            return CharterError(message, "The rest is still queued. Run again to go on.", code="budget")
        return self.halted

    def note_fault(self, name: str, fault: Fault) -> None:
        """Pause the runner, or halt the run if waiting cannot help."""
        if fault.kind in ("auth", "missing"):
            self.halted = self.halted or _cannot_run(name, fault.message, fault.kind)
            return
        with self._lock:
            if self.paused_until(name) and not fault.resets_at:
                return  # jobs that were running together met the same fault
            count = self._faults[name] = self._faults.get(name, 0) + 1
            backoff = timedelta(seconds=min(FIRST_BACKOFF_SECONDS * 2 ** min(count - 1, 20), MAX_BACKOFF_SECONDS))
            until = self._paused[name] = max(filter(None, [fault.resets_at, datetime.now(UTC) + backoff]))
        if count >= MAX_FAULTS and not self._patient:
            self.halted = self.halted or _cannot_run(name, f"{fault.message} ({count} times in a row)", fault.kind)
        paused = RunnerPaused(run=self._run.id, runner=name, until=timestamp(until), reason=fault.message[:500])
        self._run.ledger.transact(lambda state: [paused], actor=ACTOR)
        self._run.observer.warn(
            f"The runner {name!r} is paused until {until.astimezone():%a %H:%M:%S}: {fault.message}"
        )


def _cannot_run(name: str, problem: str, kind: str) -> CharterError:
    advice = {"auth": "Log in to it, or mend its key.", "missing": "Install it, or mend its name."}.get(kind, "")
    hint = f"{advice} The queue is intact, and no attempt was spent.".strip()
    return CharterError(f"The runner {name!r} cannot work: {problem}", hint, code=f"runner_{kind}")
