"""A bounded part of the dependency graph: around one packet, or around the work that is not finished."""

from collections import deque
from collections.abc import Iterable

from charter import Ledger, Packet, PacketFilter, Snapshot
from charter.web.cards import Answer, View, answer, card

MAX_NODES = 120


class Focus(View, kw_only=True):
    focus: str | None = None


def graph(ledger: Ledger, asked: Focus) -> Answer:
    def query(now: Snapshot) -> Answer:
        if asked.focus:
            seeds = [now.packet(asked.focus)]
        else:
            seeds = now.packets(PacketFilter(open=True, linked=True), "queue", MAX_NODES + 1)
            seeds = seeds or now.packets(PacketFilter(linked=True), "updated", MAX_NODES + 1)
        found = _connected(now, seeds, MAX_NODES + 1)
        nodes = found[:MAX_NODES]
        shown = {packet.id for packet in nodes}
        return {
            "focus": seeds[0].id if asked.focus else None,
            "nodes": [
                {**card(packet), "after": [each for each in packet.after if each in shown]}
                for packet in now.oldest_first(nodes)
            ],
            "truncated": len(found) > MAX_NODES,
        }

    return answer(ledger, asked, query)


def _connected(now: Snapshot, seeds: Iterable[Packet], limit: int) -> list[Packet]:
    """Each seed and all that is joined to it, nearest first."""
    found: dict[str, Packet] = {}
    for seed in seeds:
        frontier = deque([seed.id])
        while frontier and len(found) < limit:
            if (packet_id := frontier.popleft()) not in found:
                found[packet_id] = now.packet(packet_id)
                frontier += found[packet_id].after[:limit]
                frontier += now.dependants(packet_id, limit)
    return list(found.values())
