"""A run's merge train for one target. `rules/train.py` decides; here the jobs' threads wait, and hear what to do."""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from msgspec import Struct

from charter.events.packets import Verdict
from charter.events.work import Check
from charter.git.target import Target
from charter.harness.context import Job, Run
from charter.harness.landing.lock import LandingLock
from charter.harness.workspace.check_results import Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.worktree import Worktree
from charter.packets.trains import TrainView, show_train
from charter.rules.train import Car, Halve, Land, Line, SendBack, Trial, front_step, next_check, place_of

T = TypeVar("T")
SharedRuns = Mapping[Check, Sequence[Tested]]  # every try of each of a batch's checks

WAKE_SECONDS = 0.1


class Overtaken(Exception):
    """The trial no longer counts, since the work ahead of it has changed."""


class JobInLine(Struct):
    """A job in the line."""

    job: Job
    worktree: Worktree
    checks: Sequence[PlannedCheck]
    verdict: Verdict | None = None  # of its last trial, if it may land

    @property
    def has_exclusive_check(self) -> bool:
        return any(planned.check.exclusive for planned in self.checks)


class Landed(Struct, frozen=True):
    """The job at the front has landed this one's packet."""

    verdict: Verdict


class _Progress(Struct):
    base_tree: str | None = None
    trees: dict[str, str] = {}  # each packet's, on top of the one before
    runs: SharedRuns | None = None
    passed: dict[str, bool] = {}


class Train:
    def __init__(self, run: Run, target: Target, check_jobs: int | None) -> None:
        self.target = target
        self.last_landed: str | None = None
        self._run = run
        self._check_jobs = check_jobs
        self._changed = threading.Condition()
        self._line = Line()
        self._riders: dict[str, JobInLine] = {}
        self._progress: dict[Trial, _Progress] = {}
        self._turn: tuple[str, LandingLock] | None = None  # the packet that holds the turn to land
        self._is_landing = False

    @contextmanager
    def riding(self, rider: JobInLine, car: Car) -> Iterator[None]:
        with self._changing():
            self._riders[car.packet] = rider
            self._line.cars.append(car)
        try:
            yield
        finally:
            with self._changing():
                self._changed.wait_for(lambda: not self._is_landing)
                self._line.leave(car.packet)
                del self._riders[car.packet]
            self.give_up_turn(car.packet)

    def next_for(self, job: Job) -> Trial | Land | SendBack | Landed:
        """Wait until this job has something to do."""
        packet, said = job.packet_id, None

        def task() -> Trial | Land | SendBack | Landed | None:
            nonlocal said
            if not any(car.packet == packet for car in self._line.cars):
                verdict = self._riders[packet].verdict
                assert verdict
                return Landed(verdict)
            step, place = front_step(self._line), place_of(self._line, packet)
            if packet == self._line.cars[0].packet and isinstance(step, Land | SendBack):
                return step
            if place != said and (place.waits_for or place.together_with):
                job.step(place.sentence())
            said, trial = place, self._line.trial_of(packet)
            return trial if trial and trial.passed is None and packet not in self._progress[trial].passed else None

        return self._wait(job, task)

    def require(self, trial: Trial) -> None:
        self._of(trial)

    def riders(self, trial: Trial) -> list[JobInLine]:
        with self._changed:
            self.require(trial)
            return [self._riders[packet] for packet in trial.packets]

    def tree_ahead(self, job: Job, trial: Trial) -> str | None:
        """The tree of the packet that this one is tried on top of. None if that is the target itself."""

        def found() -> tuple[str | None] | None:
            self.require(trial)
            ahead = [*self._line.beneath(trial), *trial.packets[: trial.packets.index(job.packet_id)]]
            if not ahead:
                return (None,)
            its_trial = self._line.trial_of(ahead[-1])
            tree = self._of(its_trial).trees.get(ahead[-1]) if its_trial else None
            return (tree,) if tree else None

        return self._wait(job, found)[0]

    def stack(self, trial: Trial, packet: str, base_tree: str, tree: str) -> None:
        """Say what tree a packet has in this trial. If a check changes that, those behind start again."""
        with self._changing():
            progress = self._of(trial)
            if progress.trees.get(packet, tree) != tree:
                self._line.drop_behind(trial)
            progress.base_tree = progress.base_tree or base_tree
            progress.trees[packet] = tree

    def share(self, trial: Trial, runs: SharedRuns) -> None:
        with self._changing():
            self._of(trial).runs = runs

    def shared(self, job: Job, trial: Trial) -> tuple[str, str, SharedRuns]:
        """Once a batch's checks have passed: the tree beneath it, the tree that was checked, and the runs."""

        def found() -> tuple[str, str, SharedRuns] | None:
            if trial.passed is False:
                raise Overtaken
            progress = self._of(trial)
            if progress.runs is None or progress.base_tree is None:
                return None
            return progress.base_tree, progress.trees[trial.packets[-1]], progress.runs

        return self._wait(job, found)

    def report(self, trial: Trial, packet: str, *, passed: bool) -> None:
        """An objection that all of a batch meet, such as a vanished test, is to the batch. Any other is one's own."""
        with self._changing():
            reports = self._of(trial).passed
            reports[packet] = passed
            if len(reports) < len(trial.packets):
                return
            if len(set(reports.values())) == 1:
                self._line.finish(trial, passed=passed)
            else:
                self._line.single_out(trial, [each for each in reports if not reports[each]])

    def report_conflict(self, trial: Trial, packet: str) -> None:
        if len(trial.packets) > 1:
            self.single_out(trial, [packet])
        else:
            self.fail(trial)

    def fail(self, trial: Trial) -> None:
        with self._changing():
            self.require(trial)
            self._line.finish(trial, passed=False)

    def single_out(self, trial: Trial, packets: Collection[str]) -> None:
        with self._changing():
            self.require(trial)
            self._line.single_out(trial, packets)

    def land(self, trial: Trial, move_target: Callable[[list[JobInLine]], str | None]) -> None:
        """`move_target` returns the new tip, or None if someone else has moved it. Nobody leaves meanwhile."""
        with self._changed:
            riders, self._is_landing = self.riders(trial), True
        commit = None
        try:
            commit = move_target(riders)
            with self._changed:
                if commit:
                    self.last_landed = commit
                    self._line.landed(trial)
                else:
                    self._line.start_over()
        finally:
            with self._changing():
                self._is_landing = False

    def take_turn(self, job: Job) -> None:
        """For the job at the front. It keeps the turn until it leaves, so other runs overtake it once at most."""
        if self._turn and self._turn[0] == job.packet_id:
            return
        lock = LandingLock(self._run, job.guard)
        lock.take(self.target)
        with self._changing():
            self._turn = job.packet_id, lock

    def take_turn_when_empty(self, job: Job) -> None:
        """For a packet that runs alone. Nothing else lands, from any run, until it has."""
        self._wait(job, lambda: not self._line.cars or None)
        self.take_turn(job)

    def give_up_turn(self, packet: str) -> None:
        with self._changing():
            if self._turn and self._turn[0] == packet:
                self._turn[1].release()
                self._turn = None

    def _of(self, trial: Trial) -> _Progress:
        if (progress := self._progress.get(trial)) is None:
            raise Overtaken
        return progress

    def _wait(self, job: Job, answer: Callable[[], T | None]) -> T:
        while True:
            with self._changed:
                if (found := answer()) is not None:
                    return found
                self._changed.wait(WAKE_SECONDS)
            job.guard()

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """After each change, begin the trials that can begin."""
        with self._changed:
            yield
            line = self._line
            if isinstance(step := front_step(line), Halve):
                line.halve(step)
            slots = 1 if any(rider.has_exclusive_check for rider in self._riders.values()) else self._check_jobs
            while check := next_check(line, slots):
                line.begin(check)
            self._progress = {trial: self._progress.get(trial) or _Progress() for trial in line.trials}
            self._show()
            self._changed.notify_all()

    def _show(self) -> None:
        places = [place_of(self._line, car.packet) for car in self._line.cars]
        view = TrainView(
            run=self._run.id, process=os.getpid(), target=self.target.branch, line=places, landing=bool(self._turn)
        )
        show_train(self._run.ledger, view)
