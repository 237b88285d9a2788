"""Running one query, describing the views, and saving a result whole or not at all."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec import Struct

from charter.analysis import cache
from charter.analysis.connection import Ledgers, connect_for, each_of, outside_ledger
from charter.analysis.engine import VIEWS, column_notes, definition, literal, summary
from charter.events.errors import BadInput, CharterError
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")
BATCH_ROWS = 2048
MAX_QUERY_BYTES = 1 << 20

_STARTS = {"select", "from", "with", "values", "table", "pivot", "unpivot", "pivot_wider", "pivot_longer", "("}
_STARTS |= {"describe", "desc", "summarize", "show", "explain"}
# DuckDB calls `WITH x AS (COPY ...) SELECT ...` a SELECT, and EXPLAIN ANALYZE runs what it explains.
_WRITES = {"copy", "export", "attach", "insert", "update", "delete", "merge", "create", "alter", "drop", "truncate"}
_BEFORE_A_NAME = {"as", ".", ",", "by"}
_WORD = re.compile(rb"[\w\x80-\xff]+")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")  # to its parser, not its tokenizer


class Column(Struct):
    name: str
    type: str
    description: str = ""


class View(Struct):
    name: str
    description: str
    columns: list[Column]


class Rows:
    """A query's result, which streams: iterate over it once, for tuples."""

    def __init__(self, db: "DuckDBPyConnection", query: str) -> None:
        self._db, self._query = db, query
        self.columns = columns_of(db.execute(query))
        self._batch = db.fetchmany(BATCH_ROWS)  # so that most errors come before any output

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        with as_charter_errors():
            while batch := self._batch:
                self._batch = []
                yield from batch
                self._batch = self._db.fetchmany(BATCH_ROWS)

    def total(self) -> int:
        """How many rows there are. This runs the query again, and ends the iteration."""
        with as_charter_errors():
            self._db.abort()
            return len(self._db.sql(self._query))

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def sql(ledger: Ledgers, query: str, *, at: Moment | None = None, files: Iterable[Path | str] = ()) -> Rows:
    """Run one query over the views. It may also read `files`. Any other kind of statement is refused."""
    return run_query(ledger, query, Rows, at=at, files=files)


def run_query(
    ledger: Ledgers,
    query: str,
    use: Callable[["DuckDBPyConnection", str], T],
    *,
    at: Moment | None = None,
    files: Iterable[Path | str] = (),
    **settings: str,
) -> T:
    """Check a query, and call `use` with it and a connection."""
    allowed = list(files)
    with as_charter_errors():
        query = only_query(query)

    def run() -> T:
        db = connect_for(ledger, query, at=at, files=allowed, **settings)
        try:
            return use(db, query)
        except BaseException:
            db.close()
            raise

    return with_cache_repair(ledger, run)


def only_query(text: str) -> str:
    """The one query in `text`, without its closing semicolon. Raises DuckDB's error if it does not parse.

    The ledger is safe without this, since a connection cannot reach its files. This keeps `charter sql` off the cache
    and the files given to it, and answers a write with a message in place of a change that vanishes.
    """
    import duckdb

    source = text.encode(errors="replace")
    if len(source) > MAX_QUERY_BYTES:
        raise BadInput(f"The query is larger than the limit of {MAX_QUERY_BYTES >> 20} MB.", "Shorten it.")
    if b"\0" in source:
        raise BadInput("The query holds a NUL byte.", "Save it as UTF-8.")
    spaced = _ODD_SPACE.sub(lambda match: " " * len(match[0].encode()), source.decode())  # byte offsets stay
    starts = [at for at, kind in duckdb.tokenize(spaced) if kind != duckdb.token_type.comment]
    while starts and source.startswith(b";", starts[-1]):
        source = source[: starts.pop()]
    words = list(map(partial(_word, spaced.encode()), starts))
    if not words:
        raise BadInput("The query is empty.", 'Try `charter sql "from packets"`, or `charter sql --schema`.')
    if ";" in words:
        raise BadInput("There is more than one statement.", "Give one query. Name its steps with WITH.")
    writes = [word for before, word in pairwise(["", *words]) if word in _WRITES and before not in _BEFORE_A_NAME]
    if writes or words[0] not in _STARTS:
        with duckdb.connect() as parser:
            parser.extract_statements(source.decode())  # a typing mistake gets DuckDB's own message
        raise BadInput(
            f"Only queries run here, and this has {(writes or words)[0].upper()}.",
            "Use --output to save a result. If that word is a name, put it in double quotes.",
            code="not_a_query",
        )
    return source.decode()


def _word(source: bytes, at: int) -> str:
    """A keyword or name in lower case, or else the token's first character."""
    match = _WORD.match(source, at)
    return (match[0] if match else source[at : at + 1]).decode(errors="replace").lower()


def with_cache_repair(ledger: Ledgers, work: Callable[[], T]) -> T:
    """Do some work, and once more if it failed over a corrupt or vanished cache."""
    import duckdb

    with as_charter_errors():
        try:
            return work()
        except (duckdb.Error, UnicodeDecodeError) as error:  # DuckDB's message may quote the corrupt bytes
            dropped = [cache.drop_corrupt(each) for each in each_of(ledger)]
            if not (any(dropped) or isinstance(error, duckdb.IOException)):
                raise
        return work()


@contextmanager
def as_charter_errors() -> Iterator[None]:
    """Turn DuckDB's errors into Charter's."""
    import duckdb

    try:
        yield
    except duckdb.PermissionException as error:
        hint = "A query reads only the ledger, and the files that --allow-file names."
        raise BadInput(str(error).partition("\n")[0], hint, code="sql") from None
    except duckdb.OutOfMemoryException:
        raise CharterError("The query ran out of memory.", "Select fewer rows or columns.", code="limit") from None
    except duckdb.IOException as error:
        raise CharterError(str(error), "Check the path, its permissions and the free space.", code="system") from None
    except duckdb.Error as error:
        hint = f"The views are {', '.join(VIEWS)}. `charter sql --schema` lists their columns."
        message = re.sub(r'\nDid you mean "(pg_|duckdb_|sqlite_|information_schema|raw\.).*', "", str(error))
        raise BadInput(message, hint, code="sql") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # this is how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from None
        raise


def columns_of(db: "DuckDBPyConnection") -> list[Column]:
    """The columns of the last result. A repeated name gets a number, as JSON keys need."""
    columns: dict[str, Column] = {}
    for name, kind, *_ in db.description:
        unique, number = name, 0
        while unique in columns:
            number += 1
            unique = f"{name}_{number}"
        columns[unique] = Column(unique, str(kind))
    return list(columns.values())


def sql_schema(ledger: Ledgers) -> list[View]:
    """Every view, with the type and the meaning of each column."""

    def describe() -> list[View]:
        with connect_for(ledger, " ".join(VIEWS), at=datetime.fromtimestamp(0, UTC)) as db:
            return [View(name, summary(definition(name)), _described(db, name)) for name in VIEWS]

    return with_cache_repair(ledger, describe)


def _described(db: "DuckDBPyConnection", view: str) -> list[Column]:
    notes = {"ledger": "The name of the ledger that the row is from.", **column_notes(view)}
    return [Column(name, kind, notes[name]) for name, kind, *_ in db.execute(f"DESCRIBE {view}").fetchall()]


@contextmanager
def replacing(ledger: Ledgers, path: Path | str) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if all goes well."""
    target = outside_ledger(ledger, path)
    if target.exists() and not target.is_file():
        raise BadInput(f"{path} is not a plain file.", "Name a file to write.")
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        partial.touch()
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.", "Check its folder.") from None
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def save_text(ledger: Ledgers, path: Path | str, pieces: Iterable[str]) -> None:
    with replacing(ledger, path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)


def save_parquet(
    ledger: Ledgers,
    query: str,
    path: Path | str,
    *,
    at: Moment | None = None,
    files: Iterable[Path | str] = (),
    limit: int = 0,
) -> int:
    """Write a query's result as Parquet, and return how many rows it has."""
    with replacing(ledger, path) as partial:

        def write(db: "DuckDBPyConnection", checked: str) -> int:
            with db:
                return _copy_to_parquet(db, f"FROM ({checked}\n) LIMIT {limit:d}" if limit else checked, partial)

        return run_query(ledger, query, write, at=at, files=[*files, partial])


class ParquetExport(Struct):
    """`rows` has the size of each view's file, `NAME.parquet`. All of them show the ledger at `seq`."""

    folder: str
    seq: int
    rows: dict[str, int]


def export_parquet(ledger: Ledger, folder: Path | str, *, at: Moment | None = None) -> ParquetExport:
    """Write one file for each view. Earlier files are replaced only once all the new ones are written."""
    target, seq = outside_ledger(ledger, folder), ledger.position(at).seq
    target.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        paths = {name: stack.enter_context(replacing(ledger, target / f"{name}.parquet")) for name in VIEWS}

        def write() -> dict[str, int]:
            with connect_for(ledger, " ".join(VIEWS), at=seq, files=paths.values()) as db:
                return {name: _copy_to_parquet(db, _portable(name), path) for name, path in paths.items()}

        return ParquetExport(str(target), seq, with_cache_repair(ledger, write))


def _portable(view: str) -> str:
    """Not every reader knows Parquet's JSON type."""
    return "SELECT * REPLACE (data::VARCHAR AS data) FROM events" if view == "events" else f"FROM {view} ORDER BY 1, 2"


def _copy_to_parquet(db: "DuckDBPyConnection", query: str, path: Path) -> int:
    statement = f"COPY ({query}\n) TO {literal(path)} (FORMAT parquet, USE_TMP_FILE false)"
    return int(db.execute(statement).fetchall()[0][0])
