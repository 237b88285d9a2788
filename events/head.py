"""The `head` file: a command known to be synced, and so a lower bound on the log."""

import os
from zlib import crc32

from msgspec import Struct

from charter.events import disk


class Head(Struct, frozen=True, gc=False):
    seq: int
    hash: bytes


def read_head(path: str) -> Head | None:
    """None when the file is missing or torn, which a crash can cause: it is never synced."""
    try:
        fd = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        body, _, checksum = os.read(fd, 128).rpartition(b" ")
    finally:
        os.close(fd)
    if not body or checksum != b"%08x\n" % crc32(body):
        return None
    seq, digest = body.split()
    return Head(int(seq), digest)


def write_head(path: str, head: Head) -> None:
    """Overwrite in place, at a fixed width. A synced rename would cost two more syncs on every append."""
    body = b"%012d %b" % (head.seq, head.hash)
    record = b"%b %08x\n" % (body, crc32(body))
    fd = disk.open_for_writing(path)
    try:
        disk.write_all(fd, record, 0)
        if os.fstat(fd).st_size > len(record):
            disk.truncate(fd, len(record))
    finally:
        os.close(fd)
