"""From a file's ids to the ledger's: dependencies, parents, and the tasks that an earlier import brought in.

Most ids mean something only in their own list: every Ralph file has a US-001. But files also move, and are replaced
by others of the same name. So a list is known by its name and by its titles, which the packets' keys record.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count

from msgspec import Struct

from charter.events.packets import Phase
from charter.importers.fields import MADE_UP_PREFIX, Reading, Task, digest
from charter.packets.views import title_of
from charter.projections.state import Selection, State
from charter.rules.ids import is_packet_id

MOVED_SHARE = 0.8  # lists under two names are one if this much of the shorter is in the longer
MAX_ANCESTORS = 10  # how far up a task looks for what holds it back
MAX_HOLDERS = 20  # a task waits for all that share the id it names, up to this many

TaskLink = Task | str  # once resolved, a string is the id of a packet in the ledger


class Earlier(Struct, eq=False, gc=False):
    packet: str
    source_id: str
    title: str  # a digest, from the key: `charter edit` may have changed the packet since
    created_at: str
    phase: Phase


class Repeats(Struct):
    found: dict[Task, Earlier] = {}
    keys: dict[Task, str] = {}  # of the others
    same_id: set[Task] = set()  # a board's packets that keep their ids
    lists: dict[str, list[Earlier]] = {}  # by scope


def find_repeats(state: State, reading: Reading, *, exact_scope: bool) -> Repeats:
    """This also sets each task's scope to that of the earlier list that it belongs to, or to a new one."""
    prefix = f"import:{reading.format}:"
    repeats = Repeats(lists=defaultdict(list))
    for packet in state.packets(Selection(key_prefix=prefix), "created"):
        if packet.source and packet.key:
            earlier = Earlier(packet.id, packet.source.id, packet.key[-12:], packet.created_at, packet.phase)
            repeats.lists[packet.source.scope or ""].append(earlier)
    titles = {task: digest(task.work.instruction.strip().partition("\n")[0]) for task in reading.tasks}
    groups = defaultdict(list)
    for task in _posted_before(state, reading.tasks, repeats) if reading.format == "board" else reading.tasks:
        groups[task.scope].append(task)
    for wanted, tasks in groups.items():
        others = {scope: each for scope, each in repeats.lists.items() if scope == wanted or scope not in groups}
        scope, moved = (wanted, False) if exact_scope else _scope(wanted, tasks, titles, others)
        earlier_ones = repeats.lists[scope]
        _match(tasks, titles, earlier_ones, repeats.found, renumbered=reading.format == "checklist", moved=moved)
        uses = Counter(each.source_id for each in earlier_ones)
        for task in tasks:
            task.scope = scope
            if (known := repeats.found.get(task)) and known.title != titles[task]:
                reading.warn(task.place, f"{task.id} has a new title, but its packet {known.packet} is left as it is")
            elif not known:
                uses[task.id] += 1
                repeats.keys[task] = (
                    f"{prefix}{digest(f'{scope} {task.id} {uses[task.id]}'.encode().hex())}:{titles[task]}"
                )
        if scope != wanted:
            fate = "are those imported from" if moved else "are not those imported before, so their scope is"
            if moved or not earlier_ones:
                reading.warn(wanted, f"these tasks {fate} {scope!r}; --scope decides otherwise")
    return repeats


def _posted_before(state: State, tasks: list[Task], repeats: Repeats) -> list[Task]:
    """A board's packet is known by its own id or key. Returns those that are not, since the id is odd or another's."""
    rest, seen = [], set()
    by_key = state.ids_by_key(task.posted.key for task in tasks if task.posted and task.posted.key)
    for task in tasks:
        keyed = by_key.get(task.posted.key or "") if task.posted else None
        packet = state.find_packet(keyed or task.id)
        if packet and (keyed or packet.created_at == task.created_at or title_of(packet.work) == title_of(task.work)):
            repeats.found[task] = Earlier(packet.id, task.id, "", packet.created_at, packet.phase)
        elif is_packet_id(task.id) and not packet and task.id not in seen:
            repeats.same_id.add(task)
        else:
            rest.append(task)
        seen.add(task.id)
    return rest


def _scope(
    wanted: str, tasks: list[Task], titles: dict[Task, str], lists: dict[str, list[Earlier]]
) -> tuple[str, bool]:
    """The scope for these tasks, and whether that is another file's."""
    name, mark, tag = wanted.partition("#")
    namesakes = {}
    for scope, earlier in lists.items():
        if re.fullmatch(rf"{re.escape(name)}( \(\d+\))?{re.escape(mark + tag)}", scope):
            ids, old_titles = {each.source_id for each in earlier}, {each.title for each in earlier}
            born = {(each.source_id, each.created_at) for each in earlier}
            shared = [task for task in tasks if task.id in ids]
            kept = sum(titles[task] in old_titles or (task.id, task.created_at) in born for task in shared)
            if 2 * kept >= len(shared):
                namesakes[scope] = kept
    if any(namesakes.values()):
        return max(namesakes, key=namesakes.__getitem__), False
    own = {(task.id, titles[task]) for task in tasks}
    for scope, earlier in lists.items():
        theirs = {(each.source_id, each.title) for each in earlier}
        enough = max(2, MOVED_SHARE * min(len(own), len(theirs)))
        if scope.partition("#")[2] == tag and (own == theirs or len(own & theirs) >= enough):
            return scope, True
    fresh = (f"{name}{f' ({n})' if n > 1 else ''}{mark}{tag}" for n in count(1))
    return next(scope for scope in fresh if scope in namesakes or scope not in lists), False


def _match(
    tasks: list[Task],
    titles: dict[Task, str],
    earlier: list[Earlier],
    found: dict[Task, Earlier],
    *,
    renumbered: bool,
    moved: bool,
) -> None:
    """Pair tasks with earlier packets one to one, on the strongest evidence first."""

    def pair(some: Iterable[Task], mark: Callable[[str, str, str | None], Hashable]) -> None:
        taken, free = set(found.values()), defaultdict(list)
        for each in reversed(earlier):
            if each not in taken:
                free[mark(each.source_id, each.title, each.created_at)].append(each)
        for task in some if free else ():
            if task not in found and (fitting := free.get(mark(task.id, titles[task], task.created_at))):
                found[task] = fitting.pop()

    pair(tasks, lambda source_id, title, _: (source_id, title))
    pair(tasks, lambda source_id, _, created_at: (source_id, created_at))
    if renumbered:
        pair(tasks, lambda _, title, __: title)
    if not moved:  # only the title changed; with another creation time too, the id was reused
        pair((task for task in tasks if not task.created_at), lambda source_id, *_: source_id)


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

    def earlier(other: TaskLink, task: Task) -> bool:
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
    named: dict[tuple[str, str], list[TaskLink]] = defaultdict(list)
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

    def meant(task: Task, other: TaskLink, kind: str) -> list[TaskLink]:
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


def _implied(tasks: list[Task], reading: Reading) -> dict[Task, list[TaskLink]]:
    """What a family implies for unfinished work: a child waits for what its parent waits for, and then the reverse."""
    steps = reading.format in ("taskmaster", "checklist")  # there, a child is a step of its parent and ends with it
    implied: dict[Task, list[TaskLink]] = defaultdict(list)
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


def _order(starts: Iterable[Task], links: Callable[[Task], Sequence[TaskLink]]) -> dict[Task, int]:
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
