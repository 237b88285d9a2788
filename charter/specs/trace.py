"""Which parts of the spec are built, by what, and which have changed since."""

from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.specs.coverage import Basis, Coverage, PartState, histories
from charter.specs.documents import Problem
from charter.specs.drift import read_spec_folders, recorded_spec
from charter.specs.refs import Refs, Target
from charter.specs.sync import SpecChange, status_of


class Part(Struct, kw_only=True):
    """A document, with all of its `sections` in order, or one of those. A stale part names what built its old text."""

    ref: str
    title: str
    path: str
    depth: int
    state: PartState
    draft: bool
    basis: Basis | None
    packet: str | None
    commit: str | None
    verified: bool
    recheck_holds: bool | None = None
    working: list[str]  # the packets that are queued or running for it
    sections: list["Part"] = []
    stale_introduction: bool = False  # the text above its first subsection has changed


class Trace(Struct, kw_only=True):
    """`ok` means that nothing is stale, unsynced or unreadable. `counts` is the number of documents in each state."""

    ok: bool
    counts: dict[PartState, int]
    documents: list[Part]
    unsynced: list[SpecChange]
    problems: list[Problem]
    hint: str | None


def spec_trace(ledger: Ledger, refs: Sequence[str] | str = (), *, at: Moment | None = None) -> Trace:
    """Trace the files as they are, or the spec as it was synced `at` a moment. This writes nothing."""
    spec = read_spec_folders(ledger) if at is None else recorded_spec(ledger, at)
    by_document, targets = histories(spec, at), Refs(spec).selected(refs)
    parts = [_traced(Coverage(target[0], by_document[target[0].id], spec.stored), target) for target in targets]
    if not refs and at is None:
        spec.stored.outlines.save()
    names = {document.id for document, _ in targets}
    status = status_of(spec, spec.drift_of(names) if refs else spec.drift)
    stale = any(each.state == "stale" for part in parts if not part.draft for each in (part, *part.sections))
    unreadable = any(problem.code != "outside" for problem in spec.problems)
    return Trace(
        ok=not (stale or status.changes or unreadable),
        counts={state: sum(part.state == state for part in parts) for state in get_args(PartState)},
        documents=parts,
        unsynced=status.changes,
        problems=spec.problems,
        hint=status.hint if at is None else None,
    )


def _traced(coverage: Coverage, target: Target) -> Part:
    document, top = target
    span, depths, draft = document.span(top), {top.parent: -1}, document.draft
    parts = []
    for index in span:
        section, rest = document.sections[index], coverage.at_rest[index]
        depths[index] = depths[section.parent] + 1
        build = None if rest == "unbuilt" else coverage.builder(index)
        newest = coverage.newest(index) if rest == "built" else None
        packet = build.packet if build else None
        acknowledged = (
            newest and newest.basis == "acknowledged" and build and not coverage.unchanged_since(build, index)
        )
        parts.append(
            Part(
                ref=document.ref(section),
                title=section.title if index else document.title,
                path=document.path,
                depth=depths[index],
                state=coverage.states[index],
                draft=draft,
                basis="acknowledged" if acknowledged else build.basis if build else None,
                packet=packet.id if packet else None,
                commit=build.commit if build else None,
                verified=bool(packet and packet.verified),
                recheck_holds=packet.recheck_holds if packet else None,
                working=[each.packet.id for each in coverage.working[index] if each.packet],
                stale_introduction=coverage.has_stale_introduction(index),
            )
        )
    parts[0].sections = parts[1:]
    return parts[0]
