"""The server's lines, and this host's copy of them in an ordinary ledger's files, which gets only committed ones."""

import mmap
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path

import msgspec
from psycopg.errors import LockNotAvailable

from charter.events import disk
from charter.events.chain import GENESIS, BadLine, decode, hash_of, link
from charter.events.envelope import Event
from charter.events.errors import CharterError, LedgerDamaged, Unreachable, UpgradeNeeded
from charter.events.ledger import BlobsRedacted
from charter.events.log import FileLog
from charter.events.postgres.connection import Connection
from charter.events.segments import START, Command, Head, Position, write_head

LAYOUT = 1
PAGE_LINES = 4000
INLINE_BYTES = 64 << 10
BATCH_BYTES = 8 << 20

Rows = list[tuple[int, bytes]]

_PAGE = f"SELECT seq, line FROM events WHERE seq >= %s ORDER BY seq LIMIT {PAGE_LINES}"
# Planning these would take longer than running them, and other hosts would wait for it. They are prepared in SQL,
# since psycopg prepares only a statement that travels alone.
_PREPARE = f"""
DEALLOCATE ALL; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
PREPARE lock_head AS SELECT layout FROM head FOR UPDATE;
PREPARE page (bigint) AS {_PAGE % "$1"};
PREPARE add_line (bigint, text) AS INSERT INTO events VALUES ($1, decode($2, 'hex'))"""
_DIGEST = "SELECT sha256(string_agg(line, '' ORDER BY seq)) FROM events WHERE seq >= %s AND seq < %s"


class Diverged(LedgerDamaged):
    """The server does not have what this host has seen."""

    code = "remote_diverged"

    def __init__(self, problem: str) -> None:
        super().__init__(problem, file="the server")
        self.message = f"The server's history was cut or rewritten: {problem}."
        self.args = (self.message,)
        self.hint = (
            "This host's mirror is unharmed. `charter remote unset --force` keeps it, "
            "and `charter remote set` can then upload it to an empty database."
        )


class Busy(Unreachable):
    """A run waits this out as it does an outage."""

    code = "remote_busy"

    def __init__(self) -> None:
        hint = "Look in pg_stat_activity. A commit may be waiting for a synchronous standby that is down."
        CharterError.__init__(self, "A transaction on the server keeps the ledger's lock.", hint)


def spell(head: Head | Position) -> str:
    return f"seq {head.seq} ({head.hash[:12].decode(errors='replace')})"


def head(db: Connection) -> Head:
    row = db.execute("SELECT seq, line FROM events ORDER BY seq DESC LIMIT 1", binary=True).fetchone()
    return Head(row[0], hash_of(row[1])) if row else Head(0, GENESIS)


def has(db: Connection, end: Head | Position) -> bool:
    row = db.execute("SELECT line FROM events WHERE seq = %s", (end.seq,)).fetchone()
    return hash_of(row[0]) == end.hash if row else not end.seq


def lock(db: Connection, seq: int, stall_seconds: float, busy_seconds: float) -> Rows:
    """Begin, lock the head row, and return a page of lines from `seq` on, all in one round trip."""
    deadline = time.monotonic() + busy_seconds
    statements = f"""
        BEGIN; SET LOCAL idle_in_transaction_session_timeout = {int(stall_seconds * 1000)};
        EXECUTE lock_head; EXECUTE page ({seq})"""
    if not db.can_append:
        db.execute(_PREPARE.encode())
        db.can_append = True
    while time.monotonic() < deadline:
        try:
            results = db.execute(statements.encode())
        except LockNotAvailable:
            db.rollback()
            continue
        require_layout(results.set_result(2).fetchall())
        return results.set_result(3).fetchall()
    raise Busy


def require_layout(rows: Sequence[tuple[int, ...]]) -> None:
    if len(rows) != 1:
        raise LedgerDamaged(f"its table `head` has {len(rows)} rows, not 1", file="the server")
    if rows[0][0] > LAYOUT:
        raise UpgradeNeeded(f"the server's tables have layout {rows[0][0]}, and this version knows {LAYOUT}")


def lines_after(db: Connection, end: Position, first_page: Rows | None = None) -> Iterator[bytes]:
    """All that follows `end`, which the server must have."""
    rows = _page(db, end.seq) if first_page is None else first_page
    if end.seq and not (rows and rows[0][0] == end.seq and hash_of(rows[0][1]) == end.hash):
        raise Diverged(f"it ends at {spell(head(db))}, and lacks this host's {spell(end)}")
    yield from (line for seq, line in rows if seq > end.seq)
    while len(rows) == PAGE_LINES:
        rows = _page(db, rows[-1][0] + 1)
        yield from (line for _, line in rows)


def first_difference(db: Connection, lines: Iterable[bytes]) -> int | None:
    """The first seq at which the server lacks these lines. It sends a digest of each page, and not the page."""
    seq, rest = 1, iter(lines)
    while page := list(islice(rest, PAGE_LINES)):
        digest = db.execute(_DIGEST, (seq, seq + len(page))).fetchall()[0][0]
        if digest != sha256(b"".join(page)).digest():
            theirs = dict(_page(db, seq))
            return next(n for n, line in enumerate(page, seq) if theirs.get(n) != line)
        seq += len(page)
    return None


def _page(db: Connection, seq: int) -> Rows:
    return db.execute(_PAGE, (seq,), binary=True).fetchall()


def commit(db: Connection, channel: str, first_seq: int, lines: list[bytes], redacted: Sequence[str]) -> None:
    """Insert a command, delete the blobs that it redacts, tell the listeners, and commit.

    Other hosts wait for all of this, so a command of usual size takes one round trip.
    """
    if redacted:
        db.execute("DELETE FROM blobs WHERE name = ANY(%s)", (redacted,))
    ending = f'NOTIFY "{channel}"; COMMIT'
    if sum(map(len, lines)) > INLINE_BYTES:
        copy_in(db, enumerate(lines, first_seq))
    else:
        ending = "".join(f"EXECUTE add_line ({n}, '{line.hex()}');" for n, line in enumerate(lines, first_seq)) + ending
    db.execute(ending.encode())


def copy_in(db: Connection, rows: Iterable[tuple[int, bytes]]) -> None:
    with db.cursor().copy("COPY events FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["bigint", "bytea"])
        for row in rows:
            copy.write_row(row)


class _Envelope(msgspec.Struct, gc=False):
    """Enough to place a line. So a mirror stays whole even where it has events that only a newer Charter can read."""

    type: str
    seq: int
    ts: str
    txn_end: int


_decode_envelope = msgspec.json.Decoder(_Envelope).decode
_REDACTED = BlobsRedacted.__struct_config__.tag


class Mirror:
    """The caller holds the files' lock, calls `settle` first, and `sync` last."""

    def __init__(self, directory: Path) -> None:
        self.files = FileLog(directory)
        self.end = START
        self._unsynced = False

    def settle(self) -> Position:
        """Find the end, which another process may have moved, and mend what a dead one left."""
        segments = self.files.segments
        if not segments.ends_at(self.end):
            self.end = self._at_head()
            if not segments.ends_at(self.end):
                for command in segments.read(self.end):
                    self.end = command.end
                self.files.settle(self.end)
        return self.end

    def drop_damage(self) -> None:
        """Move all from the first bad line on into `tails/`. The caller knows that the server has it."""
        end, damage = self.files.segments.readable_end()
        if damage:
            write_head(self.files.segments.head_path, Head(end.seq, end.hash))
            self.files.settle(end)

    def _at_head(self) -> Position:
        """Where `head` points, found from the end of its segment. Failing that, the start."""
        segments = self.files.segments
        if (head := segments.head()) and (segment := max((n for n in segments.all() if n <= head.seq), default=0)):
            suffix = b',"hash":"%b"}\n' % head.hash
            with (
                suppress(ValueError, BadLine),  # an empty file, or no such line
                open(segments.path(segment), "rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                if (found := data.rfind(suffix)) >= 0:
                    offset = found + len(suffix)
                    line = data[data.rfind(b"\n", 0, found) + 1 : offset]
                    return Position(head.seq, head.hash, _envelope(line).ts, segment, offset)
        return START

    def extend(self, lines: Iterable[bytes]) -> None:
        """Check and write the lines that follow the end. The last of them wait for `sync`, or for `add`."""
        batch: list[bytes] = []
        end = self.end
        for command in self._commands(lines):
            if batch and command.end.place - self.end.place > BATCH_BYTES:  # as it is across two segments
                self._write(b"".join(batch), end)
                batch = []
            batch += command.lines
            end = command.end
        data = b"".join(batch)
        if data and end.segment == self.end.segment and self.end.offset:
            # The caller may hold the server's lock, and other hosts should not wait for this one's disk.
            fd = disk.open_for_writing(self.files.segments.path(end.segment))
            try:
                disk.write_all(fd, data, self.end.offset)
            finally:
                os.close(fd)
            self.end, self._unsynced = end, True
        elif data:
            self._write(data, end)

    def add(self, command: Command) -> None:
        """Write this host's own command, once it is committed."""
        self.files.blobs.remove(redacted_by(command.events))
        self._write(b"".join(command.lines), command.end)

    def sync(self) -> None:
        if self._unsynced:
            self._unsynced = False
            self.files.write(b"", self.end)

    def _write(self, data: bytes, end: Position) -> None:
        if end.segment != self.end.segment:
            self.sync()
        self._unsynced = False
        self.files.write(data, end)
        self.end = end

    def _commands(self, lines: Iterable[bytes]) -> Iterator[Command]:
        end, seq, digest, txn_end = self.end, self.end.seq, self.end.hash, 0
        pending: list[bytes] = []
        try:
            for line in lines:
                seq += 1
                digest, envelope = link(digest, line), _envelope(line)
                if envelope.seq != seq or envelope.txn_end < seq or (pending and envelope.txn_end != txn_end):
                    raise BadLine("its seq or txn_end does not fit")
                if envelope.type == _REDACTED:  # before the line is written, so that no crash can skip it
                    self.files.blobs.remove(redacted_by([decode(line)]))
                pending.append(line)
                if seq == (txn_end := envelope.txn_end):
                    command = self.files.place(end, [Event(seq=seq, ts=envelope.ts)], pending)
                    yield command
                    end, pending = command.end, []
            if pending:
                raise BadLine("its command is cut short")
        except BadLine as error:
            raise LedgerDamaged(str(error), file=f"the server's event {seq}") from None


def _envelope(line: bytes) -> _Envelope:
    if line.index(b"\n") != len(line) - 1:
        raise BadLine("it is more than one line")
    try:
        return _decode_envelope(line)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadLine(f"it is not an event ({error})") from None


def redacted_by(events: Iterable[Event]) -> list[str]:
    return [name for event in events if isinstance(event, BlobsRedacted) for name in event.blobs]
