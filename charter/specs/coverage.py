"""The rule that makes each part of a document unbuilt, in progress, built or stale.

A part is built when the newest text that was built or judged for it is its present text, and all within it is built.
Only the newest counts: going back to an older text is a change too, since the code has moved on.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from msgspec import Struct

from charter.events.requests import SpecPin
from charter.events.specs import SpecAccepted
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State
from charter.specs.documents import Document, Section, own_text, pair_sections
from charter.specs.drift import Spec, Stored, read_spec_folders
from charter.specs.refs import Refs

# What the ledger says of each document: the texts that were built or judged, and the packets at work on it.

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


PartState = Literal["unbuilt", "in_progress", "built", "stale"]
_Likeness = Literal["same", "changed", "rearranged", "absent"]  # rearranged: a subsection moved or went


class Coverage:
    """One document's parts, each by its index in `document.sections`."""

    def __init__(self, document: Document, history: History, stored: Stored) -> None:
        self.document, self.history, self._stored = document, history, stored
        self._children = _children(document.sections)
        self._compared: dict[Build, dict[int, _Likeness]] = {}
        self._texts = self._over(history.built)
        self.working = self._over(history.working)
        # As if no packet were at work, and then as it is shown.
        self.at_rest: list[PartState] = ["unbuilt"] * len(document.sections)
        self.states = self.at_rest.copy()
        for index in reversed(range(len(document.sections))):
            self.at_rest[index] = self._state(index, self.at_rest)
            state = self._state(index, self.states)
            attached = any(build.section is document.sections[index] for build in self.working[index])
            self.states[index] = "in_progress" if attached or (self.working[index] and state != "built") else state

    def _over(self, builds: list[Build]) -> list[list[Build]]:
        """For each part, those of the builds that take it in."""
        over: list[list[Build]] = [[] for _ in self.document.sections]
        for build in builds:
            for index in self.document.span(build.section) if build.section else ():
                over[index].append(build)
        return over

    def newest(self, index: int) -> Build | None:
        """The newest text for a part that was ever built. To acknowledge a text builds nothing."""
        texts = self._texts[index]
        return texts[0] if any(build.basis != "acknowledged" for build in texts) else None

    @cached_property
    def lost(self) -> list[Build]:
        """Work on sections that are gone, which nothing has answered for since."""
        since = self._texts[0][0].seq if self._texts[0] else 0
        return [b for b in self.history.built if b.section is None and b.seq > since and b.basis != "acknowledged"]

    def _state(self, index: int, states: list[PartState]) -> PartState:
        within, section = {states[child] for child in self._children[index]}, self.document.sections[index]
        if index == 0 and self.lost:
            return "stale"
        without_own_build: PartState = "built" if within == {"built"} and self._only_a_heading(section) else "unbuilt"
        if newest := self.newest(index):
            likeness = self._likeness(newest, index)
            if likeness == "absent" and "in_progress" not in within:
                return without_own_build
            if likeness in ("changed", "rearranged") or within & {"stale", "unbuilt"}:
                return "stale"
            return "in_progress" if "in_progress" in within else "built"
        if within & {"stale", "in_progress"}:
            return "stale" if "stale" in within else "in_progress"
        return without_own_build

    def _only_a_heading(self, section: Section) -> bool:
        return not self.document.text[section.below_heading : section.own_end].strip()

    def has_stale_introduction(self, index: int) -> bool:
        """Whether the text between a part's heading and its first subsection changed after it was built."""
        newest = self.newest(index)
        return bool(self._children[index] and newest and self._likeness(newest, index) == "changed")

    def builder(self, index: int) -> Build | None:
        """Who built a part. Work on a change elsewhere in the document takes no credit for it."""
        builds = [build for build in self._texts[index] if build.basis != "acknowledged"]
        credited = builds[0] if builds else None
        for older in builds[1:]:
            assert credited
            if credited.section is self.document.sections[index] or credited.version == older.version:
                break
            if credited.section is not older.section or not self.unchanged_since(older, index):
                break
            credited = older
        return credited

    def unchanged_since(self, build: Build, index: int) -> bool:
        return all(self._likeness(build, each) == "same" for each in self.document.span(self.document.sections[index]))

    def _likeness(self, build: Build, index: int) -> _Likeness:
        """How a part's own text, and its list of subsections, compare with those in a built text."""
        if build not in self._compared:
            self._compared[build] = self._compare(build)
        return self._compared[build].get(index, "absent")

    def _compare(self, build: Build) -> dict[int, _Likeness]:
        assert build.section
        span = self.document.span(build.section)
        if build.version == self.document.version_of(build.section):
            return dict.fromkeys(span, "same")
        old, new = self._stored.document(build.blob), self._masked
        if old is None or (span[0] and not old.sections[1:]):
            return dict.fromkeys(span, "changed")
        pairs = pair_sections(old, new, span) | {span[0]: 1 if span[0] else 0}  # a section's text starts with itself
        old_children = _children(old.sections)

        def likeness(index: int, was: int) -> _Likeness:
            if own_text(old, old.sections[was]) != own_text(new, new.sections[index]):
                return "changed"
            present = (pairs.get(child) for child in self._children[index])
            in_order = all(child in present for child in old_children[was])  # `in` uses up the generator
            return "same" if in_order else "rearranged"

        return {index: likeness(index, was) for index, was in pairs.items()}

    @cached_property
    def _masked(self) -> Document:
        masked = self._stored.masked(self.document)
        return masked if len(masked.sections) == len(self.document.sections) else self.document


def _children(sections: list[Section]) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in sections]
    for index, section in enumerate(sections[1:], 1):
        children[section.parent].append(index)
    return children
