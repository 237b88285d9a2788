import sys
from collections.abc import Iterator
from itertools import takewhile
from shutil import get_terminal_size
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import charter
from charter import BadInput
from charter.cli import output
from charter.cli.options import TABLE_ROWS, At, moment
from charter.cli.session import session
from charter.cli.sql import LedgerOptions, Output, chosen_format, chosen_ledgers, deliver, show_caching, table_lines
from charter.presentation import formats
from charter.presentation.formats import REPORTS, Column

if TYPE_CHECKING:
    from charter.presentation.result_types import Report

OVERVIEW_ROWS = 10
BAR_CELLS = 12
MAX_NAME_CELLS = 20  # a longer name is cut before a report is split


def stats(
    report: Annotated[
        str | None, Argument(metavar="[REPORT]", help=f"One of {', '.join(REPORTS)}. By default, all.")
    ] = None,
    show_sql: Annotated[bool, Option("--show-sql", help="Print the query in place of its result.")] = False,
    since: Annotated[str | None, Option(metavar="TIME", help="Only since a time, or an age such as 7d.")] = None,
    form: Annotated[str | None, Option("--format", metavar="FORMAT", help="table, csv, json or markdown.")] = None,
    path: Output = None,
    limit: Annotated[
        int | None, Option(min=0, metavar="N", help="Rows of each report, 0 for all. A table shows 10, or 50 of one.")
    ] = None,
    at: At = None,
    named: LedgerOptions = None,
) -> None:
    """Print ready-made reports: what each agent's work came to, its proof and cost, flaky tests, rework and waiting."""
    names = [formats.report_named(report)] if report else REPORTS
    if show_sql:
        queries = {name: charter.stats_sql(name) for name in names}
        return output.emit(queries) if session.json else output.verbatim("\n".join(queries.values()))
    form = chosen_format(form, path, ["table", *formats.FORMATS])
    if form == "csv" and not report:
        raise BadInput("CSV holds one report.", f"Name one of: {', '.join(REPORTS)}.")
    if limit is None:
        limit = 0 if form != "table" or path else TABLE_ROWS if report else OVERVIEW_ROWS
    ledger = chosen_ledgers(named)
    show_caching(ledger, moment(at))
    found = list(charter.stats(ledger, names, since=moment(since), at=at).values())
    if form == "table":
        pieces = _tables(found, limit, on_screen=path is None)
    else:
        pieces = _formatted(found[0], form, limit) if report else _together(found, form, limit)
    return deliver(ledger, pieces, path, form)


def _formatted(report: "Report", form: str, limit: int) -> Iterator[str]:
    return formats.FORMATS[form](report.columns, (list(row.values()) for row in report.rows[: limit or None]))


def _together(found: "list[Report]", form: str, limit: int) -> Iterator[str]:
    """One JSON object with an array for each report, or one Markdown page with a section for each."""
    for index, report in enumerate(found):
        body = "".join(_formatted(report, form, limit)).rstrip()
        if form == "json":
            yield f'{"," if index else "{"}\n"{report.name}": {body}'
        else:
            yield _gap(index) + f"## {report.title}\n\n{body}\n"
    yield "\n}\n" if form == "json" else ""


def _gap(index: int) -> str:
    """An empty line before every report or part but the first."""
    return "\n" if index else ""


def _tables(found: "list[Report]", limit: int, *, on_screen: bool) -> Iterator[str]:
    def paint(text: str, style: str) -> str:
        return output.paint(text, style) if on_screen else text

    for index, report in enumerate(found):
        yield _gap(index) + f"{paint(report.title, 'bold')} {paint(f'({report.name})', 'dim')}\n"
        rows = report.rows[: limit or None]
        if not rows:
            yield "Nothing to show.\n"
            continue
        for part, names in enumerate(_parts(report, rows) if on_screen and sys.stdout.isatty() else [list(rows[0])]):
            yield _gap(part)
            yield from _table(report, [{name: row[name] for name in names} for row in rows], on_screen=on_screen)
        if more := len(report.rows) - len(rows):
            yield paint(f"... and {more:,} more. --limit 0 shows all.", "dim") + "\n"


def _parts(report: "Report", rows: list[dict[str, Any]]) -> list[list[str]]:
    """The columns of each table that a report needs to fit the terminal. Each starts with those that name the row."""

    def width(name: str) -> int:
        texts = [*_header(name).split("\n"), *(_cell(name, row[name]) for row in rows)]
        return min(max(map(output.width, texts)), MAX_NAME_CELLS) + 2

    keys = [column.name for column in takewhile(lambda column: not formats.is_number(column), report.columns)]
    parts = [list(keys)]
    for column in report.columns[len(keys) :]:
        if parts[-1] != keys and sum(map(width, [*parts[-1], column.name])) - 2 > get_terminal_size().columns:
            parts.append(list(keys))
        parts[-1].append(column.name)
    return parts


def _table(report: "Report", rows: list[dict[str, Any]], *, on_screen: bool) -> Iterator[str]:
    """The bars get the room that the figures leave."""
    columns = [Column(_header(column.name), column.type) for column in report.columns if column.name in rows[0]]
    cells = [[_cell(name, value) for name, value in row.items()] for row in rows]
    room = BAR_CELLS
    if on_screen and sys.stdout.isatty():
        used = max(output.width(line.rstrip()) for line in table_lines(columns, cells, on_screen=False))
        room = min(room, get_terminal_size().columns - used - 2)
    if room > 1 and report.bar in rows[0]:
        values, place = [row[report.bar] or 0 for row in rows], list(rows[0]).index(report.bar) + 1
        full = 1 if report.bar.endswith("_rate") else max(values) or 1
        columns.insert(place, Column("", "VARCHAR"))
        for value, line in zip(values, cells, strict=True):
            line.insert(place, _bar(room * value / full))
    return table_lines(columns, cells, on_screen=on_screen)


def _header(name: str) -> str:
    """Two lines keep a report narrow, and the cells carry the unit."""
    for unit in ("_seconds", "_usd", "_share", "_tokens"):
        name = name.removesuffix(unit)
    return "\n".join(name.upper().replace("_", " ").rsplit(maxsplit=1))


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "-"
    if name.endswith(("_rate", "_share")):
        return f"{value:.0%}" if value == 0 or 0.01 <= value <= 0.99 or value == 1 else f"{value:.2%}"
    if name.endswith("_usd"):
        return f"${value:,.2f}" if value == 0 or value >= 0.1 else f"${value:.4f}"
    if name.endswith("_seconds"):
        return _scaled(value, {"d": 86400, "h": 3600, "m": 60}) or f"{value:.1f}s"
    if name.endswith("_tokens"):
        return _scaled(value, {"G": 10**9, "M": 10**6, "k": 10**3}) or str(value)
    return f"{value:,}" if isinstance(value, int) else formats.for_reading(value)


def _scaled(value: float, units: dict[str, int]) -> str | None:
    return next((f"{value / size:.1f}{unit}" for unit, size in units.items() if value >= size), None)


def _bar(cells: float) -> str:
    whole, eighths = divmod(round(max(cells, 0) * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
