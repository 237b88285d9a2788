"""A DuckDB connection with the views.

DuckDB can write to any path that it may read. So it is never shown the log or the blobs: it gets the Parquet cache,
the newest lines as a value, and a Python function for blobs.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from charter.analysis import cache, engine
from charter.analysis.engine import definition, fields_macro, views_for
from charter.diffs import files_in
from charter.events.errors import BadInput, LedgerDamaged
from charter.events.formats import as_today
from charter.events.segments import Position
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment, is_seq

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Ledgers = Ledger | Mapping[str, Ledger]  # one, or several by name

BATCH_BYTES = 8 << 20
SLOW_EVENTS = 50_000


def connect(ledger: Ledgers, *, at: Moment | None = None, files: Iterable[Path | str] = ()) -> "DuckDBPyConnection":
    """A connection to the ledger as it is now, or was at a seq or time. Later events need a new one.

    With several ledgers by name, each view has the rows of all, and starts with the column `ledger`.
    Statements may read and write only `files`, which must lie outside the ledger.
    """
    paths = [outside_ledger(ledger, path) for path in files]
    drafts = [path.with_name(f"tmp_{path.name}") for path in paths]  # how COPY replaces a file that exists
    return connect_for(ledger, None, at=at, files=[*paths, *drafts])


def connect_for(
    ledger: Ledgers, query: str | None, *, at: Moment | None = None, files: Iterable[Path | str] = (), **settings: str
) -> "DuckDBPyConnection":
    """A connection with only what one query needs, which is quicker to make."""
    allowed, views = [outside_ledger(ledger, path) for path in files], views_for(query)
    db = engine.start(**settings)
    try:
        if re.search("blob_text|diff_files", "".join([query or "", *map(definition, views)]), re.IGNORECASE):
            _add_blob_functions(db, each_of(ledger))
        parts = _add_views(db, ledger, views, at) if isinstance(ledger, Ledger) else _unite(db, ledger, views, at)
        cached = {name for part in parts for name in (str(part.path), engine.pattern_for(part.path))}
        db.execute(f"""
            SET allowed_paths = {engine.literals([*cached, *allowed])};
            SET enable_external_access = false;
            SET allowed_configs = ['TimeZone', 'memory_limit', 'threads'];
            SET lock_configuration = true;
        """)
    except BaseException:
        db.close()
        raise
    return db


def prepare_sql(ledger: Ledger, *, at: Moment | None = None, progress: Callable[[int], None] | None = None) -> None:
    """Fill the cache now if the next query would be slow to, calling `progress` with each seq reached."""
    end = ledger.position(at)
    if cache.events_not_cached(ledger, end) > SLOW_EVENTS:
        cache.parts_for(ledger, end, progress)


def each_of(ledger: Ledgers) -> list[Ledger]:
    if isinstance(ledger, Ledger):
        return [ledger]
    if not isinstance(ledger, Mapping) or not ledger or not all(isinstance(each, Ledger) for each in ledger.values()):
        hint = 'Pass charter.open(PATH), or several by name: {"api": charter.open(PATH), ...}.'
        raise BadInput("This needs an open ledger.", hint)
    return list(ledger.values())


def outside_ledger(ledger: Ledgers, path: Path | str) -> Path:
    """The real path of a file that Charter or DuckDB may write to."""
    for each in each_of(ledger):
        each.location.require_outside(path)
    return Path(path).expanduser().resolve()


def _add_views(db: "DuckDBPyConnection", ledger: Ledger, views: list[str], at: Moment | None) -> list[cache.CachePart]:
    """Returns the parts of the cache that they read."""
    end = ledger.position(at)
    parts = cache.parts_for(ledger, end)
    _load_log(db, ledger, parts, end)
    for view in views:
        db.execute(definition(view))
    return parts


def _unite(
    db: "DuckDBPyConnection", ledgers: Mapping[str, Ledger], views: list[str], at: Moment | None
) -> list[cache.CachePart]:
    """Each ledger is folded in a database of its own, since a backup has the same ids and seqs as its original."""
    if len(ledgers) > 1 and at is not None and is_seq(str(at)):
        raise BadInput("A seq is a moment in only one ledger.", "Give a time, or an age such as 2d.")
    parts, databases = [], {f"ledger_{number}": name for number, name in enumerate(ledgers, 1)}
    for database, name in databases.items():
        db.execute(f"ATTACH ':memory:' AS {database}; USE {database}; CREATE SCHEMA raw; {fields_macro()}")
        parts += _add_views(db, ledgers[name], views, at)
    db.execute("USE memory")
    for view in views:
        selects = (f"SELECT {engine.literal(name)} AS ledger, * FROM {each}.{view}" for each, name in databases.items())
        db.execute(f"CREATE VIEW {view} AS {' UNION ALL '.join(selects)}")
    return parts


def _load_log(db: "DuckDBPyConnection", ledger: Ledger, parts: list[cache.CachePart], end: Position) -> None:
    parsed = "SELECT unnest(raw.fields(data)), data FROM unnest(string_split(?, chr(10))) t(data) WHERE data <> ''"
    statement = f"CREATE TABLE raw.tail AS {parsed}"
    batch = bytearray()
    for command in ledger.log.segments.between(cache.covered(parts), end):  # DuckDB would choke on a torn line
        if len(batch) > BATCH_BYTES:
            db.execute(statement, [batch.decode()])
            statement, batch = f"INSERT INTO raw.tail {parsed}", bytearray()
        batch += as_today(b"".join(command.lines))
    db.execute(statement, [batch.decode()])
    cached = f"{cache.scan(parts)} WHERE seq <= {end.seq}" if parts else "raw.tail WHERE false"
    db.execute(f"CREATE VIEW raw.cached AS FROM {cached}; {definition('log')}")


def _add_blob_functions(db: "DuckDBPyConnection", ledgers: list[Ledger]) -> None:
    """DuckDB needs numpy for these. Macros cannot replace them: its own readers take no path from a column."""
    from duckdb.func import FunctionNullHandling

    hidden = {name for ledger in ledgers for name in ledger.read(lambda state: state.ledger().hidden_tests)}

    def content(name: str | None) -> bytes | None:
        for ledger in ledgers if name and name not in hidden else ():
            with suppress(FileNotFoundError, LedgerDamaged):  # just redacted, or not the name of a blob
                if path := ledger.log.blobs.find(name or ""):  # which a team's mirror may have to fetch
                    return path.read_bytes()
        return None

    def blob_text(name: str | None) -> str | None:
        return None if (found := content(name)) is None else found.decode(errors="replace")

    def diff_files(name: str | None) -> list[dict[str, Any]]:
        fields = ("path", "change", "old_path", "is_binary", "added", "removed")
        return [{field: getattr(each, field) for field in fields} for each in files_in(content(name) or b"")]

    files = "STRUCT(path VARCHAR, change VARCHAR, old_path VARCHAR, is_binary BOOLEAN, added BIGINT, removed BIGINT)[]"
    db.create_function("blob_text", blob_text, ["VARCHAR"], "VARCHAR", null_handling=FunctionNullHandling.SPECIAL)
    db.create_function("diff_files", diff_files, ["VARCHAR"], db.sqltype(files))
