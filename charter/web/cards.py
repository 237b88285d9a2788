"""What the views share: a packet in brief, and the moment that an answer shows."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta, Struct

from charter.cli.labels import reason_of, state_of
from charter.ledger.core import Ledger
from charter.packets.views import Packet, packet_view
from charter.projections.packets import PacketState
from charter.projections.state import State

Answer = dict[str, object]
PageNumber = Annotated[int, Meta(ge=1, le=10**9)]


class View(Struct, kw_only=True):
    at: str | None = None


def answer(ledger: Ledger, asked: View, query: Callable[[State], Answer]) -> Answer:
    """Everything on a page comes from one state, and `seq` names it."""
    return ledger.read(lambda state: {"seq": state.position.seq, "ts": state.position.ts, **query(state)}, asked.at)


def card(packet: Packet) -> Answer:
    return {
        "id": packet.id,
        "title": packet.title,
        "phase": packet.phase,
        "status": packet.status,
        "state": state_of(packet)[0],
        "verified": packet.verified and packet.recheck_holds is not False,
        "ready": packet.ready,
        "reason": reason_of(packet),
        "cause": packet.cause,
        "owner_died": packet.owner_died,
        "outdated_specs": packet.result.outdated_specs if packet.result else (),
        "priority": packet.priority,
        "agent": packet.agent,
        "attempts": len(packet.requests),
        "updated_at": packet.updated_at,
    }


def card_of(ledger: Ledger, state: State, packet: PacketState) -> Answer:
    return card(packet_view(ledger, state, packet))


def page_within(page: int, total: int, size: int) -> int:
    """A list can shrink under its reader, who then gets its last page."""
    return max(1, min(page, -(-total // size)))
