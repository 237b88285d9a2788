"""What has changed in the spec since it was last synced."""

from collections.abc import Sequence

from msgspec import Struct

from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.specs.diffs import text_diff
from charter.specs.documents import Problem
from charter.specs.drift import Drift, Spec, read_spec_folders
from charter.specs.refs import Refs, where_documents_go
from charter.specs.sections import ChangeKind, SectionChange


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
    problems: list[Problem]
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
