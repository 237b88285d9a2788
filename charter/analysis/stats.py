"""The ready-made reports. Each is a .sql file in `reports/` that also runs in `charter sql` as it stands."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from charter.analysis.connection import Ledgers, connect_for
from charter.analysis.engine import summary
from charter.analysis.queries import Column, columns_of, with_cache_repair
from charter.ledger.inputs import choose
from charter.ledger.moments import Moment, parse_time

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

REPORTS = (
    "outcomes",
    "proof",
    "throughput",
    "lead_time",
    "pass_rate",
    "attempts",
    "cost",
    "cost_per_packet",
    "checks",
    "flaky_tests",
    "false_claims",
    "rework",
    "waiting",
)


class Report(Struct):
    """`bar` is the column to draw. Each row maps column names to values."""

    name: str
    title: str
    bar: str
    columns: list[Column]
    rows: list[dict[str, Any]]


def report_named(name: str) -> str:
    return str(choose(name.replace("-", "_"), REPORTS, "The report"))


def stats_sql(name: str) -> str:
    """The query behind a report."""
    return (Path(__file__).with_name("reports") / f"{report_named(name)}.sql").read_text(encoding="utf-8")


def stats(
    ledger: Ledgers, reports: Sequence[str] | str = (), *, since: str | datetime | None = None, at: Moment | None = None
) -> dict[str, Report]:
    """Some reports by name, or all, from one moment of the ledger. `since` leaves out what happened before a time.

    Several ledgers, given by name, are counted together.
    """
    names = [report_named(name) for name in ([reports] if isinstance(reports, str) else reports or REPORTS)]
    queries = {name: stats_sql(name) for name in names}
    start = parse_time(since) if since else None

    def run() -> dict[str, Report]:
        with connect_for(ledger, re.sub("--.*", "", "\n".join(queries.values())), at=at) as db:
            db.execute("SET VARIABLE since = ?::TIMESTAMPTZ", [start])
            if sum("FROM outcomes" in query for query in queries.values()) > 1:  # the costliest view: fold it once
                db.execute("CREATE TEMP TABLE outcomes AS FROM memory.main.outcomes")
            return {name: _report(db, name, query) for name, query in queries.items()}

    return with_cache_repair(ledger, run)


def _report(db: "DuckDBPyConnection", name: str, query: str) -> Report:
    columns = columns_of(db.execute(query))
    rows = [{column.name: value for column, value in zip(columns, row, strict=True)} for row in db.fetchall()]
    return Report(name, summary(query), re.findall(r"(\w+),? +-- the bar", query)[0], columns, rows)
