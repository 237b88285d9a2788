"""What the log says of each of the things that `gc` may find in git."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from charter.events.catalog import trees_named
from charter.events.envelope import Event, PacketEvent
from charter.events.ledger import RunEnded
from charter.events.requests import BranchPublished, LandingStarted, RequestPlanned, TreeRecorded, WorkspacePrepared
from charter.events.segments import START
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State


class History:
    def __init__(self, packets: Iterable[PacketState], events: Iterable[Event]) -> None:
        self.packets = {each.id: each for each in packets}
        self.users: dict[str, set[str | None]] = defaultdict(set)  # the packets that name an object; None for a run
        self.trees: set[str] = set()
        self.branches: dict[str, str] = {}  # the packet of each
        self.requests: dict[str, str] = {}
        self.published: set[str] = set()  # commits
        self.landings: dict[str, LandingStarted] = {}  # by commit
        self.ended_runs: set[str] = set()
        for event in events:
            self._see(event)

    def _see(self, event: Event) -> None:
        for tree in trees_named(event):
            self.trees.add(tree)
            self.users[tree].add(event.packet if isinstance(event, PacketEvent) else None)
        match event:
            case RequestPlanned():
                self.requests[event.request] = event.packet
            case WorkspacePrepared(branch=str(branch)):
                self.branches[branch] = event.packet
            case TreeRecorded(commit=str(commit)):
                self.users[commit].add(event.packet)
            case BranchPublished():
                self.users[event.commit].add(event.packet)
                self.published.add(event.commit)
            case LandingStarted():
                self.landings[event.commit] = event
            case RunEnded():
                self.ended_runs.add(event.run)

    def is_finished(self, packet: str | None) -> bool:
        """Its work has landed, or had nothing to land. Work that was rejected after it landed is finished too."""
        found = self.packets.get(packet or "")
        if found is None or found.landing or found.published:
            return packet is None
        return found.phase == "DONE" or (found.phase == "CANCELLED" and found.commit is not None)


def read_history(ledger: Ledger) -> History:
    def query(state: State) -> tuple[list[PacketState], int]:
        return list(state.packets(Selection())), state.position.seq

    packets, last_seq = ledger.read(query)
    events = (event for command in ledger.log.segments.read(START) for event in command.events)
    return History(packets, takewhile(lambda event: event.seq <= last_seq, events))
