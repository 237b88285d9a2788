"""A query's rows as an aligned table."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from shutil import get_terminal_size

from charter.cli import output
from charter.presentation.formats import Column, is_number

Cells = Sequence[str | None]

SAMPLE_ROWS = 1000  # the widths come from these, so that a long result streams
NARROWEST = 11  # an id


def table_lines(columns: Sequence[Column], rows: Iterable[Cells], *, on_screen: bool) -> Iterator[str]:
    """The header, whose names may have several lines, then the rows.

    On a terminal, text is cut to fit. If that is not enough, each row becomes a list of its fields.
    """
    cells = ([None if cell is None else output.one_line(cell) for cell in row] for row in rows)
    sample = list(islice(cells, SAMPLE_ROWS))
    names = [[output.one_line(part) for part in reversed(column.name.split("\n"))] for column in columns]
    header = list(zip_longest(*names, fillvalue=""))[::-1]
    whole = [max(output.width(_text(cell)) for cell in each) for each in zip(*header, *sample, strict=True)]
    widths = _fitted(columns, whole) if on_screen and sys.stdout.isatty() else whole
    if widths is None:
        yield from _records([output.one_line(column.name) for column in columns], chain(sample, cells))
        return
    numeric = [is_number(column) for column in columns]

    def line(row: Cells, style: str | None = None) -> str:
        parts = []
        for cell, width, needed, right in zip(row, widths, whole, numeric, strict=True):
            text = output.clip(_text(cell), width) if width < needed else _text(cell)
            painted = output.paint(text, "dim" if cell is None else style) if on_screen else text
            gap = " " * (width - output.width(text))
            parts.append(gap + painted if right else painted + gap)
        return "  ".join(parts).rstrip() + "\n"

    yield from (line(row, "dim") for row in header)
    yield from map(line, chain(sample, cells))


def _text(cell: str | None) -> str:
    return "NULL" if cell is None else cell


def _fitted(columns: Sequence[Column], whole: list[int]) -> list[int] | None:
    """Narrow the widest text until the table fits. Numbers and times stay whole."""
    room = get_terminal_size().columns - 2 * (len(columns) - 1)
    rigid = [is_number(column) or column.type.startswith("TIME") for column in columns]
    for limit in range(max(room, NARROWEST), NARROWEST - 1, -1):
        widths = [width if fixed else min(width, limit) for width, fixed in zip(whole, rigid, strict=True)]
        if sum(widths) <= room:
            return widths
    return None


def _records(names: list[str], rows: Iterable[Cells]) -> Iterator[str]:
    label_width, index = max(map(output.width, names)), -1
    room = max(get_terminal_size().columns - label_width - 2, NARROWEST)
    for index, row in enumerate(rows):
        if index:
            yield "\n"
        for name, cell in zip(names, row, strict=True):
            value = output.paint(output.clip(_text(cell), room), "dim" if cell is None else None)
            yield f"{output.paint(name, 'dim')}{' ' * (label_width - output.width(name))}  {value}\n"
    if index < 0:
        yield "No rows.\n"
