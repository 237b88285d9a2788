"""A DuckDB connection with the views.

DuckDB can write to any path that it may read. So it is never shown the log or the blobs: it gets the Parquet cache,
the newest lines as a value, and a Python function for blobs.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from charter.analysis import cache, engine
from charter.analysis.definitions import definition, views_for
from charter.events.errors import BadInput, LedgerDamaged
from charter.events.segments import Position
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BATCH_BYTES = 8 << 20


def connect(ledger: Ledger, *, at: Moment | None = None, files: Iterable[Path | str] = ()) -> "DuckDBPyConnection":
    """A connection to the ledger as it is now, or was at a seq or time. Later events need a new one.

    Statements may read and write only `files`, which must lie outside the ledger.
    """
    paths = [outside_ledger(ledger, path) for path in files]
    drafts = [path.with_name(f"tmp_{path.name}") for path in paths]  # how COPY replaces a file that exists
    return connect_for(ledger, None, at=at, files=[*paths, *drafts])


def connect_for(
    ledger: Ledger, query: str | None, *, at: Moment | None = None, files: Iterable[Path | str] = (), **settings: str
) -> "DuckDBPyConnection":
    """A connection with only what one query needs, which is quicker to make."""
    allowed = [outside_ledger(ledger, path) for path in files]
    end = ledger.position(at)
    parts = cache.parts_for(ledger, end)
    db = engine.start(**settings)
    try:
        _load_log(db, ledger, parts, end)
        views = [definition(name) for name in views_for(query)]
        if any("blob_text" in text.lower() for text in (query or "", *views)):  # DuckDB imports numpy for it
            _add_blob_text(db, ledger)
        for view in views:
            db.execute(view)
        db.execute(f"""
            SET allowed_paths = {engine.literals([*(part.path for part in parts), *allowed])};
            SET enable_external_access = false;
            SET allowed_configs = ['TimeZone', 'memory_limit', 'threads'];
            SET lock_configuration = true;
        """)
    except BaseException:
        db.close()
        raise
    return db


def outside_ledger(ledger: Ledger, path: Path | str) -> Path:
    """The real path of a file that Charter or DuckDB may write to."""
    real, directory = Path(path).expanduser().resolve(), ledger.location.directory
    if any(each.exists() and each.samefile(directory) for each in (real, *real.parents)):
        raise BadInput(f"{path} is inside the ledger, which SQL may not change.", "Choose a path outside it.")
    return real


def _load_log(db: "DuckDBPyConnection", ledger: Ledger, parts: list[cache.Part], end: Position) -> None:
    parsed = "SELECT unnest(raw.fields(data)), data FROM unnest(string_split(?, chr(10))) t(data) WHERE data <> ''"
    statement = f"CREATE TABLE raw.tail AS {parsed}"
    batch = bytearray()
    for command in cache.commands_between(ledger.log.segments, cache.covered(parts), end):
        if len(batch) > BATCH_BYTES:
            db.execute(statement, [batch.decode()])
            statement, batch = f"INSERT INTO raw.tail {parsed}", bytearray()
        batch += b"".join(command.lines)
    db.execute(statement, [batch.decode()])
    cached = f"{cache.scan(parts)} WHERE seq <= {end.seq}" if parts else "raw.tail WHERE false"
    db.execute(f"CREATE VIEW raw.cached AS FROM {cached}; {definition('log')}")


def _add_blob_text(db: "DuckDBPyConnection", ledger: Ledger) -> None:
    from duckdb.func import FunctionNullHandling

    blobs, hidden = ledger.log.blobs, set(ledger.read(lambda state: state.ledger().hidden_tests))

    def blob_text(name: str | None) -> str | None:
        try:
            path = None if name in hidden else blobs.find(name or "")
            return path.read_bytes().decode(errors="replace") if path else None
        except (FileNotFoundError, LedgerDamaged):  # redacted, or not the name of a blob
            return None

    db.create_function("blob_text", blob_text, ["VARCHAR"], "VARCHAR", null_handling=FunctionNullHandling.SPECIAL)
