"""`charter stats`."""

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
from charter.presentation.formats import GROUPS, REPORTS, Column

if TYPE_CHECKING:
    from charter.presentation import Report

# Plain `charter stats` is one screen: the first rows of these reports, with these figures.
OVERVIEW = {
    "outcomes": ("packets", "verified_rate", "proven", "tested", "untested"),
    "cost_per_packet": ("accepted", "per_accepted_usd", "spent_usd", "failures_usd", "revisions_usd"),
    "time": tuple(f"{part}_seconds" for part in ("total", "waiting", "setup", "agent", "checks", "landing", "people")),
}
OVERVIEW_ROWS = 4
BAR_CELLS = 12
MAX_NAME_CELLS = 16  # a longer name is cut before a report is split


def stats(
    report: Annotated[str | None, Argument(metavar="[REPORT]", help=f"One of {', '.join(REPORTS)}.")] = None,
    by: Annotated[
        list[str] | None, Option(metavar="|".join(GROUPS), help="Group by this, not by the report's own. Repeatable.")
    ] = None,
    show_sql: Annotated[bool, Option("--show-sql", help="Print the query in place of its result.")] = False,
    since: Annotated[str | None, Option(metavar="TIME", help="Only since a time, or an age such as 7d.")] = None,
    form: Annotated[str | None, Option("--format", metavar="FORMAT", help="table, csv, json or markdown.")] = None,
    path: Output = None,
    limit: Annotated[
        int | None, Option(min=0, metavar="N", help="Rows to show, 0 for all. A table shows 50, the overview 4.")
    ] = None,
    at: At = None,
    named: LedgerOptions = None,
) -> None:
    """Show what each agent and model delivered, what an accepted change cost, and where the time went.

    Name a report for all its figures. With none named, JSON and Markdown have every report.
    """
    form = chosen_format(form, path, ["table", *formats.FORMATS])
    is_overview = form == "table" and not report
    queries = formats.report_queries(list(OVERVIEW) if is_overview else report or (), by or ())
    if show_sql:
        return output.emit(queries) if session.json else output.verbatim("\n".join(queries.values()))
    if form == "csv" and not report:
        raise BadInput("CSV holds one report.", f"Name one of: {', '.join(REPORTS)}.")
    if limit is None:
        limit = 0 if form != "table" or path else TABLE_ROWS if report or by else OVERVIEW_ROWS
    ledger = chosen_ledgers(named)
    show_caching(ledger, moment(at))
    found = list(charter.stats(ledger, list(queries), since=moment(since), at=at, by=by or ()).values())
    if is_overview:
        pieces = _overview(found, limit, on_screen=path is None)
    elif form == "table":
        pieces = _report(found[0], [column.name for column in found[0].columns], limit, on_screen=path is None)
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


def _overview(found: "list[Report]", limit: int, *, on_screen: bool) -> Iterator[str]:
    for report in found:
        groups, rows = _groups(report), report.rows[: limit or None]
        if "runner" in groups and len({(row["agent"], row["model"]) for row in rows if row["model"]}) == len(rows):
            groups.remove("runner")  # the models tell the rows apart
        yield from _report(report, [*groups, *OVERVIEW[report.name]], limit, on_screen=on_screen)
        yield "\n"
    yield "`charter stats NAME` shows a whole report, and `--help` names them all.\n"


def _report(report: "Report", names: list[str], limit: int, *, on_screen: bool) -> Iterator[str]:
    """Its title, and these columns of its first rows."""

    def paint(text: str, style: str) -> str:
        return output.paint(text, style) if on_screen else text

    yield f"{paint(report.title, 'bold')} {paint(f'({report.name})', 'dim')}\n"
    if not (rows := report.rows[: limit or None]):
        yield "Nothing to show.\n"
        return
    groups = [name for name in _groups(report) if name in names and any(row[name] is not None for row in rows)]
    figures = [name for name in names if name not in _groups(report)]
    for index, part in enumerate(_parts(groups, figures, rows) if on_screen and sys.stdout.isatty() else [figures]):
        yield _gap(index)
        yield from _table(report, [*groups, *part], rows, on_screen=on_screen)
    if any(_cell(name, row).endswith("+") for name in figures for row in rows):
        yield paint("+ Some costs are unknown, and are left out.", "dim") + "\n"
    if more := len(report.rows) - len(rows):
        yield paint(f"... and {more:,} more. --limit 0 shows all.", "dim") + "\n"


def _groups(report: "Report") -> list[str]:
    """The columns that name a row."""
    return [column.name for column in takewhile(lambda column: not formats.is_number(column), report.columns)]


def _parts(groups: list[str], figures: list[str], rows: list[dict[str, Any]]) -> list[list[str]]:
    """The figures of each table that a report needs to fit the terminal."""

    def width(name: str) -> int:
        texts = [*_header(name).split("\n"), *(_cell(name, row) for row in rows)]
        return min(max(map(output.width, texts)), MAX_NAME_CELLS) + 2

    parts: list[list[str]] = [[]]
    for name in figures:
        if parts[-1] and sum(map(width, [*groups, *parts[-1], name])) - 2 > get_terminal_size().columns:
            parts.append([])
        parts[-1].append(name)
    return parts


def _table(report: "Report", names: list[str], rows: list[dict[str, Any]], *, on_screen: bool) -> Iterator[str]:
    """The bars get the room that the figures leave. A single amount has nothing to be compared with, and gets none."""
    columns = [Column(_header(column.name), column.type) for column in report.columns if column.name in names]
    cells = [[_cell(name, row) for name in names] for row in rows]
    room, is_rate = BAR_CELLS, report.bar.endswith("_rate")
    if on_screen and sys.stdout.isatty():
        used = max(output.width(line.rstrip()) for line in table_lines(columns, cells, on_screen=False))
        room = min(room, get_terminal_size().columns - used - 2)
    if room > 1 and report.bar in names and (is_rate or len(rows) > 1):
        values, place = [row[report.bar] or 0 for row in rows], names.index(report.bar) + 1
        full = 1 if is_rate else max(values) or 1
        columns.insert(place, Column("", "VARCHAR"))
        for value, line in zip(values, cells, strict=True):
            line.insert(place, _bar(room * value / full))
    return table_lines(columns, cells, on_screen=on_screen)


def _header(name: str) -> str:
    """Two lines keep a report narrow, and the cells carry the unit."""
    for unit in ("_seconds", "_usd", "_share", "_tokens"):
        name = name.removesuffix(unit)
    return "\n".join(name.upper().replace("_", " ").rsplit(maxsplit=1))


def _cell(name: str, row: dict[str, Any]) -> str:
    if (value := row[name]) is None:
        return "-"
    if name.endswith(("_rate", "_share")):
        return f"{value:.0%}" if value == 0 or 0.01 <= value <= 0.99 or value == 1 else f"{value:.2%}"
    if name.endswith("_usd"):
        amount = f"${value:,.2f}" if value == 0 or value >= 0.1 else f"${value:.4f}"
        return amount + ("+" if row.get("unknown_cost_share") or row.get("unknown_cost") else "")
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
