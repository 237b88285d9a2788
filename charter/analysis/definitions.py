"""The .sql files that define the views, and the descriptions in their comments."""

import re
from functools import cache
from pathlib import Path

import msgspec

import charter.projections
from charter.events.catalog import EVENT_TYPES
from charter.projections.columns import columns_of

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
    "approvals",
    "landings",
    "runs",
    "file_changes",
)

_LOOKS_AROUND = r"\b(show|query|query_table|information_schema|(duckdb|pragma|pg|sqlite)_\w+)\b"


@cache
def definition(name: str) -> str:
    return (FOLDER / f"{name}.sql").read_text(encoding="utf-8")


@cache
def fields_macro() -> str:
    """`raw.fields(line)`, which gives the fields that the views name. Each other one would only slow every query."""
    code = re.sub(r"--.*", "", "".join(map(definition, ("log", *VIEWS))))
    named = set(re.findall(r"\w+", code))
    columns = {name: column for name, column in columns_of(EVENT_TYPES.values()).items() if name in named}
    return f"CREATE MACRO raw.fields(line) AS json_transform(line, '{msgspec.json.encode(columns).decode()}')"


def views_for(query: str | None) -> list[str]:
    """The views that a query may read, in the order to create them. Creating all costs more than most queries."""
    if query is None or re.search(_LOOKS_AROUND, query, re.IGNORECASE):
        return list(VIEWS)
    wanted = set(re.findall(r"\w+", query.lower()))
    for name in reversed(VIEWS):
        if name in wanted:
            wanted.update(re.findall(r"(?:FROM|JOIN) (\w+)", definition(name)))
    return [name for name in VIEWS if name in wanted]


def summary(sql: str) -> str:
    """What a .sql file is for: its first line."""
    return sql.partition("\n")[0].removeprefix("-- ")


def column_notes(name: str) -> dict[str, str]:
    """The comment that follows each column of a view."""
    return dict(re.findall(r'(\w+)"?,? +-- (.+)', definition(name)))
