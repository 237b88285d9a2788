"""The shared log: lock the head row, catch the mirror up, decide, insert at head + 1, commit."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

import psycopg

from charter.events import disk
from charter.events.errors import CharterError, LedgerDamaged
from charter.events.log import FileLog
from charter.events.postgres import mirror
from charter.events.postgres.blobs import SharedBlobs
from charter.events.postgres.connection import STALL_SECONDS, Connection, Dropped, ServerAddress, ServerLink
from charter.events.postgres.leases import RETRY_SECONDS, Leases
from charter.events.postgres.mirror import Mirror, redacted_by
from charter.events.segments import Command, Position

T = TypeVar("T")

SEEN_FILE = "remote-seen"  # its time of change is when the mirror was last known to be level
LEVEL_SECONDS = 1  # a mirror that was level this recently cannot be far behind
MIRROR_WAIT_SECONDS = 15
BUSY_SECONDS = 30  # for the ledger's lock
DOUBT_SECONDS = 10  # how long a command with no lease looks for a commit whose reply was lost


class PostgresLog(FileLog):
    def __init__(self, directory: Path, address: ServerAddress) -> None:
        super().__init__(directory)
        self.address, self.remote = address, address.url
        self._link, self._side_link = (
            ServerLink(address),
            ServerLink(address),
        )  # blobs never wait behind the ledger's lock
        self._leases = Leases(self._side_link, self._warn)
        self.blobs = SharedBlobs(directory, self._side_link, self._leases)
        self._mirror = Mirror(directory)
        self._one_thread = threading.RLock()
        self._level_at = self._noted_at = float("-inf")
        self._stall_seconds: float = STALL_SECONDS

    def close(self) -> None:
        self._link.close()
        self._side_link.close()

    def _warn(self, text: str) -> None:
        (self.observe or logging.getLogger("charter").warning)(text)

    def persist(self, action: Callable[[], T]) -> T:
        return self._leases.persist(action)

    def refresh(self) -> None:
        """When the server cannot be asked, the mirror serves, and `stale` says how old it is."""
        try:
            try:
                self.pull()
            except Dropped:
                self.pull()
        except CharterError as error:
            if isinstance(error, LedgerDamaged) or not self.segments.head():
                raise
            first, self.stale = not self.stale, f"{error.message} Reading this host's mirror, {self._age()}."
            if first:
                self._warn(self.stale)

    def _age(self) -> str:
        seen = self.directory / SEEN_FILE
        then = (seen if seen.exists() else Path(self.segments.head_path)).stat().st_mtime
        age = timedelta(seconds=max(0, round(time.time() - then)))
        return f"which is {age} old (as of {datetime.fromtimestamp(then).astimezone():%Y-%m-%d %H:%M:%S %Z})"

    def pull(self) -> None:
        """Bring into the mirror all that was committed before this call, or raise."""
        with self._one_thread, self._link.open() as db:
            before, wanted = self.segments.head(), mirror.head(db)
            last, moved_at = before, time.monotonic()
            while before != wanted:
                with disk.Lock(self.lock_path, wait=False) as taken:
                    if taken:
                        self.require_same_remote()
                        self._mirror.extend(mirror.lines_after(db, self._mirror.settle()))
                        self._mirror.sync()
                        break
                # Another process here has the files. If it writes, it brings them level first.
                if (now := self.segments.head()) != last:
                    last, moved_at = now, time.monotonic()
                    if now and now.seq >= wanted.seq:
                        break
                elif time.monotonic() - moved_at > MIRROR_WAIT_SECONDS:
                    raise CharterError("Another process on this host holds the mirror's lock.", code="remote_busy")
                time.sleep(0.002)
            self._note_level()

    def _note_level(self) -> None:
        self._level_at, self.stale = time.monotonic(), None
        if self._level_at - self._noted_at > LEVEL_SECONDS:
            self._noted_at = self._level_at
            with suppress(OSError):
                (self.directory / SEEN_FILE).touch()

    def compare(self) -> None:
        """`pull` checks the last line, which vouches for the rest only if the server's chain is unbroken."""
        if not self.stale:
            lines = (line for command in self.segments.read() for line in command.lines)
            with self._side_link.open() as db:
                if seq := mirror.first_difference(db, lines):
                    raise mirror.Diverged(f"its event {seq} is not the one that this host has")

    def look_ahead(self) -> bool:
        if time.monotonic() - self._level_at < LEVEL_SECONDS:
            return False
        self.pull()
        return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._one_thread, super().writing(), self._link.open() as self._db:
            end = self._mirror.settle()
            page = mirror.lock(self._db, end.seq, self._stall_seconds, BUSY_SECONDS)
            locked_at = time.monotonic()
            try:
                self._mirror.extend(mirror.lines_after(self._db, end, page))
                self._note_level()
                yield
            finally:
                # The server takes a very large command for a stalled one, so the next try asks for longer.
                self._stall_seconds = max(STALL_SECONDS, 3 * (time.monotonic() - locked_at))
                with suppress(psycopg.Error):
                    self._db.rollback()
                self._mirror.sync()

    def settle(self, end: Position) -> None:
        """`writing` has done that."""

    def append(self, command: Command) -> None:
        """When this returns the server has committed, as durably as it is set up to."""
        events = command.events
        try:
            mirror.commit(self._db, self.address.schema, events[0].seq, command.lines, redacted_by(events))
        except psycopg.Error as error:
            failure = self._link.explain(error)
            self._link.close()
            if not (isinstance(failure, Dropped) and self._was_committed(command.end)):
                raise failure from None
        try:
            self._mirror.add(command)
        except (CharterError, OSError):
            self._warn(f"The server has recorded this, but the mirror in {self.directory} could not be written.")

    def _was_committed(self, end: Position) -> bool:
        deadline = time.monotonic() + DOUBT_SECONDS
        while True:
            try:
                with self._link.open() as db:
                    return _look_for(db, end)
            except CharterError as error:
                if time.monotonic() > deadline and not self._leases.worth_waiting():
                    raise CharterError(
                        f"The server's reply was lost, so this command may or may not be recorded. {error.message}",
                        "When the server is back, look at `charter events` before you repeat the command.",
                        code="outcome_unknown",
                    ) from None
            time.sleep(RETRY_SECONDS)

    @contextmanager
    def alive(self, run: str, lease_seconds: float = 60, interrupted: Callable[[], bool] = bool) -> Iterator[None]:
        with self._leases.hold(run, lease_seconds, interrupted), super().alive(run):
            yield

    def is_alive(self, run: str) -> bool:
        """A run that died on this host is known to be dead at once. Any other has its lease."""
        mark = self.directory / "runs" / run
        return (not mark.exists() or super().is_alive(run)) and self._leases.is_current(run)

    def holds_lease(self, run: str) -> bool:
        return (lease := self._leases.own.get(run)) is not None and lease.holds()

    def turn(self, run: str, name: str) -> AbstractContextManager[bool]:
        return self._leases.own[run].turn(name)

    def changes(self, stop: threading.Event) -> Iterator[object]:
        link = ServerLink(self.address, f'LISTEN "{self.address.schema}"', rests=False)
        try:
            while not stop.is_set():
                with suppress(CharterError), link.open() as db:
                    yield None  # for what was appended while nobody listened
                    while not stop.is_set():
                        yield from list(db.notifies(timeout=RETRY_SECONDS, stop_after=1))[:1]
                stop.wait(1)
        finally:
            link.close()


def _look_for(db: Connection, end: Position) -> bool:
    """Whether a command of unknown fate is in the log.

    The lock waits until its transaction has ended one way or the other. The commit waits for a synchronous
    standby, which the command's own commit may not have done.
    """
    mirror.lock(db, end.seq, STALL_SECONDS, DOUBT_SECONDS)
    found = mirror.has(db, end)
    db.commit()
    return found
