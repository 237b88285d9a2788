"""What the views share: a packet in brief, and the moment that an answer shows."""

from collections.abc import Callable
from math import ceil
from typing import Annotated

from msgspec import Meta, Struct

import charter
from charter import Ledger, Packet, Snapshot
from charter.presentation.labels import reason_of, state_of

Answer = dict[str, object]
PageNumber = Annotated[int, Meta(ge=1, le=10**9)]


class View(Struct, kw_only=True):
    at: str | None = None


def answer(ledger: Ledger, asked: View, query: Callable[[Snapshot], Answer]) -> Answer:
    """Everything on a page comes from one snapshot, and `seq` names it."""
    return charter.read(ledger, lambda now: {"seq": now.seq, "ts": now.ts, **query(now)}, at=asked.at)


def card(packet: Packet) -> Answer:
    return {
        "id": packet.id,
        "title": packet.title,
        "phase": packet.phase,
        "status": packet.status,
        "state": state_of(packet)[0],
        "verified": packet.verified,
        "proof": packet.proof,
        "proof_reason": packet.proof_reason,
        "recheck_holds": packet.recheck_holds,
        "needs_person": packet.needs_person,
        "ready": packet.ready,
        "reason": reason_of(packet),
        "revises": packet.revises,
        "rejected_on_target": packet.rejected_on_target,
        "pull_request": packet.pull_request,
        "cause": packet.cause,
        "owner_died": packet.owner_died,
        "outdated_specs": packet.result.outdated_specs if packet.result else (),
        "priority": packet.priority,
        "agent": packet.agent,
        "attempts": len(packet.requests),
        "updated_at": packet.updated_at,
    }


def page_within(page: int, total: int, size: int) -> int:
    """A list can shrink under its reader, who then gets its last page."""
    return max(1, min(page, ceil(total / size)))
