"""Which tasks an earlier import brought in.

Most ids mean something only in their own list: every Ralph file has a US-001. But files also move, and are replaced
by others of the same name. So a list is known by its name and by its titles, which the packets' keys record.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import count

from msgspec import Struct

from charter.events.packets import Phase
from charter.importers.fields import digest
from charter.importers.tasks import Reading, Task
from charter.packets.views import title_of
from charter.projections.state import Selection, State
from charter.rules.ids import is_packet_id

MOVED_SHARE = 0.8  # lists under two names are one if this much of the shorter is in the longer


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
