"""What a run's jobs share on their way to a target: the seats, and a train for each target."""

import threading
from collections.abc import Callable

from charter.git.target import Target
from charter.harness.context import Run
from charter.harness.landing.seats import Seats
from charter.harness.landing.train import Train


class Traffic:
    def __init__(
        self, run: Run, jobs: int = 1, check_jobs: int | None = None, on_free_seat: Callable[[], None] = lambda: None
    ) -> None:
        self.check_jobs = check_jobs
        self.seats = Seats(jobs, on_free_seat)
        self.judging = threading.Semaphore(jobs)  # a batch's packets need a check tree each for their own questions
        self._run = run
        self._trains: dict[str, Train] = {}

    def train_to(self, target: Target) -> Train:
        return self._trains.setdefault(target.branch, Train(self._run, target, self.check_jobs))

    def leave(self, packet: str) -> None:
        """Its job is over."""
        for train in list(self._trains.values()):
            train.give_up_turn(packet)
        self.seats.give_up(packet)
