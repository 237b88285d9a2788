"""The charts' figures. They take a pass over all history, so the last ones serve while newer ones are worked out."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

import charter
from charter import Ledger
from charter.web.cards import Answer, View

REPORTS = ("throughput", "pass_rate", "cost")
PATIENCE_SECONDS = 0.1  # enough for a small ledger, which then never shows old figures
REST_RATIO = 4  # while a run keeps writing, the figures take at most a fifth of the time


class Charts:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._lock = Lock()
        self._job: Future[Answer] | None = None
        self._latest: Answer | None = None
        self._rested_at = 0.0

    def answer(self, ledger: Ledger, asked: View) -> Answer:
        if asked.at is not None:
            return _figures(ledger, asked.at)
        with self._lock:
            latest, job = self._latest, self._job
            if latest and (latest["seq"] == ledger.position().seq or time.monotonic() < self._rested_at):
                return latest
            if job is None or job.done():
                job = self._job = self._worker.submit(self._renew, ledger)
        try:
            return job.result(PATIENCE_SECONDS if latest else None)
        except TimeoutError:
            assert latest
            return latest

    def _renew(self, ledger: Ledger) -> Answer:
        start = time.monotonic()
        figures = _figures(ledger, None)
        if self._latest:  # the first pass also fills the SQL cache, so its time says nothing of the next
            self._rested_at = time.monotonic() + REST_RATIO * (time.monotonic() - start)
        self._latest = figures
        return figures


def _figures(ledger: Ledger, at: str | None) -> Answer:
    end = ledger.position(at)
    reports = charter.stats(ledger, REPORTS, at=end.seq)
    return {"seq": end.seq, "ts": end.ts, **{name: report.rows for name, report in reports.items()}}
