"""A bounded part of the dependency graph: around one packet, or around the work that is not finished."""

from collections import deque
from collections.abc import Iterable

from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules.ids import packet_named
from charter.web.cards import Answer, View, answer, card_of

MAX_NODES = 120


class Focus(View, kw_only=True):
    focus: str | None = None


def graph(ledger: Ledger, asked: Focus) -> Answer:
    def query(state: State) -> Answer:
        if asked.focus:
            seeds = [packet_named(state, asked.focus)]
        else:
            seeds = list(state.packets(Selection(open=True, linked=True), "queue", MAX_NODES + 1))
            seeds = seeds or list(state.packets(Selection(linked=True), "updated", MAX_NODES + 1))
        found = _connected(state, seeds, MAX_NODES + 1)
        nodes = found[:MAX_NODES]
        shown = {packet.id for packet in nodes}
        return {
            "focus": seeds[0].id if asked.focus else None,
            "nodes": [
                {**card_of(ledger, state, packet), "after": [each for each in packet.work.after if each in shown]}
                for packet in sorted(nodes, key=lambda packet: packet.seq)
            ],
            "truncated": len(found) > MAX_NODES,
        }

    return answer(ledger, asked, query)


def _connected(state: State, seeds: Iterable[PacketState], limit: int) -> list[PacketState]:
    """Each seed and all that is joined to it, nearest first."""
    found: dict[str, PacketState] = {}
    for seed in seeds:
        frontier = deque([seed])
        while frontier and len(found) < limit:
            if (packet := frontier.popleft()).id not in found:
                found[packet.id] = packet
                frontier += map(state.packet, packet.work.after[:limit])
                frontier += state.dependants(packet.id, limit)
    return list(found.values())
