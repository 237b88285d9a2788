"""Starting a command, reading it, and ending its own process tree and nothing else."""

import os
import resource
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from charter.location import Ancestor, is_supervisor
from charter.process.sandbox import TAG

FOR_THE_RUN = 128
FOR_EACH_JOB = 32  # its pipes, captures and locks, and those of a git process


def make_room_for(jobs: int) -> None:
    """Raise the limit on open files, which is 256 on macOS. Only as far as needed, since all children inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = FOR_THE_RUN + jobs * FOR_EACH_JOB
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a lower limit of its own, beyond the hard one
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


POLL_SECONDS = 0.05
TERM_SECONDS = 3  # between SIGTERM and SIGKILL
STDOUT, STDERR, _STATUS = 1, 2, 0

SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))


class Process:
    """A command under a supervisor. Leaving the block ends whatever is left of it."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: Path,
        env: Mapping[str, str],
        ancestor: Ancestor,
        sink: Callable[[int, bytes], object],
        *,
        stdin: Path | None = None,
        merge: bool = False,
    ) -> None:
        """`env` has the run's tag. `sink` gets each piece of STDOUT and STDERR."""
        self.exit_code: int | None = None  # None if it was ended, or its supervisor was
        self.started = True
        self._sink, self._tag = sink, f"{env[TAG]}:{os.urandom(4).hex()}"
        self._status, writing = os.pipe()
        try:
            with open(stdin or os.devnull, "rb") as source:
                self._supervisor = subprocess.Popen(
                    [*SUPERVISOR, *ancestor.words(), str(writing), *argv],
                    cwd=cwd,
                    env={**env, TAG: self._tag, "PWD": str(cwd)},
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT if merge else subprocess.PIPE,
                    pass_fds=[writing],
                    start_new_session=True,
                )
        except BaseException:
            os.close(self._status)
            raise
        finally:
            os.close(writing)
        self._selector = selectors.DefaultSelector()
        for pipe, name in (
            (self._status, _STATUS),
            (self._supervisor.stdout, STDOUT),
            (self._supervisor.stderr, STDERR),
        ):
            if pipe is not None:
                self._selector.register(pipe, selectors.EVENT_READ, name)

    def __enter__(self) -> Self:
        return self

    def wait(self, go_on: Callable[[], bool]) -> bool:
        """Read until the command exits, and return True; or until `go_on`, which is asked often, says no."""
        while True:
            for key, _ in self._selector.select(POLL_SECONDS):
                if key.data == _STATUS:
                    status = os.read(key.fd, 64)
                    self.started = status != b"unstarted"
                    self.exit_code = int(status) if status.isdigit() else None
                    return True
                self._read(key)
            if not go_on():
                return False

    def _read(self, key: selectors.SelectorKey) -> None:
        if data := os.read(key.fd, 1 << 16):
            self._sink(key.data, data)
        else:
            self._selector.unregister(key.fileobj)

    def __exit__(self, *exception: object) -> None:
        self._selector.unregister(self._status)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._supervisor.wait(POLL_SECONDS if self.exit_code is not None else 0)
            if self._supervisor.returncode != 0 or sys.platform != "linux":  # only there are orphans adopted
                end_processes(self._tag.__eq__, self._supervisor.pid)
            self._supervisor.wait()
            deadline = time.monotonic() + 1  # a process that is not ours may hold the pipe
            while time.monotonic() < deadline and (ready := self._selector.select(0)):
                for key, _ in ready:
                    self._read(key)
        finally:
            self._selector.close()
            os.close(self._status)
            for pipe in filter(None, (self._supervisor.stdout, self._supervisor.stderr)):
                pipe.close()


def end_processes(is_doomed: Callable[[str], bool], supervisor: int | None = None) -> int:
    """End the processes whose tag is doomed, with their descendants. Returns how many there were.

    A supervisor leads a session, which holds its command's process group. An orphan there is ended even with no tag.
    """
    deadline, seen = time.monotonic() + TERM_SECONDS, set[psutil.Process]()
    sessions = {supervisor} if supervisor else set[int]()
    while (found := _find(is_doomed, seen, sessions)) and time.monotonic() < deadline + 10:
        late = time.monotonic() > deadline
        # A supervisor goes last, or the orphans that it would adopt could escape.
        for process in [each for each in found if not _is_supervisor(each)] or found:
            with suppress(psutil.Error):
                if late:
                    process.kill()
                elif not seen:  # what a handler of SIGTERM starts may finish
                    process.terminate()
        seen.update(found)
        time.sleep(0.01 if late else 0.03)
    return len(seen)


def _find(is_doomed: Callable[[str], bool], known: set[psutil.Process], sessions: set[int]) -> list[psutil.Process]:
    """Oldest first: a shell that saw its child end before it got its own signal could exit without its handler.

    Each supervisor that it finds is added to `sessions`.
    """
    found: list[psutil.Process] = []
    started_at: dict[int, float] = {}
    children: dict[int, list[psutil.Process]] = {}
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                started_at[pid] = process.create_time()
                siblings = children.setdefault(process.ppid(), [])
                siblings.append(process)
                if process in known or os.getsid(pid) in sessions or is_doomed(process.environ().get(TAG, "")):
                    found.append(siblings.pop())
    if leaders := {process.pid for process in found if _is_supervisor(process)} - sessions:
        sessions |= leaders
        return _find(is_doomed, known, sessions)
    for process in found:
        found += children.pop(process.pid, ())
    return sorted(found, key=lambda process: (started_at[process.pid], process.pid))


def _is_supervisor(process: psutil.Process) -> bool:
    try:
        return is_supervisor(process.cmdline())
    except psutil.Error:
        return False
