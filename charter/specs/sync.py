"""Saying what has changed in the spec, recording that in the ledger, and rebuilding the files from there."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeVar

from msgspec import Struct

from charter.events import disk
from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.specs import SectionRename, SpecRemoved, SpecRenamed, SpecSynced
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.projections.fold import SpecState
from charter.projections.state import State
from charter.specs.documents import ChangeKind, SectionChange, SpecProblem, Unreadable, text_diff, text_from, version_of
from charter.specs.drift import Drift, Spec, read_spec_folders
from charter.specs.refs import Refs, where_documents_go
from charter.specs.scan import SUFFIXES, inside, read_file

T = TypeVar("T")
MAX_TRIES = 20


class SpecChange(Struct, kw_only=True):
    """`edited` is false for a document that only moved. `sections` is empty for one that was added or removed."""

    change: ChangeKind
    id: str
    path: str
    title: str
    old_id: str | None
    old_path: str | None
    edited: bool
    draft: bool
    sections: list[SectionChange]
    diff: str | None


class SpecStatus(Struct, kw_only=True):
    """`documents` counts those that were read. With none, `hint` says where they go."""

    folders: list[str]
    documents: int
    changes: list[SpecChange]
    problems: list[SpecProblem]
    hint: str | None


def spec_status(
    ledger: Ledger, refs: Sequence[str] | str = (), *, diff: bool = False, at: Moment | None = None
) -> SpecStatus:
    """Compare the files, or some documents, with the last sync or the record `at` a moment. This writes nothing."""
    spec = read_spec_folders(ledger, at)
    return status_of(spec, selected_drift(spec, refs), diff=diff)


def selected_drift(spec: Spec, refs: Sequence[str] | str) -> list[Drift]:
    if not refs:
        return spec.drift
    removed = {
        name: each.old.id for each in spec.drift if each.old and not each.new for name in (each.old.id, each.old.path)
    }
    resolver = Refs(spec)
    names = {removed.get(ref) or resolver.typed(ref)[0].id for ref in ([refs] if isinstance(refs, str) else refs)}
    return spec.drift_of(names)


def status_of(spec: Spec, drift: Sequence[Drift], *, diff: bool = False) -> SpecStatus:
    return SpecStatus(
        folders=spec.folders,
        documents=len(spec.documents),
        changes=[_change(spec, each, diff) for each in drift],
        problems=spec.problems,
        hint=None if spec.documents or spec.problems else where_documents_go(spec),
    )


def _change(spec: Spec, drift: Drift, diff: bool) -> SpecChange:
    old = drift.old if drift.change == "renamed" else None
    return SpecChange(
        change=drift.change,
        id=drift.subject.id,
        path=drift.subject.path,
        title=drift.subject.title,
        old_id=old.id if old else None,
        old_path=old.path if old else None,
        edited=drift.edited,
        draft=bool(drift.new and drift.new.draft),
        sections=spec.section_changes(drift),
        diff=_diff(spec, drift) if diff else None,
    )


def _diff(spec: Spec, drift: Drift) -> str:
    old, new = drift.old, drift.new
    before = (spec.stored.text(old.body_blob) or "") if old else ""
    after = spec.ledger.masker.mask_text(new.text) if new else ""
    return text_diff(before, after, old.path if old else None, new.path if new else None)


class RecordChanged(Exception):
    """Another command changed what a decision rests on, so it must be made again."""


def spec_sync(ledger: Ledger, refs: Sequence[str] | str = ()) -> SpecStatus:
    """Record every change, or those of some documents, as one command. Returns what was recorded."""

    def prepare(spec: Spec) -> Callable[[State], tuple[SpecStatus, list[Event]]]:
        drift = selected_drift(spec, refs)
        outcome = status_of(spec, drift), sync_events(spec, drift)
        return lambda state: outcome

    return write(ledger, prepare)


def sync_events(spec: Spec, drift: Sequence[Drift]) -> list[Event]:
    """This stores each new version's blob."""
    events: list[Event] = []
    for each in drift:
        old, new = each.old, each.new
        if new is None:
            events.append(SpecRemoved(spec=each.subject.id))
            continue
        if old and each.change == "renamed":
            events.append(SpecRenamed(spec=new.id, path=new.path, old_spec=old.id, old_path=old.path))
        if each.edited:
            renamed = (
                SectionRename(old_section=change.old_section, section=change.section)
                for change in spec.section_changes(each)
                if change.old_section
            )
            events.append(
                SpecSynced(
                    spec=new.id,
                    path=new.path,
                    title=new.title,
                    version=new.version,
                    body_blob=spec.ledger.put(new.content),
                    kind=new.outline.field("kind"),
                    status=new.outline.field("status"),
                    renamed_sections=tuple(renamed),
                )
            )
    return events


def write(ledger: Ledger, prepare: Callable[[Spec], Callable[[State], tuple[T, Sequence[Event]]]]) -> T:
    """Read files and store blobs in `prepare`, outside the lock. What it returns decides the outcome and the events."""
    ledger.require_writable()
    for _ in range(MAX_TRIES):
        try:
            return _write_once(read_spec_folders(ledger), prepare)
        except RecordChanged:
            continue
    raise CharterError("Others keep changing the spec's record.", "Try again.", code="changed_meanwhile")


def _write_once(spec: Spec, prepare: Callable[[Spec], Callable[[State], tuple[T, Sequence[Event]]]]) -> T:
    conclude, outcomes = prepare(spec), []

    def decide(state: State) -> Sequence[Event]:
        if state.specs() != spec.recorded:
            raise RecordChanged
        outcome, events = conclude(state)
        outcomes.append(outcome)
        return events

    spec.ledger.transact(decide)
    return outcomes[-1]


class Restored(Struct):
    """One file that differed from the ledger. `kept` means that it still does, and `reason` says why."""

    path: str
    action: Literal["written", "deleted", "kept"]
    reason: str = ""


def spec_restore(ledger: Ledger, *, at: Moment | None = None, dry_run: bool = False) -> list[Restored]:
    """Make the files what was last synced, or what was synced `at` a moment. This appends no event.

    A file is replaced only if the ledger can give it back.
    """
    spec = read_spec_folders(ledger)
    then = spec.recorded if at is None else ledger.read(lambda state: state.specs(), at)
    if not then:
        when = "yet" if at is None else "by then"
        raise CharterError(f"No spec had been synced {when}.", "`charter events --type spec` lists the syncs.")
    wanted = {record.path: record for record in then.values() if not record.removed}
    files = _Files(spec, dry_run)
    # With no moment, only the old name of a renamed document goes: any other extra file is a person's addition.
    extra = [each.path for each in spec.documents.values() if each.path not in wanted]
    extra = [path for path in extra if (at is not None or path in files.old_names) and files.recoverable(path)]
    moved = {
        each.old.path: each.new.path for each in spec.drift if each.old and each.new and each.new.path not in extra
    }
    outcomes = []
    for path, record in sorted(wanted.items()):
        if moved.get(path, path) != path and not files.exists(path):
            outcomes.append(Restored(path, "kept", f"it was moved to {moved[path]}, which is not synced"))
        else:
            outcomes += files.restore(record)
    for path in extra:
        if not dry_run:
            (ledger.root / path).unlink()
        outcomes.append(Restored(path, "deleted", "the spec had no such file then"))
    return outcomes


class _Files:
    def __init__(self, spec: Spec, dry_run: bool) -> None:
        ledger = spec.ledger
        self._root, self._stored, self._dry_run = ledger.root, spec.stored, dry_run
        events = ledger.read(lambda state: list(ledger.log.segments.events_at(state.other_places("spec."))))
        self._blobs = {event.version: event.body_blob for event in events if isinstance(event, SpecSynced)}
        self._paths = {event.path for event in events if isinstance(event, SpecSynced | SpecRenamed)}
        self.old_names = {event.old_path for event in events if isinstance(event, SpecRenamed)}

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._root / path)

    def _version(self, path: str) -> str | None:
        try:
            return version_of(text_from(read_file(str(self._root), path))) if (self._root / path).is_file() else None
        except Unreadable:
            return None

    def recoverable(self, path: str) -> bool:
        """Whether the ledger has all of this file's text. It has not, if that was masked or redacted."""
        version = self._version(path)
        text = self._stored.text(self._blobs.get(version or ""))
        return path in self._paths and text is not None and version_of(text) == version

    def restore(self, record: SpecState) -> Iterator[Restored]:
        path = record.path
        if not path.lower().endswith(SUFFIXES) or not inside(self._root, path):
            yield Restored(path, "kept", "it leads out of the repository")
        elif self._version(path) == record.version:
            return
        elif (content := self._stored.content(record.body_blob)) is None:
            yield Restored(path, "kept", "its text was redacted")
        elif self.exists(path) and not self.recoverable(path):
            yield Restored(path, "kept", "it has edits that are not in the ledger")
        else:
            yield self._write(record, content)

    def _write(self, record: SpecState, content: bytes) -> Restored:
        try:
            if not self._dry_run:
                real = Path(os.path.realpath(self._root / record.path))
                real.parent.mkdir(parents=True, exist_ok=True)
                disk.write_file(real, [content])
        except OSError as error:
            return Restored(record.path, "kept", f"it cannot be written: {error.strerror}")
        masked = version_of(self._stored.text(record.body_blob) or "") != record.version
        return Restored(record.path, "written", "with its secrets masked" if masked else "")
