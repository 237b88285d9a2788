"""The ready-made reports. Each is a .sql file in `reports/` that also runs in `charter sql` as it stands.

Its first line is its title. `-- the bar` marks the column to draw, and `-- by` the lines that name its groups.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from charter.analysis.connection import Ledgers, connect_for
from charter.analysis.engine import VIEWS, definition, literals, read_by, summary, views_for, words_in
from charter.analysis.queries import Column, columns_of, with_cache_repair
from charter.events.errors import BadInput
from charter.ledger.inputs import choose
from charter.ledger.moments import Moment, parse_time

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

REPORTS = (
    "outcomes",
    "cost_per_packet",
    "time",
    "proof",
    "throughput",
    "lead_time",
    "pass_rate",
    "attempts",
    "cost",
    "checks",
    "flaky_tests",
    "false_claims",
    "rework",
    "waiting",
)
GROUPS = ("label", "agent", "model", "complexity")

_GROUP_LINE = re.compile(r"^( +).*-- by$", re.MULTILINE)
_FROM_VIEW = re.compile(rf"FROM ({'|'.join(VIEWS)})\b")
_FROM_EACH_LABEL = r"FROM (SELECT *, unnest(if(labels = [], [NULL], list_distinct(labels))) AS label FROM \1) AS \1"


class Report(Struct):
    """`bar` is the column to draw. Each row maps column names to values."""

    name: str
    title: str
    bar: str
    columns: list[Column]
    rows: list[dict[str, Any]]


def stats(
    ledger: Ledgers,
    reports: Sequence[str] | str = (),
    *,
    since: str | datetime | None = None,
    at: Moment | None = None,
    by: Sequence[str] | str = (),
) -> dict[str, Report]:
    """Some reports by name, or all, from one moment of the ledger. `since` leaves out what happened before a time.

    `by` groups by `label`, `agent`, `model` or `complexity`. Several ledgers, given by name, are counted together.
    """
    queries = report_queries(reports, by)
    start = parse_time(since) if since else None
    views = views_for(" ".join(name for query in queries.values() for name in read_by(query)))
    readers = [sql for sql in (*queries.values(), *map(definition, views)) if "outcomes" in read_by(sql)]

    def run() -> dict[str, Report]:
        with connect_for(ledger, " ".join(views), at=at) as db:
            db.execute("SET VARIABLE since = ?::TIMESTAMPTZ", [start])
            if len(readers) > 1:
                _fold_outcomes_once(db, readers)
            return {name: _report(db, name, query) for name, query in queries.items()}

    return with_cache_repair(ledger, run)


def _fold_outcomes_once(db: "DuckDBPyConnection", readers: list[str]) -> None:
    """It is the costliest view, and most reports read it. Columns that no reader names are left out."""
    named = literals(words_in("\n".join(readers)))
    db.execute(f"CREATE TABLE kept AS SELECT COLUMNS(lambda name: list_contains({named}, name)) FROM outcomes")
    db.execute("CREATE OR REPLACE VIEW outcomes AS FROM kept")


def _report(db: "DuckDBPyConnection", name: str, query: str) -> Report:
    columns = columns_of(db.execute(query))
    rows = [{column.name: value for column, value in zip(columns, row, strict=True)} for row in db.fetchall()]
    return Report(name, summary(query), re.findall(r"(\w+),? +-- the bar", query)[0], columns, rows)


def report_queries(reports: Sequence[str] | str, by: Sequence[str] | str) -> dict[str, str]:
    """With no report named, all that can be grouped as asked."""
    names = [_report_named(name) for name in _each(reports)]
    names = names or [name for name in REPORTS if not by or _GROUP_LINE.search(stats_sql(name))]
    return {name: stats_sql(name, by=by) for name in names}


def stats_sql(name: str, *, by: Sequence[str] | str = ()) -> str:
    """The query behind a report."""
    query = (Path(__file__).with_name("reports") / f"{_report_named(name)}.sql").read_text(encoding="utf-8")
    groups = list(dict.fromkeys(str(choose(group, GROUPS, "A group")) for group in _each(by)))
    if not groups:
        return query
    if not _GROUP_LINE.search(query):
        raise BadInput(f"The report {name} has its own groups.", "Leave out --by, or name another report.")
    query = _GROUP_LINE.sub(rf"\1{', '.join(groups)}, -- by", query)
    return _FROM_VIEW.sub(_FROM_EACH_LABEL, query) if "label" in groups else query


def _report_named(name: str) -> str:
    return str(choose(name.replace("-", "_"), REPORTS, "The report"))


def _each(names: Sequence[str] | str) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
