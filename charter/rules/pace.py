"""Avoiding conflicts: which ready packet to start, and how many to run at once while conflicts keep coming."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from charter.projections.packets import PacketState

CALM_LANDINGS = 5  # in a row with no conflict, after which twice as many packets may run
MAX_FREE_CONFLICTS = 3


class Pace(Struct, frozen=True):
    """`limit` is None unless conflicts have slowed the run."""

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
