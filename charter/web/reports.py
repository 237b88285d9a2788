"""The charts' figures, and the SQL box.

The figures take a pass over all history, so the last ones serve while newer ones are worked out.
"""

import time
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from threading import Lock
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict

import charter
from charter import BoundedResult, Ledger
from charter.presentation import is_seq, parse_time
from charter.presentation.formats import FORMATS
from charter.web.cards import Answer, ViewQuery

# The page draws the first part while it waits for the rest.
PARTS = {
    "first": ("outcomes", "cost_per_packet", "time", "throughput", "pass_rate"),
    "rest": ("proof", "cost", "rework", "waiting", "flaky_tests"),
}
PATIENCE_SECONDS = 0.1  # enough for a small ledger, which then never shows old figures
REST_RATIO = 4  # while a run keeps writing, the figures take at most a fifth of the time


class Period(ViewQuery, kw_only=True):
    days: Annotated[int, Meta(ge=1, le=366)] | None = None  # by default, all history
    part: Literal["first", "rest"] = "first"


class Charts:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._lock = Lock()
        self._spans: dict[tuple[int | None, str], _Renewed] = defaultdict(_Renewed)

    def answer(self, ledger: Ledger, asked: Period) -> Answer:
        if asked.at is not None:
            return _figures(ledger, asked)
        with self._lock:
            span = self._spans[asked.days, asked.part]
            latest, job = span.latest, span.job
            if latest and span.is_good_enough(ledger):
                return latest
            if job is None or job.done():
                job = span.job = self._worker.submit(span.renew, ledger, asked)
        try:
            return job.result(PATIENCE_SECONDS if latest else None)
        except TimeoutError:
            assert latest
            return latest


class _Renewed:
    """The last figures for one part and span of days, and the job that works out the next."""

    def __init__(self) -> None:
        self.latest: Answer | None = None
        self.job: Future[Answer] | None = None
        self._rested_at = 0.0

    def is_good_enough(self, ledger: Ledger) -> bool:
        if not self.latest or self.latest["last_day"] != datetime.now(UTC).date():
            return False
        return self.latest["seq"] == ledger.position().seq or time.monotonic() < self._rested_at

    def renew(self, ledger: Ledger, asked: Period) -> Answer:
        start = time.monotonic()
        figures = _figures(ledger, asked)
        if self.latest:  # the first pass also fills the SQL cache, so its time says nothing of the next
            self._rested_at = time.monotonic() + REST_RATIO * (time.monotonic() - start)
        self.latest = figures
        return figures


def _figures(ledger: Ledger, asked: Period) -> Answer:
    """Every report covers the same days, as with `charter stats --since`."""
    end = ledger.position(asked.at)
    last_day = _last_day(asked.at, end.ts)
    since = f"{last_day - timedelta(days=asked.days - 1)}T00:00Z" if asked.days else None
    reports = charter.stats(ledger, PARTS[asked.part], since=since, at=end.seq)
    rows = {name: report.rows for name, report in reports.items()}
    return {"seq": end.seq, "ts": end.ts, "since": since, "last_day": last_day, **rows}


def _last_day(at: str | None, last_event: str) -> date:
    if at is None:
        return datetime.now(UTC).date()
    return datetime.fromisoformat(last_event if is_seq(at) else parse_time(at)).date()


class Query(ViewQuery, kw_only=True):
    query: str = ""


def sql(ledger: Ledger, asked: Query) -> Answer:
    end = ledger.position(asked.at)
    result = charter.bounded_sql(ledger, asked.query, at=end.seq, text=True) if asked.query.strip() else None
    return {"seq": end.seq, "ts": end.ts, "result": result and _shown(result)}


def _shown(result: BoundedResult) -> Answer:
    """Its values are text, since a browser would round a long number, and JSON has no `inf`."""
    return {**asdict(result), "csv": "".join(FORMATS["csv"](result.columns, result.rows))}


def schema(ledger: Ledger, asked: ViewQuery) -> list[Answer]:
    return [
        {
            "name": view.name,
            "summary": view.description,
            "columns": {column.name: column.description for column in view.columns},
        }
        for view in charter.sql_schema(ledger)
    ]
