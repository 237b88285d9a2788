"""One execution of an agent: its inbox, its environment, its output, and when to stop waiting for it."""

import codecs
import os
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.requests import Usage
from charter.harness.context import Job
from charter.harness.prompt import charter_program
from charter.harness.roles import SECOND
from charter.harness.runners import Assignment
from charter.ledger.core import Ledger
from charter.location import jobs_folder, live_folder
from charter.packets.inbox import MESSAGES, Inbox, Reply, WorkResult, result_in
from charter.process.capture import Capture, store
from charter.process.sandbox import Site
from charter.process.supervised import STDERR, STDOUT, Process
from charter.projections.requests import RequestState
from charter.projections.state import State
from charter.runners.base import Fault, Launch, Outcome, priced
from charter.runners.faults import closing_lines, one_line

POLL_SECONDS = 0.1
CHUNK_BYTES = 1 << 16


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
        return {f"{name}_blob": store(self._ledger.log.blobs, self.folder / name) for name in STREAMS}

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
            with self.job.run.machine.launcher.start(
                invocation.argv, site, env, self._take, stdin=prompt_file
            ) as process:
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
        if not process.started or self.job.run.machine.launcher.sandbox_failed(self.exit_code, self._stderr_tail):
            self.outcome = Outcome(
                fault=Fault(kind="missing", message=self._stderr_tail.decode(errors="replace").strip())
            )

    def _environment(self, launch: Launch, site: Site) -> dict[str, str]:
        job, location = self.job, self.job.ledger.location
        path = job.run.machine.launcher.environment(site).get("PATH", os.defpath)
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


class Consultation:
    """An agent that works beside the packet's own, as a reviewer or a second one does. It can only report."""

    def __init__(self, job: Job, assignment: Assignment, agent: str, prompt_blob: str) -> None:
        self._live = Live(
            job.ledger, f"{job.request_id}.{SECOND if agent == SECOND else 'review'}.{os.urandom(3).hex()}"
        )
        self._live.create(job.run.id)
        self._prompt = job.ledger.text(prompt_blob)
        self.execution = Execution(job, self._live, assignment, agent, prompt_blob)
        self.result: WorkResult | None = None
        self.output_blob = ""

    def run(self, site: Site, minutes: float, checks: Sequence[str] = ()) -> None:
        try:
            self.execution.run(site, checks, minutes, lambda _: None, self._read_inbox)
            self._read_inbox()
            self.result = self.result or result_in(self.execution.outcome.final_message, self._prompt)
        finally:
            self.output_blob = self._live.blobs()["output_blob"]
            self._live.remove()

    def _read_inbox(self) -> bool:
        has_reported = False
        for name, message in self.execution.inbox.unread():
            self.result, has_reported = message.result or self.result, has_reported or bool(message.result)
            refusal = (1, "refused", "Only the packet's own agent can add packets.", "Say so in your report.")
            self.execution.inbox.reply(name, Reply(error=refusal))
        return has_reported


TMUX_SESSION = "charter"

_one_at_a_time = threading.Lock()


def require_tmux() -> None:
    if not shutil.which("tmux"):
        raise CharterError(
            "tmux is not installed.", "Install it, or follow an agent with `charter requests ID --follow`."
        )


def open_window(job: Job) -> None:
    """The run keeps the process, so closing the window harms nothing."""
    follow = ["env", f"CHARTER_DIR={job.ledger.location.directory}", str(charter_program())]
    follow += ["requests", job.request_id, "--follow"]
    words = [word[:-1] + "\\;" if word.endswith(";") else word for word in follow]  # tmux splits commands there
    with _one_at_a_time:
        for command in (["new-window", "-t", f"={TMUX_SESSION}:"], ["new-session", "-s", TMUX_SESSION]):
            done = subprocess.run(
                ["tmux", *command, "-d", "-n", job.packet_id, *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
            if done.returncode == 0:
                return job.step(f"working; watch with: tmux attach -t {TMUX_SESSION}:{job.packet_id}")
    return job.run.warn_once(f"tmux could not open a window: {done.stderr.decode(errors='replace').strip()}")


def output_from(ledger: Ledger, request_id: str, offset: int = 0) -> tuple[bytes, bool]:
    """The next piece of a request's readable output, and whether more may come after an empty one."""

    def query(state: State) -> tuple[RequestState, str | None]:
        request = state.request(request_id)
        owner = state.packet(request.packet).owner
        return request, owner.run if owner else None

    request, run = ledger.read(query)
    live = live_folder(ledger.location, request_id) / "output"
    path = ledger.log.blobs.find(request.exited.output_blob) if request.exited else live
    data = b""
    if path:
        with suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(offset)
            data = file.read(CHUNK_BYTES)
    awaited = not request.exited and request.status in ("planned", "running")
    return data, awaited and run is not None and ledger.log.is_alive(run)


def follow_output(ledger: Ledger, request_id: str) -> Iterator[str]:
    """All of a request's output so far, and then the rest as it comes, until its agent ends."""
    decoder, offset = codecs.getincrementaldecoder("utf-8")(errors="replace"), 0
    while True:
        data, more = output_from(ledger, request_id, offset)
        offset += len(data)
        if data:
            yield decoder.decode(data)
        elif more:
            time.sleep(POLL_SECONDS)
        else:
            return
