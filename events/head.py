"""The `head` file: a command known to be synced, and so a lower bound on the log."""

import os
from functools import lru_cache
from zlib import crc32

from msgspec import Struct

from charter.events import disk

RECORD_BYTES = 87  # 12 digits of seq, 64 of hash and 8 of checksum, each with a space or LF after it


class Head(Struct, frozen=True, gc=False):
    seq: int
    hash: bytes


def read_head(path: str) -> Head | None:
    """None when the file is missing or torn, which a crash can cause: it is never synced."""
    body, _, checksum = _stored(path).rpartition(b" ")
    if not body or checksum != b"%08x\n" % crc32(body):
        return None
    seq, digest = body.split()
    return Head(int(seq), digest)


def is_head(path: str, seq: int, digest: bytes) -> bool:
    return _stored(path) == _record(seq, digest)


def write_head(path: str, head: Head) -> None:
    """Overwrite in place, at a fixed width. A synced rename would cost two more syncs on every append."""
    fd = disk.open_for_writing(path)
    try:
        disk.write_all(fd, _record(head.seq, head.hash), 0)
    finally:
        os.close(fd)


@lru_cache(maxsize=1)  # a writer looks for the record that it last wrote
def _record(seq: int, digest: bytes) -> bytes:
    body = b"%012d %b" % (seq, digest)
    return b"%b %08x\n" % (body, crc32(body))


def _stored(path: str) -> bytes:
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return b""
    try:
        return os.read(fd, RECORD_BYTES)
    finally:
        os.close(fd)
