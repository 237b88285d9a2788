"""A query's rows as an aligned table."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from shutil import get_terminal_size

from charter.cli import output

SAMPLE_ROWS = 1000  # the widths come from these, so that a long result streams
NARROWEST = 11  # an id


def table_lines(
    headers: Sequence[str], rows: Iterable[Sequence[str | None]], numeric: Sequence[bool], *, on_screen: bool
) -> Iterator[str]:
    """The header, then a line for each row. On a terminal, null is dim and text is cut to fit."""
    cells = ([None if cell is None else output.one_line(cell) for cell in row] for row in rows)
    sample = list(islice(cells, SAMPLE_ROWS))
    names = [output.one_line(header) for header in headers]
    columns = zip(names, *sample, strict=True)
    widths = [max(output.width("NULL" if cell is None else cell) for cell in column) for column in columns]
    cut = _shrink(widths, numeric) if on_screen and sys.stdout.isatty() else set()

    def line(row: Sequence[str | None], style: str | None = None) -> str:
        parts = []
        for index, cell in enumerate(row):
            text = "NULL" if cell is None else output.clip(cell, widths[index]) if index in cut else cell
            painted = output.paint(text, "dim" if cell is None else style) if on_screen else text
            gap = widths[index] - output.width(text)
            parts.append(" " * gap + painted if numeric[index] else painted + " " * gap)
        return "  ".join(parts).rstrip() + "\n"

    yield line(names, "dim")
    yield from map(line, chain(sample, cells))


def _shrink(widths: list[int], numeric: Sequence[bool]) -> set[int]:
    """Narrow the widest text until the table fits, and return the columns that were narrowed."""
    room = get_terminal_size().columns - 2 * (len(widths) - 1)
    texts = [index for index in range(len(widths)) if not numeric[index]]
    whole = list(widths)
    for limit in range(min(max(widths), max(room, NARROWEST)), NARROWEST - 1, -1):
        for index in texts:
            widths[index] = min(whole[index], limit)
        if sum(widths) <= room:
            break
    return {index for index in texts if widths[index] < whole[index]}
