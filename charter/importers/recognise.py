"""Telling which tool a file or folder is from, and handing it to that tool's reader."""

import os
import re
from pathlib import Path
from typing import Literal

from charter.events.errors import BadInput
from charter.importers import backlog, ralph, taskmaster
from charter.importers import fields as f
from charter.importers.beads import read_beads
from charter.importers.board import read_board
from charter.importers.checklist import read_checklist
from charter.importers.fields import DateOrder
from charter.importers.github import read_github
from charter.importers.spreadsheet import read_spreadsheet
from charter.importers.tasks import Reading
from charter.ledger.inputs import read_text
from charter.packets.authoring import MAX_FILE_BYTES, json_values

Format = Literal["beads", "backlog", "taskmaster", "ralph", "board", "github", "checklist", "csv"]
Records = list[tuple[str, object]]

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
