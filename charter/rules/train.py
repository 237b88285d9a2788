"""The merge train's decisions. Finished packets wait in a line, and are checked on top of those ahead of them.

A batch is one packet, or several that share a run of the checks, on the target plus all earlier batches. Only the front
of the line ever lands or is sent back, so a packet is blamed only for failing on top of work that passed without it.

| The line has                                   | Step                                                    |
| ---------------------------------------------- | ------------------------------------------------------- |
| a first batch that passed                      | Land its packets                                        |
| a first batch of one packet that failed        | Send that packet back                                   |
| a first batch of several that failed           | Halve it                                                |
| a packet in no batch, and no limit on checks   | Check it                                                |
| packets in no batch, and room for a check      | Check all that may share a run, or half of the suspects |
"""

from collections.abc import Collection, Iterable
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from charter.names import some_names
from charter.projections.packets import PacketState

CALM_LANDINGS = 5  # in a row with no conflict, after which twice as many packets may run
MAX_FREE_CONFLICTS = 3


class Waiting(Struct):
    """A packet in the line."""

    packet: str
    may_share: bool = True  # a run of the checks with others
    has_hidden_tests: bool = False  # they join its tree only as it lands, so nothing can be checked on top of it


class Batch(Struct, eq=False):
    packets: tuple[str, ...]
    passed: bool | None = None  # None while it is being checked

    @property
    def is_left_out(self) -> bool:
        """A packet that failed by itself is in none of the trees behind it."""
        return self.passed is False and len(self.packets) == 1


class LandBatch(Struct, frozen=True):
    batch: Batch


class SendBack(Struct, frozen=True):
    packet: str


class Halve(Struct, frozen=True):
    batch: Batch


class Line(Struct):
    """`batches` cover the first packets, in order. `suspects` are the first too: they are known to fail together."""

    waiting: list[Waiting] = []
    batches: list[Batch] = []
    suspects: tuple[str, ...] = ()

    def batch_of(self, packet: str) -> Batch | None:
        return next((batch for batch in self.batches if packet in batch.packets), None)

    def beneath(self, batch: Batch) -> list[Batch]:
        """The batches ahead that are in this one's tree."""
        return [each for each in self.batches[: self.batches.index(batch)] if not each.is_left_out]

    def begin(self, packets: tuple[str, ...]) -> Batch:
        self.batches.append(batch := Batch(packets))
        return batch

    def finish(self, batch: Batch, failed: Collection[str] = ()) -> None:
        """What all of its packets fail is the batch's failure. Any other is a packet's own."""
        if 0 < len(failed) < len(batch.packets):
            self.single_out(batch, failed)
            return
        batch.passed = not failed
        if failed:
            self.drop_behind(batch)

    def halve(self, batch: Batch) -> None:
        self.drop(batch)
        self.suspects = batch.packets

    def single_out(self, batch: Batch, packets: Collection[str]) -> None:
        """These cannot share a run, for reasons of their own."""
        for each in self.waiting:
            if each.packet in packets:
                each.may_share = False
        self.drop(batch)

    def landed(self, batch: Batch) -> None:
        self.batches.remove(batch)
        self.waiting = [each for each in self.waiting if each.packet not in batch.packets]
        self.suspects = tuple(packet for packet in self.suspects if packet not in batch.packets)

    def leave(self, packet: str) -> None:
        """It was sent back, cancelled or interrupted."""
        if batch := self.batch_of(packet):
            if batch.is_left_out:
                self.batches.remove(batch)
            else:
                self.drop(batch)
        self.waiting = [each for each in self.waiting if each.packet != packet]
        if packet in self.suspects:
            self.suspects = ()

    def start_over(self) -> None:
        """Someone else has moved the target."""
        self.batches, self.suspects = [], ()

    def drop(self, batch: Batch) -> None:
        del self.batches[self.batches.index(batch) :]

    def drop_behind(self, batch: Batch) -> None:
        del self.batches[self.batches.index(batch) + 1 :]


def front_step(line: Line) -> LandBatch | SendBack | Halve | None:
    if not line.batches or (first := line.batches[0]).passed is None:
        return None
    if first.passed:
        return LandBatch(first)
    return SendBack(first.packets[0]) if len(first.packets) == 1 else Halve(first)


def next_batch(line: Line, at_once: int | None) -> tuple[str, ...] | None:
    """`at_once` is how many batches may be checked together, if the user has said that checks are scarce."""
    covered = sum(len(batch.packets) for batch in line.batches)
    if not (rest := line.waiting[covered:]) or _is_barred(line, line.waiting[:covered]):
        return None
    if at_once is None:
        return (rest[0].packet,)
    if sum(batch.passed is None for batch in line.batches) >= at_once:
        return None
    if line.suspects:
        if not (suspects := [each for each in rest if each.packet in line.suspects]):
            return None
        rest = suspects[: max(1, len(suspects) // 2)]
    sharing = list(takewhile(lambda each: each.may_share and not each.has_hidden_tests, rest)) or rest[:1]
    return tuple(each.packet for each in sharing)


def _is_barred(line: Line, ahead: list[Waiting]) -> bool:
    """Whether the tree that the packets ahead will leave cannot be known yet."""
    left_out = {batch.packets[0] for batch in line.batches if batch.is_left_out}
    has_failed_batch = any(batch.passed is False and not batch.is_left_out for batch in line.batches)
    return has_failed_batch or any(each.has_hidden_tests and each.packet not in left_out for each in ahead)


class Standing(Struct, frozen=True):
    """Where one packet stands in the line."""

    packet: str
    state: Literal["waiting", "checking", "passed", "failed"]
    waits_for: str | None = None  # the packet at the front, unless it is in this one's own batch
    on_top_of: tuple[str, ...] = ()
    together_with: tuple[str, ...] = ()

    def sentence(self) -> str:
        if self.state == "checking":
            together = f" together with {some_names(self.together_with)}" if self.together_with else ""
            on_top = f" on top of {some_names(self.on_top_of)}" if self.on_top_of else ""
            return f"being checked{together}{on_top}"
        if self.state == "waiting":
            return f"waits to be checked, behind {self.waits_for}" if self.waits_for else "waits to be checked"
        if self.state == "passed":
            return f"passed, and lands after {self.waits_for}" if self.waits_for else "passed, and is landing"
        return f"did not pass, and waits to see if {self.waits_for} lands" if self.waits_for else "did not pass"


def standing_of(line: Line, packet: str) -> Standing:
    front = line.waiting[0].packet
    if (batch := line.batch_of(packet)) is None:
        return Standing(packet, "waiting", None if front == packet else front)
    return Standing(
        packet,
        "checking" if batch.passed is None else "passed" if batch.passed else "failed",
        None if front in batch.packets else front,
        tuple(each for ahead in line.beneath(batch) for each in ahead.packets),
        tuple(each for each in batch.packets if each != packet),
    )


class Pace(Struct, frozen=True):
    """How many packets run at once. `limit` is None unless conflicts have slowed the run."""

    jobs: int
    limit: int | None = None
    calm: int = 0

    @property
    def at_once(self) -> int:
        return self.limit or self.jobs

    def after_conflict(self) -> "Pace":
        return Pace(self.jobs, max(1, self.at_once // 2))

    def after_landing(self) -> "Pace":
        if self.limit is None:
            return self
        if self.calm + 1 < CALM_LANDINGS:
            return Pace(self.jobs, self.limit, self.calm + 1)
        return Pace(self.jobs, 2 * self.limit if 2 * self.limit < self.jobs else None)


def must_run_alone(packet: PacketState) -> bool:
    return packet.free_conflicts >= MAX_FREE_CONFLICTS


def least_likely_to_conflict(ready: Iterable[PacketState], busy_files: Collection[str]) -> PacketState | None:
    """The first that names none of the files of the work under way, or else the first. Priority outranks that."""
    first = None
    for packet in ready:
        first = first or packet
        if packet.work.priority != first.work.priority:
            break
        if not any(path in busy_files for path in packet.work.context.files):
            return packet
    return first
