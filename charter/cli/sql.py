"""`charter sql`."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from shutil import get_terminal_size
from typing import Annotated, TypeAlias

from typer import Argument, Option

import charter
from charter import BadInput
from charter.cli import output
from charter.cli.options import TABLE_ROWS, At, Limit, moment
from charter.cli.output import log_progress
from charter.cli.session import session
from charter.presentation import choose, formats, read_text
from charter.presentation.formats import MAX_QUERY_BYTES, Column, is_number

SAMPLE_ROWS = 1000  # the widths come from these, so that a long result streams

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write to a file. Its extension can name the format.")
]

LedgerOptions = Annotated[
    list[str] | None,
    Option("--ledger", metavar="NAME=PATH", help="Read this checkout or backup, not the ledger here. Repeatable."),
]
Ledgers: TypeAlias = "charter.Ledger | dict[str, charter.Ledger]"

_EXTENSIONS = {".csv": "csv", ".json": "json", ".md": "markdown", ".markdown": "markdown", ".parquet": "parquet"}
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_OTHER_FORMATS = {".tsv", ".jsonl", ".ndjson", ".yaml", ".yml", ".xml", ".html", ".pdf", ".docx", ".gz", ".zip"}
_OTHER_FORMATS |= {".db", ".sqlite", ".duckdb", ".arrow", ".feather", ".avro", ".orc"}


def sql(
    query: Annotated[str | None, Argument(metavar="[QUERY]", help="A query, a .sql file, or - for stdin.")] = None,
    file: Annotated[str | None, Option("--file", "-f", metavar="FILE", help="Read the query from a file.")] = None,
    schema: Annotated[bool, Option("--schema", help="List the views and columns. QUERY may name one view.")] = False,
    form: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="table, csv, json, markdown, or with --output parquet.")
    ] = None,
    path: Output = None,
    allow_file: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Let the query read this file too. Repeatable.")
    ] = None,
    limit: Limit = None,
    at: At = None,
    named: LedgerOptions = None,
) -> None:
    """Run one DuckDB query over views such as packets, requests, checks and landings. --schema lists them all.

    Times are in UTC. blob_text(NAME) gives a blob's text. No query can change the ledger.
    """
    if schema:
        return _schema(chosen_ledgers(named), query)
    form = chosen_format(form, path, ["table", *formats.FORMATS, "parquet"])
    text, ledger, files = _query_text(query, file), chosen_ledgers(named), allow_file or ()
    if form == "parquet" and path is None:
        raise BadInput("Parquet is written to a file.", "Add --output FILE.")
    show_caching(ledger, moment(at))
    if form == "parquet" and path:
        charter.save_parquet(ledger, text, path, at=at, files=files, limit=limit or 0)
        return _saved(path, form)
    if limit is None and form == "table" and path is None:
        limit = TABLE_ROWS
    with charter.sql(ledger, text, at=at, files=files) as result:
        rows = iter(result)
        shown = islice(rows, limit or None)
        if form != "table":
            return deliver(ledger, formats.FORMATS[form](result.columns, shown), path, form)
        deliver(ledger, _table(result.columns, shown, on_screen=path is None), path, form)
        if path is None and limit and next(rows, None):
            output.remaining(limit, result.total())
    return None


def chosen_ledgers(options: list[str] | None) -> Ledgers:
    """Those that --ledger names, or else the one here."""
    if not options:
        return session.ledger()
    for variable in ("CHARTER_DIR", "CHARTER_REMOTE"):
        if os.environ.get(variable):
            raise BadInput(f"Both {variable} and --ledger name a ledger.", f"Unset {variable}.")
    ledgers: dict[str, charter.Ledger] = {}
    for option in options:
        name, _, path = option.partition("=")
        if not name or not path:
            raise BadInput(f"--ledger takes NAME=PATH, and got {option!r}.", "As in: --ledger api=../api")
        if name in ledgers:
            raise BadInput(f"Two ledgers are named {name}.", "Give each a name of its own.")
        ledgers[name] = ledger = session.other_ledger(path)
        if Path(path).expanduser().resolve() not in (ledger.root, ledger.location.directory.resolve()):
            hint = "Name the top of a checkout, or a backup's folder."
            raise BadInput(f"{path} is only a folder inside {ledger.root}.", hint, code="no_ledger")
    return ledgers


def show_caching(ledgers: Ledgers, at: str | None) -> None:
    """The first query of a long log fills the cache. On a terminal, do that behind a progress bar."""
    for ledger in ledgers.values() if isinstance(ledgers, dict) else [ledgers]:
        with log_progress(ledger, "Caching the log for SQL") as progress:
            if progress:
                charter.prepare_sql(ledger, at=at, progress=progress)


def chosen_format(form: str | None, path: Path | None, choices: list[str]) -> str:
    """A name that promises a format which Charter does not write is refused."""
    extension = path.suffix.lower() if path else ""
    if extension in _SPREADSHEETS or (form is None and extension in _OTHER_FORMATS):
        known = ", ".join(each for each, its_form in _EXTENSIONS.items() if its_form in choices)
        hint = "A spreadsheet opens .csv." if extension in _SPREADSHEETS else "Or choose one with --format."
        raise BadInput(
            f"Charter does not write {extension} files. The formats are {', '.join(choices)}.",
            f"End the name in one of {known}. {hint}",
        )
    if form is None:
        form = _EXTENSIONS.get(extension) or ("json" if session.json else "table")
    form = choose("markdown" if form.lower() == "md" else form, choices, "--format")
    if session.json and path is None and form != "json":
        raise BadInput(f"--json and --format {form} disagree.", "Give one of them.")
    return str(form)


def deliver(ledger: Ledgers, pieces: Iterator[str], path: Path | None, form: str) -> None:
    if path:
        charter.save_text(ledger, path, pieces)
        return _saved(path, form)
    while batch := "".join(islice(pieces, 500)):
        if form == "table":  # its cells are clean already, and cleaning again would show the colours' codes
            output.say(batch.removesuffix("\n"))
        else:
            output.verbatim(batch)
    return None


def _saved(path: Path, form: str) -> None:
    if session.json:
        return output.emit({"path": path.resolve(), "format": form})
    return output.note(f"Wrote {output.one_line(str(path))}.")


def _query_text(query: str | None, file: str | None) -> str:
    if query is not None and file is not None:
        raise BadInput("There is both a query and --file.", "Give one of them.")
    if query is None and file is None and sys.stdin.isatty():
        raise BadInput("There is no query.", 'Try `charter sql "from packets"`, or `charter sql --schema`.')
    if query is None or query == "-":
        return read_text(file or "-", MAX_QUERY_BYTES)
    names_a_file = query.lower().endswith(".sql") and (len(query.split()) == 1 or os.path.isfile(query))
    return read_text(query, MAX_QUERY_BYTES) if names_a_file else query


def _table(columns: list[formats.Column], rows: Iterator[formats.Row], *, on_screen: bool) -> Iterator[str]:
    first = list(islice(rows, 2))
    if len(first) == 1 and _is_document(columns, first[0]):
        return iter([output.clean(first[0][-1]).removesuffix("\n") + "\n"])
    return table_lines(columns, (list(map(_cell, row)) for row in chain(first, rows)), on_screen=on_screen)


def _cell(value: object) -> output.Cell:
    return ("NULL", "dim") if value is None else formats.for_reading(value)


def table_lines(columns: Sequence[Column], rows: Iterable[Sequence[output.Cell]], *, on_screen: bool) -> Iterator[str]:
    """The header, whose names may have several lines, then the rows. Numbers and times are never cut.

    If the table cannot fit the terminal, each row becomes a list of its fields.
    """
    names = [reversed(column.name.split("\n")) for column in columns]
    header = [[(name, "dim") for name in line] for line in zip_longest(*names, fillvalue="")][::-1]
    right = [index for index, column in enumerate(columns) if is_number(column)]
    texts = [index for index, column in enumerate(columns) if index not in right and not column.type.startswith("TIME")]
    sample = list(islice(later := iter(rows), SAMPLE_ROWS))
    lines = output.aligned([*header, *sample], later, flexible=texts, right=right, on_screen=on_screen)
    first = list(islice(lines, len(header) + len(sample)))
    widest = max(output.width(output.plain(line)) for line in first)
    if on_screen and sys.stdout.isatty() and widest > get_terminal_size().columns and sample:
        return (f"{line}\n" for line in islice(_records(columns, chain(sample, later)), 1, None))
    return (f"{line}\n" for line in chain(first, lines))


def _records(columns: Sequence[Column], rows: Iterable[Sequence[output.Cell]]) -> Iterator[str]:
    for row in rows:
        yield ""
        fields = [[(column.name, "dim"), cell] for column, cell in zip(columns, row, strict=True)]
        yield from output.aligned(fields, flexible=[1])


def _is_document(columns: list[formats.Column], row: formats.Row) -> bool:
    """A blob's text or a query plan, which a table would put on one line."""
    return (len(row) == 1 or columns[0].name == "explain_key") and isinstance(row[-1], str) and "\n" in row[-1]


def _schema(ledger: Ledgers, name: str | None) -> None:
    views = charter.sql_schema(ledger)
    if name:
        name = choose(name, [view.name for view in views], "The view")
        views = [view for view in views if view.name == name]
    if session.json:
        return output.emit(views)
    for view in views:
        output.say(f"{output.paint(view.name, 'bold')}: {view.description}")
        rows = ([column.name, _short(column.type), column.description] for column in view.columns)
        output.say("".join(f"  {line}\n" for line in output.table_lines(["", "", ""], rows)[1:]))
    return output.say(f"{output.paint('blob_text(name)', 'bold')}: The text of a blob, or null if it was redacted.")


def _short(kind: str) -> str:
    """--json and DESCRIBE give a struct's fields."""
    return re.sub(r"\(.*\)", "", kind).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")
