"""Taskmaster: tasks.json, with its tasks at the top or under tags."""

from collections import defaultdict
from collections.abc import Mapping

from charter.events.work import Complexity, Context, Work
from charter.importers import fields as f
from charter.importers.fields import Reading, Task, time_of

_USED = (
    "id title description details teststrategy status dependencies subtasks acceptancecriteria createdat updatedat "
    "parentid parenttaskid expansionprompt recommendedsubtasks"
)
_COMPLEXITIES: dict[str, Complexity] = {
    **dict.fromkeys(["1", "2", "3", "4", "simple", "low"], "simple"),
    **dict.fromkeys(["8", "9", "10", "complex", "very-complex", "high"], "complex"),
}


def task_lists(document: Mapping[str, object]) -> list[tuple[str, list[object]]]:
    """Each tag with its tasks. Untagged tasks are in `master`, which is where Taskmaster moves them."""
    tags = f.record_of(document).get("tags")
    holders = [("master", document), *document.items(), *(tags.items() if isinstance(tags, dict) else ())]
    lists = [(f.ident(tag), f.record_of(holder).get("tasks")) for tag, holder in holders]
    return [(tag, tasks) for tag, tasks in lists if isinstance(tasks, list)]


def read_taskmaster(lists: list[tuple[str, list[object]]], name: str) -> Reading:
    reading = Reading("taskmaster")
    for tag, values in lists:
        first = len(reading.tasks)
        for number, value in enumerate(values, 1):
            _add(value, f"{tag}, task {number}", f"{name}#{tag}", None, reading)
        _spell_out_dependencies(reading.tasks[first:])
    return reading


def _add(value: object, place: str, scope: str, parent: Task | None, reading: Reading) -> None:
    written = value if isinstance(value, dict) else {"title": value}
    record = f.record_of(written)
    instruction = f.instruction(
        record.get("title"),
        record.get("description"),
        ("Details", record.get("details")),
        ("Test strategy", record.get("teststrategy")),  # prose, never a command
    )
    own, status = f.ident(record.get("id")) or f.made_up_id(instruction), f.text(record.get("status"))
    task = Task(
        id=f"{parent.id}.{own}" if parent and not own.startswith((f"{parent.id}.", f"{parent.id}-")) else own,
        place=place,
        scope=scope,
        work=Work(
            instruction=instruction,
            title=f.title(record.get("title")),
            labels=f.labels(record.get("labels") or record.get("tags")),
            priority=f.priority_of(record.get("priority"), reading, place, parent.work.priority if parent else "P1"),
            complexity=_COMPLEXITIES.get(f.ident(record.get("complexity")).lower(), "medium"),
            success_criteria=f.criteria(record.get("acceptancecriteria")),
            context=Context(notes=f.others(written, _USED)),
        ),
        standing=f.standing_of(status, reading, place),
        status=status,
        created_at=time_of(record.get("createdat"), reading, place) or (parent.created_at if parent else None),
        after=[*f.idents(record.get("dependencies"))],
        parent=parent,
    )
    reading.add(task)
    for number, subtask in enumerate(f.items(record.get("subtasks")), 1):
        _add(subtask, f"{place}, subtask {number}", scope, task, reading)


def _spell_out_dependencies(tasks: list[Task]) -> None:
    """To a subtask, `2` is its sibling if there is one, and otherwise task 2. `42.1` may mean `42-1`."""
    named = defaultdict(list)
    for task in tasks:
        named[task.id].append(task)

    def meant(task: Task, name: str) -> str:
        parent = task.parent.id if isinstance(task.parent, Task) else None
        siblings = [f"{parent}.{name}", f"{parent}-{name}"] if parent else []
        choices = [*siblings, name, name.replace("-", "."), name.replace(".", "-")]
        if siblings and siblings[0] == task.id and name == parent:
            return task.id
        return next((each for each in choices if named.get(each, [task]) != [task]), name)

    for task in tasks:
        task.after = [meant(task, str(name)) for name in task.after]
