"""Backlog.md: a folder with one Markdown file for each task."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from charter.events.errors import BadInput
from charter.events.work import Context, Work
from charter.importers import fields as f
from charter.importers.fields import Reading, Record, Standing, Task, split_criteria, time_of
from charter.ledger.inputs import read_text
from charter.rules.validation import MAX_PACKET_BYTES

FOLDERS = ("tasks", "completed", "drafts", "archive/tasks", "archive/drafts")
MAX_YAML_NESTING = 500  # libyaml recurses without a limit of its own

_CONFIGS = ("config.yml", "config.yaml", "../backlog.config.yml")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.S)
_PERSON = re.compile(r"^([ \t]*(?:(?:assignee|reporter):|-)[ \t]*)(@.*|\[[^@\n]*@.*)$", re.M)
_MARKER = re.compile(r"^<!-- (?:SECTION:\w+|AC|DOD|COMMENTS?):(?:BEGIN|END) -->[ \t]*\n?", re.M)
_SUMMARY = re.compile(r"^## Final Summary\s*\n(.*?)(?=^## |\Z)", re.M | re.S)
_USED = "id title status createddate updateddate dependencies parenttaskid subtasks references documentation ordinal"
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # every scalar stays text, so that 4.10 is not 4.1


def is_task(markdown: str) -> bool:
    front = _FRONT_MATTER.match(markdown.replace("\r\n", "\n"))
    return bool(front and all(re.search(f"^{key}:", front[1], re.M) for key in ("id", "status", "created_date")))


def read_backlog(path: Path) -> Reading:
    """`path` is the backlog folder, one of its folders, or one task."""
    path = path.resolve()
    folder = path if path.is_dir() else path.parent
    top = next((folder.parents[each.count("/")] for each in FOLDERS[::-1] if folder.match(each)), folder)
    reading, config = Reading("backlog"), _config(top)
    ranked = []
    for file in _files(path):
        place = f.text(file.relative_to(top).as_posix())
        try:
            front, body = _parts(read_text(file, MAX_PACKET_BYTES))
        except BadInput as error:
            reading.skip(place, "", "unreadable")
            reading.warn(place, error.message.rstrip("."))
            continue
        record = f.record_of(front)
        if place.startswith("archive/"):  # Backlog.md treats these as deleted, and reuses their ids
            reading.skip(place, f.ident(record.get("id")), "archived")
        elif not record:
            reading.skip(place, "", "no front matter")
            reading.warn(place, "it has no front matter, so it is not read as a task")
        else:
            task = _task(front, body, place, config, reading)
            ranked.append((_numbers(f.text(record.get("ordinal"))) or [1 << 62], _numbers(task.id), task))
    for *_, task in sorted(ranked, key=lambda each: each[:2]):
        reading.add(task)
    _spell_out_links(reading.tasks)
    return reading


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder in [path / each for each in FOLDERS if (path / each).is_dir()] or [path]:
        files = (each for each in folder.iterdir() if each.suffix.lower() == ".md" and each.stem.lower() != "readme")
        yield from sorted(filter(Path.is_file, files), key=str)


def _config(top: Path) -> Record:
    for file in (top / name for name in _CONFIGS):
        if file.is_file():
            # Backlog.md reads these line by line, so a fault in another setting does not matter.
            wanted = r"^(?:project_name|statuses):.*(?:\n[ \t\]-].*)*"
            try:
                return f.record_of(_yaml("\n".join(re.findall(wanted, read_text(file, MAX_PACKET_BYTES), re.M))))
            except BadInput as error:
                raise BadInput(f"{file.name}: {error.message}", "Mend `project_name` or `statuses` there.") from None
    return {}


def _parts(markdown: str) -> tuple[Any, str]:
    markdown = markdown.replace("\r\n", "\n")
    if not (front := _FRONT_MATTER.match(markdown)):
        return {}, markdown
    return _yaml(_PERSON.sub(_quoted, front[1])), markdown[front.end() :]


def _quoted(person: re.Match[str]) -> str:
    """YAML reserves `@`, but Backlog.md accepts `assignee: @ada` and `[@ada, @bo]`."""
    if person[2].startswith("@"):
        return person[1] + json.dumps(person[2].strip(), ensure_ascii=False)
    return person[1] + re.sub(r"([\[,]\s*)(@[^,\]\"]*)", r'\1"\2"', person[2])


def _yaml(written: str) -> Any:
    try:
        depth = 0
        # Each level takes one of these characters, so most texts need no second look.
        if "*" in written or sum(map(written.count, "[{-:?")) > MAX_YAML_NESTING:
            for event in yaml.parse(written, _LOADER):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                if depth > MAX_YAML_NESTING // 10 or isinstance(event, yaml.AliasEvent):
                    raise BadInput("the YAML is nested too deeply, or has an alias.")
        return yaml.load(written, _LOADER)
    except (yaml.YAMLError, ValueError) as error:
        line = f" on line {mark.line + 2}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise BadInput(f"the YAML is not valid{line} ({getattr(error, 'problem', 'a bad character')}).") from None


def _task(front: dict[str, Any], body: str, place: str, config: Record, reading: Reading) -> Task:
    front = {key: value for key, value in front.items() if value not in ("null", "~")}
    record = f.record_of(front)
    body, criteria = split_criteria(_MARKER.sub("", body))
    summary = _SUMMARY.search(body)
    standing, status = _standing(f.text(record.get("status")), place, config, reading)
    created = f.text(record.get("createddate"))
    return Task(
        id=f.ident(record.get("id")) or Path(place).stem.partition(" ")[0],
        place=place,
        scope=f.ident(config.get("projectname")).replace("#", "") or "backlog",
        work=Work(
            instruction=f.instruction(record.get("title"), re.sub(r"^## Description *(\n|$)", "", body)),
            title=f.title(record.get("title")),
            labels=f.labels(record.get("labels")),
            priority=f.priority_of(record.get("priority"), reading, place),
            success_criteria=criteria,
            context=Context(
                references=f.texts(record.get("references")) + f.texts(record.get("documentation")),
                notes=f.others(front, _USED),
            ),
        ),
        standing=standing,
        status=status,
        created_at=time_of(created, reading, place, "dmy" if re.fullmatch(r"\d\d\D\d\d\D\d\d", created) else None),
        summary=summary[1].strip() if summary else "",
        after=[*f.idents(record.get("dependencies"))],
        parent=f.ident(record.get("parenttaskid")) or None,
    )


def _standing(status: str, place: str, config: Record, reading: Reading) -> tuple[Standing, str]:
    named = f.standing_named(status)
    if place.startswith("drafts/"):
        return "deferred", "draft"
    if place.startswith("completed/"):
        return "cancelled" if named == "cancelled" else "done", status
    # To Backlog.md the last column is done, but people add such columns as Won't Do after it.
    columns = [each.casefold() for each in f.texts(config.get("statuses"))]
    flow = [each for each in columns if f.standing_named(each) in ("open", "done", None)]
    if flow[-1:] == [status.casefold()] and not (named == "open" and "done" in map(f.standing_named, flow)):
        return "done", status
    if status.casefold() in columns:
        return named or "open", status
    if columns and status and named:
        reading.warn(place, f"the status {status!r} is not in the config, and is read as {named}")
    return f.standing_of(status, reading, place), status


def _numbers(source_id: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]{1,18}", source_id)]


def _canonical(source_id: str) -> tuple[str, str]:
    """The prefix and the number. Case and leading zeros mean nothing."""
    if parts := re.fullmatch(r"(?:(.*)-)?([0-9][0-9.]*)", source_id.casefold()):
        return parts[1] or "", re.sub(r"\b0+(?=[0-9])", "", parts[2])
    return "", source_id.casefold()


def _spell_out_links(tasks: list[Task]) -> None:
    """A change of prefix renames the tasks but not the links to them, so `task-7` may mean BACK-7."""
    holders: dict[tuple[str | None, str], list[Task]] = defaultdict(list)
    for task in tasks:
        prefix, number = _canonical(task.id)
        holders[prefix, number].append(task)
        if prefix != "draft":
            holders[None, number].append(task)

    def meant(name: str) -> list[str]:
        prefix, number = _canonical(name)
        renamed = holders.get((None, number)) if prefix not in ("draft", "doc", "decision", "m") else None
        return [task.id for task in holders.get((prefix, number)) or renamed or ()] or [name]

    for task in tasks:
        task.after = [each for name in task.after for each in dict.fromkeys(meant(str(name)))]
        task.parent = task.parent and meant(str(task.parent))[0]
