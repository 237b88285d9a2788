"""Sharing one machine. A slot is a numbered folder with one tree in it, and ten ports.

In the folder, `owner` is a link that names the run which holds it, and `keep` marks edits that could not be recorded.
The lock on the ports, and the one for exclusive checks, are bound sockets. They count for every user and every ledger,
and they end with their process.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Literal, get_args

from charter.events.errors import CharterError
from charter.git.folders import remove
from charter.judge.trees import Listener, Machine, PreparedTree

SLOTS = 500
PORTS = 10
FIRST_PORT = 21_000  # all are below the range from which Linux and macOS give out ports by themselves
PORTS_APART = 20  # a slot's lock is the port after its own ten
EXCLUSIVE_PORT = FIRST_PORT - 1
HOLDS_EXCLUSIVE = "CHARTER_EXCLUSIVE"  # for a check whose tests run Charter, which must not wait for it


Kind = Literal["agent", "check", "review"]


class SlotFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lacks_mark = False

    @property
    def owner(self) -> str | None:
        try:
            return os.readlink(self.path / "owner")
        except OSError:
            return None

    @property
    def is_kept(self) -> bool:
        return (self.path / "keep").exists()

    def keep(self, wanted: bool = True) -> None:
        """On a disk too full for the mark, the folder stays its owner's, and recovery comes back to it."""
        if not wanted:
            (self.path / "keep").unlink(missing_ok=True)
            return
        with suppress(OSError):
            (self.path / "keep").touch()
        self._lacks_mark = not self.is_kept

    def take(self, run: str) -> bool:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            (self.path / "owner").symlink_to(run)
        except FileExistsError:
            return False
        if self.is_kept:
            (self.path / "owner").unlink()
        return not self.is_kept

    def release(self, *, warm: bool) -> None:
        if self._lacks_mark:
            return
        if not warm and not self.is_kept:
            for each in self.path.iterdir() if self.path.is_dir() else ():
                if each.name != "owner":
                    with suppress(OSError):  # the next job builds from nothing anyway
                        remove(each)
        (self.path / "owner").unlink(missing_ok=True)


class Slot:
    """It takes the first free folder of its kind, so that a warm tree is used again."""

    def __init__(self, machine: Machine, kind: Kind, listener: Listener) -> None:
        self._is_reusable = machine.setup.is_reusable
        folders = (SlotFolder(machine.home / f"{kind}-{number}") for number in count())
        number, self.folder = next((index, each) for index, each in enumerate(folders) if each.take(machine.owner))
        try:
            self.number, self._lock = take_ports(number * len(get_args(Kind)) + get_args(Kind).index(kind))
        except CharterError:
            self.folder.release(warm=self._is_reusable)
            raise
        self.variables = {"CHARTER_SLOT": str(self.number), "CHARTER_PORT": str(FIRST_PORT + self.number * PORTS_APART)}
        self.tree = PreparedTree(machine, self.folder.path / kind, self.variables, listener)

    def close(self) -> None:
        self._lock.close()
        self.folder.release(warm=self._is_reusable)


def slot_folders(home: Path) -> list[SlotFolder]:
    return [SlotFolder(path) for path in sorted(home.iterdir())] if home.is_dir() else []


def take_ports(preferred: int) -> tuple[int, socket.socket]:
    """The number of ten free ports, and the lock on them."""
    for number in (preferred % SLOTS, *range(SLOTS)):
        first = FIRST_PORT + number * PORTS_APART
        if lock := _bound(first + PORTS):
            if all(map(_is_free, range(first, first + PORTS))):
                return number, lock
            lock.close()
    raise CharterError(
        f"No ten ports from {FIRST_PORT} on are free for a job.", "Run fewer jobs on this machine.", code="no_slot"
    )


@contextmanager
def exclusively(guard: Callable[[], None], on_wait: Callable[[], None]) -> Iterator[None]:
    if os.environ.get(HOLDS_EXCLUSIVE):
        yield
        return
    if (lock := _bound(EXCLUSIVE_PORT)) is None:
        on_wait()
    while lock is None:
        guard()
        time.sleep(0.02)
        lock = _bound(EXCLUSIVE_PORT)
    with lock:
        yield


@contextmanager
def one_of(limit: threading.Semaphore, guard: Callable[[], None]) -> Iterator[None]:
    """A share of something that a run's own jobs compete for."""
    while not limit.acquire(timeout=0.05):
        guard()
    try:
        yield
    finally:
        limit.release()


def _bound(port: int) -> socket.socket | None:
    lock = socket.socket(type=socket.SOCK_DGRAM)
    try:
        lock.bind(("", port))
    except OSError:
        lock.close()
        return None
    return lock


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True
