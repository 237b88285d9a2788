"""Runners that met a limit or an outage, and get no work for a while."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from charter.events.envelope import timestamp
from charter.events.errors import CharterError
from charter.events.ledger import RunnerPaused
from charter.harness.context import ACTOR, Run
from charter.runners.base import Fault

FIRST_BACKOFF_SECONDS = 5
MAX_BACKOFF_SECONDS = 600
MAX_FAULTS = 12  # in a row from one runner, before a run that is not watching gives up


class Pauses:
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
