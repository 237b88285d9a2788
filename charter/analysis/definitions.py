"""The .sql files that define the views, and the descriptions in their comments."""

import re
from functools import cache
from pathlib import Path

import charter.projections

FOLDER = Path(charter.projections.__file__).with_name("sql")
VIEWS = ("events", "packets", "phases", "checks", "requests", "criteria", "spec_changes", "specs")  # in order of need

_LOOKS_AROUND = r"\b(show|query|query_table|information_schema|(duckdb|pragma|pg|sqlite)_\w+)\b"


@cache
def definition(name: str) -> str:
    return (FOLDER / f"{name}.sql").read_text(encoding="utf-8")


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
