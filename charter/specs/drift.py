"""The spec as it is in the files, beside the spec as it was last synced."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.location import Location
from charter.projections.fold import SpecState
from charter.specs.cache import OutlineCache
from charter.specs.documents import (
    ChangeKind,
    Document,
    Outline,
    Section,
    SectionChange,
    Unreadable,
    section_changes,
    text_from,
    version_of,
)
from charter.specs.scan import Scan, scan

RENAME_SIMILARITY = 0.6  # the share of lines that a moved and edited document must keep
MAX_RENAME_PAIRS = 100_000  # past this, only unedited documents are seen to have moved


class Stored:
    """Documents as the ledger holds them, with secrets masked. Each reader gives None for a blob that was redacted."""

    def __init__(self, ledger: Ledger | None) -> None:
        self._ledger = ledger

    @cached_property
    def outlines(self) -> OutlineCache:
        return OutlineCache(self._ledger, "stored")

    def content(self, blob: str | None) -> bytes | None:
        path = self._ledger.log.blobs.find(blob) if blob and self._ledger else None
        return path.read_bytes() if path else None

    def text(self, blob: str | None) -> str | None:
        content = self.content(blob)  # a mask may have cut a letter in two
        return None if content is None else text_from(content.decode(errors="replace").encode())

    def document(self, blob: str | None) -> Document | None:
        text = self.text(blob)
        return None if text is None else self.parsed(text)

    def masked(self, document: Document) -> Document:
        """A present document as it would be stored, so that a secret in it is no difference from a stored one."""
        text = self._ledger.masker.mask_text(document.text) if self._ledger else document.text
        return document if text == document.text else self.parsed(text)

    def parsed(self, text: str) -> Document:
        version = version_of(text)
        try:
            outline = self.outlines.outline(text, version)
        except Unreadable:  # a mask can break front matter
            outline = Outline({}, [Section("", "", -1, 0, 0, len(text), len(text))])
        return Document("", "", b"", text, version, outline)


class Drift(Struct):
    """One document that differs from its record. An added one has no `old`, and a removed one no `new`."""

    old: SpecState | None
    new: Document | None

    @property
    def change(self) -> ChangeKind:
        if self.old is None or self.new is None:
            return "added" if self.new else "removed"
        return "changed" if (self.old.id, self.old.path) == (self.new.id, self.new.path) else "renamed"

    @property
    def edited(self) -> bool:
        return not (self.old and self.new and self.old.version == self.new.version)

    @property
    def subject(self) -> Document | SpecState:
        subject = self.new or self.old
        assert subject
        return subject


class Spec:
    """One look at the whole spec. Nothing here writes."""

    def __init__(self, location: Location, ledger: Ledger | None, recorded: dict[str, SpecState], found: Scan) -> None:
        self.location, self.root, self.ledger_if_any = location, location.root, ledger
        self.recorded, self.stored = recorded, Stored(ledger)
        self.folders, self.documents, self.problems = found.folders, found.documents, found.problems

    @property
    def ledger(self) -> Ledger:
        assert self.ledger_if_any
        return self.ledger_if_any

    @cached_property
    def records(self) -> dict[str, SpecState]:
        """The record of each present document that has one, by the document's present id."""
        records = {name: self.recorded[name] for name in self.documents if name in self.recorded}
        gone = [spec for spec in self._live if spec.id not in records]
        new = [document for name, document in self.documents.items() if name not in records or records[name].removed]
        for spec, document in _renames(self.stored, gone, new):
            records[document.id] = spec
        return records

    @cached_property
    def _live(self) -> list[SpecState]:
        """A document whose file has a problem is not taken for removed, so it is left out."""
        troubled = tuple(f"{problem.path}/" for problem in self.problems if problem.code != "no_folder")
        return [spec for spec in self.recorded.values() if not (spec.removed or f"{spec.path}/".startswith(troubled))]

    @cached_property
    def drift(self) -> list[Drift]:
        changes = []
        for name, new in self.documents.items():
            old = self.records.get(name)
            if old is None or old.removed:
                changes.append(Drift(None, new))
            elif (old.id, old.path, old.version) != (name, new.path, new.version):
                changes.append(Drift(old, new))
        kept = {spec.id for spec in self.records.values()}
        return changes + [Drift(spec, None) for spec in self._live if spec.id not in kept]

    def drift_of(self, ids: Collection[str]) -> list[Drift]:
        return [each for each in self.drift if each.subject.id in ids]

    def section_changes(self, drift: Drift) -> list[SectionChange]:
        """What changed within a document that is on both sides."""
        if drift.old and drift.new and drift.edited and (old := self.stored.document(drift.old.body_blob)):
            return section_changes(old, self.stored.masked(drift.new))
        return []


def read_spec_folders(ledger: Ledger, at: Moment | None = None) -> Spec:
    """The files as they are now, beside the record as it is now or was `at` a moment."""
    recorded = ledger.read(lambda state: state.specs(), at)
    found = scan(ledger.root, ledger.config.spec_folders, recorded, OutlineCache(ledger, "files"))
    return Spec(ledger.location, ledger, recorded, found)


def spec_without_ledger(location: Location, folders: Sequence[str]) -> Spec:
    return Spec(location, None, {}, scan(location.root, folders, {}, OutlineCache(None, "files")))


def recorded_spec(ledger: Ledger, at: Moment) -> Spec:
    """The spec as it was synced at a moment, from the ledger alone."""
    spec = Spec(ledger.location, ledger, ledger.read(lambda state: state.specs(), at), Scan([], {}, []))
    for record in sorted(spec.recorded.values(), key=lambda record: record.path):
        if not record.removed:
            stored = spec.stored.parsed(spec.stored.text(record.body_blob) or "")
            spec.documents[record.id] = replace(stored, id=record.id, path=record.path, version=record.version)
    return spec


def _renames(stored: Stored, gone: list[SpecState], new: list[Document]) -> Iterator[tuple[SpecState, Document]]:
    """Pair records with files: by path (only the id changed), by text, and then by likeness."""
    signs: tuple[Callable[[SpecState | Document], object], ...] = (
        lambda each: each.path,
        lambda each: (each.version, each.path.split("/")[-2:]),
        lambda each: each.version,
    )
    for sign in signs:
        if not (gone and new):
            return
        waiting = defaultdict(list)
        for spec in reversed(gone):
            waiting[str(sign(spec))].append(spec)
        unpaired = []
        for document in new:
            if candidates := waiting.get(str(sign(document))):
                yield candidates.pop(), document
            else:
                unpaired.append(document)
        gone, new = [spec for specs in waiting.values() for spec in specs], unpaired
    if 0 < len(gone) * len(new) <= MAX_RENAME_PAIRS:
        yield from _alike(stored, gone, new)


def _alike(stored: Stored, gone: list[SpecState], new: list[Document]) -> Iterator[tuple[SpecState, Document]]:
    def lines(text: str | None) -> set[str]:
        return set(map(str.strip, (text or "").split("\n"))) - {"", "---"}

    before, after = [lines(stored.text(spec.body_blob)) for spec in gone], [lines(each.text) for each in new]
    scores = (
        (2 * len(a & b) / (len(a) + len(b) or 1), i, j) for i, a in enumerate(before) for j, b in enumerate(after)
    )
    paired_old, paired_new = set(), set()
    for _, i, j in sorted((score for score in scores if score[0] >= RENAME_SIMILARITY), reverse=True):
        if i not in paired_old and j not in paired_new:
            paired_old.add(i)
            paired_new.add(j)
            yield gone[i], new[j]
