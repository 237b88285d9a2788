"""The runners of one run: which role gets which, which are paused, and what they have cost."""

import re
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event, timestamp
from charter.events.errors import BadInput, CharterError
from charter.events.ledger import RunnerPaused
from charter.events.requests import Usage
from charter.events.work import Complexity
from charter.harness.context import Run
from charter.harness.roles import role_of
from charter.ledger.config import Config, RunnerSettings
from charter.projections.state import State
from charter.rules import phases
from charter.rules.attempts import ACTOR
from charter.runners.base import Fault, Runner
from charter.runners.command import CommandRunner
from charter.runners.registry import load_runner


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

    def require_usable(self) -> None:
        if problem := self.runner.problem():
            raise cannot_run(self.name, problem, "missing")


class Assigner:
    """It goes by one version of the settings."""

    def __init__(self, config: Config, choice: RunnerChoice) -> None:
        if sum(each is not None for each in (choice.runner, choice.agent_command, choice.letta_agent)) > 1:
            raise BadInput("--runner, --agent-command and --letta-agent each name the runner.", "Give one of them.")
        self._config = config
        self._model = choice.model
        self._named = choice.runner
        self._loaded: dict[str, Runner] = {}
        if choice.agent_command is not None:
            self._named = "command"
            self._loaded["command"] = CommandRunner(RunnerSettings(command=choice.agent_command))
        elif choice.letta_agent is not None:
            letta = replace(config.runners.get("letta", RunnerSettings()), agent_id=choice.letta_agent)
            self._named = "letta"
            self._config = replace(config, runners={**config.runners, "letta": letta})

    def assign(self, agent: str, complexity: Complexity, *, own_runner_first: bool = False) -> Assignment:
        config, role = self._config, role_of(self._config, agent)
        keeps_own = own_runner_first and role.runner
        name = role.runner if keeps_own else self._named or role.runner or config.runner
        if not name:
            raise BadInput(
                f"No runner is named for the agent {agent!r}, and Charter never picks one.",
                "Give --runner claude or --agent-command CMD, or set `runner` in charter.toml.",
                code="no_runner",
            )
        runner = self._loaded.get(name) or self._loaded.setdefault(name, load_runner(name, config))
        by_user = None if keeps_own else self._model
        by_role = role.models.get(complexity) if role.runner in (None, name) else None
        return Assignment(name, runner, by_user or by_role or config.runners.get(name, RunnerSettings()).model)


FIRST_BACKOFF_SECONDS = 5
MAX_BACKOFF_SECONDS = 600
MAX_FAULTS = 12  # in a row from one runner, before a run that is not watching gives up


class Pauses:
    """Runners that met a limit or an outage, and get no work for a while."""

    def __init__(self, run: Run, *, waits: bool = False, never_gives_up: bool = False) -> None:
        self._run = run
        self._waits = waits
        self._never_gives_up = never_gives_up
        self._until: dict[str, datetime] = {}
        self._faults: dict[str, int] = {}
        self._lock = threading.Lock()

    def until(self, runner: str) -> datetime | None:
        until = self._until.get(runner)
        return until if until and until > datetime.now(UTC) else None

    def wait_for(self, runner: str, guard: Callable[[], None]) -> None:
        """For a job that has only its review left."""
        while until := self.until(runner):
            if not self._waits:
                raise paused(until)
            guard()
            time.sleep(0.2)

    def note_success(self, runner: str) -> None:
        with self._lock:
            self._faults.pop(runner, None)

    def note_fault(self, runner: str, fault: Fault) -> None:
        """Pause the runner, or halt the run if waiting cannot help."""
        run = self._run
        if fault.kind in ("auth", "missing"):
            run.halt(cannot_run(runner, fault.message, fault.kind))
            return
        with self._lock:
            if self.until(runner) and not fault.resets_at:
                return  # jobs that were running together met the same fault
            count = self._faults[runner] = self._faults.get(runner, 0) + 1
            backoff = timedelta(seconds=min(FIRST_BACKOFF_SECONDS * 2 ** min(count - 1, 20), MAX_BACKOFF_SECONDS))
            until = self._until[runner] = max(filter(None, [fault.resets_at, datetime.now(UTC) + backoff]))
        if count >= MAX_FAULTS and not self._never_gives_up:
            run.halt(cannot_run(runner, f"{fault.message} ({count} times in a row)", fault.kind))
        event = RunnerPaused(run=run.id, runner=runner, until=timestamp(until), reason=fault.message[:500])
        run.ledger.transact(lambda state: [event], actor=ACTOR)
        run.observer.warn(f"The runner {runner!r} is paused until {until.astimezone():%a %H:%M:%S}: {fault.message}")


def paused(until: datetime) -> CharterError:
    message = f"The runner is paused until {until.astimezone():%a %H:%M:%S}."
    return CharterError(message, "The queue is intact. Run again then.", code="runner_paused")


def cannot_run(runner: str, problem: str, kind: str) -> CharterError:
    advice = {"auth": "Log in to it, or mend its key.", "missing": "Install it, or mend its name."}.get(kind, "")
    hint = f"{advice} The queue is intact, and no attempt was spent.".strip()
    return CharterError(f"The runner {runner!r} cannot work: {problem}", hint, code=f"runner_{kind}")


class Budget:
    """What a run's agents have cost, against `--budget`."""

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


STREAK_LENGTH = 3
QUICK_SECONDS = 30  # a client may retry for a while before it gives up

_TIME_OR_ID = re.compile(r"[\w-]*\d[\w-]*")


class _Failure(NamedTuple):
    packet: str
    request: str
    wording: str


class Streaks:
    """The net under the known faults: a runner that fails packet after packet at once, and in the same words."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._current: dict[str, list[_Failure]] = {}  # by runner
        self._excused: set[_Failure] = set()
        self._lock = threading.Lock()

    def note_other_ending(self, runner: str) -> None:
        with self._lock:
            self._current.pop(runner, None)

    def note_quick_failure(self, runner: str, packet: str, request: str, error: str) -> None:
        """For an attempt that left no report and no edit. It halts the run if it completes a streak."""
        failure = _Failure(packet, request, wording=_TIME_OR_ID.sub("#", error))
        with self._lock:
            alike = [each for each in self._current.get(runner, ()) if each.wording == failure.wording]
            streak = self._current[runner] = [*alike, failure]
            if len({each.packet for each in streak}) >= STREAK_LENGTH:
                self._excused.update(streak)
                self._run.halt(_fails_every_packet(runner, error))

    def queue_again(self) -> None:
        """Take back the failures of each whole streak. Call it once their jobs have ended."""
        if self._excused:
            self._run.ledger.transact(self._excuses, actor=ACTOR)

    def _excuses(self, state: State) -> list[Event]:
        return [event for each in self._excused for event in phases.excuse(state.packet(each.packet), each.request)]


def _fails_every_packet(runner: str, error: str) -> CharterError:
    """Only the first line goes into an event, since the agent's output stays in blobs."""
    return CharterError(
        f"The runner {runner!r} failed {STREAK_LENGTH} packets in a row at once, with the same error.\n{error}",
        "They are queued again, and no attempt was spent. If the packets are at fault, edit or cancel them.",
        code="runner_failing",
    )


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
