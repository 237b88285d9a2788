"""`charter spec` and its commands."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import charter
from charter import BadInput, Trace
from charter.cli import output
from charter.cli.options import At, Limit, Reason, SecondOpinion, complete_specs, moment, rows
from charter.cli.output import Cell
from charter.cli.session import session
from charter.presentation import counted

if TYPE_CHECKING:
    from charter.presentation import Part, PartState, SpecChange, SpecProblem

Refs = Annotated[
    list[str] | None,
    Argument(metavar="[SPEC]...", help="Only these, by id or path. By default, all.", autocompletion=complete_specs),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and write nothing.")]

_STYLES = {
    **dict.fromkeys(["added", "built", "queued", "written", "passed"], "green"),
    **dict.fromkeys(["changed", "updated", "withdrawn", "kept", "claimed"], "yellow"),
    **dict.fromkeys(["renamed", "in progress"], "cyan"),
    **dict.fromkeys(["removed", "stale", "deleted", "failing", "failed"], "red"),
    **dict.fromkeys(["skipped", "unbuilt", "informative", "not run"], "dim"),
}
_NEXT: "dict[PartState, str]" = {
    "failing": "`charter spec plan` queues a repair.",
    "stale": "`charter spec plan` queues the work. For a harmless change: `charter spec trace --ack SPEC`.",
    "claimed": "`charter spec sync --accept SPEC` takes your word that what is claimed is built.",
}
_FOR_UNTESTED = "`charter spec plan --tests` queues tests for the requirements that have none."
MAX_FAILED_TESTS = 3  # of one part
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def status(
    refs: Refs = None,
    diff: Annotated[bool, Option("--diff", help="Show the changed lines too.")] = False,
    limit: Limit = None,
    at: At = None,
) -> None:
    """Show the documents and sections that were added, changed, renamed or removed since the last sync."""
    found = charter.spec_status(session.ledger(), refs or (), diff=diff, at=moment(at))
    shown = found.changes[: rows(limit) or None]
    if session.json:
        found.changes = shown
        return output.emit(found)
    if found.changes:
        _changes_table(shown)
        for change in shown:
            _print_diff(change.diff or "")
        output.remaining(len(shown), len(found.changes))
        output.say(f"\n{counted(len(found.changes), 'document')} not synced. `charter spec plan` queues the work.")
        if any(each.change == "renamed" for change in shown for each in change.sections):
            output.say("A new heading is a change too. If it means the same: `charter spec trace --ack SPEC`.")
    elif found.hint:
        output.say(f"There are no spec documents. {output.clean(found.hint)}")
    else:
        output.say(f"No changes in {counted(len(refs) if refs else found.documents, 'document')}.")
    return _warn(found.problems)


def sync(
    refs: Refs = None,
    accept: Annotated[bool, Option("--accept", help="Also record them as built already. Drafts are left out.")] = False,
    reason: Reason = "",
) -> None:
    """Record the spec's changes in the ledger. This queues nothing."""
    _only_with(reason, accept, "--accept")
    accepted = charter.spec_accept(session.ledger(), refs or (), reason=reason) if accept else None
    synced = accepted or charter.spec_sync(session.ledger(), refs or ())
    if session.json:
        return output.emit(synced)
    if synced.changes:
        _changes_table(shown := synced.changes[: rows(None)])
        output.say(
            f"{'...' if len(shown) < len(synced.changes) else ''}\nSynced {counted(len(synced.changes), 'document')}."
        )
    else:
        output.say(f"Nothing to sync. {output.clean(getattr(synced, 'hint', None) or '')}".rstrip())
    if accepted:
        output.say(f"Accepted {counted(len(accepted.parts), 'part' if refs else 'document')} as built.")
    return _warn(synced.problems)


def plan(
    refs: Refs = None,
    tests: Annotated[bool, Option("--tests", help="The code exists: queue the linking and writing of tests.")] = False,
    second_opinion: SecondOpinion = None,
    dry_run: DryRun = False,
    limit: Limit = None,
) -> None:
    """Queue packets for the requirements that are new, changed or failing. Safe to repeat."""
    planned = charter.spec_plan(
        session.ledger(), refs or (), dry_run=dry_run, tests=tests, second_opinion=second_opinion
    )
    steps = sorted(planned.steps, key=lambda step: step.action == "skipped")[: rows(limit) or None]
    if session.json:
        planned.steps = steps
        return output.emit(planned)
    if steps:
        cells = (
            [_styled(step.action), (step.packet or "", "bold"), step.title or step.spec, step.reason] for step in steps
        )
        output.table(["ACTION", "PACKET", "WORK", "WHY"], cells, flexible=[2])
        output.remaining(len(steps), len(planned.steps))
        output.say()
    if queued := [step for step in planned.steps if step.action in ("queued", "updated")]:
        checks = "; ".join(planned.checks) or "none in charter.toml, so the work will be unverified"
        done = "would be queued or updated" if dry_run else "queued or updated"
        output.say(f"{counted(len(queued), 'packet')} {done}. Checks: {output.one_line(checks)}")
        if any(step.reason == "it is unbuilt" for step in queued):
            output.say("If the code exists already, run `charter spec plan --tests`, or `charter spec sync --accept`.")
    else:
        output.say(f"Nothing to queue. {output.clean(planned.hint or '')}".rstrip())
    if planned.claimed:
        output.say(f"Only claimed: {counted(planned.claimed, 'requirement')}. {_FOR_UNTESTED}")
        output.say(_NEXT["claimed"])
    if dry_run:
        output.say("This was a dry run: nothing was written.")
    return _warn(planned.problems)


def trace(
    refs: Refs = None,
    run: Annotated[bool, Option("--run", help="Run the linked tests now. This needs no ledger.")] = False,
    check: Annotated[
        bool, Option("--check", help="Exit with 1 if anything is failing, stale, unsynced or unreadable.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="As --check, and also if a requirement is not built.")] = False,
    acknowledge: Annotated[
        bool, Option("--acknowledge", "--ack", help="Record that the change to each SPEC is harmless.")
    ] = False,
    reason: Reason = "",
    every: Annotated[bool, Option("--all", help="Show every section, with its tests.")] = False,
    limit: Limit = None,
    at: At = None,
) -> None:
    """Show which requirements are built, by the tests that are linked to them."""
    _only_with(reason, acknowledge, "--acknowledge")
    if acknowledge:
        if check or strict or run or at:
            raise BadInput("--acknowledge goes with no other flag but --reason.", "Run it alone.", code="usage")
        return _acknowledge(refs or (), reason)
    if run and at:
        raise BadInput("--run does not go with --at.", "It runs the tests of the files as they are.", code="usage")
    if run:
        progress = None if session.json else lambda text: output.note(output.clean(text))
        traced = charter.spec_run(None, refs or (), actor=session.actor, progress=progress)
    else:
        traced = charter.spec_trace(session.ledger(), refs or (), at=moment(at))
    if session.json:
        traced.documents = traced.documents[: rows(limit) or None]
        output.emit(traced)
    else:
        passing = {"built"} if strict else {"built", "claimed", "unbuilt", "in_progress"} if check else set()
        _print_trace(traced, rows(limit), every=every or (bool(refs) and not passing), passing=passing)
    if ((check or strict) and not traced.ok) or (strict and not traced.all_built):
        raise Exit(1)
    return None


def restore(dry_run: DryRun = False, at: At = None) -> None:
    """Rewrite the spec's files from the ledger. A file with unsynced edits is kept, and the exit status is then 1."""
    files = charter.spec_restore(session.ledger(), at=moment(at), dry_run=dry_run)
    if session.json:
        output.emit(files)
    elif files:
        output.table(["ACTION", "FILE", "NOTE"], ([_styled(each.action), each.path, each.reason] for each in files))
        if dry_run:
            output.say("\nThis was a dry run: nothing was written.")
    else:
        output.say("Nothing to restore: no synced file is missing or different.")
    if any(each.action == "kept" for each in files):
        raise Exit(1)


def _acknowledge(refs: Sequence[str], reason: str) -> None:
    judged = charter.spec_acknowledge(session.ledger(), refs, reason=reason)
    if session.json:
        return output.emit(judged)
    return output.say(f"Acknowledged the change to {output.one_line(', '.join(judged.parts))}.")


def _changes_table(changes: "Sequence[SpecChange]") -> None:
    def lines() -> Iterator[list[Cell]]:
        for change in changes:
            was = change.old_path if change.old_path != change.path else change.old_id
            notes = [change.path, was and f"was {was}", was and change.edited and "edited", change.draft and "draft"]
            yield [_styled(change.change), (change.id, "bold"), ", ".join(note for note in notes if note)]
            for each in change.sections:
                note = f"was #{each.old_section}" if each.old_section else ""
                yield [(f"  {each.change}", _STYLES[each.change]), f"  #{each.section}", note]

    output.table(["CHANGE", "SPEC", "FILE"], lines(), flexible=[2])


def _print_diff(diff: str) -> None:
    if diff:
        output.say()
    for line in diff.split("\n")[:-1]:
        output.say(output.paint(output.clean(line), _DIFF_STYLES.get(line[:1])))


def _print_trace(traced: Trace, limit: int, *, every: bool, passing: set[str]) -> None:
    """Documents in a `passing` state are left out."""
    documents = sorted(traced.documents, key=lambda part: list(traced.counts).index(part.state))
    documents = [part for part in documents if every or part.state not in passing]
    if shown := documents[: limit or None]:
        lines = (line for part in shown for line in _part_lines(part, every))
        output.table(["SPEC", "STATE", "BY", "COMMIT", "NOTE"], lines, flexible=[0, 4])
        output.remaining(len(shown), len(documents))
        output.say()
    if not traced.documents:
        output.say(f"There are no spec documents. {output.clean(traced.hint or '')}")
    else:
        counts = [f"{count:,} {state.replace('_', ' ')}" for state, count in traced.requirements.items() if count]
        output.say(f"Requirements: {', '.join(counts) or 'none'}.")
    parts = [part for each in traced.documents for part in (each, *each.sections)]
    if tested := traced.tested:
        files = f"commit {tested.commit[:8]}" if tested.commit else "uncommitted files"
        output.say(f"The test results are of {files}{', with edits' if tested.commit and tested.edited else ''}.")
    elif any(part.tests for part in parts):
        output.say("No test results are recorded. `charter spec trace --run` runs the linked tests.")
    if traced.documents and traced.hint:
        output.say(output.clean(traced.hint))
    for state, advice in _NEXT.items():
        if traced.requirements[state]:
            output.say(advice)
    if any(part.own_state == "claimed" and not part.draft and not _passed(part) for part in parts):
        output.say(_FOR_UNTESTED)
    if traced.unsynced:
        names = ", ".join(change.id for change in traced.unsynced[:5]) + (", ..." if traced.unsynced[5:] else "")
        output.say(f"Not synced: {output.one_line(names)}. See `charter spec status`.")
    _warn(traced.problems)


def _part_lines(document: "Part", every: bool) -> Iterator[list[Cell]]:
    """A document with one heading over all of its text gets one row for the two."""
    parts = [document, *document.sections]
    if document.own_state is None and sum(each.depth == 1 for each in parts) == 1 and "#" not in document.ref:
        parts = parts[1:]
    top = parts[0]
    for part in parts if every else [top, *_sections_worth_a_row(parts)]:
        indent = "  " * (part.depth - top.depth)
        name: Cell = (document.ref, "bold") if part is top else f"{indent}#{part.ref.rpartition('#')[2]}"
        notes = [f"{counted(_passed(part), 'test')} passed"] if part.own_state == "built" and _passed(part) else []
        notes += [*_notes(part), "draft"] if part is top and part.draft else _notes(part)
        yield [name, *_facts(part), ", ".join(notes)]
        for test in part.tests if every else part.failed_tests[:MAX_FAILED_TESTS]:
            word = "failed" if test in part.failed_tests else "not run" if test in part.tests_not_run else "passed"
            yield ["", "", "", "", (f"{word}: {test}", _STYLES[word])]


def _sections_worth_a_row(parts: "Sequence[Part]") -> "Iterator[Part]":
    """The sections of `parts[0]`, without those inside a part that is the same throughout."""
    looks = {(*_facts(each), *_notes(each)) for each in parts if each.own_state or each is parts[0]}
    if parts[0].state == "failing" or len(looks) > 1:
        starts = [index for index, each in enumerate(parts) if each.depth == parts[0].depth + 1]
        for start, end in pairwise([*starts, len(parts)]):
            yield parts[start]
            yield from _sections_worth_a_row(parts[start:end])


def _facts(part: "Part") -> list[Cell]:
    working = part.state == "in_progress"
    by = ", ".join(part.working) if working else part.packet or ""
    state = "informative" if (part.state, part.basis) == ("built", "informative") else part.state.replace("_", " ")
    return [_styled(state), by, "" if working else (part.commit or "")[:8]]


def _passed(part: "Part") -> int:
    return len(part.tests) - len(part.failed_tests) - len(part.tests_not_run)


def _notes(part: "Part") -> list[str]:
    notes = {
        f"its own text is {part.own_state}".replace("_", " "): part.own_state not in (None, part.state),
        f"{counted(len(part.tests_not_run), 'test')} not run": part.tests_not_run,
        "no test is linked": part.own_state == "claimed" and not part.tests,
        "its tests passed before the work too": part.own_state == "claimed" and _passed(part),
    }
    if part.state in ("built", "claimed"):
        notes |= {
            "unverified": part.packet and not part.verified,
            "recheck failed": part.recheck_holds is False,
            "accepted as built": part.basis == "accepted",
            "change acknowledged": part.basis == "acknowledged",
        }
    return [note for note, applies in notes.items() if applies]


def _only_with(reason: str, flag: bool, name: str) -> None:
    if reason and not flag:
        raise BadInput(f"--reason goes with {name}.", f"Add {name}, or leave the reason out.", code="usage")


def _warn(problems: "Sequence[SpecProblem]") -> None:
    for problem in problems:
        kind = {"broken_link": "Broken link:", "no_results": "No results:"}.get(problem.code, "Not read:")
        output.note(
            f"{output.paint(kind, 'yellow', err=True)} {output.one_line(str(problem)).rstrip('.')}"
            + "." * (not problem.message.endswith("?"))
        )


def _styled(word: str) -> Cell:
    return word, _STYLES[word]
