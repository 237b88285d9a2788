"""What a run is asked to do: its options, the packets that it may take, and which of them can start now."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from charter.events.errors import BadInput
from charter.harness.prompt import select
from charter.harness.runners import RunnerChoice
from charter.ledger.inputs import typed
from charter.packets.queries import phases_named
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts

LOOK_AHEAD = 200  # ready packets examined for one whose runner is not paused


MAX_JOBS = 64


class RunOptions(RunnerChoice, kw_only=True, frozen=True):
    """The flags of `charter agent --exec`."""

    status: Sequence[str] = ()
    agent: str | None = None
    jobs: int = 1
    check_jobs: int | None = None  # checks are scarce: at most so many run at once, and packets share runs
    worktree: bool | None = None  # None: wherever there is a commit to start from
    base: str | None = None
    into: str | None = None
    allow_red: bool = False
    watch: bool = False
    wait: bool = True  # for a paused runner
    budget: float | None = None
    tmux: bool = False


def options_of(given: Mapping[str, Any]) -> RunOptions:
    if isinstance(status := given.get("status"), str):
        given = {**given, "status": [status]}
    options = typed(given, RunOptions, "The run's options")
    if not 1 <= options.jobs <= MAX_JOBS:
        raise BadInput(f"--jobs must be from 1 to {MAX_JOBS}.")
    if options.check_jobs is not None and not 1 <= options.check_jobs <= MAX_JOBS:
        raise BadInput(f"--check-jobs must be from 1 to {MAX_JOBS}.")
    if options.budget is not None and not options.budget >= 0:
        raise BadInput("--budget must be a number of US dollars.")
    return options


class Scope:
    """`ids` is None for the whole queue. A split packet brings its children with it."""

    def __init__(self, state: State, names: Sequence[str], status: Sequence[str], agent: str | None) -> None:
        self._agent = agent
        self.only_next = [name.lower() for name in names] == ["next"] and not status
        self.ids: list[str] | None = None
        self._takes_claims = bool(set(phases_named(status)) - {"PENDING"})
        if self.only_next:
            if next(self.startable(state), None) is None:
                select(state, names, (), agent)  # says why nothing is ready
        elif names or self._takes_claims:
            self.ids = select(state, names, status, agent)
            for packet in map(state.packet, self.ids):
                self._require_runnable(state, packet)
        elif status:
            select(state, names, status, agent)

    def _require_runnable(self, state: State, packet: PacketState) -> None:
        if packet.phase == "PENDING" and {each.id for each in state.waiting_for(packet)} <= set(self.ids or ()):
            return
        if packet.phase != "DONE" and packet.cause != "children" and not self._can_start(state, packet):
            attempts.require_ready(state, packet)

    def taken(self, packet_id: str) -> None:
        if self.only_next and self.ids is None:
            self.ids = [packet_id]

    def members(self, state: State) -> list[PacketState]:
        packets = [state.packet(each) for each in self.ids or ()]
        for packet in packets:
            packets += map(state.packet, state.children(packet.id) if packet.split else ())
        return list({packet.id: packet for packet in packets}.values())

    def expected(self, state: State) -> int:
        """How many packets the run will work on, as far as can be told. A split one is several."""
        if self.ids is not None:
            packets = [packet for packet in self.members(state) if packet.phase != "DONE"]
        elif self.only_next:
            packets = [next(self.startable(state))]
        else:
            queued = state.packets(Selection(phases=("PENDING",), agent=self._agent), limit=2)
            packets = list({packet.id: packet for packet in (*self._resumable(state), *queued)}.values())
        return sum(2 if packet.split else 1 for packet in packets)

    def startable(self, state: State) -> Iterator[PacketState]:
        """Work that is half done comes first, and then the queue in its order."""
        if self.ids is not None:
            yield from (packet for packet in self.members(state) if self._can_start(state, packet))
        else:
            yield from self._resumable(state)
            yield from state.packets(Selection(ready=True, agent=self._agent), limit=LOOK_AHEAD)

    def _resumable(self, state: State) -> Iterator[PacketState]:
        for selection in (
            Selection(phases=("VERIFYING",), agent=self._agent),
            Selection(cause="children", agent=self._agent),
        ):
            yield from (packet for packet in state.packets(selection) if self._can_start(state, packet))

    def _can_start(self, state: State, packet: PacketState) -> bool:
        if packet.phase == "PENDING":
            return not state.waiting_for(packet)
        if packet.phase == "VERIFYING":
            return packet.owner is None
        return attempts.children_are_done(state, packet) or (self._takes_claims and attempts.claimed_by_hand(packet))
