"""CSV, as spreadsheets and issue trackers save it."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import get_args

from charter.events.errors import BadInput
from charter.events.work import Complexity, Context, Work
from charter.importers import fields as f
from charter.importers.fields import DateOrder, Reading, Standing, Task, order_of, time_of
from charter.rules.validation import MAX_PACKET_BYTES

MAX_ROWS_ABOVE_HEADER = 50

# The names of each column, best first. Any other column goes to the packet's notes.
_COLUMNS = {
    "title": "instruction title summary taskname tasktitle issuetitle cardname subject task name todo story item",
    "description": "description taskdescription carddescription body details",
    "id": "issuekey key id taskid issueid cardid ticketid ticket number no #",
    "status": "status state taskstatus phase",
    "category": "statuscategory",
    "resolution": "resolution",
    "done": "done completed complete completedat finished",
    "cancelled": "canceled cancelled canceledat cancelledat",
    "archived": "archived archivedat",
    "priority": "priority prio",
    "after": "after dependson dependencies depends blockedby blockedbydependencies predecessors inwardissuelinkblocks",
    "blocks": "blocks blocking blockingdependencies outwardissuelinkblocks",
    "parent": "parentkey parent parentid parenttask parentissue",
    "created": "created createdat createdon createddate createdtime datecreated creationdate createdatutc",
    "criteria": "successcriteria acceptancecriteria criteria criterion customfieldacceptancecriteria",
    "test": "testcommand test",
    "agent": "agent",
    "complexity": "complexity",
    "files": "files",
    "labels": "labels label tags tag",
}
_ALSO_NOTED = ("priority", "complexity", "resolution", "cancelled", "archived", "labels")
_REPEATED = ("after", "blocks", "criteria", "description", "files", "labels")
# A column with such a name may hold anything, so it gives dependencies only if it names other rows.
_PERHAPS_AFTER = re.compile(
    r"(deps?|dependency|dependent(on|upon)|dependsupon|preds?|predecessor|pre|prereqs?|prerequisites?|needs|requires|"
    r"blockers?|follows|wait(s|ing)?(for|on)?|(comes|do|start|starts)after|upstream)(ids?|tasks?)?"
)
_UNRESOLVED = ("", "-", "unresolved", "none", "na", "open", "pending", "tbd")
_NOT_TO_BE_DONE = ("cannotreproduce", "incomplete", "notabug", "worksasdesigned", "knownerror")  # Jira's resolutions
_NAMES = {role: names.split() for role, names in _COLUMNS.items()}

Columns = dict[str, list[int]]  # a tracker repeats a column for each value


def read_spreadsheet(content: str, name: str, date_order: DateOrder | None) -> Reading:
    reading = Reading("csv")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_PACKET_BYTES))
    separator, header_line, header = _find_header(content)
    columns = _columns(header)
    rows = []
    for line, cells in _rows(content, separator, strict=True):
        if any(cells[len(header) :]) and line > header_line:
            raise BadInput(
                f"line {line}: the row has {len(cells)} cells, and the header {len(header)}.",
                f"Put quotes around a text that has {separator!r} in it.",
            )
        if line > header_line and any(cells) and cells != header:
            rows.append((f"line {line}", cells + [""] * (len(header) - len(cells))))
    _find_dependencies(header, columns, [cells for _, cells in rows], reading)
    if "created" in columns:
        date_order = date_order or order_of((place, cells[columns["created"][0]]) for place, cells in rows)
    used = {index for role, indexes in columns.items() if role not in _ALSO_NOTED for index in indexes}
    noted = sorted((label.capitalize() or "Note", n) for n, label in enumerate(header) if n not in used)
    is_titled = f.word(header[columns["title"][0]]) not in ("instruction", *_NAMES["description"])
    aliases: dict[str, list[Task | str]] = defaultdict(list)
    blocked: dict[Task, str] = {}
    other_ids = [index for index, each in enumerate(header) if f.word(each) in _NAMES["id"]]
    for place, cells in rows:
        row = {role: "\n".join(filter(None, (cells[n] for n in indexes))) for role, indexes in columns.items()}
        if cells is rows[-1][1] and _is_total(cells, row):
            reading.skip(place, "", "totals row")
            continue
        notes = f.labelled((label, cells[n]) for label, n in noted)
        task = _task(row, notes, place, name, date_order, reading, is_titled=is_titled)
        if reading.add(task):
            blocked[task] = row.get("blocks", "")
            for alias in {row["title"], *(f.ident(cells[n]) for n in other_ids)}:
                aliases[alias.casefold()].append(task)
    _spell_out_links(reading, aliases, blocked)
    return reading


def _rows(content: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(content, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"line {line}: not valid CSV ({error}).", "Look for a quote that is not closed.") from None


def _find_header(content: str) -> tuple[str, int, list[str]]:
    """The separator under which the header names the most columns, and that header with its line."""
    found = []
    for separator in ",;\t":
        rows: list[tuple[int, list[str]]] = []
        with suppress(BadInput):
            rows += islice(_rows(content[: 1 << 18], separator, strict=False), MAX_ROWS_ABOVE_HEADER)
        if header := _header(rows):
            found.append((separator, *header))
    if not found:
        raise BadInput("no row names a column for the task.", "Add a header row with a Title or Instruction column.")
    return max(found, key=lambda each: (len(_columns(each[2])), -each[1], len(each[2])))


def _header(rows: list[tuple[int, list[str]]]) -> tuple[int, list[str]] | None:
    """A title or `Name, Sprint 4` may stand above the header, and a row below it may have the cells `Task, Done`."""
    best, most, widest_above = None, (0, 0, False), 0
    for line, cells in rows:
        columns, filled = _columns(cells), sum(map(bool, cells))
        is_data = len(columns) < 3 and widest_above >= max(filled, 3)
        if "title" in columns and not is_data and (evidence := (len(columns), len(cells), filled > 1)) > most:
            best, most = (line, cells), evidence
            if filled > 2:
                break
        widest_above = max(widest_above, filled)
    return best


def _columns(header: list[str]) -> Columns:
    labels, columns = [*map(f.word, header)], {}
    for role, names in _NAMES.items():
        if best := next((name for name in names if name in labels), None):
            indexes = [index for index, label in enumerate(labels) if label == best]
            columns[role] = indexes if role in _REPEATED else indexes[:1]
    if "title" not in columns and "description" in columns:
        columns["title"] = columns.pop("description")
    return columns


def _find_dependencies(header: list[str], columns: Columns, rows: list[list[str]], reading: Reading) -> None:
    """Add to `columns` those that name other rows. Only a column's name can say which of the two rows waits."""
    naming = [*columns.get("id", ()), *columns["title"]]
    names = [{f.ident(cells[index]).casefold() for index in naming} for cells in rows]
    known = set().union(*names) - {""}

    def names_other_rows(cell: str, own: set[str]) -> bool:
        readings = ([cell], re.split(r"[,;|\n]", cell), re.split(r"[,;|\s]", cell))
        named = ({f.ident(part).removeprefix("#").casefold() for part in parts} - {""} for parts in readings)
        return any(each and each <= known and each.isdisjoint(own) for each in named)

    taken = {index for indexes in columns.values() for index in indexes}
    for index in (each for each in range(len(header)) if each not in taken):
        filled = [(cells[index], own) for cells, own in zip(rows, names, strict=True) if not _is_empty(cells[index])]
        links = sum(names_other_rows(cell, own) for cell, own in filled)
        is_sometimes_empty = len(filled) < len(rows)  # some task waits for nothing, while all may have, say, points
        if links and _PERHAPS_AFTER.fullmatch(f.word(header[index])):
            columns.setdefault("after", []).append(index)
        elif 2 * links > len(filled) and is_sometimes_empty:
            problem = "it seems to name other rows, but goes to the notes. If they come first, call it `Depends on`"
            reading.warn(f"column {header[index][:60] or index + 1!r}", problem)


def _is_empty(cell: str) -> bool:
    return cell.strip().casefold() in ("", "-", "–", "—", "none", "n/a")


def _is_total(cells: list[str], row: dict[str, str]) -> bool:
    return f.word(next(filter(None, cells))) in ("total", "totals", "grandtotal", "sum") and not row.get("status")


def _task(
    row: dict[str, str],
    notes: str,
    place: str,
    name: str,
    order: DateOrder | None,
    reading: Reading,
    *,
    is_titled: bool,
) -> Task:
    instruction = "\n\n".join(dict.fromkeys(filter(None, (row["title"], row.get("description")))))
    standing, status = _standing(row, reading, place) if instruction else ("open", "")
    complexity: Complexity = next((c for c in get_args(Complexity) if c == row.get("complexity", "").lower()), "medium")
    return Task(
        id=f.ident(row.get("id")) or f.made_up_id(instruction),
        place=place,
        scope=name,
        work=Work(
            instruction=instruction,
            title=f.title(row["title"]) if is_titled and "\n" not in row["title"] else None,
            labels=f.labels(row.get("labels")),
            agent=row.get("agent") or "dev",
            priority=f.priority_of(row.get("priority"), reading, place),
            complexity=complexity,
            success_criteria=f.criteria(row.get("criteria")),
            test_command=row.get("test") or None,
            context=Context(files=f.texts(re.split(r"[,;\n]", row.get("files", ""))), notes=notes),
        ),
        standing=standing,
        status=status,
        created_at=time_of(row.get("created"), reading, place, order),
        after=[*f.texts(row.get("after"))],
        parent=f.ident(row.get("parent")) or None,
    )


def _standing(row: dict[str, str], reading: Reading, place: str) -> tuple[Standing, str]:
    """A tracker can resolve, cancel or archive a task and leave its status as it was."""
    status, resolution = row.get("status", ""), row.get("resolution", "")
    if f.standing_named(resolution) == "cancelled" or f.word(resolution) in _NOT_TO_BE_DONE:
        return "cancelled", resolution
    if _is_ticked(row.get("cancelled", "")):
        return "cancelled", status or "cancelled"
    resolved = f.standing_named(resolution) == "done"
    if resolved and f.standing_named(status) != "cancelled" and f.word(status) != "reopened":
        return "done", f"resolved as {resolution}"
    standing, status = _stated_standing(row, reading, place)
    if standing == "open" and f.word(resolution) not in _UNRESOLVED:
        reading.warn(place, f"the task is open but has the resolution {resolution[:60]!r}, so it is deferred")
        return "deferred", f"resolved as {resolution}"
    if standing == "open" and _is_ticked(row.get("archived", "")):
        reading.warn(place, "the task is archived, so it is deferred")
        return "deferred", "archived"
    return standing, status


def _stated_standing(row: dict[str, str], reading: Reading, place: str) -> tuple[Standing, str]:
    done, status = row.get("done", ""), row.get("status", "")
    if f.standing_named(status) is None and row.get("category"):  # Jira sorts a team's own statuses into three
        return f.standing_of(row["category"], reading, place), status
    if _is_ticked(done) and f.standing_named(status) != "cancelled":
        return "done", status or "done"
    if not status and not re.fullmatch(r"[nN-]|\d\d?%|0", done):
        status = done
    return f.standing_of(status, reading, place), status


def _is_ticked(cell: str) -> bool:
    """A column such as Done or Archived has a tick, a word, a share or the date when it happened."""
    is_date = bool(re.search(r"\d\D+\d+\D+\d|\d \w{3,9},? \d{4}|\w{3,9} \d\d?,? \d{4}", cell[:100]))
    return is_date or cell.lower() in ("1", "y", "100%") or f.standing_named(cell) == "done"


def _spell_out_links(reading: Reading, aliases: dict[str, list[Task | str]], blocked: dict[Task, str]) -> None:
    """A cell names tasks by id or by title, with commas, semicolons, line breaks or spaces between them."""
    ids = {task.id.casefold(): task for task in reading.tasks}

    def meant(words: str, separators: tuple[str, ...] = (r"\n", r"[,;|]", r"\s+")) -> list[Task | str]:
        for name in (f.ident(words), f.ident(words).removeprefix("#")):
            if name.casefold() in ids:
                return [name]
            if name and name.casefold() in aliases:
                return aliases[name.casefold()]
        if _is_empty(words):
            return []
        if not separators or (len(separators) == 1 and ids.keys().isdisjoint(words.casefold().split())):
            return [f.ident(words)]
        return [link for part in re.split(separators[0], words) for link in meant(part, separators[1:])]

    for task in reading.tasks:
        task.after = [link for words in task.after for link in meant(str(words))]
        task.parent = next(iter(meant(str(task.parent or ""), ())), None)
    for task, words in blocked.items():
        for link in meant(words) if words else ():
            if waiting := link if isinstance(link, Task) else ids.get(link.casefold()):
                waiting.after.append(task)
            else:
                reading.dropped_links["dangling"] += 1
