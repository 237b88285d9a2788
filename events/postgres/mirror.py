"""This host's copy of the server's lines, in the files of an ordinary ledger. It only ever gets committed lines."""

import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from charter.events import disk
from charter.events.chain import BadLine, decode, link
from charter.events.envelope import Event
from charter.events.errors import LedgerDamaged
from charter.events.head import Head, write_head
from charter.events.ledger import BlobsRedacted
from charter.events.log import FileLog
from charter.events.segments import START, Command, Position

BATCH_BYTES = 8 << 20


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
        segments, end = self.files.segments, START
        try:
            for command in segments.read():
                end = command.end
        except LedgerDamaged:
            write_head(segments.head_path, Head(end.seq, end.hash))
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
