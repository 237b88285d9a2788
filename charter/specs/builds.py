"""What the ledger says of each document: the texts that were built or judged, and the packets at work on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from charter.events.requests import SpecPin
from charter.events.specs import SpecAccepted
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State
from charter.specs.documents import Section
from charter.specs.drift import Spec, read_spec_folders
from charter.specs.refs import Refs

Basis = Literal["packet", "accepted", "acknowledged"]


class Build(Struct, kw_only=True, eq=False):
    """One text of a document or section, and who stands for it. `seq` is when that text was taken."""

    section: Section | None  # where it is now; None if that section is gone
    version: str | None  # None if no request carried it: a queued packet gets the text of the day it starts
    blob: str | None
    seq: int
    basis: Basis = "packet"
    packet: PacketState | None = None
    commit: str | None = None


class History(Struct):
    built: list[Build] = []  # newest first
    working: list[Build] = []


def histories(spec: Spec, at: Moment | None = None) -> dict[str, History]:
    """By the present id of each document."""
    found, refs = defaultdict[str, History](History), Refs(spec)
    for packet, request, commit in spec.ledger.read(_attached, at):
        for name, build in _builds_of(spec, refs, packet, request):
            build.commit = commit
            (found[name].built if packet.phase == "DONE" else found[name].working).append(build)
    for name, record in spec.records.items():
        for event in record.judged:
            pin = SpecPin(spec=name, section=event.section, path="", version=event.version, text_blob=event.text_blob)
            basis: Basis = "accepted" if isinstance(event, SpecAccepted) else "acknowledged"
            section = refs.pinned(pin)[1]
            found[name].built.append(
                Build(section=section, version=event.version, blob=event.text_blob, seq=event.seq, basis=basis)
            )
    for history in found.values():
        history.built.sort(key=lambda build: -build.seq)
    return found


def builders_of(ledger: Ledger, refs: Sequence[str]) -> list[str]:
    """The DONE packets that built the documents which these references name."""
    if not refs:
        return []
    spec = read_spec_folders(ledger)
    by_document = histories(spec)
    documents = [found[0] for found in map(Refs(spec).stored, refs) if found]
    return [build.packet.id for each in documents for build in by_document[each.id].built if build.packet]


def _attached(state: State) -> list[tuple[PacketState, RequestState | None, str | None]]:
    """Each packet that counts, with the request whose pins count, and its commit."""
    found = []
    for packet in state.packets(Selection(with_specs=True), "created"):
        if packet.phase in ("DONE", *ACTIVE) or packet.cause == "children":
            # Checks that run again judge the files of an earlier request, and so the text that it got.
            name = (packet.worked or packet.request) if packet.phase == "DONE" else packet.owner and packet.request
            request = state.request(name) if name else None
            recorded = request.recorded if request else None
            found.append((packet, request, packet.commit or (recorded.commit if recorded else None)))
    return found


def _builds_of(
    spec: Spec, refs: Refs, packet: PacketState, request: RequestState | None
) -> Iterator[tuple[str, Build]]:
    pinned = set()
    if request:
        for pin in request.planned.pins:
            document, section = refs.pinned(pin, seq := request.planned.seq)
            if document:
                pinned.add((document.id, section))
                yield (
                    document.id,
                    Build(section=section, version=pin.version, blob=pin.text_blob, seq=seq, packet=packet),
                )
        if len(request.planned.pins) >= len(packet.work.specs):
            return
    for ref in packet.work.specs:
        if (target := refs.stored(ref, packet.seq)) and (target[0].id, target[1]) not in pinned:
            record = spec.records.get(target[0].id)
            planned = record.planned if record and packet.phase == "DONE" else None
            version = planned.version if planned and planned.packet == packet.id else None
            seq = request.planned.seq if request else packet.seq
            yield target[0].id, Build(section=target[1], version=version, blob=None, seq=seq, packet=packet)
