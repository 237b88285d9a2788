"""`import`: telling which tool a file or folder is from, and turning what its reader finds into packets."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import BadInput
from charter.events.packets import CommandsHeld, PacketCreated, Phase, PhaseChanged, RecordedVerdict, Source
from charter.importers import backlog, ralph, taskmaster
from charter.importers import fields as f
from charter.importers.beads import read_beads
from charter.importers.board import read_board
from charter.importers.checklist import read_checklist
from charter.importers.fields import DateOrder, Reading, Skip, Standing, Task
from charter.importers.github import read_github
from charter.importers.links import Repeats, TaskLink, find_repeats, link
from charter.importers.spreadsheet import read_spreadsheet
from charter.ledger.core import SHORT_CHARS, Ledger, short_text
from charter.ledger.inputs import choose, read_text
from charter.packets.authoring import MAX_FILE_BYTES, json_values, stored
from charter.packets.views import title_of
from charter.projections.state import State
from charter.rules.creation import Draft, Origin, commands_of, create
from charter.rules.validation import validate_name, validate_work

Format = Literal["beads", "backlog", "taskmaster", "ralph", "board", "github", "checklist", "csv"]
Records = list[tuple[str, object]]

REPEATED = "already imported"
_PHASES: dict[Standing, Phase] = {
    "open": "PENDING",
    "done": "DONE",
    "deferred": "BLOCKED",
    "blocked": "BLOCKED",
    "failed": "FAILED",
    "cancelled": "CANCELLED",
}
_HINT = "Charter reads beads, Backlog.md, Taskmaster, Ralph, a board, `gh issue list --json`, checklists and CSV."
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_USUAL_PLACES: dict[Format, tuple[str, ...]] = {
    "beads": ("issues.jsonl", "beads.jsonl", ".beads/issues.jsonl", ".beads/beads.jsonl"),
    "backlog": ("backlog/tasks/..", ".backlog/tasks/.."),
    "taskmaster": ("tasks.json", "tasks/tasks.json", ".taskmaster/tasks/tasks.json"),
    "ralph": ("prd.json", "scripts/ralph/prd.json"),
    "board": ("packets.json", "shared/packets.json"),
    "checklist": ("tasks.md",),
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


def read_tasks(path: Path | str, root: Path | None, format: Format | None, date_order: DateOrder | None) -> Reading:
    if os.path.isdir(path) and path != "-":
        path = _inside(Path(path), format)
        if path.is_dir():
            return backlog.read_backlog(path)
    if Path(path).suffix.lower() in _WORKBOOKS:
        raise BadInput(f"{path} is a workbook, which Charter does not read.", "Save the sheet as CSV in UTF-8.")
    if Path(path).suffix.lower() == ".db":
        raise BadInput(f"{path} is a database, which Charter does not read.", "For beads: bd export -o issues.jsonl")
    content, label = read_text(path, MAX_FILE_BYTES), "stdin" if path == "-" else str(path)
    if not content.strip():
        raise BadInput(f"{label} is empty.", "Export the tasks again.")
    file = Path(path).resolve() if path != "-" and os.path.isfile(path) else None  # a pipe has no lasting name
    top = root and root.resolve()
    in_checkout = file.relative_to(top).as_posix() if file and top and file.is_relative_to(top) else None
    name = f.ident(in_checkout or file or "stdin").replace("#", "%23")
    format = format or _text_format(content, file)
    values = [] if format in ("backlog", "checklist", "csv") else [*json_values(content, label, floats_as_text=True)]
    try:
        if format == "backlog" and file:
            return backlog.read_backlog(file)
        if format == "checklist":
            reading = read_checklist(content, name, in_checkout)
        elif format == "csv":
            reading = read_spreadsheet(content, name, date_order)
        else:
            return _read_json(values, format, name, file)
        if not reading.tasks and not reading.skips:
            raise BadInput("it has no tasks.", "A task is a row below a header, or a line that starts with `- [ ]`.")
        return reading
    except BadInput as error:
        raise BadInput(f"{label}: {error.message}", error.hint) from None
    except RecursionError:
        raise BadInput(f"{label} is nested too deeply.", "Flatten it.") from None


def _inside(folder: Path, format: Format | None) -> Path:
    """The one list of tasks in a folder, which is the folder itself if that is a backlog."""
    if format == "backlog":
        return next((folder / each for each in _USUAL_PLACES[format] if (folder / each).exists()), folder)
    places = [each for kind, usual in _USUAL_PLACES.items() if format in (None, kind) for each in usual]
    found = [folder / each.removesuffix("/tasks/..") for each in places if (folder / each).exists()]
    if not format and _is_backlog(folder):
        return folder
    if len(found) > 1:
        raise BadInput(f"{folder} has several lists of tasks: {', '.join(map(str, found))}.", "Name one of them.")
    is_beads = format == "beads" or folder.resolve().name == ".beads" or (folder / ".beads").is_dir()
    if not found and is_beads and format in (None, "beads"):
        hint = "Run `bd export -o issues.jsonl`, and import that file."
        raise BadInput(f"{folder} has no JSONL export, and Charter does not read beads' database.", hint)
    if not found:
        raise BadInput(f"{folder} has no tasks in a usual place.", f"Name the file. {_HINT}")
    return found[0]


def _is_backlog(folder: Path) -> bool:
    patterns = [f"{each}/*-[0-9]* - *.md" for each in (".", *backlog.FOLDERS)]
    configured = (
        (folder / "tasks").is_dir() and any(folder.glob("config.y*ml")) and not any(folder.glob("tasks/*.json"))
    )
    return configured or any(any(folder.glob(each)) for each in (*patterns, "tasks/task-[0-9]*.md"))


def _text_format(content: str, file: Path | None) -> Format | None:
    """None for JSON, where only the values tell."""
    suffix = file.suffix.lower() if file else ""
    if suffix in (".csv", ".tsv"):
        return "csv"
    if suffix in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\{\s*["}]|\[\s*(\[\s*)?[{\]])', content):
        return None
    if file and backlog.is_task(content):
        return "backlog"
    if suffix in (".md", ".markdown") or re.search(r"^[ \t]*(?:[-*+]|\d+[.)]) +\[.?\]", content, re.M):
        return "checklist"
    return "csv"


def _read_json(values: list[tuple[int, object]], format: Format | None, name: str, file: Path | None) -> Reading:
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, dict):
        if format in (None, "ralph") and ralph.stories_of(f.record_of(whole)) is not None:
            return ralph.read_ralph(f.record_of(whole), name)
        if format in (None, "taskmaster") and (lists := taskmaster.task_lists(whole)):
            return taskmaster.read_taskmaster(lists, name)
    records = _records(values, "packets", "id")
    match format or _record_format(records):
        case "beads":
            return read_beads(records)
        case "github":
            return read_github(records)
        case "board":
            return read_board(records, _results(file))
        case "taskmaster" if not isinstance(whole, dict) or "title" in whole:
            return taskmaster.read_taskmaster([("master", [value for _, value in records])], name)
        case "ralph" if isinstance(whole, list):
            return ralph.read_ralph({"stories": whole}, name)
    raise BadInput(f"this is not {f'what {format} writes' if format else 'a known kind of task file'}.", _HINT)


def _records(values: list[tuple[int, object]], wrapper: str, id_field: str) -> Records:
    """From JSON Lines, arrays or pages of them, an array under one key, or an object of packets by id."""
    records: Records = []
    for line, value in values:
        value = f.record_of(value).get(wrapper, value) if len(values) == 1 else value
        if isinstance(value, dict) and value and all(key.startswith("wp-") for key in value):
            value = [{id_field: key, **each} if isinstance(each, dict) else each for key, each in value.items()]
        if isinstance(value, list) and all(isinstance(page, list) for page in value):  # `gh api --paginate --slurp`
            value = [each for page in value for each in page]
        if isinstance(value, list):
            records += [(f"record {number}", each) for number, each in enumerate(value, len(records) + 1)]
        else:
            records.append((f"line {line}", value))
    return records


def _record_format(records: Records) -> Format | None:
    keys = {key for _, value in records[:1000] for key in f.record_of(value)}
    if "instruction" in keys or not records:
        return "board"
    if "number" in keys or ("title" in keys and keys & {"body", "state", "url"} and "status" not in keys):
        return "github"
    if "passes" in keys:
        return "ralph"
    if keys & {"subtasks", "teststrategy", "details"}:
        return "taskmaster"
    if {"id", "title"} <= keys:
        return "beads"
    has_beads_header = any(isinstance(each, dict) and {"_schema", "_type"} & each.keys() for _, each in records)
    return "beads" if has_beads_header else None


def _results(packets: Path | None) -> Records:
    if packets is None or not (file := packets.with_name("results.json")).is_file():
        return []
    return _records([*json_values(read_text(file, MAX_FILE_BYTES), file.name)], "results", "packet_id")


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

    def name(other: TaskLink) -> str:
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
            draft.verdict = RecordedVerdict(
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
