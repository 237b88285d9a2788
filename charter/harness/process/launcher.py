"""The one way to start a process: an agent, a check, the setup command or the publish command."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from charter.events.packets import SandboxMode
from charter.forges.tokens import without_tokens
from charter.harness.process.capture import scratch_capture, store
from charter.harness.process.environment import TAG, inherited_environment
from charter.harness.process.site import Site
from charter.ledger.core import Ledger
from charter.ledger.location import Ancestor

if TYPE_CHECKING:
    from charter.harness.process.supervised import Process


class Finished(Struct):
    exit_code: int | None  # None when it ran out of time
    duration_ms: int
    output_blob: str


class Launcher:
    """It loads the sandbox and psutil only when it starts something, since `charter claim` never does."""

    def __init__(self, ledger: Ledger, tag: str) -> None:
        self._ledger = ledger
        self._tag = tag

    @property
    def sandbox(self) -> SandboxMode:
        """The mode that is really used. Raises if the settings demand a sandbox and there is none."""
        from charter.harness.process.sandbox import mode_in_force

        return mode_in_force(self._ledger.config.sandbox.mode)

    def sandbox_failed(self, exit_code: int | None, stderr: bytes) -> bool:
        """Whether bubblewrap ended before it could start the command."""
        return exit_code == 1 and stderr.startswith(b"bwrap: ") and self.sandbox != "off"

    def _hidden_tests(self) -> list[Path]:
        """The stored copies of those that have not landed, which a sandbox hides."""
        blobs = self._ledger.read(lambda state: state.ledger().hidden_tests)
        return list(filter(None, map(self._ledger.log.blobs.find, blobs)))

    def environment(self, site: Site) -> dict[str, str]:
        return {**inherited_environment(self._ledger.log), **site.variables}

    def start(
        self,
        argv: Sequence[str],
        site: Site,
        variables: Mapping[str, str],
        sink: Callable[[int, bytes], object],
        *,
        cwd: Path | None = None,
        stdin: Path | None = None,
        merge: bool = False,
    ) -> "Process":
        from charter.harness.process import sandbox
        from charter.harness.process.supervised import Process

        location, env = self._ledger.location, {**self.environment(site), **variables}
        ancestor = Ancestor()
        if site.role != "publish":  # that command is the user's own, and acts for them
            env = without_tokens(env, self._ledger.config.forge.kind)
            ancestor = Ancestor(str(location.directory), str(site.inbox or ""), site.request)
            if (mode := self.sandbox) != "off":
                argv = [*sandbox.sandbox_command(mode, site, location, self._hidden_tests()), *argv]
                env = sandbox.strict_environment(env, site) if sandbox.is_strict(mode, site) else env
        return Process(argv, cwd or site.folder, env | {TAG: self._tag}, ancestor, sink, stdin=stdin, merge=merge)

    def run_shell(
        self,
        command: str,
        site: Site,
        variables: Mapping[str, str],
        minutes: float,
        guard: Callable[[], None],
        cwd: Path | None = None,
        keep: Callable[[Path], str] | None = None,
    ) -> Finished:
        """Run a user's command to its end, and store its output. `keep` does that instead, and names a blob."""
        start = time.monotonic()

        def go_on() -> bool:
            guard()
            return time.monotonic() - start < minutes * 60

        if not (cwd := cwd or site.folder).is_dir():
            return Finished(127, 0, self._ledger.put(f"The folder {cwd} does not exist.\n"))
        with scratch_capture(self._ledger) as capture:
            argv = ["/bin/sh", "-c", command]
            with self.start(argv, site, variables, lambda _, data: capture.add(data), cwd=cwd, merge=True) as process:
                exited = process.wait(go_on)
            duration_ms = int((time.monotonic() - start) * 1000)
            if not exited:
                capture.add(f"\n[Charter ended this command at its limit of {minutes:g} minutes.]\n".encode())
            capture.finish()
            killed = exited and process.exit_code is None
            output_blob = keep(capture.path) if keep else store(self._ledger, capture.path)
            return Finished(137 if killed else process.exit_code, duration_ms, output_blob)
