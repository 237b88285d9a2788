"""The lists of packets: what needs a person, and the board by phase."""

from msgspec.structs import replace

from charter.events.packets import Phase
from charter.events.work import Priority
from charter.ledger.core import Ledger
from charter.packets.queries import phases_named
from charter.packets.views import packet_view
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.state import Order, Selection, State
from charter.web.actions import offers
from charter.web.cards import Answer, PageNumber, View, answer, card, card_of, page_within

REVIEW_ROWS = 20
ASIDE_ROWS = 6
LANE_ROWS = 15
LIST_ROWS = 50
FAILURE_LINES = 8

LANES: dict[str, tuple[Phase, ...]] = {
    "queued": ("PENDING",),
    "running": CLAIMED,
    "blocked": ("BLOCKED",),
    "failed": ("FAILED",),
    "done": ("DONE",),
    "cancelled": ("CANCELLED",),
}


class Review(View, kw_only=True):
    page: PageNumber = 1


class Filters(View, kw_only=True):
    search: str | None = None
    agent: str | None = None
    priority: Priority | None = None
    status: str | None = None
    page: PageNumber = 1


def status(ledger: Ledger) -> Answer:
    """What the page asks each second, to learn whether anything happened."""
    return answer(ledger, View(), lambda state: {"needs_person": state.count(Selection(needs_person=True))})


def review(ledger: Ledger, asked: Review) -> Answer:
    def query(state: State) -> Answer:
        wanted = Selection(needs_person=True)
        total = state.count(wanted)
        page = page_within(asked.page, total, REVIEW_ROWS)
        stopped = state.packets(wanted, "queue", REVIEW_ROWS, (page - 1) * REVIEW_ROWS)
        return {
            "items": [_for_review(ledger, state, packet) for packet in stopped],
            "paging": {"page": page, "size": REVIEW_ROWS, "total": total},
            "counts": _by_lane(state.phase_counts()),
            "running": _cards(ledger, state, Selection(phases=CLAIMED), ASIDE_ROWS),
            "finished": _cards(ledger, state, Selection(phases=("DONE",)), ASIDE_ROWS),
        }

    return answer(ledger, asked, query)


def _for_review(ledger: Ledger, state: State, packet: PacketState) -> Answer:
    """A card with what a person needs to decide: the held commands, or the end of the check that failed."""
    view = packet_view(ledger, state, packet)
    originals, checks = view.cause == "protected", []
    if view.result and (originals or view.phase == "FAILED"):
        verification = view.result.verification_result
        checks = verification.with_originals if originals else verification.checks
    failure = None
    if failed := next((check for check in checks if check.required and not check.passed), None):
        lines = ledger.excerpt(failed.output_blob, 4000).rstrip().splitlines()[-FAILURE_LINES:]
        failure = {"command": failed.command, "output": "\n".join(lines), "with_originals": originals}
    return {**card(view), "held_commands": view.held_commands, "failure": failure, "offers": offers(state, packet)}


def board(ledger: Ledger, asked: Filters) -> Answer:
    """The top of every lane or, with `status`, one page of a list."""
    chosen = Selection(search=asked.search and asked.search.strip(), agent=asked.agent, priority=asked.priority)

    def query(state: State) -> Answer:
        by_phase = state.phase_counts(chosen)
        counts = _by_lane(by_phase)
        shared = {"counts": counts, "agents": sorted({"dev", "qa", "architect", *ledger.config.agents})}
        if asked.status is None:
            lanes = {
                lane: _cards(ledger, state, replace(chosen, phases=phases), LANE_ROWS) if counts[lane] else []
                for lane, phases in LANES.items()
            }
            return {**shared, "lanes": lanes}
        phases = LANES.get(asked.status) or tuple(dict.fromkeys(phases_named([asked.status])))
        total = sum(by_phase.get(phase, 0) for phase in phases)
        page = page_within(asked.page, total, LIST_ROWS)
        items = _cards(ledger, state, replace(chosen, phases=phases), LIST_ROWS, (page - 1) * LIST_ROWS)
        return {**shared, "items": items, "paging": {"page": page, "size": LIST_ROWS, "total": total}}

    return answer(ledger, asked, query)


def _cards(ledger: Ledger, state: State, selection: Selection, limit: int, offset: int = 0) -> list[Answer]:
    """Work still to do is in the queue's order, so that its cards keep still. The rest is newest first."""
    order: Order = "queue" if selection.phases[0] in ("PENDING", *CLAIMED) else "updated"
    return [card_of(ledger, state, packet) for packet in state.packets(selection, order, limit, offset)]


def _by_lane(counts: dict[Phase, int]) -> dict[str, int]:
    return {lane: sum(counts.get(phase, 0) for phase in phases) for lane, phases in LANES.items()}
