from collections import Counter
from typing import Annotated

from typer import Argument, Option

import charter
from charter import ImportReport
from charter.cli import output
from charter.cli.options import Limit, rows
from charter.cli.session import session
from charter.presentation.vocabulary import STATUSES

SHOWN_WARNINGS = 10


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


def _summarise(report: ImportReport) -> None:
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
