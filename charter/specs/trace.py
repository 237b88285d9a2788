"""Which parts of the spec are built, which tests say so, and which parts have changed or fail."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.specs.coverage import URGENCY, Basis, Coverage, PartState, Survey
from charter.specs.documents import Section, SpecProblem
from charter.specs.drift import read_spec_folders, recorded_spec
from charter.specs.links import Tested
from charter.specs.sync import SpecChange, status_of


class Part(Struct, kw_only=True, gc=False):
    """A document, with all of its `sections` in order, or one of those. A stale part names what built its old text.

    `state` takes in its subsections, and `own_state` does not: that is null if its own text asks for nothing.
    """

    ref: str
    title: str
    path: str
    depth: int
    state: PartState
    own_state: PartState | None
    draft: bool
    basis: Basis | None
    packet: str | None
    commit: str | None
    verified: bool
    recheck_holds: bool | None = None
    working: list[str]  # the packets that are queued or running for it
    tests: list[str]  # all that are linked to it
    failed_tests: list[str]
    tests_not_run: list[str]  # skipped ones too
    text: str | None = None  # below its heading and above its first subsection, if that was asked for
    sections: list["Part"] = []


class Trace(Struct, kw_only=True):
    """`ok` means that nothing is failing, stale, unsynced, unreadable or linked to nothing. `all_built` asks for more.

    `counts` is the number of documents in each state, and `requirements` that of requirements.
    """

    ok: bool
    all_built: bool
    counts: dict[PartState, int]
    requirements: dict[PartState, int]
    tested: Tested | None
    documents: list[Part]
    unsynced: list[SpecChange]
    problems: list[SpecProblem]
    hint: str | None


def spec_trace(
    ledger: Ledger, refs: Sequence[str] | str = (), *, at: Moment | None = None, text_of: str | None = None
) -> Trace:
    """Trace the files, or the spec as it was synced `at` a moment, with the newest recorded results of the tests.

    The parts of the document `text_of` come with their text. This writes nothing.
    """
    spec = read_spec_folders(ledger) if at is None else recorded_spec(ledger, at)
    traced = trace_of(Survey(spec, at), refs, text_of)
    if at is not None:
        traced.hint = None
    elif not refs:
        spec.stored.outlines.save()
    return traced


def trace_of(survey: Survey, refs: Sequence[str] | str, text_of: str | None = None) -> Trace:
    spec, targets = survey.spec, survey.refs.selected(refs)
    parts = [_traced(survey.coverage(document), top, document.id == text_of) for document, top in targets]
    drift = spec.drift_of({document.id for document, _ in targets}) if refs else spec.drift
    status = status_of(spec, drift if spec.ledger_if_any else [])
    problems = [*spec.problems, *survey.tests.problems]
    documents = Counter(part.state for part in parts)
    own = Counter(each.own_state for part in parts if not part.draft for each in (part, *part.sections))
    is_sound = not status.changes and all(problem.code == "outside" for problem in problems)
    return Trace(
        ok=is_sound and not (own["failing"] or own["stale"]),
        all_built=own.keys() <= {None, "built"},
        counts={state: documents[state] for state in URGENCY},
        requirements={state: own[state] for state in URGENCY},
        tested=survey.tests.tested,
        documents=parts,
        unsynced=status.changes,
        problems=problems,
        hint=status.hint,
    )


def _traced(coverage: Coverage, top: Section, with_text: bool) -> Part:
    document, states = coverage.document, coverage.states()
    span, depths, draft = document.span(top), {top.parent: -1}, document.draft
    parts = []
    for index in span:
        section, tests, basis = document.sections[index], coverage.tests.get(index, {}), coverage.basis(index)
        depths[index] = depths[section.parent] + 1
        build = coverage.builder(index) if basis in ("packet", "acknowledged") else None
        packet = build.packet if build else None
        parts.append(
            Part(
                ref=document.ref(section),
                title=section.title if index else document.title,
                path=document.path,
                depth=depths[index],
                state=states[index],
                own_state=coverage.shown(index),
                draft=draft,
                basis=basis,
                packet=packet.id if packet else None,
                commit=build.commit if build else None,
                verified=bool(packet and packet.verified),
                recheck_holds=packet.recheck_holds if packet else None,
                working=[each.packet.id for each in coverage.working[index] if each.packet],
                tests=list(tests),
                failed_tests=[name for name, status in tests.items() if status == "failed"] if tests else [],
                tests_not_run=[name for name, status in tests.items() if status == "not_run"] if tests else [],
                text=document.text[section.below_heading : section.own_end].strip() if with_text else None,
            )
        )
    _credit_headings(parts)
    parts[0].sections = parts[1:]
    return parts[0]


def _credit_headings(parts: list[Part]) -> None:
    """A part that asks for nothing itself is by whoever built all that is under it, or else is informative."""
    for start, part in enumerate(parts):
        if part.own_state is None:
            end = next((at for at in range(start + 1, len(parts)) if parts[at].depth <= part.depth), len(parts))
            sources = {(each.basis, each.packet): each for each in parts[start + 1 : end] if each.own_state}
            if len(sources) == 1:
                [like] = sources.values()
                part.basis, part.packet, part.commit = like.basis, like.packet, like.commit
                part.verified, part.recheck_holds = like.verified, like.recheck_holds
            elif not sources:
                part.basis = "informative"
