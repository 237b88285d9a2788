"""Files as bytes: which are text, and how to replace parts of them."""

from collections.abc import Iterable
from typing import NamedTuple

LARGEST = 1_000_000  # bytes; a larger file is never taken apart


class Replacement(NamedTuple):
    start: int
    end: int
    text: bytes


def is_text(data: bytes | None) -> bool:
    """Whether it can be taken apart. A missing file counts as empty."""
    return data is None or (len(data) <= LARGEST and b"\0" not in data)


def decode(data: bytes) -> str:
    return data.decode("utf-8-sig", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def replace(data: bytes, replacements: Iterable[Replacement]) -> bytes:
    """Of replacements that overlap, the first in the file wins."""
    pieces, position = [], 0
    for start, end, text in sorted(replacements, key=lambda each: (each.start, each.end)):
        if start >= position:
            pieces += [data[position:start], text]
            position = end
    return b"".join([*pieces, data[position:]])


def whole_lines(data: bytes, start: int, end: int) -> tuple[int, int]:
    """The range with its indentation and line end, if nothing else is on its lines."""
    first = data.rfind(b"\n", 0, start) + 1
    last = data.find(b"\n", end - 1) + 1 or len(data)
    if data[first:start].strip() or data[end:last].strip():
        return start, end
    return first, last


def squeeze(data: bytes) -> bytes:
    return b"".join(data.split())
