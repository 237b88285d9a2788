"""Whose own work a change is. Their signatures do not count toward an approval rule."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.packets import PacketClaimed, PacketCreated, PacketEdited, PacketRetried
from charter.events.requests import RequestReported
from charter.events.work import Work
from charter.ledger.core import HUMAN
from charter.signing.signatures import matches

Part = Literal["added", "edited", "claimed", "wrote"]


class Involved(Struct, frozen=True):
    """Someone who had a part in a change, under the name that they gave, and when they first did."""

    name: str
    part: Part
    ts: str | None = None

    @property
    def is_requester(self) -> bool:
        return self.part in ("added", "edited")


def own_part(signer_names: Sequence[str], involved: Iterable[Involved]) -> Part | None:
    """What makes a change this signer's own work, if anything does. A signer's names may be patterns."""
    names = [name.lower() for name in signer_names]
    return next((each.part for each in involved if any(matches(each.name.lower(), name) for name in names)), None)


def involved_in(packet: str, events_of: Callable[[str], Iterable[Event]]) -> list[Involved]:
    """Those who added a packet, changed what it asks, or claimed it.

    A packet that no person added also has the requesters of its parent, or of the packet that it revises.
    """
    found: dict[tuple[str, Part], Involved] = {}
    seen: set[str] = set()
    next_packet: str | None = packet
    while next_packet and next_packet not in seen:
        seen.add(next_packet)
        events = list(events_of(next_packet))
        for each in _involved(events):
            if next_packet == packet or each.is_requester:
                found.setdefault((each.name, each.part), each)
        next_packet = _origin(events)
    return list(found.values())


def _involved(events: Iterable[Event]) -> Iterator[Involved]:
    asked = None
    for event in events:
        match event:
            case PacketCreated():
                asked = _what_it_asks(event)
                yield from _named(event, "added")
            case PacketEdited() if _what_it_asks(event) != asked:
                asked = _what_it_asks(event)
                yield from _named(event, "edited")
            case PacketRetried() if event.note:  # the note joins the prompt
                yield from _named(event, "edited")
            case PacketClaimed(owner=owner) if owner.run is None:
                yield from _named(event, "claimed")
                if owner.name != HUMAN:
                    yield Involved(owner.name, "claimed", event.happened_at)
            case RequestReported():  # `report --packet` hands in work with no claim
                yield from _named(event, "claimed")


def _named(event: Event, part: Part) -> Iterator[Involved]:
    """An event of a run or of an agent has no person."""
    if event.person:
        names = (event.person.email, event.actor)
        yield from (Involved(name, part, event.happened_at) for name in names if name and name != HUMAN)


def _what_it_asks(event: PacketCreated | PacketEdited) -> tuple[Work, str | None]:
    """All but when it runs, who runs it, and how it is filed."""
    work = replace(
        event.work, agent="", priority="P1", complexity="medium", timeout_minutes=0, after=(), title=None, labels=()
    )
    return work, event.work_blob


def _origin(events: Iterable[Event]) -> str | None:
    for event in events:
        if isinstance(event, PacketCreated) and not (event.person and event.person.email):
            return event.revises or event.work.parent
    return None
