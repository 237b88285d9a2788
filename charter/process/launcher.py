"""The one way to start a process: an agent, a check, the setup command or the publish command."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from charter.events.blobs import Blobs, excerpt_of
from charter.events.packets import SandboxMode
from charter.location import Ancestor, Location
from charter.masking import Masker
from charter.process.capture import scratch_capture, store
from charter.process.sandbox import TAG, Site, is_strict, mode_in_force, sandbox_command, strict_environment

if TYPE_CHECKING:
    from charter.process.supervised import Process


MAX_EXCERPT_BYTES = 24_000
_NOT_KEPT = b"[The output of a run with hidden tests is not kept, since an agent could read it.]\n"


class Ended(Struct):
    """How a command ended. `output` has the start and the end of what the blob has whole."""

    exit_code: int | None  # None when it ran out of time
    duration_ms: int
    output_blob: str
    output: str


class Launcher(Struct, kw_only=True, frozen=True):
    """It loads psutil only when it starts something, since `charter claim` never does."""

    location: Location
    tag: str  # of the run, which all that it starts inherits
    wanted_sandbox: SandboxMode
    masker: Masker
    blobs: Blobs
    variables: Mapping[str, str]  # for all that it starts
    users_variables: Mapping[str, str] = {}  # more, for a command that acts for the user
    unreadable: Callable[[], Iterable[Path]] = tuple  # the files and folders that a sandbox hides

    @property
    def sandbox(self) -> SandboxMode:
        """The mode that is really used. Raises if the settings demand a sandbox and there is none."""
        return mode_in_force(self.wanted_sandbox)

    def sandbox_failed(self, exit_code: int | None, stderr: bytes) -> bool:
        """Whether bubblewrap ended before it could start the command."""
        return exit_code == 1 and stderr.startswith(b"bwrap: ") and self.sandbox != "off"

    def environment(self, site: Site) -> dict[str, str]:
        return {**self.variables, **site.variables}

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
        from charter.process.supervised import Process

        env = {**self.environment(site), **variables, TAG: self.tag}
        if site.role == "publish":  # that command is the user's own, and acts for them
            env, ancestor = {**self.users_variables, **env}, Ancestor()
        else:
            ancestor = Ancestor(str(self.location.directory), str(site.inbox or ""), site.request)
            if (mode := self.sandbox) != "off":
                argv = [*sandbox_command(mode, site, self.location, self.unreadable()), *argv]
                env = strict_environment(env, site) if is_strict(mode, site) else env
        return Process(argv, cwd or site.folder, env, ancestor, sink, stdin=stdin, merge=merge)

    def run_shell(
        self,
        command: str,
        site: Site,
        variables: Mapping[str, str],
        minutes: float,
        guard: Callable[[], None],
        *,
        cwd: Path | None = None,
        read_output: Callable[[Path], object] = str,
        keep_output: bool = True,
    ) -> Ended:
        """Run a user's command to its end. `read_output` is shown the file with all that it printed."""
        start = time.monotonic()

        def go_on() -> bool:
            guard()
            return time.monotonic() - start < minutes * 60

        if not (cwd := cwd or site.folder).is_dir():
            return self._ended(127, 0, self.blobs.put(os.fsencode(f"The folder {cwd} does not exist.\n")))
        with scratch_capture(self.masker) as capture:
            argv = ["/bin/sh", "-c", command]
            with self.start(argv, site, variables, lambda _, data: capture.add(data), cwd=cwd, merge=True) as process:
                exited = process.wait(go_on)
            duration_ms = int((time.monotonic() - start) * 1000)
            if not exited:
                capture.add(f"\n[Charter ended this command at its limit of {minutes:g} minutes.]\n".encode())
            capture.finish()
            read_output(capture.path)
            blob = store(self.blobs, capture.path) if keep_output else self.blobs.put(_NOT_KEPT)
        was_killed = exited and process.exit_code is None
        return self._ended(137 if was_killed else process.exit_code, duration_ms, blob)

    def _ended(self, exit_code: int | None, duration_ms: int, blob: str) -> Ended:
        return Ended(exit_code, duration_ms, blob, excerpt_of(self.blobs.path(blob), blob, MAX_EXCERPT_BYTES).strip())
