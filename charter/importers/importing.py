"""One import: read the tasks, leave out those that came before, and add the rest as one command."""

from collections import Counter
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import BadInput
from charter.events.packets import CommandsHeld, PacketCreated, Phase, PhaseChanged, Source, Verdict
from charter.importers.fields import DateOrder
from charter.importers.links import Link, Repeats, find_repeats, link
from charter.importers.recognise import Format, read_tasks
from charter.importers.tasks import Reading, Skip, Standing, Task
from charter.ledger.core import SHORT_CHARS, Ledger, short_text
from charter.ledger.inputs import choose
from charter.packets.authoring import stored
from charter.packets.views import title_of
from charter.projections.state import State
from charter.rules.creation import Draft, Origin, commands_of, create
from charter.rules.validation import validate_name, validate_work

REPEATED = "already imported"

_PHASES: dict[Standing, Phase] = {
    "open": "PENDING",
    "done": "DONE",
    "deferred": "BLOCKED",
    "blocked": "BLOCKED",
    "failed": "FAILED",
    "cancelled": "CANCELLED",
}


class ImportedPacket(Struct):
    id: str | None  # null in a dry run
    source_id: str
    phase: Phase
    title: str
    held_commands: tuple[str, ...] = ()


class ImportReport(Struct, kw_only=True):
    """`read` is `imported` + `skipped`, and `reasons` adds up to `skipped`."""

    format: str
    dry_run: bool
    read: int
    imported: int
    skipped: int
    reasons: dict[str, int]
    dropped_links: dict[str, int]
    warnings: list[str]
    packets: list[ImportedPacket]
    skipped_records: list[Skip]


def import_tasks(
    ledger: Ledger,
    path: Path | str,
    *,
    dry_run: bool = False,
    format: str | None = None,
    scope: str | None = None,
    date_order: str | None = None,
) -> ImportReport:
    """Add another tool's tasks, all or none. `-` is stdin. `scope` names the list in which their ids count."""
    if not dry_run:
        ledger.require_writable()
    reading = read_tasks(
        path,
        ledger.root,
        choose(format, get_args(Format), "--format") if format else None,
        choose(date_order, get_args(DateOrder), "--date-order") if date_order else None,
    )
    read = len(reading.tasks) + len(reading.skips)
    _validate(ledger, reading, str(path), scope)
    repeats = ledger.read(lambda state: find_repeats(state, reading, exact_scope=scope is not None))
    link(reading, repeats)
    tasks = [task for task in reading.tasks if task not in repeats.found]
    for task, earlier in repeats.found.items():
        reading.skips.append(Skip(task.place, task.id, REPEATED, earlier.packet))
        if task.standing in ("done", "cancelled") and earlier.phase == "PENDING":
            reading.warn(task.place, f"{task.id} is now {task.standing}, but its packet {earlier.packet} is queued")
    ids, events = _append(ledger, tasks, _drafts(tasks, reading.format, repeats), dry_run)
    packets = _imported(tasks, ids, events, reading, dry_run)
    return ImportReport(
        format=reading.format,
        dry_run=dry_run,
        read=read,
        imported=len(packets),
        skipped=len(reading.skips),
        reasons=dict(Counter(skip.reason for skip in reading.skips).most_common()),
        dropped_links=dict(reading.dropped_links.most_common()),
        warnings=[*dict.fromkeys(reading.warnings)],
        packets=packets,
        skipped_records=reading.skips,
    )


def _validate(ledger: Ledger, reading: Reading, label: str, scope: str | None) -> None:
    if scope is not None:
        validate_name(scope, "--scope")
    for task in reading.tasks:
        where = f"{label}: {task.place}"
        validate_name(task.id, f"{where}: the id")
        validate_work(task.work, where)
        try:
            ledger.masker.refuse_secrets(task.work.checks())
        except BadInput as error:
            raise BadInput(f"{where}: {error.message}", error.hint) from None
        if scope is not None:
            task.scope = scope.replace("#", "%23") + "".join(task.scope.partition("#")[1:])


def _drafts(tasks: list[Task], tool: str, repeats: Repeats) -> list[Draft]:
    labels = {task: task.id if task in repeats.same_id else f"task {n}" for n, task in enumerate(tasks)}

    def name(other: Link) -> str:
        return labels[other] if isinstance(other, Task) else other

    drafts = []
    for task in tasks:
        phase = _PHASES[task.standing]
        draft = Draft(
            replace(task.work, after=tuple(map(name, task.after)), parent=name(task.parent) if task.parent else None),
            key=repeats.keys.get(task),
            label=labels[task],
            source=Source(tool=tool, id=task.id, scope=task.scope),
            created_at=task.created_at,
            phase=phase,
            reason=f"imported from {tool}" + (f", where it was {task.status[:200]}" if task.status else ""),
            cause="deferred" if phase == "BLOCKED" else None,
        )
        if phase == "DONE":
            unconfirmed = dict.fromkeys(task.work.success_criteria)
            draft.verdict = Verdict(
                status="done", summary=task.summary or "Done before import.", criteria_met=unconfirmed
            )
        if posted := task.posted:
            draft.invoked_by, draft.verdict = posted.invoked_by, posted.verdict or draft.verdict
            draft.reason = posted.reason[:SHORT_CHARS] or draft.reason
            draft.cause = draft.cause and (posted.cause or draft.cause)
            if task in repeats.same_id:
                draft.key, draft.source = posted.key, posted.source
        if draft.verdict and draft.verdict.status == "done":
            draft.verdict = replace(draft.verdict, unverified_reason=f"imported from {tool}, and not checked here")
        drafts.append(draft)
    return drafts


def _append(ledger: Ledger, tasks: list[Task], drafts: list[Draft], dry_run: bool) -> tuple[list[str], list[Event]]:
    config = ledger.config
    trusted = None if config.trust.imported_commands else frozenset(commands_of(config.checks))
    origin = Origin(invoked_by=ledger.actor, trusted=trusted)
    if dry_run:
        return ledger.read(lambda state: create(state, drafts, origin))
    for task, draft in zip(tasks, stored(ledger, drafts), strict=True):
        if verdict := draft.verdict:
            summary, blob = short_text(ledger, verdict.summary)
            if task.posted and task.posted.result_text not in ("", verdict.summary):
                blob = ledger.put(task.posted.result_text)
            draft.verdict = replace(verdict, summary=summary, text_blob=blob)
    ids: list[str] = []

    def decide(state: State) -> list[Event]:
        # Keys settle a race between two imports of one file, but a board's packets may have only their ids.
        if state.taken([draft.label for draft in drafts if draft.label and not draft.key]):
            raise BadInput("Another command has just added some of these packets.", "Import again.")
        ids[:], events = create(state, drafts, origin)
        return events

    events = ledger.transact(decide)
    return ids, events


def _imported(
    tasks: list[Task], ids: list[str], events: list[Event], reading: Reading, dry_run: bool
) -> list[ImportedPacket]:
    """What the events say, since another import may have added some of the tasks meanwhile."""
    made: dict[str, ImportedPacket] = {}
    for event in events:
        if isinstance(event, PacketCreated):
            made[event.packet] = ImportedPacket(
                None if dry_run else event.packet, "", event.phase, title_of(event.work)
            )
        elif isinstance(event, PhaseChanged):
            made[event.packet].phase = event.phase
        elif isinstance(event, CommandsHeld):
            made[event.packet].held_commands = event.commands
    for task, packet_id in zip(tasks, ids, strict=True):
        if packet_id in made and not made[packet_id].source_id:
            made[packet_id].source_id = task.id
        else:
            reading.skips.append(Skip(task.place, task.id, REPEATED, packet_id))
    return [*made.values()]
