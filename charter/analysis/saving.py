"""Writing a result to a file, whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from charter.analysis.connection import Ledgers, outside_ledger
from charter.analysis.engine import literal
from charter.analysis.queries import run_query
from charter.events.errors import BadInput
from charter.ledger.moments import Moment

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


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
                return copy_to_parquet(db, f"FROM ({checked}\n) LIMIT {limit:d}" if limit else checked, partial)

        return run_query(ledger, query, write, at=at, files=[*files, partial])


def copy_to_parquet(db: "DuckDBPyConnection", query: str, path: Path) -> int:
    statement = f"COPY ({query}\n) TO {literal(path)} (FORMAT parquet, USE_TMP_FILE false)"
    return int(db.execute(statement).fetchall()[0][0])
