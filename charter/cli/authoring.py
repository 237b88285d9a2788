"""Commands that add work: `add`, `edit`, `revise` and `import`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charter
from charter import BadInput
from charter.cli import output
from charter.cli.options import Agent, Id, Key, Limit, PacketOptions, rows
from charter.cli.session import session
from charter.presentation import MAX_PACKET_BYTES, STATUSES, read_text
from charter.presentation.labels import place_of

SHOWN_WARNINGS = 10


def add(
    instruction: Annotated[str | None, Argument(metavar="INSTRUCTION", help="What to do; - reads stdin.")] = None,
    *,
    agent: Agent = None,
    options: PacketOptions,
    key: Key = None,
    source: Annotated[
        str | None, Option("--from", metavar="FILE", help="Packets as JSON or JSON Lines; - reads stdin.")
    ] = None,
) -> None:
    """Queue a packet, and print its id. With --from, queue all the packets in a file, or none."""
    fields = options.fields(agent=agent, key=key)
    if source is not None and (instruction is not None or fields):
        raise BadInput("--from takes everything from the file.", "Leave out the instruction and the other options.")
    ledger = session.ledger()
    if source is not None:
        ids = charter.add_from(ledger, source)
    elif instruction is None:
        raise BadInput("Say what to do.", 'As in: charter add "Add JWT auth" --test "pytest -q"')
    else:
        text = read_text("-", MAX_PACKET_BYTES) if instruction == "-" else instruction
        ids = [charter.add(ledger, text, **fields)]
        if (options.test or options.check or options.file or options.directory) and Path.cwd() != ledger.root:
            output.note(f"Checks and paths start from {output.one_line(str(ledger.root))}, not from this folder.")
    if session.json:
        packets = [charter.get_packet(ledger, each) for each in ids]
        output.emit(packets if source is not None else packets[0])
    else:
        output.say("\n".join(ids))


def edit(
    packet: Id,
    text: Annotated[str | None, Argument(metavar="[INSTRUCTION]", help="The same as --instruction.")] = None,
    instruction: Annotated[str | None, Option(metavar="TEXT", help="A new instruction.")] = None,
    *,
    agent: Agent = None,
    options: PacketOptions,
) -> None:
    """Change a packet that is not running or done.

    An option replaces the old value, even if that is a list. To clear one, give an empty value, as in --after ''.
    --check replaces the required checks, and --optional-check the optional ones.
    """
    changes = options.fields(agent=agent)
    if "verification_spec" in changes:
        before = charter.get_packet(session.ledger(), packet).verification_spec
        changes["verification_spec"][:0] = [check for check in before if not options.replaces(check)]
    if instruction is not None or text is not None:
        changes["instruction"] = instruction if instruction is not None else text
    if not changes:
        raise BadInput("Say what to change.", f"As in: charter edit {packet} --priority P0")
    edited = charter.edit(session.ledger(), packet, **changes)
    if session.json:
        output.emit(edited)
        return
    output.say(f"Edited {edited.id}." + (f" Its commands wait: {edited.next_command}" if edited.held_commands else ""))
    held = charter.read(session.ledger(), lambda now: now.offers(edited.id).approve)
    if held and held.subject == "tree" and changes.keys() & {"instruction", "success_criteria", "specs", "after"}:
        output.say("Its held work was done before this edit, and `approve` would land it as it is.")
        output.say(output.paint(f"To have its agent go on: charter retry {edited.id} --keep", "cyan"))


def revise(
    packet: Id,
    note: Annotated[str, Option(metavar="TEXT", help="What should change. It becomes the instruction.")] = "",
    comment: Annotated[
        list[str] | None, Option(metavar="FILE:LINE:TEXT", help="A comment on one line of the work. Repeatable.")
    ] = None,
) -> None:
    """Queue a packet that changes DONE or rejected work, and print its id.

    Its agent gets the work's instruction, checks and diff, your comments, and the reason for a rejection.
    """
    ledger = session.ledger()
    revision = charter.get_packet(ledger, charter.revise(ledger, packet, note=note, comments=comment or ()))
    if session.json:
        return output.emit(revision)
    for each in revision.comments:  # so that a wrong line number is seen at once
        output.note(output.one_line(f"On {place_of(each)}: {each.quote or ''}"))
    return output.say(revision.id)


def import_(
    path: Annotated[str, Argument(metavar="PATH", help="A file, or a folder that has one list of tasks; - is stdin.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be added, and write nothing.")] = False,
    format: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="beads, backlog, taskmaster, ralph, board, github, checklist or csv, if it is not recognised.",
        ),
    ] = None,
    scope: Annotated[
        str | None,
        Option(metavar="NAME", help="A name for this list, so that a later import knows its tasks again."),
    ] = None,
    date_order: Annotated[str | None, Option(metavar="dmy|mdy", help="How to read 03/04/2026 in a CSV file.")] = None,
    limit: Limit = None,
) -> None:
    """Bring in another tool's tasks, all or none. Repeating it adds only what is new.

    Reads beads, Backlog.md, Taskmaster, Ralph, a board, the JSON of `gh issue list`, Markdown checklists and CSV.
    """
    report = charter.import_tasks(
        session.ledger(), path, dry_run=dry_run, format=format, scope=scope, date_order=date_order
    )
    if session.json:
        output.emit(report)
        return
    if dry_run and report.packets:
        shown = report.packets[: rows(limit) or None]
        cells = ([each.source_id, STATUSES[each.phase][0], each.title] for each in shown)
        output.table(["SOURCE ID", "STATUS", "TITLE"], cells, flexible=[2])
        output.remaining(len(shown), report.imported)
        output.say()
    _summarise(report)
    warnings = report.warnings[: SHOWN_WARNINGS if limit is None else limit or None]
    for warning in warnings:
        output.note(f"{output.paint('Warning:', 'yellow', err=True)} {output.one_line(warning)}")
    if hidden := len(report.warnings) - len(warnings):
        output.note(f"... and {hidden:,} more. --limit 0 shows all.")
    if not dry_run and any(packet.phase == "PENDING" for packet in report.packets):
        output.say("\nNext: charter queue")


def _summarise(report: "charter.ImportReport") -> None:
    statuses = Counter[str](STATUSES[packet.phase][0] for packet in report.packets)
    held = sum(packet.phase == "BLOCKED" and bool(packet.held_commands) for packet in report.packets)
    output.fields(
        [
            ("Read", f"{report.read:,} ({report.format})"),
            ("Would import" if report.dry_run else "Imported", _counted(dict(statuses.most_common()))),
            ("Skipped", _counted(report.reasons)),
            ("Links left out", _counted(report.dropped_links) if report.dropped_links else None),
            ("Held", f"{held:,} with commands that wait for `charter approve`; see `charter work`" if held else None),
        ]
    )


def _counted(counts: dict[str, int]) -> str:
    parts = ", ".join(f"{name} {count:,}" for name, count in counts.items())
    return f"{sum(counts.values()):,} ({parts})" if counts else "0"
