"""The one way to start a process: an agent, a check, the setup command or the publish command."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from charter.harness.process.capture import scratch_capture, store
from charter.harness.process.environment import TAG, inherited_environment
from charter.ledger.core import Ledger

if TYPE_CHECKING:
    from charter.harness.process.supervised import Process


class Finished(Struct):
    exit_code: int | None  # None when it ran out of time
    duration_ms: int
    output_blob: str


class Launcher:
    def __init__(self, ledger: Ledger, tag: str) -> None:
        self._ledger = ledger
        self._tag = tag

    def start(
        self,
        argv: Sequence[str],
        cwd: Path,
        variables: Mapping[str, str],
        sink: Callable[[int, bytes], object],
        *,
        stdin: Path | None = None,
        merge: bool = False,
    ) -> "Process":
        from charter.harness.process.supervised import Process  # it loads psutil, which `claim` does without

        env = {**inherited_environment(self._ledger.log), **variables, TAG: self._tag}
        return Process(argv, cwd, env, sink, stdin=stdin, merge=merge)

    def run_shell(
        self, command: str, cwd: Path, minutes: float, guard: Callable[[], None], variables: Mapping[str, str]
    ) -> Finished:
        """Run a user's command to its end, and store its output."""
        start = time.monotonic()

        def go_on() -> bool:
            guard()
            return time.monotonic() - start < minutes * 60

        if not cwd.is_dir():
            return Finished(127, 0, self._ledger.put(f"The folder {cwd} does not exist.\n"))
        with scratch_capture(self._ledger) as capture:
            argv = ["/bin/sh", "-c", command]
            with self.start(argv, cwd, variables, lambda _, data: capture.add(data), merge=True) as process:
                exited = process.wait(go_on)
            duration_ms = int((time.monotonic() - start) * 1000)
            if not exited:
                capture.add(f"\n[Charter ended this command at its limit of {minutes:g} minutes.]\n".encode())
            capture.finish()
            killed = exited and process.exit_code is None
            return Finished(137 if killed else process.exit_code, duration_ms, store(self._ledger, capture.path))
