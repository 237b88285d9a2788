"""Where each file's part of a stored diff lies. A diff can be huge, so its text stays on disk."""

import mmap
import re
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from charter.git.patches import unquoted

_FILE_START = re.compile(rb"^diff --git ", re.MULTILINE)  # a line of a hunk starts with a sign or a space
_NEW_NAME = re.compile(rb"^(?:rename|copy) to (.*)", re.MULTILINE)
_OLD_NAME = re.compile(rb"^rename from (.*)", re.MULTILINE)


class DiffPart(Struct, kw_only=True, frozen=True):
    """`start` and `end` are offsets in the diff's bytes."""

    path: str
    renamed_from: str | None
    is_new: bool
    added: int
    removed: int
    start: int
    end: int


@lru_cache(maxsize=8)
def diff_parts(blob: Path) -> tuple[DiffPart, ...]:
    if not (size := blob.stat().st_size):
        return ()
    with blob.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as diff:
        starts = [found.start() for found in _FILE_START.finditer(diff)]
        return tuple(_part(diff[start:end], start) for start, end in pairwise([*starts, size]))


def _part(text: bytes, start: int) -> DiffPart:
    header, _, hunks = text.partition(b"\n@@ ")
    new_name, old_name = _NEW_NAME.search(header), _OLD_NAME.search(header)
    twice = header.partition(b"\n")[0].removeprefix(b"diff --git ")  # `a/PATH b/PATH`, unless it was renamed
    return DiffPart(
        path=_name(new_name[1]) if new_name else _name(twice[: len(twice) // 2]).removeprefix("a/"),
        renamed_from=_name(old_name[1]) if old_name else None,
        is_new=b"\nnew file mode " in header,
        added=hunks.count(b"\n+"),
        removed=hunks.count(b"\n-"),
        start=start,
        end=start + len(text),
    )


def _name(quoted: bytes) -> str:
    return unquoted(quoted).decode(errors="replace")
