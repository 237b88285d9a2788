"""A packet's requirements: what its prompt says of them, what the judge is told, and its own edits to the spec."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from charter.events.errors import BadInput
from charter.events.requests import SpecPin
from charter.events.specs import SpecEdited
from charter.findings import Finding, Hold, Place
from charter.judge.change import Change, Policy, Requirements
from charter.judge.files.values import TestKey
from charter.judge.gates.requirements import links_of
from charter.ledger.core import Ledger
from charter.names import some_names
from charter.projections.state import Selection
from charter.specs.coverage import REPAIR_LABEL
from charter.specs.documents import (
    Document,
    Unreadable,
    own_text,
    pair_sections,
    slug_of,
    spelled,
    text_from,
    version_of,
)
from charter.specs.drift import Stored, read_spec_folders
from charter.specs.refs import Refs
from charter.specs.scan import document_id, spec_folder_of


class MarksInformative(Hold, frozen=True):
    path: str
    refs: tuple[str, ...]

    def sentence(self) -> str:
        return f"it marks requirements as informative, which only a person may do: {some_names(self.refs)}"

    def places(self) -> Sequence[Place]:
        return [Place(self.path)]


def with_requirements(ledger: Ledger, policy: Policy, pins: Sequence[SpecPin], change: Change) -> Policy:
    """The requirements are those that its prompt listed. The spec is read only if a link has to be followed."""
    refs = cache(lambda: Refs(read_spec_folders(ledger)))
    edits_spec = any(spec_folder_of(ledger, path) for path in change.paths)

    @cache
    def held_by(written: str) -> Sequence[str]:
        try:
            document, indexes = refs().linked(written)
        except BadInput:
            if edits_spec or not refs().has_documents:  # it may name a part that comes with the change
                return ()
            raise
        return [document.ref(document.sections[index]) for index in indexes]

    requirements = Requirements(
        to_build=tuple(dict.fromkeys(spelled(pin.spec, slug) for pin in pins for slug in pin.to_build)),
        to_prove=frozenset(spelled(pin.spec, slug) for pin in pins for slug in pin.to_prove),
        held_by=held_by,
    )
    rewritten = {(pin.spec, slug) for pin in pins for slug in pin.rewritten}
    free = policy.leave.free_tests.union(_free_tests(change, refs(), rewritten) if rewritten else ())
    return replace(
        policy, requirements=requirements, leave=replace(policy.leave, free_tests=(*policy.leave.free_tests, *free))
    )


def _free_tests(change: Change, refs: Refs, rewritten: set[tuple[str, str]]) -> list[TestKey]:
    """Those that the base links only to requirements which a person changed or removed."""

    @cache
    def is_rewritten(written: str) -> bool:
        with suppress(BadInput):
            document, indexes = refs.linked(written)
            return (document.id, document.sections[indexes[0]].slug) in rewritten
        with suppress(BadInput):
            name, _, section = written.rpartition("#")
            document, ending = refs.typed(name)[0], f"-{slug_of(section)}"
            return any(spec == document.id and f"-{slug}".endswith(ending) for spec, slug in rewritten)
        return False

    links = defaultdict(list)
    for test, written in links_of(change, change.base_tree):
        links[test].append(written)
    return [test for test, all_written in links.items() if all(map(is_rewritten, all_written))]


def edits_to_spec(ledger: Ledger, packet: str, change: Change) -> Iterator[tuple[SpecEdited, Finding | None]]:
    """For each document that the work edits: the record of that, and a hold if it marks a requirement."""
    for path in change.paths:
        if (folder := spec_folder_of(ledger, path)) is None:
            continue
        old, new = (_parsed(files.read(path)) for files in (change.old, change.new))
        with suppress(Unreadable):
            name, pairs = document_id(new.outline if new.text else old.outline, folder, path), pair_sections(old, new)
            pairs[0] = 0
            written = [
                section
                for index, section in enumerate(new.sections)
                if index not in pairs or own_text(old, old.sections[pairs[index]]) != own_text(new, section)
            ]
            kept = set(pairs.values())
            edited = SpecEdited(
                spec=name,
                packet=packet,
                written=tuple(version_of(own_text(new, section)) for section in written),
                removed_sections=tuple(each.slug for index, each in enumerate(old.sections) if index not in kept),
            )
            is_set_aside = _is_set_aside(new) and not _is_set_aside(old)
            marked = [
                new.sections[index]
                for index, was in pairs.items()
                if old.sections[was].kind == "requirement"
                and (is_set_aside or new.sections[index].kind in ("marked", "context"))
            ]
            yield edited, MarksInformative(path, tuple(spelled(name, each.slug) for each in marked)) if marked else None


def _is_set_aside(document: Document) -> bool:
    return document.draft or (document.outline.field("kind") or "").lower() in ("index", "template")


def _parsed(content: bytes | None) -> Document:
    stored = Stored(None)
    with suppress(Unreadable):
        return stored.parsed(text_from(content or b""))
    return stored.parsed("")


def only_a_repair_is_ready(ledger: Ledger) -> bool:
    """Then a red base is what the run is for."""
    ready = ledger.read(lambda state: list(state.packets(Selection(ready=True), limit=2)))
    return len(ready) == 1 and REPAIR_LABEL in ready[0].work.labels
