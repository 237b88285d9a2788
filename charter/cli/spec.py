from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import charter
from charter import BadInput, Trace
from charter.cli import output
from charter.cli.options import At, Limit, Reason, complete_specs, moment, rows
from charter.cli.output import Cell
from charter.cli.session import session
from charter.presentation.sentences import counted

if TYPE_CHECKING:
    from charter.presentation.result_types import Part, Problem, SpecChange

Refs = Annotated[
    list[str] | None,
    Argument(metavar="[SPEC]...", help="Only these, by id or path. By default, all.", autocompletion=complete_specs),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and write nothing.")]

_STYLES = {
    **dict.fromkeys(["added", "built", "queued", "written"], "green"),
    **dict.fromkeys(["changed", "updated", "withdrawn", "kept"], "yellow"),
    **dict.fromkeys(["renamed", "in progress"], "cyan"),
    **dict.fromkeys(["removed", "stale", "deleted"], "red"),
    **dict.fromkeys(["skipped", "unbuilt"], "dim"),
}
_URGENCY = ("stale", "in_progress", "unbuilt", "built")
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


def plan(refs: Refs = None, dry_run: DryRun = False, limit: Limit = None) -> None:
    """Queue one packet for each document that is new, or has changed since it was built. Safe to repeat.

    For a spec that is built already, run `charter spec sync --accept` first.
    """
    planned = charter.spec_plan(session.ledger(), refs or (), dry_run=dry_run)
    steps = sorted(planned.steps, key=lambda step: step.action == "skipped")[: rows(limit) or None]
    if session.json:
        planned.steps = steps
        return output.emit(planned)
    if steps:
        cells = ([_styled(step.action), step.spec, (step.packet or "", "bold"), step.reason] for step in steps)
        output.table(["ACTION", "SPEC", "PACKET", "WHY"], cells, flexible=[3])
        output.remaining(len(steps), len(planned.steps))
        output.say()
    if count := sum(step.action in ("queued", "updated") for step in planned.steps):
        checks = "; ".join(planned.checks) or "none in charter.toml, so the work will be unverified"
        done = "would be queued or updated" if dry_run else "queued or updated"
        output.say(f"{counted(count, 'packet')} {done}. Checks: {output.one_line(checks)}")
        if _any_never_built(planned):
            output.say("If the unbuilt ones exist already, run `charter spec sync --accept` and plan again.")
    else:
        output.say(f"Nothing to queue. {output.clean(planned.hint or '')}".rstrip())
    if dry_run:
        output.say("This was a dry run: nothing was written.")
    return _warn(planned.problems)


def _any_never_built(planned: "charter.SpecPlan") -> bool:
    queued = {step.spec for step in planned.steps if step.action in ("queued", "updated")}
    documents = charter.spec_trace(session.ledger()).documents
    once_built = {each.ref for each in documents if any(part.basis for part in (each, *each.sections))}
    return bool(queued - once_built)


def trace(
    refs: Refs = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 if anything is stale, unsynced or unreadable.")] = False,
    acknowledge: Annotated[
        bool, Option("--acknowledge", "--ack", help="Record that the change to each SPEC is harmless.")
    ] = False,
    reason: Reason = "",
    every: Annotated[bool, Option("--all", help="Show every section, even where all are alike.")] = False,
    limit: Limit = None,
    at: At = None,
) -> None:
    """Show each document and section as unbuilt, in progress, built or stale."""
    _only_with(reason, acknowledge, "--acknowledge")
    if acknowledge:
        if check or at:
            raise BadInput("--acknowledge does not go with --check or --at.", "Run it alone.", code="usage")
        return _acknowledge(refs or (), reason)
    traced = charter.spec_trace(session.ledger(), refs or (), at=moment(at))
    if session.json:
        traced.documents = traced.documents[: rows(limit) or None]
        output.emit(traced)
    else:
        _print_trace(traced, rows(limit), every=every or bool(refs), check=check)
    if check and not traced.ok:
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


def _print_trace(traced: Trace, limit: int, *, every: bool, check: bool) -> None:
    documents = sorted(traced.documents, key=lambda part: _URGENCY.index(part.state))
    if check:
        documents = [part for part in documents if any(each.state == "stale" for each in (part, *part.sections))]
    if shown := documents[: limit or None]:
        lines = (line for part in shown for line in _part_lines(part, every))
        output.table(["SPEC", "STATE", "BY", "COMMIT", "NOTE"], lines, flexible=[0])
        output.remaining(len(shown), len(documents))
        output.say()
    counts = [f"{count:,} {state.replace('_', ' ')}" for state, count in traced.counts.items() if count]
    output.say(f"{', '.join(counts)}." if counts else f"There are no spec documents. {output.clean(traced.hint or '')}")
    if traced.counts["stale"]:
        output.say("`charter spec plan` queues the work. For a harmless change: `charter spec trace --ack SPEC`.")
    if traced.unsynced:
        names = ", ".join(change.id for change in traced.unsynced[:5]) + (", ..." if traced.unsynced[5:] else "")
        output.say(f"Not synced: {output.one_line(names)}. See `charter spec status`.")
    _warn(traced.problems)


def _part_lines(document: "Part", every: bool) -> Iterator[list[Cell]]:
    notes = [*_notes(document), "draft"] if document.draft else _notes(document)
    yield [(document.ref, "bold"), *_facts(document), ", ".join(notes)]
    for part in document.sections if every else _sections_worth_a_row([document, *document.sections]):
        yield [f"{'  ' * part.depth}#{part.ref.rpartition('#')[2]}", *_facts(part), ", ".join(_notes(part))]


def _sections_worth_a_row(parts: "Sequence[Part]") -> "Iterator[Part]":
    """The sections of `parts[0]`, without those inside a part that is the same throughout."""
    if any((_facts(each), _notes(each)) != (_facts(parts[0]), _notes(parts[0])) for each in parts):
        starts = [index for index, each in enumerate(parts) if each.depth == parts[0].depth + 1]
        for start, end in pairwise([*starts, len(parts)]):
            yield parts[start]
            yield from _sections_worth_a_row(parts[start:end])


def _facts(part: "Part") -> list[Cell]:
    working = part.state == "in_progress"
    by = ", ".join(part.working) if working else part.packet or ""
    return [_styled(part.state.replace("_", " ")), by, "" if working else (part.commit or "")[:8]]


def _notes(part: "Part") -> list[str]:
    if part.state != "built":
        return []
    notes = []
    if part.packet:
        notes.append("verified" if part.verified else "unverified")
    if part.recheck_holds is False:
        notes.append("recheck failed")
    if part.basis == "accepted":
        notes.append("accepted as built")
    if part.basis == "acknowledged":
        notes.append("change acknowledged")
    return notes


def _only_with(reason: str, flag: bool, name: str) -> None:
    if reason and not flag:
        raise BadInput(f"--reason goes with {name}.", f"Add {name}, or leave the reason out.", code="usage")


def _warn(problems: "Sequence[Problem]") -> None:
    for problem in problems:
        output.note(f"{output.paint('Not read:', 'yellow', err=True)} {output.one_line(str(problem))}.")


def _styled(word: str) -> Cell:
    return word, _STYLES[word]
