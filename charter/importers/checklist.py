"""Markdown checklists, such as the tasks.md of spec-kit, Kiro and OpenSpec."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from textwrap import dedent

from markdown_it import MarkdownIt
from msgspec import Struct

from charter.events.errors import BadInput
from charter.events.work import Context, Work
from charter.importers import fields as f
from charter.importers.fields import Reading, Standing, Task
from charter.importers.links import run_in_stages

MAX_LIST_DEPTH = 40
MAX_STAGE_TASKS = 50  # each task waits for the whole stage before it, so the links grow as its square

# A letter or digit is no mark: spec-kit's own notes have an item that starts with [P].
_BOX = re.compile(r"\[([xX]|\W?)\ufe0f?\](?:\*?\s+|\*?$|(?<=\[[ xX]\])(?![(\[:]))")
_ID = re.compile(r"\**\[?(T\d+[a-zA-Z]?(?:\.\d+)*|[A-Z]{2,10}-\d+(?:\.\d+)*|\d+(?:\.\d+)+[a-z]?|\d+(?=\.\**\s))\]?")
_SPEC_KIT_ID = re.compile(r"T\d+[a-zA-Z]?(?:\.\d+)*")
_NUMBER = re.compile(r"\d+(?:\.\d+)*[a-z]?")
_DEPENDS = re.compile(r"\bdepends(?: on)?\W{1,4}((?:(?:T\d+[a-z]?|and|[-–,&\s]))+)", re.I)
_LOOKS_LIKE_A_TASK = re.compile(r"[\s#]*[-*+] ?\[[ xX]\](?!\()")
_MARKS: dict[str, Standing] = {"": "open", " ": "open", "/": "open", **dict.fromkeys("xX✓✔✅", "done")}


class Checkbox(Struct):
    start: int
    end: int
    body: int  # the line after its first paragraph
    mark: str
    title: str
    headings: tuple[str, ...]
    parent: "Checkbox | None"
    children: "list[Checkbox]" = []


def read_checklist(markdown: str, name: str, file: str | None) -> Reading:
    """`file` is the checklist's path in the checkout, if an agent can find it there."""
    reading, lines = Reading("checklist"), re.split(r"\r\n|\r|\n", markdown)
    tasks: dict[int, Task] = {}
    stages: list[list[Task]] = []
    parallel_under = None
    for item in _items(markdown):
        place, (source_id, title) = f"line {item.start + 1}", _id_and_title(item.title)
        parallel = bool(re.match(r"(\[[^]]{1,20}\] *){0,3}\[P\]", title))
        instruction = f.instruction(title.replace("[P]", "", 1) if parallel else title, _details(item, lines))
        if item.mark not in _MARKS:  # `[-]` is cancelled to some tools and in progress to others
            reading.warn(place, f"the mark [{item.mark}] is ambiguous, so the task is deferred")
        task = tasks[item.start] = Task(
            id=source_id or f.made_up_id(instruction),
            place=place,
            scope=name,
            work=Work(
                instruction=instruction,
                context=Context(files=f.texts(file), notes=f.labelled([("Under", " > ".join(item.headings))])),
            ),
            standing=_MARKS.get(item.mark, "deferred"),
            status=f"[{item.mark}]" if item.mark.strip() else "",
            parent=tasks[item.parent.start] if item.parent else None,
        )
        if reading.add(task) and not item.parent:
            if not (parallel and parallel_under == item.headings and len(stages[-1]) < MAX_STAGE_TASKS):
                stages.append([])
            stages[-1].append(task)
            parallel_under = item.headings if parallel else None
    if unread := [n for n, line in enumerate(lines) if n not in tasks and _LOOKS_LIKE_A_TASK.match(line)]:
        reading.warn(f"line {unread[0] + 1}", f"a box in code, HTML or running text is no task ({len(unread)} in all)")
    if spec_kit := {task.id: n for n, task in enumerate(reading.tasks) if _SPEC_KIT_ID.fullmatch(task.id)}:
        for task in reading.tasks:
            task.after = [*_named_dependencies(task, reading.tasks, spec_kit)]
        run_in_stages(stages)
    else:
        _follow_numbers([task for task in reading.tasks if _NUMBER.fullmatch(task.id)])
    return reading


def _follow_numbers(tasks: list[Task]) -> None:
    """Task 2.1 is part of task 2, indented or not, and the unfinished parts of one task run in order."""
    by_number: dict[str, Task] = {}
    unfinished: dict[Task | str | None, list[Task]] = defaultdict(list)
    for task in tasks:
        task.parent = by_number.get(task.id.rpartition(".")[0], task.parent)
        by_number[task.id] = task
        if task.standing != "done":
            unfinished[task.parent].append(task)
    for siblings in unfinished.values():
        for before, task in pairwise(siblings):
            task.after.append(before)


def _id_and_title(words: str) -> tuple[str | None, str]:
    """From `T001 Title`, `**T001**: Title`, `**1.2 Title**` and the like."""
    found = _ID.match(words)
    gap = found and re.match(r"(\*\*)?[.:]?(\*\*)?(\s+([-–—] )?|(?=\[))", words[found.end() :])
    if not found or not gap:
        return None, words
    title = words[found.end() + gap.end() :]
    return found[1], title.replace("**", "", 1) if words.startswith("**") and "**" not in gap[0] else title


def _items(markdown: str) -> list[Checkbox]:
    # An indented checklist is not code to the person who typed it.
    parser = MarkdownIt("commonmark", {"maxNesting": 4 * MAX_LIST_DEPTH}).disable(["code", "inline"])
    tokens = parser.parse(markdown)
    items: list[Checkbox] = []
    headings: dict[str, str] = {}
    around: list[Checkbox | None] = [None]  # for each open list item, the nearest one with a box
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and len(around) == 1:
            headings = {tag: words for tag, words in headings.items() if tag < token.tag}
            headings[token.tag] = tokens[index + 1].content[:200]
        elif token.type == "list_item_close":
            around.pop()
        elif token.type == "list_item_open" and token.map:
            if len(around) > MAX_LIST_DEPTH:
                raise BadInput(f"line {token.map[0] + 1}: lists may be nested {MAX_LIST_DEPTH} deep.", "Flatten it.")
            item, first = around[-1], tokens[index + 2]
            if first.type == "inline" and first.map and (box := _BOX.match(first.content)):
                start, end = token.map
                item = Checkbox(
                    start, end, first.map[1], box[1], first.content[box.end() :], (*headings.values(),), item
                )
                items.append(item)
                if item.parent:
                    item.parent.children.append(item)
            around.append(item)
    return items


def _details(item: Checkbox, lines: list[str]) -> str:
    """What stands under an item, but for the items there that are tasks themselves."""
    starts = [item.body, *(child.end for child in item.children)]
    ends = [*(child.start for child in item.children), item.end]
    return dedent("\n".join(line for start, end in zip(starts, ends, strict=True) for line in lines[start:end]))


def _named_dependencies(task: Task, tasks: list[Task], positions: dict[str, int]) -> Iterator[Task | str]:
    """As in `(depends on T012, T014-T016)`."""
    for phrase in _DEPENDS.findall(task.work.instruction):
        for first, last in re.findall(r"(T\d+[a-zA-Z]?)(?: ?[-–] ?(T\d+[a-zA-Z]?))?", phrase):
            if first in positions and last in positions:
                yield from (each for each in tasks[positions[first] : positions[last] + 1] if each is not task)
            else:
                yield from filter(None, (first, last))
