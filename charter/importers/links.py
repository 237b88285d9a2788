"""Dependencies and parents: from a file's ids to links that the ledger accepts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from charter.importers.fields import MADE_UP_PREFIX
from charter.importers.repeats import Repeats
from charter.importers.tasks import Reading, Task

MAX_ANCESTORS = 10  # how far up a task looks for what holds it back
MAX_HOLDERS = 20  # a task waits for all that share the id it names, up to this many

Link = Task | str  # once resolved, a string is the id of a packet in the ledger


def run_in_stages(stages: Iterable[Sequence[Task]]) -> None:
    """Make each open task wait for the open tasks of the stage before its own."""
    before: list[Task] = []
    for stage in stages:
        if waiting := [task for task in stage if task.standing == "open"]:
            for task in waiting:
                task.after += before
            before = waiting


def link(reading: Reading, repeats: Repeats) -> None:
    """Leave each new task with links to new tasks and to packets only, and with no cycle."""
    tasks = [task for task in reading.tasks if task not in repeats.found]
    _resolve(tasks, reading, repeats)
    order = _order(tasks, lambda task: [task.parent] if task.parent else [])
    for task in tasks:
        if isinstance(task.parent, Task) and order[task.parent] >= order[task]:
            _drop(reading, task, "parent", task.parent.id, "cycle", "would close a cycle")
            task.parent = None
    implied = _implied(tasks, reading) if reading.format != "board" else {}
    # The second walk keeps the order of the first, except where a stated link needs another.
    order = _order(_order(tasks, lambda task: [*task.after, *implied.get(task, ())]), lambda task: task.after)

    def earlier(other: Link, task: Task) -> bool:
        return isinstance(other, str) or order[other] < order[task]

    for task in tasks:
        for other in task.after:
            if isinstance(other, Task) and not earlier(other, task):
                _drop(reading, task, "dependency", other.id, "cycle", "would close a cycle")
            elif isinstance(other, Task) and (task.standing, other.standing) == ("open", "cancelled"):
                reading.warn(task.place, f"{task.id} waits for {other.id}, which is cancelled")
        task.after = [each for each in dict.fromkeys([*task.after, *implied.get(task, ())]) if earlier(each, task)]


def _drop(reading: Reading, task: Task, kind: str, name: str, reason: str, problem: str) -> None:
    reading.dropped_links[reason] += 1
    if task.standing not in ("done", "cancelled"):
        reading.warn(task.place, f"the {kind} {name[:60]!r} of {task.id} {problem}, and is left out")


def _resolve(tasks: list[Task], reading: Reading, repeats: Repeats) -> None:
    named: dict[tuple[str, str], list[Link]] = defaultdict(list)
    for task in reading.tasks:
        named[task.scope, task.id.casefold()].append(task)
    for holders in named.values():
        if isinstance(first := holders[0], Task) and holders[1:] and not first.id.startswith(MADE_UP_PREFIX):
            places = ", ".join(each.place for each in holders[1:4] if isinstance(each, Task))
            reading.warn(first.place, f"the id {first.id!r} is also at {places}; each is a packet of its own")
    for scope, earlier in repeats.lists.items():
        for each in earlier:
            named.setdefault((scope, each.source_id.casefold()), [each.packet])
    skipped = {skip.source_id.casefold() for skip in reading.skips if skip.source_id}
    present = set(reading.tasks)

    def meant(task: Task, other: Link, kind: str) -> list[Link]:
        name = other.id if isinstance(other, Task) else other
        holders = named.get((task.scope, name.casefold()), []) if isinstance(other, str) else [other]
        if len(holders) > MAX_HOLDERS:
            _drop(reading, task, kind, name, "ambiguous", f"fits {len(holders):,} tasks")
            return []
        holders = [each for each in holders if isinstance(each, str) or each in present]
        if not holders and name.casefold() in skipped:
            _drop(reading, task, kind, name, "to a skipped record", "was skipped")
        elif not holders:
            _drop(reading, task, kind, name, "dangling", "is not there")
        elif holders[1:]:
            holders = [each for each in holders if each is not task]
        return [
            repeats.found[each].packet if isinstance(each, Task) and each in repeats.found else each for each in holders
        ]

    for task in tasks:
        task.after = [each for other in task.after for each in meant(task, other, "dependency")]
        task.parent = next(iter(meant(task, task.parent, "parent")), None) if task.parent else None


def _implied(tasks: list[Task], reading: Reading) -> dict[Task, list[Link]]:
    """What a family implies for unfinished work: a child waits for what its parent waits for, and then the reverse."""
    steps = reading.format in ("taskmaster", "checklist")  # there, a child is a step of its parent and ends with it
    implied: dict[Task, list[Link]] = defaultdict(list)
    stated = {task: task.standing for task in tasks}
    for task in tasks:
        ancestor = task.parent
        for _ in range(MAX_ANCESTORS if task.standing not in ("done", "cancelled") else 0):
            if not isinstance(ancestor, Task):
                break
            standing = stated[ancestor]
            if task.standing == "open" and standing != "open" and (steps or ancestor.status.startswith("deferred")):
                task.standing = "cancelled" if standing == "cancelled" else "deferred"
                task.status = f"part of {ancestor.id}, which is {standing}"
            if standing != "done":
                implied[task] += [each for each in ancestor.after if isinstance(each, str) or each.standing != "done"]
            ancestor = ancestor.parent
    parents = {}
    for task in tasks:
        if isinstance(task.parent, Task) and task.standing == task.parent.standing == "open":
            parents[task.parent] = True
            if reading.format != "beads":  # it has edges for this, and offers a parent that has none
                implied[task.parent].append(task)
    for parent in parents if reading.format == "beads" else ():
        if not any(isinstance(each, Task) and each.parent is parent for each in parent.after):
            reading.warn(parent.place, f"{parent.id} has open children and, as in beads, does not wait for them")
    return implied


def _order(starts: Iterable[Task], links: Callable[[Task], Sequence[Link]]) -> dict[Task, int]:
    """Number tasks so that each comes after those it links to. Only a link that closes a cycle points forwards."""
    order: dict[Task, int] = {}
    for start in starts:
        path = {} if start in order else {start: iter(links(start))}
        while path:
            following = next(path[next(reversed(path))], None)
            if following is None:
                order[path.popitem()[0]] = len(order)
            elif isinstance(following, Task) and following not in order and following not in path:
                path[following] = iter(links(following))
    return order
