"""Giving a packet its part of the spec, and telling later whether that text has changed."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from charter.events.requests import SpecPin
from charter.ledger.core import Ledger
from charter.specs.coverage import Coverage, Survey
from charter.specs.documents import Document, Section, spelled
from charter.specs.drift import Drift, Spec, read_spec_folders
from charter.specs.refs import Refs

MAX_DRIFT_LINES = 40


class Attachment(Struct, kw_only=True):
    pin: SpecPin
    title: str
    text: str

    @property
    def ref(self) -> str:
        return spelled(self.pin.spec, self.pin.section)


class SpecContext(Struct, kw_only=True):
    """What a prompt says of the spec."""

    attachments: list[Attachment]
    missing: list[str]  # references that name nothing any more
    drift: list[str]  # a line for each unsynced change, and for each file that could not be read


class SpecText(Struct, kw_only=True):
    """A document or section as it is in the file now. `sections` are the references within it."""

    ref: str
    path: str
    title: str
    version: str
    front_matter: dict[str, str | list[str]]
    sections: list[str]
    text: str


def canonical_refs(ledger: Ledger, refs: Sequence[str]) -> list[str]:
    """Each reference as `id` or `id#section`. One that is unknown or ambiguous is refused."""
    resolver = Refs(read_spec_folders(ledger))
    return [document.ref(section) for document, section in map(resolver.typed, refs)]


def spec_context(ledger: Ledger, refs: Sequence[str], *, tests_only: bool = False) -> SpecContext:
    """Pin the present text of a packet's references, with what it must build. This stores blobs, but no event."""
    spec = read_spec_folders(ledger)
    survey, attachments, missing = Survey(spec), {}, []
    for ref in refs:
        if found := survey.refs.stored(ref):
            document, section = found
            title = f"{document.title}: {section.title}" if section.slug else document.title
            pinned = _with_task(pin(ledger, document, section), survey.coverage(document), section, tests_only)
            attachments[document.ref(section)] = Attachment(pin=pinned, title=title, text=document.text_of(section))
        else:
            missing.append(ref)
    return SpecContext(attachments=list(attachments.values()), missing=missing, drift=_drift_lines(spec))


def _with_task(pinned: SpecPin, coverage: Coverage, section: Section, tests_only: bool) -> SpecPin:
    """A packet builds what needs work. Where nothing does, it is there for the requirements that no test holds."""
    sections, span = coverage.document.sections, coverage.document.span(section)
    requirements = [index for index in span if coverage.is_requirement(index)]
    untested = [index for index in requirements if coverage.lacks_test(index)]
    if tests_only:
        return replace(
            pinned, to_build=tuple(sections[index].slug for index in untested if coverage.own[index] != "stale")
        )
    wanted = [index for index in requirements if coverage.needs_work(index)]
    if not any(map(coverage.needs_work, span)):
        wanted = [index for index in requirements if coverage.own[index] == "claimed"] or untested or requirements
    return replace(
        pinned,
        to_build=tuple(sections[index].slug for index in wanted),
        to_prove=tuple(sections[index].slug for index in wanted if coverage.needs_proof(index)),
        rewritten=tuple(slug for index in span for slug in coverage.rewritten_by_a_person(index)),
    )


def pin(ledger: Ledger, document: Document, section: Section) -> SpecPin:
    return SpecPin(
        spec=document.id,
        section=section.slug or None,
        path=document.path,
        version=document.version_of(section),
        text_blob=ledger.put(document.text_of(section)),
    )


def requirements_in_words(pins: Sequence[SpecPin]) -> Iterator[str]:
    """The part of a prompt that lists what a packet must build."""
    tasks = [(spelled(pin.spec, slug), slug in pin.to_prove) for pin in pins for slug in pin.to_build]
    if tasks:
        yield (
            "## Requirements\n\nEach of these needs a test that the checks run, and that passes. Link the test with a "
            f"comment above it, in the file's own syntax: `# spec: {tasks[0][0]}`. One test may have several links."
        )
        proof = ": new or changed, so a test of it must fail without your work"
        yield "\n".join(f"- {ref}{proof if is_new else ''}" for ref, is_new in tasks)
    if rewritten := [spelled(pin.spec, slug) for pin in pins for slug in pin.rewritten]:
        yield (
            f"A person changed or removed {', '.join(rewritten)}. You may change or remove the tests that are linked "
            "only to these. All other tests and links must stay."
        )


def outdated_pins(ledger: Ledger, pins: Sequence[SpecPin]) -> list[str]:
    """The references of those pins whose text has changed or gone. A moved file is no change."""
    if not pins:
        return []
    resolver = Refs(read_spec_folders(ledger))

    def holds(pin: SpecPin) -> bool:
        document, section = resolver.pinned(pin)
        return document is not None and section is not None and document.version_of(section) == pin.version

    return [spelled(pin.spec, pin.section) for pin in pins if not holds(pin)]


def read_spec(ledger: Ledger, ref: str) -> SpecText:
    """One document or section, by id or path."""
    document, section = Refs(read_spec_folders(ledger)).typed(ref)
    within = [document.sections[index] for index in document.span(section)[1:]]
    return SpecText(
        ref=document.ref(section),
        path=document.path,
        title=section.title or document.title,
        version=document.version_of(section),
        front_matter=document.outline.front_matter,
        sections=[document.ref(each) for each in within],
        text=document.text_of(section),
    )


def spec_names(ledger: Ledger, prefix: str = "") -> list[str]:
    """Document ids that start with `prefix`, or references to sections once it has a `#`."""
    documents = read_spec_folders(ledger).documents
    if document := documents.get(prefix.rpartition("#")[0]):
        return [ref for ref in map(document.ref, document.sections) if ref.startswith(prefix)]
    return [name for name in documents if name.startswith(prefix)]


def _drift_lines(spec: Spec) -> list[str]:
    def line(drift: Drift) -> str:
        was = f", was {drift.old.path}" if drift.old and drift.change == "renamed" else ""
        return f"{drift.change}: {drift.subject.id} ({drift.subject.path}{was})"

    # A first sync that never happened must not crowd out the edits.
    changes = sorted(spec.drift, key=lambda drift: drift.old is None)
    lines = [f"not read: {problem}" for problem in spec.problems] + [line(drift) for drift in changes]
    if len(lines) > MAX_DRIFT_LINES:
        lines[MAX_DRIFT_LINES:] = [f"and {len(lines) - MAX_DRIFT_LINES:,} more: see `charter spec status`"]
    return lines
