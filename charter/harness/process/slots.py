"""Sharing one machine among jobs: a slot with ten ports for each, and one lock for exclusive checks.

Each lock is a bound socket. It counts for every user and every ledger, and it ends with its process.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from charter.events.errors import CharterError

SLOTS = 500
PORTS = 10
FIRST_PORT = 21_000  # all are below the range from which Linux and macOS give out ports by themselves
PORTS_APART = 20  # a slot's lock is the port after its own ten
EXCLUSIVE_PORT = FIRST_PORT - 1
HOLDS_EXCLUSIVE = "CHARTER_EXCLUSIVE"  # for a check whose tests run Charter, which must not wait for it


class Slot:
    def __init__(self, number: int, lock: socket.socket) -> None:
        self.number = number
        self._lock = lock

    @property
    def variables(self) -> dict[str, str]:
        return {"CHARTER_SLOT": str(self.number), "CHARTER_PORT": str(FIRST_PORT + self.number * PORTS_APART)}

    def close(self) -> None:
        self._lock.close()


def take_slot(preferred: int) -> Slot:
    for number in (preferred % SLOTS, *range(SLOTS)):
        first = FIRST_PORT + number * PORTS_APART
        if lock := _bound(first + PORTS):
            if all(map(_is_free, range(first, first + PORTS))):
                return Slot(number, lock)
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
