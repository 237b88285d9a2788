"""Finding a line of code among the lines that a recorded diff added. No I/O."""

from collections.abc import Iterator, Sequence

from charter.git.patches import unquoted

MIN_MATCH_CHARS = 20  # a shorter line, such as `return None`, is anyone's unless its neighbours match too


def likeness(diff: bytes, path: bytes, lines: Sequence[bytes], index: int) -> int:
    """How many characters, around and in `lines[index]`, match a hunk that added that line to `path`. 0 if too few."""
    best, wanted = 0, lines[index].strip()
    for hunk in _hunks(diff, path) if wanted in diff else ():
        texts = [text for _, text in hunk]
        for at in (at for at, (added, text) in enumerate(hunk) if added and text == wanted):
            above = _common(texts[:at][::-1], lines[:index][::-1])
            below = _common(texts[at:], lines[index:])
            size = sum(len(text) + 1 for text in above + below)
            if size >= MIN_MATCH_CHARS or len(above + below) == len(hunk):
                best = max(best, size)
    return best


def _common(recorded: Sequence[bytes], present: Sequence[bytes]) -> list[bytes]:
    same = []
    for text, line in zip(recorded, present, strict=False):
        if text != line.strip():
            break
        same.append(text)
    return same


def part_for(diff: bytes, path: bytes) -> bytes:
    """The part of a diff that leaves this file, as a diff of its own. Empty if there is none."""
    for section in (b"\n" + diff).split(b"\ndiff --git ")[1:]:
        if unquoted(section.partition(b"\n@@ ")[0].rpartition(b"\n+++ ")[2]) == b"b/" + path:
            return b"diff --git " + section
    return b""


def _hunks(diff: bytes, path: bytes) -> Iterator[list[tuple[bool, bytes]]]:
    """Each hunk of one file as it left the file: whether a line was added, and its text without its indent."""
    for hunk in part_for(diff, path).split(b"\n@@ ")[1:]:
        kept = (line for line in hunk.split(b"\n")[1:] if line.startswith((b"+", b" ")))
        yield [(line.startswith(b"+"), line[1:].strip()) for line in kept]
