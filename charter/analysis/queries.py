"""Running one query, and describing the views."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from msgspec import Struct

from charter.analysis import cache
from charter.analysis.connection import Ledgers, connect_for, each_of
from charter.analysis.definitions import VIEWS, column_notes, definition, summary
from charter.analysis.statements import only_query
from charter.events.errors import BadInput, CharterError
from charter.ledger.moments import Moment

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")
BATCH_ROWS = 2048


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
