"""The merge train's decisions. Finished packets wait in a line, and are tried on top of those ahead of them.

A trial checks one packet, or a batch, on the target plus all earlier trials. Only the front of the line ever lands or
is sent back, so a packet is blamed only for failing on top of work that passed without it.

| The line has                                   | Step                                                    |
| ---------------------------------------------- | ------------------------------------------------------- |
| a first trial that passed                      | Land its packets                                        |
| a first trial of one packet that failed        | SendBack that packet                                    |
| a first trial of several that failed           | Halve it                                                |
| a packet in no trial, and no limit on checks   | Check it                                                |
| packets in no trial, and a free check slot     | Check all that may share a run, or half of the suspects |
"""

from collections.abc import Collection
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from charter.rules.names import some_names


class Car(Struct):
    """A packet in the line."""

    packet: str
    may_share: bool = True  # a run of the checks with others
    has_hidden_tests: bool = False  # they join its tree only as it lands, so nothing can be tried on top of it


class Trial(Struct, eq=False):
    packets: tuple[str, ...]
    passed: bool | None = None  # None while it runs

    @property
    def is_left_out(self) -> bool:
        """A packet that failed by itself is in none of the trees behind it."""
        return self.passed is False and len(self.packets) == 1


class Check(Struct, frozen=True):
    packets: tuple[str, ...]


class Land(Struct, frozen=True):
    trial: Trial


class SendBack(Struct, frozen=True):
    packet: str


class Halve(Struct, frozen=True):
    trial: Trial


class Line(Struct):
    """`trials` cover the first cars, in order. `suspects` are the first cars too: they are known to fail together."""

    cars: list[Car] = []
    trials: list[Trial] = []
    suspects: tuple[str, ...] = ()

    def trial_of(self, packet: str) -> Trial | None:
        return next((trial for trial in self.trials if packet in trial.packets), None)

    def beneath(self, trial: Trial) -> list[str]:
        """The packets ahead that are in this trial's tree."""
        ahead = self.trials[: self.trials.index(trial)]
        return [packet for each in ahead if not each.is_left_out for packet in each.packets]

    def begin(self, step: Check) -> None:
        self.trials.append(Trial(step.packets))

    def finish(self, trial: Trial, *, passed: bool) -> None:
        trial.passed = passed
        if not passed:
            self.drop_behind(trial)

    def halve(self, step: Halve) -> None:
        self.drop(step.trial)
        self.suspects = step.trial.packets

    def single_out(self, trial: Trial, packets: Collection[str]) -> None:
        """These cannot be in a batch, for reasons of their own."""
        for car in self.cars:
            if car.packet in packets:
                car.may_share = False
        self.drop(trial)

    def landed(self, trial: Trial) -> None:
        self.trials.remove(trial)
        self.cars = [car for car in self.cars if car.packet not in trial.packets]
        self.suspects = tuple(packet for packet in self.suspects if packet not in trial.packets)

    def leave(self, packet: str) -> None:
        """It was sent back, cancelled or interrupted."""
        if trial := self.trial_of(packet):
            if trial.is_left_out:
                self.trials.remove(trial)
            else:
                self.drop(trial)
        self.cars = [car for car in self.cars if car.packet != packet]
        if packet in self.suspects:
            self.suspects = ()

    def start_over(self) -> None:
        """Someone else has moved the target."""
        self.trials, self.suspects = [], ()

    def drop(self, trial: Trial) -> None:
        del self.trials[self.trials.index(trial) :]

    def drop_behind(self, trial: Trial) -> None:
        del self.trials[self.trials.index(trial) + 1 :]


def front_step(line: Line) -> Land | SendBack | Halve | None:
    if not line.trials or (first := line.trials[0]).passed is None:
        return None
    if first.passed:
        return Land(first)
    return SendBack(first.packets[0]) if len(first.packets) == 1 else Halve(first)


def next_check(line: Line, slots: int | None) -> Check | None:
    """`slots` is how many trials may run at once, if the user has said that checks are scarce."""
    covered = sum(len(trial.packets) for trial in line.trials)
    if not (waiting := line.cars[covered:]) or _is_barred(line, line.cars[:covered]):
        return None
    if slots is None:
        return Check((waiting[0].packet,))
    if sum(trial.passed is None for trial in line.trials) >= slots:
        return None
    if line.suspects:
        if not (suspects := [car for car in waiting if car.packet in line.suspects]):
            return None
        waiting = suspects[: max(1, len(suspects) // 2)]
    batch = list(takewhile(lambda car: car.may_share and not car.has_hidden_tests, waiting)) or waiting[:1]
    return Check(tuple(car.packet for car in batch))


def _is_barred(line: Line, ahead: list[Car]) -> bool:
    """Whether the tree that the packets ahead will leave cannot be known yet."""
    left_out = {trial.packets[0] for trial in line.trials if trial.is_left_out}
    has_failed_batch = any(trial.passed is False and not trial.is_left_out for trial in line.trials)
    return has_failed_batch or any(car.has_hidden_tests and car.packet not in left_out for car in ahead)


class Place(Struct, frozen=True):
    """Where one packet stands in the line."""

    packet: str
    state: Literal["waiting", "checking", "passed", "failed"]
    waits_for: str | None = None  # the packet at the front, unless it is in this one's own trial
    on_top_of: tuple[str, ...] = ()
    together_with: tuple[str, ...] = ()

    def sentence(self) -> str:
        if self.state == "checking":
            together = f" together with {some_names(self.together_with)}" if self.together_with else ""
            on_top = f" on top of {some_names(self.on_top_of)}" if self.on_top_of else ""
            return f"being checked{together}{on_top}"
        if self.state == "waiting":
            return f"waits to be checked, behind {self.waits_for}"
        if self.state == "passed":
            return f"passed, and lands after {self.waits_for}" if self.waits_for else "passed, and is landing"
        return f"did not pass, and waits to see if {self.waits_for} lands" if self.waits_for else "did not pass"


def place_of(line: Line, packet: str) -> Place:
    front = line.cars[0].packet
    if (trial := line.trial_of(packet)) is None:
        return Place(packet, "waiting", front)
    return Place(
        packet,
        "checking" if trial.passed is None else "passed" if trial.passed else "failed",
        None if front in trial.packets else front,
        tuple(line.beneath(trial)),
        tuple(each for each in trial.packets if each != packet),
    )
