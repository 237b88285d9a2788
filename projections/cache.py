"""Writing the SQLite cache. It is keyed by seq, hash and projection version, and can be deleted at any time."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from charter.events.segments import START, Command, Segments
from charter.projections import tables
from charter.projections.batch import Batch
from charter.projections.state import State

CACHE_NAME = f"state-{tables.PROJECTION_VERSION}.sqlite3"
BATCH_EVENTS = 100_000  # bounds the memory of a rebuild


class Cache:
    def __init__(self, path: Path | None, segments: Segments, *, read_only: bool = False) -> None:
        """With no path, a private cache that is gone once closed."""
        uri = f"{path.as_uri()}?mode={'ro' if read_only else 'rwc'}" if path else ""
        self.db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=60)
        self._segments = segments
        try:
            # In WAL mode, NORMAL may forget the last commits after a power cut, but never mixes them.
            self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute("PRAGMA cache_size = -16000")
        except BaseException:
            self.db.close()
            raise

    def create(self) -> None:
        """Make the tables. The caller holds the cache's lock, as for every change."""
        self.db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {tables.SCHEMA} PRAGMA user_version = 1; COMMIT;")

    def exists(self) -> bool:
        return bool(self.db.execute("PRAGMA user_version").fetchone()[0])

    def begin(self) -> State:
        self.db.execute("BEGIN")
        return State(self.db, tables.saved_position(self.db), self._segments)

    def copy(self) -> "Cache":
        """A private cache that starts as this one is."""
        copy = Cache(None, self._segments)
        self.db.backup(copy.db)
        return copy

    def clear(self) -> State:
        for table in tables.TABLES:
            self.db.execute(f"DELETE FROM {table}")
        return State(self.db, START, self._segments)

    def catch_up(self, state: State, commands: Iterable[Command], *, commit: bool = True) -> State:
        """Fold commands in, committing as it goes, and return the new state inside an open transaction.

        Without `commit`, the last of them are part of that transaction.
        """
        batch = Batch(state)
        for command in commands:
            batch.add(command)
            if batch.unsaved >= BATCH_EVENTS:
                batch.save()
                self.db.commit()
        batch.save()
        if not commit:
            return batch.saved
        self.db.commit()
        return self.begin()
