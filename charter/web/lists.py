"""The lists of packets: what needs a person, the board by phase, finished work and the graph."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

import charter
from charter import Ledger, Packet, PacketFilter, Snapshot
from charter.presentation import ACTIVE, CLAIMED, Phase, Priority, phases_named
from charter.web.cards import Answer, PageNumber, ViewQuery, answer, card, decision, page_within

REVIEW_ROWS = 20
ASIDE_ROWS = 6
LANE_ROWS = 15
LIST_ROWS = 50
MAX_NODES = 120
SLIDER_STOPS = 400

LANES: dict[str, tuple[Phase, ...]] = {
    "queued": ("PENDING",),
    "running": CLAIMED,
    "blocked": ("BLOCKED",),
    "failed": ("FAILED",),
    "done": ("DONE",),
    "cancelled": ("CANCELLED",),
}


class Review(ViewQuery, kw_only=True):
    page: PageNumber = 1


class Filters(ViewQuery, kw_only=True):
    search: Annotated[str, Meta(max_length=500)] = ""
    agent: str | None = None
    priority: Priority | None = None
    label: str | None = None
    status: str | None = None
    page: PageNumber = 1


def status(ledger: Ledger) -> Answer:
    """What the page asks each second, to learn whether anything happened."""
    concerns = _concerns(ledger, None)
    wanted = PacketFilter(needs_person=True)
    return answer(ledger, ViewQuery(), lambda now: {"needs_person": now.count(wanted), "concerns": concerns})


def _concerns(ledger: Ledger, at: str | None) -> Answer:
    """What needs a person, beside the packets that say so themselves."""
    found = charter.concerns(ledger, packets=False, at=at)
    return {"items": found[:REVIEW_ROWS], "total": len(found)}


def moments(ledger: Ledger, asked: ViewQuery) -> Answer:
    """Where the slider can stop. A seq inside a command would show nothing new."""
    return answer(ledger, asked, lambda now: {"stops": now.moments(SLIDER_STOPS)})


def review(ledger: Ledger, asked: Review) -> Answer:
    concerns = _concerns(ledger, asked.at)

    def query(now: Snapshot) -> Answer:
        wanted = PacketFilter(needs_person=True)
        total = now.count(wanted)
        page = page_within(asked.page, total, REVIEW_ROWS)
        stopped = now.packets(wanted, "queue", REVIEW_ROWS, (page - 1) * REVIEW_ROWS)
        ready = now.packets(PacketFilter(ready=True), "queue", 2, 0)
        return {
            "concerns": concerns,
            "ready": now.count(PacketFilter(ready=True)),
            "run_command": ready[0].next_command if len(ready) == 1 else "charter agent --exec",
            "items": [decision(ledger, now, packet) for packet in stopped],
            "paging": {"page": page, "size": REVIEW_ROWS, "total": total},
            "counts": _by_lane(now.phase_counts()),
            "running": _cards(now, PacketFilter(), LANES["running"], ASIDE_ROWS),
            "finished": _cards(now, PacketFilter(), LANES["done"], ASIDE_ROWS),
        }

    return answer(ledger, asked, query)


def board(ledger: Ledger, asked: Filters) -> Answer:
    """The top of every lane or, with `status`, one page of a list."""
    chosen = PacketFilter(words=asked.search.split(), agent=asked.agent, priority=asked.priority, label=asked.label)

    def query(now: Snapshot) -> Answer:
        by_phase = now.phase_counts(chosen)
        counts = _by_lane(by_phase)
        shared = {"counts": counts, "agents": sorted({"dev", "qa", "architect", *now.agents()})}
        if asked.status is None:
            lanes = {
                lane: _cards(now, chosen, phases, LANE_ROWS) if counts[lane] else [] for lane, phases in LANES.items()
            }
            return {**shared, "lanes": lanes}
        phases = LANES.get(asked.status) or phases_named([asked.status])
        total = sum(by_phase.get(phase, 0) for phase in set(phases))
        page = page_within(asked.page, total, LIST_ROWS)
        items = _cards(now, chosen, phases, LIST_ROWS, (page - 1) * LIST_ROWS)
        return {**shared, "items": items, "paging": {"page": page, "size": LIST_ROWS, "total": total}}

    return answer(ledger, asked, query)


def _cards(now: Snapshot, wanted: PacketFilter, phases: Sequence[Phase], limit: int, offset: int = 0) -> list[Answer]:
    """Work still to do is in the queue's order, so that its cards keep still. The rest is newest first."""
    packets = now.packets(replace(wanted, status=phases), "queue" if phases[0] in ACTIVE else "updated", limit, offset)
    return [card(packet) for packet in packets]


def _by_lane(counts: dict[Phase, int]) -> dict[str, int]:
    return {lane: sum(counts.get(phase, 0) for phase in phases) for lane, phases in LANES.items()}


class FinishedPage(ViewQuery, kw_only=True):
    page: PageNumber = 1
    chosen: str = ""  # the ids that are ticked, on any page, with commas between


def finished(ledger: Ledger, asked: FinishedPage) -> Answer:
    def query(now: Snapshot) -> Answer:
        done = PacketFilter(status=("DONE",))
        total = now.count(done)
        page = page_within(asked.page, total, LIST_ROWS)
        items = [
            {
                **card(each),
                "has_commit": each.commit is not None,
                "signed_off": each.signed_off_by is not None,
                "taken_to": now.taken_to(each.id),
            }
            for each in now.packets(done, "updated", LIST_ROWS, (page - 1) * LIST_ROWS)
        ]
        chosen = map(now.packet, filter(None, asked.chosen.split(",")))
        return {
            "items": items,
            "withdrawn": [each.id for each in chosen if each.phase != "DONE"],
            "paging": {"page": page, "size": LIST_ROWS, "total": total},
        }

    return answer(ledger, asked, query)


def trains(ledger: Ledger) -> list[dict[str, object]]:
    return [
        {"target": train.target, "line": [{"packet": each.packet, "doing": each.sentence()} for each in train.line]}
        for train in charter.trains(ledger)
        if train.line
    ]


class Focus(ViewQuery, kw_only=True):
    focus: str | None = None


def graph(ledger: Ledger, asked: Focus) -> Answer:
    """A bounded part of the dependency graph: around one packet, or around the work that is not finished."""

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
