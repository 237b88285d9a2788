"""The rule that gives each part of the spec its state. The first row that fits decides.

| A requirement                                                                    | Is      |
| -------------------------------------------------------------------------------- | ------- |
| has a linked test that fails                                                     | failing |
| has another text than the newest that was built, accepted, acknowledged or tested | stale   |
| was accepted by a person                                                         | built   |
| has a linked test that passes, unless its packet showed none that failed before  | built   |
| was the work of a finished packet                                                | claimed |
| otherwise                                                                        | unbuilt |

Only the newest text counts: going back to an older one is a change too, since the code has moved on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal, get_args

from msgspec import Struct

from charter.events.requests import SpecPin
from charter.events.specs import SpecAccepted, SpecAcknowledged, SpecEdited, SpecTested
from charter.ledger.moments import Moment
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State
from charter.specs.documents import Document, Section, own_text, pair_sections, spelled, version_of
from charter.specs.drift import Spec, Stored
from charter.specs.refs import Refs

if TYPE_CHECKING:
    from charter.specs.links import LinkedTests, TestStatus

# A part that holds others has the first state that any of them has.
PartState = Literal["failing", "stale", "in_progress", "unbuilt", "claimed", "built"]
URGENCY: dict[PartState, int] = {state: rank for rank, state in enumerate(get_args(PartState))}
Basis = Literal["packet", "accepted", "acknowledged", "test", "informative"]
TESTS_LABEL, REPAIR_LABEL = "spec-tests", "spec-repair"  # of packets from `spec plan`


class Build(Struct, kw_only=True, eq=False):
    """One text of a document or section, and who stands for it. `seq` is when that text was taken."""

    section: Section | None  # where it is now; None if that section is gone
    version: str | None  # None if no request carried it: a queued packet gets the text of the day it starts
    blob: str | None
    seq: int
    basis: Basis = "packet"
    packet: PacketState | None = None
    commit: str | None = None
    task: frozenset[str] = frozenset()  # the slugs that it was to build, or that were tested
    is_only_task: bool = False  # it stands for no other section
    gone: frozenset[str] = frozenset()  # the slugs of its task that name nothing any more
    unproven: frozenset[str] = frozenset()  # those that needed a test that failed before, and got only others


class BuildHistory(Struct):
    built: list[Build] = []  # newest first
    working: list[Build] = []
    lacking: list[Build] = []  # finished, but the tested files do not have that work
    edits: list[SpecEdited] = []
    marks_of_agents: set[str] = set()  # the versions of those edits that no person approved


class _Earlier(Struct):
    """How a build's text differs from the present one. A part that is in none of these is the same."""

    texts: dict[int, str | None] = {}  # its own text then, or None if it was not there
    lost: dict[int, list[tuple[str, str]]] = {}  # the slug and the text of each of its subsections that is gone
    reordered: set[int] = set()


class Coverage:
    """One document's parts, each by its index in `document.sections`."""

    def __init__(
        self,
        document: Document,
        history: BuildHistory,
        stored: Stored,
        tests: "Mapping[int, Mapping[str, TestStatus]] | None" = None,
        why_no_spec: str | None = None,
    ) -> None:
        self.document, self.history, self._stored = document, history, stored
        self.tests, self.why_no_spec = tests or {}, why_no_spec
        self._compared: dict[Build, _Earlier] = {}
        self._standing: dict[int, list[Build]] = {}
        self._texts = self._over(history.built)
        self.awaited = [
            [build for build in builds if not self._is_built_since(build, index)]
            for index, builds in enumerate(self._over(history.lacking))
        ]
        self.working = [[*done, *busy] for done, busy in zip(self.awaited, self._over(history.working), strict=True)]
        # Without its subsections, and as if no packet were at work. None if its own text asks for nothing.
        self.own = [self._own_state(index) for index in range(len(document.sections))]

    def _over(self, builds: list[Build]) -> list[list[Build]]:
        """For each part, those of the builds that take it in."""
        over: list[list[Build]] = [[] for _ in self.document.sections]
        for build in builds:
            for index in self.document.span(build.section) if build.section else ():
                if not build.is_only_task or self.document.sections[index].slug in build.task:
                    over[index].append(build)
        return over

    def _is_built_since(self, build: Build, index: int) -> bool:
        slug = self.document.sections[index].slug
        return any(each.basis == "accepted" or slug in each.task for each in self._texts[index] if each.seq > build.seq)

    def _own_state(self, index: int) -> PartState | None:
        statuses = self.tests[index].values() if index in self.tests else ()
        if "failed" in statuses:
            return "failing"
        if self._is_stale(index):
            return "stale"
        if not self.is_requirement(index):
            return None
        standing = self.standing(index)
        if self._is_accepted(standing) or ("passed" in statuses and not self._is_unproven(index, standing)):
            return "built"
        return "claimed" if any(build.packet for build in standing) else "unbuilt"

    def shown(self, index: int) -> PartState | None:
        """Its own state, with the packets that are at work on it."""
        own, section = self.own[index], self.document.sections[index]
        if not self.working[index] or own in (None, "failing"):
            return own
        is_worked_on = own != "built" or any(
            section.slug in build.task or (build.section is section and not self._children[index])
            for build in self.working[index]
        )
        return "in_progress" if is_worked_on else own

    def states(self) -> list[PartState]:
        """Each part with all that is within it."""
        states = [self.shown(index) or "built" for index in range(len(self.own))]
        for index in range(len(states) - 1, 0, -1):
            if URGENCY[states[index]] < URGENCY[states[parent := self.document.sections[index].parent]]:
                states[parent] = states[index]
        return states

    def is_requirement(self, index: int) -> bool:
        """A link makes one of any text that a person has not marked as informative."""
        section = self.document.sections[index]
        if section.kind == "marked":
            return version_of(own_text(self.document, section)) in self.history.marks_of_agents
        if section.kind == "requirement" and not self.why_no_spec:
            return True
        return section.kind != "heading" and index in self.tests

    def needs_work(self, index: int) -> bool:
        return self.own[index] in ("unbuilt", "stale", "failing")

    def lacks_test(self, index: int) -> bool:
        return self.is_requirement(index) and not {"passed", "failed"} & {*self.tests.get(index, {}).values()}

    def needs_proof(self, index: int) -> bool:
        """Whether its text is new or changed, and no test has been seen to fail without the work on it."""
        standing = self.standing(index)
        if self.own[index] == "claimed":
            return self._is_unproven(index, standing)
        return not standing and self.own[index] != "built"

    # Who stands for a part's text.

    def newest(self, index: int) -> Build | None:
        """The newest text for a part that was ever built. To acknowledge a text builds nothing."""
        texts = self._texts[index]
        return texts[0] if any(build.basis != "acknowledged" for build in texts) else None

    def standing(self, index: int) -> list[Build]:
        """The builds of its present text, newest first, and of older texts from which that was acknowledged."""
        if index in self._standing:
            return self._standing[index]
        found = self._standing[index] = []
        wanted: str | None = ""  # the present text
        for build in self._texts[index] if self.newest(index) else ():
            text = self._earlier(build).texts.get(index, "")
            if text is None or (text != wanted and not (found and found[-1].basis == "acknowledged")):
                break
            found.append(build)
            wanted = text
        return found

    def builder(self, index: int) -> Build | None:
        """Who built a part, or its old text. Work on a change elsewhere in the document takes no credit for it."""
        standing, slug = self.standing(index), self.document.sections[index].slug
        builds = [build for build in standing or self._texts[index][:1] if build.basis != "acknowledged"]
        if self.own[index] == "built" and (self.lacks_test(index) or self._is_unproven(index, standing)):
            builds = [build for build in builds if build.basis == "accepted"] or builds
        return next((build for build in builds if slug in build.task and build.packet), builds[-1] if builds else None)

    def basis(self, index: int) -> Basis | None:
        if self.own[index] in (None, "unbuilt"):
            return None
        builder, standing = self.builder(index), self.standing(index)
        if standing and (builder is None or index in self._earlier(builder).texts):
            return "acknowledged"
        return builder.basis if builder else "test" if self.own[index] == "built" else None

    @staticmethod
    def _is_accepted(standing: list[Build]) -> bool:
        bases = {build.basis for build in standing}
        return "accepted" in bases or bases == {"acknowledged"}

    def _is_unproven(self, index: int, standing: list[Build]) -> bool:
        slug = self.document.sections[index].slug
        return next((slug in build.unproven for build in standing if slug in build.task), False)

    # What has changed since.

    def _is_stale(self, index: int) -> bool:
        if (index == 0 and self._lost_builds) or (index in self._lost_tested and not self.why_no_spec):
            return True
        if (newest := self.newest(index)) is None:
            return False
        earlier = self._earlier(newest)
        if earlier.texts.get(index) is not None:
            return self.is_requirement(index) or (
                self.document.sections[index].kind == "heading" and not self.why_no_spec
            )
        return (index in earlier.lost or index in earlier.reordered) and not self.why_no_spec

    def is_outdated(self, index: int) -> bool:
        """Whether it is stale, or new in a text that was built."""
        newest = self.newest(index)
        is_new = newest is not None and self._earlier(newest).texts.get(index, "") is None
        return self._is_stale(index) or (is_new and self.is_requirement(index))

    def changes(self, index: int, since: Build | None = None) -> Iterator[tuple[str, str, str]]:
        """The slug, old text and new text of the part if it has changed, and of each subsection that it has lost."""
        lost = {} if since else self._lost_tested.get(index, {})
        if build := since or self.newest(index):
            earlier, section = self._earlier(build), self._masked.sections[index]
            if index in earlier.texts:
                yield self.document.sections[index].slug, earlier.texts[index] or "", own_text(self._masked, section)
            lost = dict(earlier.lost.get(index, ())) | lost
        yield from ((slug, text, "") for slug, text in lost.items())
        for work in self._lost_builds if index == 0 else ():
            if old := self._stored.document(work.blob):
                yield from ((each.slug, own_text(old, each), "") for each in old.sections[1:])

    def rewritten_by_a_person(self, index: int) -> Iterator[str]:
        """The slugs of those changes that no packet made."""
        version = version_of(own_text(self.document, self.document.sections[index]))
        for slug, old, new in self.changes(index):
            edits = self.history.edits
            if old and not any(version in each.written if new else slug in each.removed_sections for each in edits):
                yield slug

    def has_same_text(self, build: Build, index: int) -> bool:
        earlier = self._earlier(build)
        return not (index in earlier.texts or index in earlier.lost or index in earlier.reordered)

    @cached_property
    def _lost_builds(self) -> list[Build]:
        """Work on sections that are gone, which nothing has answered for since."""
        since = self._texts[0][0].seq if self._texts[0] else 0
        return [b for b in self.history.built if b.section is None and b.seq > since and b.basis != "acknowledged"]

    @cached_property
    def _lost_tested(self) -> dict[int, dict[str, str]]:
        """The slug and text of each tested section that is gone, by the part that held it, until that is answered for.

        A build that stands only for its task does not take in that part, so the part's own builds may not know of it.
        """
        found = defaultdict[int, dict[str, str]](dict)
        for build in (each for each in self.history.built if each.is_only_task and each.gone and each.section):
            for index, lost in self._earlier(build).lost.items():
                later = [each for each in self._texts[index][:1] if each.seq > build.seq]
                for slug, text in lost:
                    if slug in build.gone and all(slug in dict(self._earlier(b).lost.get(index, ())) for b in later):
                        found[index].setdefault(slug, text)
        return dict(found)

    def _earlier(self, build: Build) -> _Earlier:
        if build not in self._compared:
            self._compared[build] = self._compare(build)
        return self._compared[build]

    def _compare(self, build: Build) -> _Earlier:
        assert build.section
        if build.version == self.document.version_of(build.section):
            return _Earlier()
        span, old, new = self.document.span(build.section), self._stored.document(build.blob), self._masked
        if old is None or (span[0] and not old.sections[1:]):
            return _Earlier(dict.fromkeys(span, "(its old text is not known)"))
        pairs = pair_sections(old, new, span) | {span[0]: 1 if span[0] else 0}  # a section's text starts with itself
        earlier, old_children, kept = _Earlier(dict.fromkeys(set(span) - set(pairs))), _children(old), {*pairs.values()}
        for index, was in pairs.items():
            if (text := own_text(old, old.sections[was])) != own_text(new, new.sections[index]):
                earlier.texts[index] = text or None
            gone = [old.sections[child] for child in old_children[was] if child not in kept]
            within = [old.sections[each] for child in gone for each in old.span(child) if each not in kept]
            if lost := [(each.slug, own_text(old, each)) for each in within if each.kind != "marked"]:
                earlier.lost[index] = lost
            present = (pairs.get(child) for child in self._children[index])
            if not all(child in present for child in old_children[was] if child in kept):  # `in` uses up the generator
                earlier.reordered.add(index)
        return earlier

    @cached_property
    def _children(self) -> list[list[int]]:
        return _children(self.document)

    @cached_property
    def _masked(self) -> Document:
        masked = self._stored.masked(self.document)
        return masked if len(masked.sections) == len(self.document.sections) else self.document


def _children(document: Document) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in document.sections]
    for index, section in enumerate(document.sections[1:], 1):
        children[section.parent].append(index)
    return children


class Survey:
    """What the ledger and the tests say of one look at the spec.

    `tests` takes the place of the recorded results. The files that they ran on lack the work of the packets `lacking`.
    """

    def __init__(
        self, spec: Spec, at: Moment | None = None, tests: "LinkedTests | None" = None, lacking: Collection[str] = ()
    ) -> None:
        self.spec, self.refs, self._at, self._tests, self._lacking = spec, Refs(spec), at, tests, lacking
        self._coverages: dict[str, Coverage] = {}

    @cached_property
    def tests(self) -> "LinkedTests":
        from charter.specs.links import recorded_tests

        return self._tests or recorded_tests(self.spec, self.refs, self._at)

    def coverage(self, document: Document) -> Coverage:
        if document.id not in self._coverages:
            history, tests = self._histories[document.id], self.tests.statuses.get(document.id)
            why_no_spec = self.refs.why_no_spec(document)
            self._coverages[document.id] = Coverage(document, history, self.spec.stored, tests, why_no_spec)
        return self._coverages[document.id]

    def awaited(self) -> list[str]:
        """Those of the packets `lacking` that some part is waiting for."""
        names = (
            build.packet.id
            for coverage in map(self.coverage, self.spec.documents.values() if self._lacking else ())
            for index, builds in enumerate(coverage.awaited)
            if coverage.shown(index) in ("in_progress", "failing")
            for build in builds
            if build.packet
        )
        return list(dict.fromkeys(names))

    @cached_property
    def _histories(self) -> dict[str, BuildHistory]:
        """By the present id of each document."""
        found, ledger = defaultdict[str, BuildHistory](BuildHistory), self.spec.ledger_if_any
        for packet, request in ledger.read(packets_with_specs, self._at) if ledger else ():
            for name, build in self._builds_of(packet, request):
                finished = found[name].lacking if packet.id in self._lacking else found[name].built
                (finished if packet.phase == "DONE" else found[name].working).append(build)
        for name, record in self.spec.records.items():
            found[name].built += (self._judged(name, event) for event in record.judged)
        for edit, is_approved in ledger.read(_edits, self._at) if ledger else ():
            if document := self.refs.document(edit.spec, edit.seq):
                found[document.id].edits.append(edit)
                found[document.id].marks_of_agents.update(() if is_approved else edit.written)
        for history in found.values():
            history.built.sort(key=lambda build: -build.seq)
        return found

    def _judged(self, name: str, event: SpecAccepted | SpecAcknowledged | SpecTested) -> Build:
        pin = SpecPin(spec=name, section=event.section, path="", version=event.version, text_blob=event.text_blob)
        document, section = self.refs.pinned(pin)
        build = Build(section=section, version=event.version, blob=event.text_blob, seq=event.seq, basis="accepted")
        if isinstance(event, SpecAcknowledged):
            build.basis = "acknowledged"
        elif isinstance(event, SpecTested) and document:
            build.basis, build.task, build.is_only_task = "test", self._slugs(document, event.sections), True
            build.gone = self._gone(document, event.sections)
        return build

    def _builds_of(self, packet: PacketState, request: RequestState | None) -> Iterator[tuple[str, Build]]:
        commit = packet.commit or (request.recorded.commit if request and request.recorded else None)
        pins, seq, pinned = (
            request.planned.pins if request else (),
            request.planned.seq if request else packet.seq,
            set(),
        )
        listed = packet.verdict.requirements if packet.verdict else ()
        answered = {each.ref for each in listed if each.noticed or not each.tests}
        for pin in pins:
            document, section = self.refs.pinned(pin, seq)
            if document:
                pinned.add((document.id, section))
                unproven = [slug for slug in pin.to_prove if spelled(pin.spec, slug) not in answered]
                build = Build(section=section, version=pin.version, blob=pin.text_blob, seq=seq, packet=packet)
                build.task, build.unproven = self._slugs(document, pin.to_build), self._slugs(document, unproven)
                build.commit, build.is_only_task = commit, is_for_tests(packet)
                build.gone = self._gone(document, pin.to_build)
                yield document.id, build
        for ref in packet.work.specs if len(pins) < len(packet.work.specs) else ():
            if (target := self.refs.stored(ref, packet.seq)) and (target[0].id, target[1]) not in pinned:
                record = self.spec.records.get(target[0].id)
                version = record.planned_packets.get(packet.id) if record and packet.phase == "DONE" else None
                build = Build(section=target[1], version=version, blob=None, seq=seq, packet=packet, commit=commit)
                yield target[0].id, build

    def _slugs(self, document: Document, former: Iterable[str]) -> frozenset[str]:
        return frozenset(section.slug for slug in former if (section := self.refs.section(document, slug)))

    def _gone(self, document: Document, former: Iterable[str]) -> frozenset[str]:
        return frozenset(slug for slug in former if not self.refs.section(document, slug))


def packets_with_specs(state: State) -> list[tuple[PacketState, RequestState | None]]:
    """Each packet that counts, with the request whose pins count."""
    found = []
    for packet in state.packets(Selection(with_specs=True), "created"):
        if packet.phase in ("DONE", *ACTIVE) or packet.cause == "children":
            # Checks that run again judge the files of an earlier request, and so the text that it got.
            name = (packet.worked or packet.request) if packet.phase == "DONE" else packet.owner and packet.request
            found.append((packet, state.request(name) if name else None))
    return found


def _edits(state: State) -> list[tuple[SpecEdited, bool]]:
    events = state.segments.events_at(state.other_places("spec.edited"))
    return [(each, bool(state.packet(each.packet).approved_tree)) for each in events if isinstance(each, SpecEdited)]


def is_for_tests(packet: PacketState) -> bool:
    """Whether a person has said that the code is there, and only its tests are wanted."""
    return TESTS_LABEL in packet.work.labels and packet.depth == 0
