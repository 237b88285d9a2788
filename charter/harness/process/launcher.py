"""Running a user's shell command to its end: a check, a setup or a publication."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from charter.harness.context.run import Run
from charter.harness.process.capture import scratch_capture, store


class Finished(Struct):
    exit_code: int | None  # None when it ran out of time
    duration_ms: int
    output_blob: str


def run_shell(
    run: Run, command: str, cwd: Path, minutes: float, guard: Callable[[], None], env: Mapping[str, str] | None = None
) -> Finished:
    from charter.harness.process.supervised import Process

    start = time.monotonic()

    def go_on() -> bool:
        guard()
        return time.monotonic() - start < minutes * 60

    if not cwd.is_dir():
        return Finished(127, 0, run.ledger.put(f"The folder {cwd} does not exist.\n"))
    with scratch_capture(run.ledger) as capture:
        argv, variables = ["/bin/sh", "-c", command], {**run.environment(), **(env or {})}
        with Process(argv, cwd, variables, lambda _, data: capture.add(data), merge=True) as process:
            exited = process.wait(go_on)
        duration_ms = int((time.monotonic() - start) * 1000)
        if not exited:
            capture.add(f"\n[Charter ended this command at its limit of {minutes:g} minutes.]\n".encode())
        capture.finish()
        killed = exited and process.exit_code is None
        return Finished(137 if killed else process.exit_code, duration_ms, store(run.ledger, capture.path))
