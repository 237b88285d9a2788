"""The one reader of git's diffs.

A stored diff need not apply: secrets are masked in it, and the middle of a huge one is cut out. So nothing here trusts
the counts in a hunk's heading, and no input is an error. Libraries such as unidiff refuse both, and some legal file
names too. Only LF ends a line.
"""

import mmap
import re
from codecs import escape_decode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

_COUNTED_AT_ONCE = 1 << 20
_FILE_START = re.compile(rb"^diff --git ", re.MULTILINE)  # a line of a hunk starts with a sign or a space
_RENAME = re.compile(rb"^rename from (.*)\nrename to (.*)", re.MULTILINE)
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*)"')
_HUNK_START = re.compile(rb"^@@ -[\d,]+ \+(\d+).*\n?", re.MULTILINE)


class FileDiff(Struct, kw_only=True, frozen=True):
    """One file's part of a diff, whose text is `diff[start:end]`. Its hunks begin at `hunks_start`."""

    name: bytes  # after the change, unless it was deleted
    old_name: bytes | None  # only if it was renamed
    change: Literal["added", "deleted", "modified", "renamed"]
    is_binary: bool
    added: int
    removed: int
    start: int
    hunks_start: int
    end: int

    @property
    def path(self) -> str:
        return self.name.decode(errors="replace")

    @property
    def old_path(self) -> str | None:
        return self.old_name.decode(errors="replace") if self.old_name else None


class Hunk(NamedTuple):
    new_start: int  # the number of its first line in the new file
    lines: list[bytes]  # each with its sign or space, and without its LF


@lru_cache(maxsize=8)
def stored_files(blob: Path) -> tuple[FileDiff, ...]:
    """`files_in` for a blob, which never changes. Its text stays on disk."""
    if not blob.stat().st_size:
        return ()
    with blob.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as diff:
        return tuple(files_in(diff))


def files_in(diff: bytes | mmap.mmap) -> list[FileDiff]:
    """Each file once, in the diff's order."""
    files: list[FileDiff] = []
    for part in sections(diff):
        if files and (files[-1].name, files[-1].change, part.change) == (part.name, "deleted", "added"):
            gone = files[-1]
            is_binary = gone.is_binary or part.is_binary
            files[-1] = replace(gone, change="modified", is_binary=is_binary, added=part.added, end=part.end)
        else:
            files.append(part)
    return files


def sections(diff: bytes | mmap.mmap) -> Iterator[FileDiff]:
    """What follows each `diff --git`. A file that became a link has two: git deletes it, and then adds it."""
    starts = [found.start() for found in _FILE_START.finditer(diff)]
    for start, end in pairwise([*starts, len(diff)]):
        hunks_start = diff.find(b"\n@@ ", start, end) + 1 or end
        header = diff[start:hunks_start]
        twice = header.partition(b"\n")[0].removeprefix(b"diff --git ")  # `a/PATH b/PATH`, unless it was renamed
        rename = _RENAME.search(header)
        is_new, is_gone = b"\nnew file mode " in header, b"\ndeleted file mode " in header
        yield FileDiff(
            name=unquoted(rename[2]) if rename else unquoted(twice[: len(twice) // 2]).removeprefix(b"a/"),
            old_name=unquoted(rename[1]) if rename else None,
            change="renamed" if rename else "added" if is_new else "deleted" if is_gone else "modified",
            is_binary=b"\nBinary files " in header,
            added=_count(diff, b"\n+", hunks_start, end),
            removed=_count(diff, b"\n-", hunks_start, end),
            start=start,
            hunks_start=hunks_start,
            end=end,
        )


def _count(diff: bytes | mmap.mmap, two_bytes: bytes, start: int, end: int) -> int:
    pieces = (diff[at : min(at + _COUNTED_AT_ONCE + 1, end)] for at in range(start, end, _COUNTED_AT_ONCE))
    return sum(piece.count(two_bytes) for piece in pieces)


def hunks_in(diff: bytes) -> Iterator[Hunk]:
    """The hunks of a diff, or of one file's part of it."""
    for part in sections(diff):
        pieces = _HUNK_START.split(diff[part.hunks_start : part.end])
        for new_start, text in zip(pieces[1::2], pieces[2::2], strict=True):
            yield Hunk(int(new_start), [line for line in text.split(b"\n") if line.startswith((b" ", b"+", b"-"))])


def numbered(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each line with its number in the new file, as comments count. A header or a removed line has none."""
    number: int | None = None
    for line in lines:
        if number is not None and line.startswith((" ", "+")):
            yield str(number), line
            number += 1
            continue
        if hunk := _HUNK_START.match(line.encode(errors="replace")):
            number = int(hunk[1])
        elif line.startswith("diff "):
            number = None
        yield "", line


def unquoted(name: bytes) -> bytes:
    """git ends a name that has a space with a tab, and quotes one with other odd characters as C does."""
    name = name.removesuffix(b"\t")
    quoted = _QUOTED.fullmatch(name)
    return escape_decode(quoted[1])[0] if quoted else name
