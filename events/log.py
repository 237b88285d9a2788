"""Writing the log. A log that lives elsewhere extends `FileLog`, and keeps these files as its mirror."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from charter.events import disk
from charter.events.blobs import Blobs
from charter.events.chain import hash_of, seal
from charter.events.envelope import Event, seconds_between, timestamp
from charter.events.errors import BadInput, CharterError
from charter.events.segments import Command, Head, Position, Segments, write_head

T = TypeVar("T")

SEGMENT_BYTES = 64 << 20
MAX_COMMAND_BYTES = 1 << 30
CLOCK_SKEW_SECONDS = 5  # what hosts with well-set clocks may differ by
REMOTE_FILE = "remote"  # the server's URL, if these files are its mirror


def remote_of(directory: Path) -> str | None:
    if os.access(f"{directory}/{REMOTE_FILE}", os.F_OK):  # every write asks, and a failed `open` is slow
        with suppress(FileNotFoundError):
            return (directory / REMOTE_FILE).read_text("utf-8").strip()
    return None


def require_no_runs(directory: Path) -> None:
    """A run's claims are held by a lock or by a lease, and it cannot change from one to the other."""
    if running := [path.name for path in directory.glob("runs/*") if disk.is_locked(path)]:
        raise CharterError(f"{running[0]} is at work on this ledger.", "Stop it, or wait for it.", code="run_active")


class FileLog:
    """A writer calls `writing`, then `settle` unless the log is known to end cleanly, `prepare` and `append`."""

    remote: str | None = None  # the server's URL
    stale: str | None = None  # while the server cannot be asked, a sentence with the reason and the mirror's age
    observe: Callable[[str], None] | None = None  # hears of trouble with the server, in place of `logging`

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.segments = Segments(directory)
        self.blobs = Blobs(directory)
        self.lock_path = str(directory / "lock")  # excludes this machine's other writers of the files and the cache

    def writing(self) -> AbstractContextManager[object]:
        """Exclude every other writer. Inside, the files hold all that was ever acknowledged."""
        return disk.Lock(self.lock_path, check=self.require_same_remote)

    def require_same_remote(self) -> None:
        if remote_of(self.directory) != self.remote:
            message = "The ledger's remote was set or unset after this process opened it."
            raise CharterError(message, "Nothing was recorded. Start it again.", code="remote_changed")

    def persist(self, action: Callable[[], T]) -> T:
        """Do a write, again if need be while a server comes back. Local files need no second try."""
        return action()

    def look_ahead(self) -> bool:
        """Before a write, fetch a backlog without the lock. Says whether there may have been one."""
        return False

    def refresh(self) -> None:
        """Bring the files up to date before a read. Local files always are."""

    def compare(self) -> None:
        """Raise if any line differs from its original. Local files are the original."""

    def close(self) -> None:
        """Let go of connections. Local files have none."""

    def prepare(self, after: Position, events: Sequence[Event]) -> Command:
        """Number, stamp, validate and hash one command, without writing it."""
        now = timestamp()
        is_behind = now < after.ts and seconds_between(now, after.ts) > CLOCK_SKEW_SECONDS
        stored, lines = seal(events, after.seq, after.hash, max(now, after.ts), now if is_behind else None)
        return self.place(after, stored, lines)

    def place(self, after: Position, events: list[Event], lines: list[bytes]) -> Command:
        """Where a command goes. This depends on the lines alone, so every mirror has the same files."""
        size = sum(map(len, lines))
        if size > MAX_COMMAND_BYTES:
            raise BadInput(f"One command may write {MAX_COMMAND_BYTES >> 20} MB of events.", "Split the input.")
        segment, offset = (after.seq + 1, 0) if after.offset >= SEGMENT_BYTES else (after.segment, after.offset)
        return Command(
            events, lines, Position(events[-1].seq, hash_of(lines[-1]), events[-1].ts, segment, offset + size)
        )

    def append(self, command: Command) -> None:
        """When this returns, the command survives a power cut."""
        self.write(b"".join(command.lines), command.end)

    def write(self, data: bytes, end: Position) -> None:
        """Put whole commands in one segment, ending at `end`, and sync them."""
        offset = end.offset - len(data)
        try:
            fd = disk.open_for_writing(self.segments.path(end.segment))
        except OSError as error:
            raise _not_written(error) from error
        try:
            try:
                disk.write_all(fd, data, offset)
            except OSError as error:
                raise _not_written(error) from error
            self._sync(fd, new_file=offset == 0)
        finally:
            os.close(fd)
        self._mark(end)

    def settle(self, end: Position) -> None:
        """Finish what a dead writer left: save and cut what follows `end`, and sync what precedes it."""
        for segment in self.segments.all():
            if segment > end.segment or (segment == end.segment and self.segments.bytes_after(end)):
                self.cut(segment, end.offset if segment == end.segment else 0)
        if (head := self.segments.head()) is None:
            with suppress(OSError):
                os.unlink(self.segments.head_path)  # it may be longer than the record that would overwrite it
        if end.seq and head != Head(end.seq, end.hash):
            synced = self.segments.last_where(lambda event: event.txn_end <= (head.seq if head else 0), end)
            start = synced.offset if synced.segment == end.segment else 0
            fd = disk.open_for_writing(self.segments.path(end.segment))
            try:
                # After a failed sync Linux calls the pages clean, so only writing them again gets them to disk.
                disk.write_all(fd, os.pread(fd, end.offset - start, start), start)
                self._sync(fd, new_file=True)
            finally:
                os.close(fd)
            self._mark(end)

    def cut(self, segment: int, offset: int) -> None:
        """Move a segment's bytes from `offset` on into `tails/`."""
        path = self.segments.path(segment)
        with open(path, "rb") as file:
            file.seek(offset)
            if tail := file.read():
                disk.make_directory(self.directory / "tails")
                disk.write_file(self.directory / "tails" / f"{segment:012d}-{offset}-{os.urandom(4).hex()}", [tail])
        fd = disk.open_for_writing(path)
        try:
            disk.truncate(fd, offset)
            disk.sync(fd)
        finally:
            os.close(fd)
        if not offset:
            os.unlink(path)

    def _sync(self, fd: int, *, new_file: bool) -> None:
        try:
            disk.sync(fd)
            if new_file:
                disk.sync_directory(self.segments.folder)
        except OSError as error:
            raise CharterError(
                f"The disk could not sync the log ({error.strerror}), so this command may or may not be recorded.",
                "Check the disk, then look at `charter events` before you repeat the command.",
                code="outcome_unknown",
            ) from error

    def _mark(self, end: Position) -> None:
        try:
            write_head(self.segments.head_path, Head(end.seq, end.hash))
        except OSError:
            return  # the command is safe already, and an old head is still a lower bound

    @contextmanager
    def alive(self, run: str, lease_seconds: float = 60, interrupted: Callable[[], bool] = bool) -> Iterator[None]:
        """Show, for as long as this block lasts and its process lives, that a run owns its claims.

        With a server that takes a lease, and writes wait out an outage until the lease lapses or `interrupted`.
        """
        path = self.directory / "runs" / run
        path.parent.mkdir(exist_ok=True)
        with disk.Lock(path):
            try:
                yield
            finally:
                path.unlink(missing_ok=True)

    def is_alive(self, run: str) -> bool:
        """A kernel lock tells this exactly: across reboots, reused process ids and process namespaces."""
        return disk.is_locked(self.directory / "runs" / run)

    def holds_lease(self, run: str) -> bool:
        """Whether this process's own run may still act. A kernel lock cannot be lost."""
        return True

    def turn(self, run: str, name: str) -> AbstractContextManager[bool]:
        """Try for a named turn among all hosts. Here there is only one host."""
        return nullcontext(True)

    def changes(self, stop: threading.Event) -> Iterator[object]:
        """Yield whenever another process may have appended, until `stop` is set."""
        from watchfiles import watch

        seen = watch(self.segments.folder, watch_filter=None, stop_event=stop, rust_timeout=500, yield_on_timeout=True)
        for count, changed in enumerate(seen):
            if changed or not count:  # the first covers what came before the watch was in place
                yield changed


def _not_written(error: OSError) -> CharterError:
    return CharterError(
        f"The log could not be written ({error.strerror}). Nothing was recorded.",
        "Check the free space and the permissions of the ledger's folder.",
        code="write_failed",
    )
