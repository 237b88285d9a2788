"""Reading the log's files. Nothing here writes or takes a lock.

spec/log.md says when a bad line is damage, and when it is an unfinished tail.
"""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from msgspec import Struct

from charter.events import disk
from charter.events.chain import GENESIS, SUFFIX_BYTES, BadLine, decode, hash_of, link
from charter.events.envelope import Event
from charter.events.errors import LedgerDamaged

E = TypeVar("E", bound=Event)

OFFSET_BITS = 32
RECORD_BYTES = 87  # of `head`: 12 digits of seq, 64 of hash and 8 of checksum, each with a space or LF after it


class Head(Struct, frozen=True, gc=False):
    """The `head` file: a command that is known to be synced, and so a lower bound on the log."""

    seq: int
    hash: bytes


class Position(Struct, frozen=True, gc=False):
    """The end of a whole command: its last line's seq, hash and time, and the byte after it."""

    seq: int = 0
    hash: bytes = GENESIS
    ts: str = ""
    segment: int = 1
    offset: int = 0

    @property
    def place(self) -> int:
        """A place is a segment and a byte offset in one number, which grows with seq."""
        return (self.segment << OFFSET_BITS) + self.offset


START = Position()


class Command(Struct, gc=False):
    """The events of one command, with their stored lines. They lie together, just before `end`."""

    events: list[Event]
    lines: list[bytes]
    end: Position

    def first_place(self) -> int:
        return self.end.place - sum(map(len, self.lines))


class Segments:
    def __init__(self, directory: Path) -> None:
        self.folder = str(directory / "events")
        self.head_path = str(directory / "head")

    def path(self, segment: int) -> str:
        return f"{self.folder}/{segment:012d}.jsonl"

    def all(self) -> list[int]:
        """Each segment's first seq, in order."""
        names = os.listdir(self.folder) if os.path.isdir(self.folder) else []
        return sorted(int(name[:12]) for name in names if name[12:] == ".jsonl" and name[:12].isdigit())

    def head(self) -> Head | None:
        return read_head(self.head_path)

    def bytes_after(self, position: Position) -> int | None:
        """How much follows `position` in its segment, or None if the log does not have that position."""
        try:
            fd = os.open(self.path(position.segment), os.O_RDONLY)
        except FileNotFoundError:
            return None if position.seq else 0
        try:
            if position.seq:
                ending = os.pread(fd, SUFFIX_BYTES + 1, position.offset - SUFFIX_BYTES)
                if hash_of(ending[:SUFFIX_BYTES]) != position.hash:
                    return None
                if len(ending) == SUFFIX_BYTES:
                    return 0
            return os.fstat(fd).st_size - position.offset
        finally:
            os.close(fd)

    def ends_at(self, position: Position) -> bool:
        """The quick test that nothing follows `position` and that `head` agrees."""
        is_last = self.bytes_after(position) == 0 and not os.access(self.path(position.seq + 1), os.F_OK)
        return is_last and self.head() == Head(position.seq, position.hash)

    def read(self, after: Position = START) -> Iterator[Command]:
        """Every whole command after a position, with the chain checked."""
        try:
            for command in self._read(after):
                after = command.end
                yield command
        except LedgerDamaged:
            # A writer may have cut a tail and appended under us. Real damage is still there on a second reading.
            yield from self._read(after)

    def readable_end(self) -> tuple[Position, LedgerDamaged | None]:
        """The last whole command before any damage to the chain, and that damage."""
        end = START
        try:
            for command in self.read():
                end = command.end
        except LedgerDamaged as error:
            return end, error
        return end, None

    def between(self, after: Position, end: Position) -> Iterator[Command]:
        """The same, as far as `end`."""
        if after.seq < end.seq:
            for command in self.read(after):
                yield command
                if command.end.seq >= end.seq:
                    return

    def _read(self, end: Position) -> Iterator[Command]:
        head = self.head()
        head_seq = head.seq if head else -1
        segment, offset, seq, digest = end.segment, end.offset, end.seq, end.hash
        if head and head_seq == seq and head.hash != digest:
            raise LedgerDamaged.at(segment, seq, "its hash is not the one that `head` records")
        events: list[Event] = []
        lines: list[bytes] = []
        txn_end: int | None = None  # of the command that is being read
        problem = "the log ends early"
        while True:
            try:
                with suppress(FileNotFoundError), open(self.path(segment), "rb", buffering=1 << 16) as file:
                    file.seek(offset)
                    for line in file:
                        digest = link(digest, line)
                        event = decode(line)
                        if event.seq != seq + 1:
                            raise BadLine(f"it has seq {event.seq}")
                        if event.txn_end != txn_end:
                            if events or event.txn_end < event.seq:
                                raise BadLine("its txn_end does not fit its command")
                            txn_end = event.txn_end
                        if event.seq == head_seq and head and head.hash != digest:
                            raise BadLine("its hash is not the one that `head` records")
                        seq += 1
                        offset += len(line)
                        events.append(event)
                        lines.append(line)
                        if seq == event.txn_end:
                            end = Position(seq, digest, event.ts, segment, offset)
                            yield Command(events, lines, end)
                            events, lines, txn_end = [], [], None
            except BadLine as error:
                problem = str(error)
                break
            if events or segment == seq + 1 or not os.path.exists(self.path(seq + 1)):
                break
            segment, offset = seq + 1, 0
        if end.seq < head_seq:
            raise LedgerDamaged.at(segment, seq + 1, f"{problem}, but events up to seq {head_seq} were acknowledged")
        # A segment that starts right after `end` appeared while we read: a writer made it.
        later = [n for n in self.all() if n > segment and os.path.getsize(self.path(n))]
        if later and not (later[0] == end.seq + 1 and self.bytes_after(end) == 0):
            raise LedgerDamaged.at(segment, seq + 1, f"{problem}, but a later segment starts at seq {later[0]}")
        if head is None and self._commands_in(segment, end.offset if segment == end.segment else 0) > 1:
            raise LedgerDamaged.at(segment, seq + 1, f"{problem}, but later commands follow")

    def segment_ends(self, after: Position, end: Position) -> Iterator[Position]:
        """Where each segment ends between two positions, and then `end`, once the hashes up to there are checked.

        `end` must have come from `read`. Lines that hash to it were decoded then, so this need not decode them.
        """
        segment, offset, seq, digest = after.segment, after.offset, after.seq, after.hash
        while seq < end.seq:
            try:
                with suppress(FileNotFoundError), open(self.path(segment), "rb", buffering=1 << 16) as file:
                    file.seek(offset)
                    for line in islice(file, end.seq - seq):
                        digest = link(digest, line)
                        seq += 1
                    offset = file.tell()
            except BadLine as error:
                raise LedgerDamaged.at(segment, seq + 1, str(error)) from None
            if seq == end.seq and digest != end.hash:
                raise LedgerDamaged.at(segment, seq, "its hash is not the one that was read before")
            if seq + 1 == segment:
                raise LedgerDamaged.at(segment, seq + 1, "the log ends early")
            if seq > after.seq:
                yield Position(seq, digest, "", segment, offset)
            segment, offset = seq + 1, 0

    def _commands_in(self, segment: int, offset: int) -> int:
        ends = set()
        with suppress(FileNotFoundError), open(self.path(segment), "rb") as file:
            file.seek(offset)
            for line in file:
                with suppress(BadLine):
                    ends.add(decode(line).txn_end)
        return len(ends)

    def lines_at(self, places: Iterable[int]) -> Iterator[bytes]:
        """The stored lines at these places, which come from the cache."""
        files: dict[int, BufferedReader] = {}
        try:
            for place in places:
                segment, offset = divmod(place, 1 << OFFSET_BITS)
                if segment not in files:
                    files[segment] = open(self.path(segment), "rb")  # noqa: SIM115
                files[segment].seek(offset)
                yield files[segment].readline()
        finally:
            for file in files.values():
                file.close()

    def events_at(self, places: Iterable[int]) -> Iterator[Event]:
        return map(self._stored, self.lines_at(places))

    def checked_event_at(self, place: int, seq: int, kind: type[E]) -> E:
        """Unlike `events_at`, this checks the line's hash and seq."""
        segment = place >> OFFSET_BITS
        try:
            [line] = self.lines_at([place])
            link(self.hash_before(place), line)
            if (event := decode(line)).seq != seq:
                raise BadLine(f"it has seq {event.seq}")
            if not isinstance(event, kind):
                raise BadLine("it is not the event that was there before")
            return event
        except BadLine as error:
            raise LedgerDamaged.at(segment, seq, str(error)) from None
        except FileNotFoundError:
            raise LedgerDamaged.at(segment, seq, "its file is missing") from None

    def hash_before(self, place: int) -> bytes:
        """The hash that the line before states. For a segment's first line, that is in an earlier segment."""
        segment, offset = divmod(place, 1 << OFFSET_BITS)
        if not offset:
            sizes = ((n, os.path.getsize(self.path(n))) for n in reversed(self.all()) if n < segment)
            if (earlier := next((each for each in sizes if each[1] >= SUFFIX_BYTES), None)) is None:
                return GENESIS
            segment, offset = earlier
        with open(self.path(segment), "rb") as file:
            file.seek(offset - SUFFIX_BYTES)
            return hash_of(file.read(SUFFIX_BYTES))

    def _stored(self, line: bytes) -> Event:
        try:
            return decode(line)
        except BadLine as error:
            raise LedgerDamaged(f"a line changed after it was written: {error}", file="events") from None

    def last_where(self, holds: Callable[[Event], bool], end: Position) -> Position:
        """The last whole command up to `end` whose events all pass a test that holds for a prefix of the log.

        A binary search of the files, so it suits seq and time. The test must treat a command's events alike.
        """
        segments = [n for n in self.all() if n <= end.seq]
        index = bisect_right(segments, False, key=lambda n: not holds(next(self.events_at([n << OFFSET_BITS]))))
        if not index:
            return START
        segment = segments[index - 1]
        with open(self.path(segment), "rb") as file:
            low, high = 0, end.offset if segment == end.segment else os.path.getsize(file.name)
            limit = high
            while high - low > 1:  # the line at `low` passes, and none that starts at `high` or later does
                middle = (low + high) // 2
                file.seek(middle - 1)
                start = middle - 1 + len(file.readline())
                if start < min(high, limit) and holds(self._stored(file.readline())):
                    low = start
                else:
                    high = middle
            file.seek(low)
            line = file.readline()
        event = self._stored(line)
        return Position(event.seq, hash_of(line), event.ts, segment, low + len(line))


def read_head(path: str) -> Head | None:
    """None when the file is missing or torn, which a crash can cause: it is never synced."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        body, _, checksum = os.read(fd, RECORD_BYTES).rpartition(b" ")
    finally:
        os.close(fd)
    if not body or checksum != b"%08x\n" % crc32(body):
        return None
    seq, digest = body.split()
    return Head(int(seq), digest)


def write_head(path: str, head: Head) -> None:
    """Overwrite in place, at a fixed width. A synced rename would cost two more syncs on every append."""
    body, fd = b"%012d %b" % (head.seq, head.hash), disk.open_for_writing(path)
    try:
        disk.write_all(fd, b"%b %08x\n" % (body, crc32(body)), 0)
    finally:
        os.close(fd)
