"""How many of a run's jobs may be at work. One that only waits for scarce checks makes room for another."""

import threading
from collections.abc import Callable

from charter.harness.context import Job
from charter.rules.train import Pace

WAKE_SECONDS = 0.1


class Capacity:
    def __init__(self, jobs: int, on_free: Callable[[], None]) -> None:
        self._pace = Pace(jobs)
        self._on_free = on_free
        self._changed = threading.Condition()
        self._taken: set[str] = set()
        self._returning: list[str] = []  # jobs that want to work again. They go before new ones.
        self._alone: str | None = None

    @property
    def has_room(self) -> bool:
        """For a new job."""
        return not self._returning and self._is_one_free()

    def _is_one_free(self) -> bool:
        return self._alone is None and len(self._taken) < self._pace.at_once

    def take(self, packet: str) -> None:
        with self._changed:
            self._taken.add(packet)

    def take_if_free(self, name: str) -> bool:
        with self._changed:
            if has_room := self.has_room:
                self._taken.add(name)
            return has_room

    def give_up(self, packet: str) -> None:
        with self._changed:
            self._taken.discard(packet)
            if self._alone == packet:
                self._alone = None
            self._changed.notify_all()
        self._on_free()

    def make_room(self, packet: str) -> bool:
        """While conflicts keep coming a job stays at work, so that the next one starts from what it lands."""
        if self._pace.limit is not None or self._alone == packet:
            return False
        self.give_up(packet)
        return True

    def take_back(self, job: Job) -> None:
        if job.packet_id not in self._taken:
            self._queue(job, self._is_one_free)

    def after_conflict(self, job: Job, *, alone: bool) -> None:
        """Slow the run down, and wait for room at that pace."""
        with self._changed:
            self._pace = self._pace.after_conflict()
            self._queue(job, (lambda: not self._taken) if alone else self._is_one_free)
            if alone:
                self._alone = job.packet_id

    def after_landing(self) -> None:
        with self._changed:
            self._pace = self._pace.after_landing()

    def _queue(self, job: Job, is_free: Callable[[], bool]) -> None:
        with self._changed:
            self._returning.append(job.packet_id)
            try:
                self.give_up(job.packet_id)
                if not (is_next := self._returning[0] == job.packet_id and is_free()):
                    job.step("waiting for other jobs to finish")
                while not is_next:
                    job.guard()
                    self._changed.wait(WAKE_SECONDS)
                    is_next = self._returning[0] == job.packet_id and is_free()
                self._taken.add(job.packet_id)
            finally:
                self._returning.remove(job.packet_id)
                self._changed.notify_all()
                self._on_free()
