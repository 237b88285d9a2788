"""One execution of an agent: its inbox, its environment, its output, and when to stop waiting for it."""

import os
import shlex
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from charter.events import disk
from charter.events.requests import Usage
from charter.harness.agent.assignment import Assignment
from charter.harness.agent.prompt import charter_program
from charter.harness.context import Job
from charter.harness.process.capture import Capture, store
from charter.harness.process.site import Site
from charter.harness.process.supervised import STDERR, STDOUT, Process
from charter.ledger.core import Ledger
from charter.ledger.location import jobs_folder, live_folder
from charter.packets.inbox import MESSAGES, Inbox
from charter.runners.base import Fault, Launch, Outcome, priced
from charter.runners.faults import closing_lines, one_line

STREAMS = ("stdout", "stderr", "output")
STDERR_TAIL_BYTES = 16_000
CANCEL_SECONDS = 5  # for a runner that is asked to stop, before it gets signals
TALKING_GRACE = 3  # times the grace period, for an agent that has reported and still prints


class Live:
    """An execution's files, which outlast a killed run. See `live_folder`."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self._ledger, self.folder = ledger, live_folder(ledger.location, name)

    def create(self, run: str) -> None:
        inbox = jobs_folder() / "in" / os.urandom(4).hex()  # short, since clients put sockets in their TMPDIR
        disk.make_directory(inbox / MESSAGES)
        disk.make_directory(self.folder)
        (self.folder / "inbox").symlink_to(inbox)
        disk.write_file(self.folder / "run", [run.encode()])

    @property
    def inbox(self) -> Inbox:
        return Inbox((self.folder / "inbox").resolve())

    @property
    def run(self) -> str | None:
        try:
            return (self.folder / "run").read_text()
        except OSError:
            return None

    def blobs(self) -> dict[str, Any]:
        return {f"{name}_blob": store(self._ledger, self.folder / name) for name in STREAMS}

    def remove(self) -> None:
        shutil.rmtree(self.inbox.folder, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)


class Execution:
    def __init__(self, job: Job, live: Live, assignment: Assignment, agent: str, prompt_blob: str) -> None:
        self.job, self.live, self.assignment = job, live, assignment
        self._agent, self._prompt_blob = agent, prompt_blob
        self.inbox = live.inbox
        self.started = False
        self.exit_code: int | None = None
        self.ending: Literal["exit", "time-out", "grace"] = "exit"
        self.duration_ms = 0
        self.outcome = Outcome()
        self._stream = assignment.runner.stream()
        self._stderr_tail = b""
        self._printed_at = 0.0

    @property
    def usage(self) -> Usage:
        return priced(self.outcome.usage, self.model, self.job.ledger.config.prices)

    @property
    def model(self) -> str | None:
        return self.outcome.model or self.assignment.model

    @property
    def last_error(self) -> str:
        """The client's own error, or else the last line that it printed. Empty if it said nothing."""
        lines = closing_lines(self._stderr_tail.decode(errors="replace")) or closing_lines(self.outcome.final_message)
        return self.outcome.error or one_line(next(iter(lines), ""))

    def run(
        self,
        site: Site,
        checks: Sequence[str],
        minutes: float,
        on_start: Callable[[str], None],
        read_inbox: Callable[[], bool],
    ) -> None:
        """`on_start` gets the command line. `read_inbox` says whether a report has just come."""
        ledger, prompt_file = self.job.ledger, self.inbox.folder / "prompt.md"
        blobs = ledger.log.blobs
        shutil.copyfile(blobs.find(self._prompt_blob) or blobs.path(self._prompt_blob), prompt_file)
        launch = Launch(
            workdir=site.folder,
            inbox=self.inbox.folder,
            prompt_file=prompt_file,
            charter=charter_program(),
            checks=tuple(checks),
            model=self.assignment.model,
        )
        invocation = self.assignment.runner.invocation(launch)
        self._stdout, self._stderr, self._readable = (
            Capture(self.live.folder / name, ledger.masker) for name in STREAMS
        )
        start = asked_at = time.monotonic()
        reported_at, grace = 0.0, ledger.config.report_grace_seconds

        def go_on() -> bool:
            nonlocal reported_at, asked_at
            if (now := time.monotonic()) - asked_at < 0.02:
                return True
            asked_at = now
            self.job.guard()
            reported_at = now if read_inbox() else reported_at
            late = now - start > minutes * 60
            has_gone_quiet = now - max(reported_at, self._printed_at) > grace
            has_talked_too_long = now - reported_at > grace * TALKING_GRACE
            if reported_at and (late or has_gone_quiet or has_talked_too_long):
                self.ending = "grace"
            elif late:
                self.ending = "time-out"
            return self.ending == "exit"

        env = self._environment(launch, site) | invocation.env
        site = replace(site, inbox=self.inbox.folder, request=self.job.request_id)
        has_exited = False
        try:
            with self.job.run.launcher.start(invocation.argv, site, env, self._take, stdin=prompt_file) as process:
                try:
                    self.started = True
                    on_start(shlex.join(invocation.argv))
                    has_exited = process.wait(go_on)
                    self.exit_code = process.exit_code
                finally:
                    self.inbox.close()
                    if invocation.cancel_file and not has_exited:
                        _ask_to_stop(process, invocation.cancel_file)
        finally:
            self.duration_ms = int((time.monotonic() - start) * 1000)
            self._finish()
        if not process.started or self.job.run.launcher.sandbox_failed(self.exit_code, self._stderr_tail):
            self.outcome = Outcome(
                fault=Fault(kind="missing", message=self._stderr_tail.decode(errors="replace").strip())
            )

    def _environment(self, launch: Launch, site: Site) -> dict[str, str]:
        job, location = self.job, self.job.ledger.location
        path = job.run.launcher.environment(site).get("PATH", os.defpath)
        env = {"PATH": os.pathsep.join([path, str(launch.charter.parent)])}
        if location.git_common_dir is None or location.directory != location.git_common_dir / "charter":
            env["CHARTER_DIR"] = str(location.directory)  # the checkout may not lead to it
        return env | {
            "CHARTER_REQUEST_ID": job.request_id,
            "CHARTER_PACKET_ID": job.packet_id,
            "CHARTER_PROMPT_FILE": str(launch.prompt_file),
            "CHARTER_PROMPT_SHA256": self._prompt_blob,
            "CHARTER_INBOX": str(launch.inbox),
            "CHARTER_RUN_LEDGER": str(location.directory),
            "CHARTER_ACTOR": self._agent,
            "TMPDIR": str(launch.inbox),
        }

    def _take(self, stream: int, data: bytes) -> None:
        self._printed_at = time.monotonic()
        capture = self._stdout if stream == STDOUT else self._stderr
        self._show(stream, capture.add(data))

    def _show(self, stream: int, lines: bytes) -> None:
        if stream == STDOUT:
            text = "".join(map(self._stream.feed, BytesIO(lines)))
        else:
            text = lines.decode(errors="replace")
            self._stderr_tail = (self._stderr_tail + lines)[-STDERR_TAIL_BYTES:]
        if text:
            # Masked once more, since a secret that JSON's escapes hid is now plain.
            data = self.job.ledger.masker.mask(text.encode(errors="replace"))
            self._readable.add(data)
            self.job.run.observer.output(self.job.packet_id, data.decode(errors="replace"))

    def _finish(self) -> None:
        self._show(STDOUT, self._stdout.finish())
        self._show(STDERR, self._stderr.finish())
        self._readable.finish()
        self.outcome = self._stream.finish(self.exit_code, self._stderr_tail.decode(errors="replace"))


def _ask_to_stop(process: Process, cancel_file: Path) -> None:
    with suppress(OSError):
        cancel_file.touch(exist_ok=False)  # so it follows no link that the agent left
    deadline = time.monotonic() + CANCEL_SECONDS
    process.wait(lambda: time.monotonic() < deadline)
