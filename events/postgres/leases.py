"""Leases: a run owns its claims while it renews a row, by the server's clock. None of this touches the log.

A lease that has lapsed is never renewed. Its holder counts from before it asked, so it gives up before any other
host can see the lease as over. Safety does not rest on clocks, though: a takeover is an event, and it fences the
former owner's writes.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from charter.events.errors import CharterError, Unreachable
from charter.events.postgres.connection import Dropped, ServerAddress, ServerLink

T = TypeVar("T")

RENEWALS = 6  # in the length of one lease
RETRY_SECONDS = 0.2
RECONNECTS = 3  # at once, for a caller with no lease to wait on

_TAKE = """
WITH swept AS (DELETE FROM leases WHERE expires < now() - interval '1 day')
INSERT INTO leases VALUES (%s, %s, now() + make_interval(secs => %s))"""
_RENEW = "UPDATE leases SET expires = now() + make_interval(secs => %s) WHERE run = %s AND expires > clock_timestamp()"


class Lease:
    """It has a connection of its own, so that no slow write can delay a renewal."""

    def __init__(self, address: ServerAddress, run: str, seconds: float, interrupted: Callable[[], bool]) -> None:
        self.run, self.interrupted, self._seconds = run, interrupted, seconds
        # The server ends the session of a holder that stalls, and that frees its turn.
        self._link = ServerLink(address, f"SET idle_session_timeout = {int(seconds * 1000)}", rests=False)
        self._lost = False
        self._over = threading.Event()
        self._renewer = threading.Thread(target=self._keep, name=f"lease of {run}", daemon=True)

    def take(self) -> None:
        try:
            with self._link.open() as db:
                self._asked = _clocks()
                db.execute(_TAKE, (self.run, os.uname().nodename, self._seconds))
        except CharterError:
            self._link.close()
            raise
        self._renewer.start()

    def give_up(self) -> None:
        self._lost = True
        self._over.set()
        self._renewer.join(timeout=2)  # if the server does not answer, the lease runs out by itself

    def holds(self) -> bool:
        if any(now - then >= self._seconds for now, then in zip(_clocks(), self._asked, strict=True)):
            self._lost = True
        return not self._lost

    def _keep(self) -> None:
        pause = self._seconds / RENEWALS
        while not self._over.wait(pause) and self.holds():
            pause = RETRY_SECONDS
            with suppress(CharterError), self._link.open() as db:
                asked = _clocks()
                if db.execute(_RENEW, (self._seconds, self.run)).rowcount and self.holds():
                    self._asked, pause = asked, self._seconds / RENEWALS
                else:
                    self._lost = True
        self._over.wait()
        with suppress(CharterError), self._link.open() as db:
            db.execute("DELETE FROM leases WHERE run = %s", (self.run,))
        self._link.close()

    @contextmanager
    def turn(self, name: str) -> Iterator[bool]:
        """Try for an advisory lock. It goes with the connection, so it can spare work but guard nothing."""
        key, taken = (f"{self._link.address.schema} {name}",), False
        with suppress(Unreachable), self._link.open() as db:
            taken = db.execute("SELECT pg_try_advisory_lock(hashtextextended(%s, 0))", key).fetchall()[0][0]
        try:
            yield taken
        finally:
            if taken:
                with suppress(Unreachable), self._link.open() as db:
                    db.execute("SELECT pg_advisory_unlock(hashtextextended(%s, 0))", key)


def _clocks() -> tuple[float, float]:
    """The first stands still while a laptop sleeps, and the second can be set back."""
    return time.monotonic(), time.time()


class Leases:
    """Those of this process. While it holds one, it waits for the server instead of failing."""

    def __init__(self, link: ServerLink, warn: Callable[[str], None]) -> None:
        self._link, self._warn = link, warn
        self.own: dict[str, Lease] = {}
        self._ended: set[str] = set()

    @contextmanager
    def hold(self, run: str, seconds: float, interrupted: Callable[[], bool]) -> Iterator[None]:
        lease = Lease(self._link.address, run, seconds, interrupted)
        lease.take()
        self.own[run] = lease
        try:
            yield
        finally:
            del self.own[run]
            self._ended.add(run)
            lease.give_up()

    def is_current(self, run: str) -> bool:
        """True also when the server cannot be asked: nothing is taken from a run on a guess."""
        if run in self.own or run in self._ended:
            return run in self.own
        for _ in range(RECONNECTS):
            with suppress(Unreachable), self._link.open() as db:
                return bool(db.execute("SELECT FROM leases WHERE run = %s AND expires > now()", (run,)).rowcount)
        return True

    def worth_waiting(self) -> bool:
        return any(lease.holds() and not lease.interrupted() for lease in list(self.own.values()))

    def persist(self, action: Callable[[], T]) -> T:
        """`action` must have had no effect when it raises Unreachable, or be safe to repeat."""
        drops, said = 0, False
        while True:
            try:
                return action()
            except Unreachable as error:
                if isinstance(error, Dropped) and (drops := drops + 1) < RECONNECTS:
                    continue
                if not self.worth_waiting():
                    raise
                if not said:
                    self._warn(f"{error.message} Waiting for it.")
                said = True
            time.sleep(RETRY_SECONDS)
