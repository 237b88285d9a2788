"""Keeping a cache level with a log: for readers, who never hold up a writer, and for the writer.

A writer saves each command to the cache, with one exception. While it does nothing but add packets, and nobody else
writes, it saves only every LAG_EVENTS events and when it closes. Whoever comes in between folds the rest from the log,
as after a crash.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.log import FileLog
from charter.events.packets import PacketCreated
from charter.events.segments import Command, Head, Position
from charter.projections.cache import CACHE_NAME, CacheBatch, StateCache, TablesNeeded, UnsavedState
from charter.projections.state import State
from charter.projections.tables import CORRUPT

T = TypeVar("T")
Progress = Callable[[int], None]
WAIT_SECONDS = 0.002
PATIENCE_SECONDS = 1  # then a reader takes the writer for a suspended one
LAG_EVENTS = 500
PROGRESS_EVENTS = 2000


class Projector:
    """The ledger's own cache, or a private one when the ledger is read-only. Not for two threads at once."""

    def __init__(self, log: FileLog) -> None:
        self._log = log
        self.writable = os.access(log.directory, os.W_OK)
        self.folder: Path | None = log.directory / "cache"
        self._lock_path: str | None = log.lock_path
        self._borrowed = not self.writable  # a read-only ledger's cache serves for as long as it is level
        self._opened: StateCache | None = None
        self._inode: int | None = None
        self._adding: CacheBatch | None = None  # kept if the last thing that this did was to add packets

    @property
    def cache(self) -> StateCache:
        if self._opened is None:
            if self.folder and not self._borrowed:
                self.folder.mkdir(exist_ok=True)
            self._opened = StateCache(
                self.folder and self.folder / CACHE_NAME, self._log.segments, read_only=self._borrowed
            )
            self._inode = self._inode_now()
        return self._opened

    def _inode_now(self) -> int | None:
        try:
            return os.stat(f"{self.folder}/{CACHE_NAME}").st_ino
        except OSError:
            return None

    def _reopen_if_replaced(self) -> None:
        """After `replay` or `rm`, a long-lived process would go on with a deleted cache that only it can see."""
        if self._opened and self.folder and self._inode_now() != self._inode:
            self._disconnect()

    def close(self) -> None:
        if self._adding and self._adding.unsaved:
            with suppress(OSError, CharterError, *CORRUPT), self._lock(wait=False) as taken:  # or the next one does it
                self._reopen_if_replaced()
                if taken:
                    self._catch_up()
        self._disconnect()

    def _disconnect(self) -> None:
        self._adding = None
        if self._opened:
            self._opened.db.close()
            self._opened = None

    def read(self, query: Callable[[State], T]) -> T:
        """Answer from a state that has everything acknowledged before this call."""
        self._adding = None
        if self._borrowed:
            with suppress(*CORRUPT):
                if state := self._if_level(self._log.segments.head()):
                    return self._answer(query, state)
            self._go_private()
        try:
            return self._answer(query, self._level_for_reading())
        except CORRUPT:
            with self._lock():
                self.discard()
        try:
            return self._answer(query, self._level_for_reading())
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _answer(self, query: Callable[[State], T], state: State) -> T:
        try:
            return query(state)
        finally:
            state.db.rollback()
            if state.db is not self.cache.db:
                state.db.close()  # it is a copy, made for this one answer

    def _level_for_reading(self) -> State:
        head, deadline = self._log.segments.head(), time.monotonic() + PATIENCE_SECONDS
        while (state := self._if_level(head)) is None:
            with self._lock(wait=False) as taken:
                self._reopen_if_replaced()
                if taken:
                    return self._catch_up()
            if head and time.monotonic() > deadline and self._lags_a_little(head):
                copy = self.cache.copy()
                state = copy.begin()
                return copy.catch_up(state, self._log.segments.read(state.position))
            time.sleep(WAIT_SECONDS)  # whoever holds the lock is bringing the cache up to date
        return state

    def _lags_a_little(self, head: Head) -> bool:
        if not self.cache.exists():
            return False
        position = self._answer(lambda state: state.position, self.cache.begin())
        return head.seq - position.seq <= LAG_EVENTS and self._log.segments.bytes_after(position) is not None

    def _if_level(self, head: Head | None) -> State | None:
        if not self.cache.exists():
            return None
        state, segments = self.cache.begin(), self._log.segments
        level = False
        try:
            position = state.position
            level = segments.ends_at(position) or (
                segments.bytes_after(position) is not None
                and (self._writer_is_ahead(position, head) or next(segments.read(position), None) is None)
            )
        finally:
            if not level:
                self.cache.db.rollback()
        return state if level else None

    def _writer_is_ahead(self, position: Position, head: Head | None) -> bool:
        """What follows was not acknowledged when the read began, and its writer is still at work."""
        return head is not None and position.seq >= head.seq and disk.is_locked(self._log.lock_path)

    def _catch_up(self, progress: Progress | None = None, *, commit: bool = True) -> State:
        cache, segments = self.cache, self._log.segments
        if not cache.exists():
            cache.create()
        state = cache.begin()
        try:
            if segments.bytes_after(state.position) is None:
                state = cache.clear()
            commands = segments.read(state.position)
            return cache.catch_up(state, reporting(commands, progress), commit=commit)
        except BaseException:
            cache.db.rollback()
            raise

    def rebuild(self, progress: Progress | None = None) -> Position:
        """Throw the cache away and fold the whole log again, calling `progress` with each seq reached."""
        if self._borrowed:
            self._go_private()
        with self._lock():
            self.discard()
            return self._answer(lambda state: state.position, self._catch_up(progress))

    def write(self, decide: Callable[[State], Command | None]) -> Command | None:
        """Catch up, decide, append. The caller holds the log's lock."""
        try:
            command = self._stage(decide)
        except CORRUPT:
            self.discard()
            try:
                command = self._stage(decide)
            except sqlite3.Error as error:
                raise self._unusable(error) from error
        try:
            if command:
                self._log.append(command)
        except BaseException:
            self._adding = None
            self.cache.db.rollback()
            raise
        try:
            self.cache.db.commit()
        except sqlite3.Error:
            self._disconnect()  # the command is in the log, so the next one to open the cache catches up
        return command

    def _stage(self, decide: Callable[[State], Command | None]) -> Command | None:
        """Fold the command before it is appended, so that what cannot be folded never reaches the log."""
        self._reopen_if_replaced()
        cache, adding, self._adding = self.cache, self._adding, None
        try:
            batch = self._level_for_writing(adding)
            try:
                command = decide(UnsavedState(batch) if batch.unsaved else batch.saved)
            except TablesNeeded:
                batch.save()
                command = decide(batch.saved)
            if command:
                batch.add(command)
                if not self._log.remote and set(map(type, command.events)) == {PacketCreated}:
                    self._adding = batch
            is_series = self._adding is not None and batch is adding
            if not is_series or batch.unsaved >= LAG_EVENTS:
                batch.save()
        except BaseException:
            self._adding = None
            cache.db.rollback()
            raise
        return command

    def _level_for_writing(self, kept: CacheBatch | None) -> CacheBatch:
        """A batch at the end of the log: the kept one, if nobody has written since.

        A reader may have saved some of the kept one's packets meanwhile. Saving them again changes nothing.
        """
        cache, segments = self.cache, self._log.segments
        if kept and segments.ends_at(kept.end):
            return kept
        if cache.exists():
            state = cache.begin()
            if segments.ends_at(state.position):
                return CacheBatch(state)
            cache.db.rollback()
        state = self._catch_up(commit=not self._log.remote)  # other hosts wait, and `write` commits soon
        self._log.settle(state.position)
        return CacheBatch(state)

    def discard(self) -> None:
        """Delete the cache's files. The caller holds the lock."""
        self._disconnect()
        for path in sorted(self.folder.glob("state-*"), key=lambda path: len(path.name)) if self.folder else ():
            path.unlink(missing_ok=True)

    def _lock(self, *, wait: bool = True) -> AbstractContextManager[bool]:
        return disk.Lock(self._lock_path, wait=wait) if self._lock_path else nullcontext(True)

    def _go_private(self) -> None:
        self._disconnect()
        self._borrowed, self.folder = False, private_folder(self._log.directory)
        self._lock_path = str(self.folder / "lock") if self.folder else None

    def _unusable(self, error: Exception) -> CharterError:
        return CharterError(
            f"The cache in {self.folder} cannot be used: {error}.",
            "Check the free space and the permissions there. The log is unharmed.",
            code="cache_unusable",
        )


def private_folder(ledger: Path) -> Path | None:
    """Where this user caches a ledger that they cannot write, or None if they can write nowhere, as in a sandbox."""
    from platformdirs import user_cache_path

    folder = user_cache_path("charter") / sha256(os.fsencode(ledger)).hexdigest()[:16]
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def reporting(commands: Iterator[Command], progress: Progress | None) -> Iterator[Command]:
    """The same commands, with a call of `progress` now and then."""
    reported = 0
    for command in commands:
        yield command
        if progress and command.end.seq - reported >= PROGRESS_EVENTS:
            progress(reported := command.end.seq)
