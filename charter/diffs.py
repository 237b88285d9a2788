"""The line numbers of a diff, as `charter revise --comment` takes them."""

import re
from collections.abc import Iterable, Iterator

_HUNK = re.compile(r"@@ -[\d,]+ \+(\d+)")


def numbered(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each line with its number in the new file. A header or a removed line has none."""
    number: int | None = None
    for line in lines:
        if number is not None and line.startswith((" ", "+")):
            yield str(number), line
            number += 1
            continue
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif line.startswith("diff "):
            number = None
        yield "", line
