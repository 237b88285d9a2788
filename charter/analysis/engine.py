"""The .sql files that define the views, the columns that they read a line into, and an empty DuckDB to make them in.

This package imports duckdb inside functions, since that takes longer than a whole `charter add`.
"""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import inspect

import charter.projections
from charter.events.catalog import EVENT_TYPES

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

FOLDER = Path(charter.projections.__file__).with_name("sql")
# In order of need.
VIEWS = (
    "events",
    "packets",
    "phases",
    "checks",
    "tests",
    "requests",
    "criteria",
    "spec_changes",
    "specs",
    "outcomes",
    "costs",
    "second_opinions",
    "times",
    "approvals",
    "landings",
    "runs",
    "file_changes",
    "checked_changes",
)

_LOOKS_AROUND = r"\b(show|query|query_table|information_schema|(duckdb|pragma|pg|sqlite)_\w+)\b"

ColumnType = str | list[Any] | dict[str, Any]  # as DuckDB's `json_transform` spells a scalar, a list and a struct

_SCALARS: dict[type, str] = {
    inspect.StrType: "VARCHAR",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.BoolType: "BOOLEAN",
}


@cache
def definition(name: str) -> str:
    return (FOLDER / f"{name}.sql").read_text(encoding="utf-8")


@cache
def fields_macro() -> str:
    """`raw.fields(line)`, which gives the fields that the views name. Each other one would only slow every query."""
    named = words_in("".join(map(definition, ("log", *VIEWS))))
    columns = {name: column for name, column in _event_columns().items() if name in named}
    return f"CREATE MACRO raw.fields(line) AS json_transform(line, '{msgspec.json.encode(columns).decode()}')"


def views_for(query: str | None) -> list[str]:
    """The views that a query may read, in the order to create them. Creating all costs more than most queries."""
    if query is None or re.search(_LOOKS_AROUND, query, re.IGNORECASE):
        return list(VIEWS)
    wanted = set(re.findall(r"\w+", query.lower()))
    for name in reversed(VIEWS):
        if name in wanted:
            wanted.update(read_by(definition(name)))
    return [name for name in VIEWS if name in wanted]


def read_by(sql: str) -> list[str]:
    """The tables that one of Charter's own .sql files reads."""
    return re.findall(r"(?:FROM|JOIN) (\w+)", sql)


def words_in(sql: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub("--.*", "", sql)))


def summary(sql: str) -> str:
    """What a .sql file is for: its first line."""
    return sql.partition("\n")[0].removeprefix("-- ")


def column_notes(name: str) -> dict[str, str]:
    """The comment that follows each column of a view."""
    return dict(re.findall(r'(\w+)"?,? +-- (.+)', definition(name)))


def start(**settings: str) -> "DuckDBPyConnection":
    """A database in memory that stays offline and out of the working directory. `settings` are DuckDB's own."""
    import duckdb

    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "allow_persistent_secrets": False,
        "scheduler_process_partial": True,  # or Ctrl-C waits for a whole task, which may be the whole query
        **settings,
    }
    if "temp_directory" not in config:
        config["temp_directory"] = _spill_folder()
    db = duckdb.connect(config=config)
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false; CREATE SCHEMA raw")
    db.execute(fields_macro())
    return db


def _spill_folder() -> str:
    """DuckDB makes it when it runs short of memory. With nowhere to write, as in a sandbox, it does without."""
    with suppress(OSError):
        return os.path.join(_scratch().name, os.urandom(8).hex())
    return ""


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="charter-sql-", ignore_cleanup_errors=True)


def literal(text: str | Path) -> str:
    """For the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def literals(texts: Iterable[str | Path]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def pattern_for(path: Path) -> str:
    """DuckDB's readers take a path for a pattern, which may fit another ledger's file. This fits only the one."""
    return glob.escape(str(path))


def _event_columns() -> dict[str, ColumnType]:
    """A field's name has one JSON type across all events, so one wide row fits them all."""
    columns: dict[str, ColumnType] = {"type": "VARCHAR"}
    for kind in inspect.multi_type_info(EVENT_TYPES.values()):
        assert isinstance(kind, inspect.StructType)
        for name, column in _fields(kind).items():
            if columns.setdefault(name, column) != column:
                raise TypeError(f"`{name}` has another type in {kind.tag} than in an earlier event.")
    return columns


def _fields(kind: inspect.StructType) -> dict[str, ColumnType]:
    return {
        field.name: "TIMESTAMPTZ" if field.name == "ts" or field.name.endswith("_at") else _column(field.type)
        for field in kind.fields
    }


def _column(kind: inspect.Type) -> ColumnType:
    match kind:
        case inspect.Metadata():
            return _column(kind.type)
        case inspect.StructType():
            return _fields(kind)
        case inspect.VarTupleType():
            return [_column(kind.item_type)]
        case inspect.DictType():
            return f"MAP(VARCHAR, {_spelled(_column(kind.value_type))})"
        case inspect.LiteralType():
            return "VARCHAR" if isinstance(kind.values[0], str) else "BIGINT"
        case inspect.UnionType():
            choices = [_column(each) for each in kind.types if not isinstance(each, inspect.NoneType)]
            return "DOUBLE" if "DOUBLE" in choices else choices[0]
    return _SCALARS[type(kind)]


def _spelled(column: ColumnType) -> str:
    """The column's type in SQL, which is the only way to write a map's values."""
    if isinstance(column, list):
        return f"{_spelled(column[0])}[]"
    if isinstance(column, dict):
        members = ", ".join(f'"{name}" {_spelled(member)}' for name, member in column.items())
        return f"STRUCT({members})"
    return column
