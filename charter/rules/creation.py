"""Creating and editing packets: keys, dependencies, and commands that must wait for a person."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.packets import (
    Cause,
    CommandsHeld,
    PacketCreated,
    PacketEdited,
    Phase,
    PhaseChanged,
    RecordedVerdict,
    ResultRecorded,
    Source,
)
from charter.events.requests import RequestClosed
from charter.events.work import Check, Work
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.state import State
from charter.rules.ids import draw_packet_ids, is_packet_id, resolve

MAX_DEPTH = 5
CYCLE_ENDS = 4  # of a long cycle, an error names this many packets at each end
HELD_REASON = "its commands wait for approval"


class Draft(Struct, gc=False):
    """A packet to be. In `work.after` and `work.parent` it may name another draft of its batch by `label` or `key`."""

    work: Work
    work_blob: str | None = None
    key: str | None = None  # a draft whose key is already in the ledger adds nothing
    label: str | None = None  # kept as the packet's id if it has that form and is free
    invoked_by: str | None = None
    split: bool = False
    hidden: str | None = None  # a folder of hidden tests, still to be stored
    # The rest is for imports.
    source: Source | None = None
    created_at: str | None = None
    phase: Phase = "PENDING"
    reason: str = ""
    cause: Cause | None = None
    verdict: RecordedVerdict | None = None


class Origin(Struct, kw_only=True):
    """Who is adding. `trusted` lists the commands that need no approval; None means that all are trusted."""

    invoked_by: str
    trusted: frozenset[str] | None = None
    parent: PacketState | None = None  # the packet whose agent is adding


def commands_of(checks: Iterable[Check]) -> tuple[str, ...]:
    """Checks as a person approves them. The same words do something else in another folder."""
    found = ((check.cwd, command) for check in checks for command in (check.command, check.fix) if command)
    return tuple(dict.fromkeys(f"(in {cwd}) {command}" if cwd else command for cwd, command in found))


def create(state: State, drafts: Sequence[Draft], origin: Origin) -> tuple[list[str], list[Event]]:
    """Each draft's id, and the events that add those that are new."""
    depth = origin.parent.depth + 1 if origin.parent else 0
    if depth > MAX_DEPTH:
        raise CharterError(f"Follow-ups may go {MAX_DEPTH} deep, and this is deeper.", "Ask a person.", code="too_deep")
    ids, fresh, local = _assign_ids(state, drafts)
    works: dict[str, Work] = {}
    events: list[Event] = []
    for packet_id, draft in fresh.items():
        work = replace(draft.work, parent=origin.parent.id) if origin.parent else draft.work
        if work.after or work.parent:
            work = works[packet_id] = _linked(state, work, local)
        events.append(
            PacketCreated(
                packet=packet_id,
                phase=draft.phase,
                invoked_by=origin.invoked_by if origin.parent else draft.invoked_by or origin.invoked_by,
                work=work,
                work_blob=draft.work_blob,
                reason=draft.reason,
                cause=draft.cause,
                key=draft.key,
                source=draft.source,
                created_at=draft.created_at,
                depth=depth,
                split=draft.split,
            )
        )
        if draft.verdict:
            events.append(ResultRecorded(packet=packet_id, verdict=replace(draft.verdict, verified=False)))
        if origin.trusted is not None and (held := _untrusted(work, origin.trusted)):
            events.append(CommandsHeld(packet=packet_id, commands=held))
            if draft.phase == "PENDING":
                events.append(PhaseChanged(packet=packet_id, phase="BLOCKED", cause="commands", reason=HELD_REASON))
    if works:
        names = {packet_id: fresh[packet_id].label or fresh[packet_id].key or packet_id for packet_id in works}
        _refuse_cycles(works, lambda each: works[each].after if each in works else (), names)
        _refuse_cycles(works, lambda each: _parent(works.get(each)), names)
    return ids, events


def _assign_ids(state: State, drafts: Sequence[Draft]) -> tuple[list[str], dict[str, Draft], dict[str, str]]:
    """Each draft's id, the new drafts by their ids, and the id for each key and label."""
    if not [draft for draft in drafts if draft.key or draft.label]:
        ids = draw_packet_ids(state, len(drafts))
        return ids, dict(zip(ids, drafts, strict=True)), {}
    keys = [draft.key for draft in drafts if draft.key]
    by_key = state.ids_by_key(keys) if keys else {}
    labels = [draft.label for draft in drafts if draft.label]
    if len(set(labels)) < len(labels):
        repeated = next(label for label, count in Counter(labels).items() if count > 1)
        raise BadInput(f"Two packets have the id {repeated!r}.", "Give each its own.")
    wanted = [label for label in labels if is_packet_id(label)]
    free = frozenset(wanted) - state.taken(wanted) if wanted else frozenset()
    drawn = draw_packet_ids(state, len(drafts), free)
    ids, fresh = [], {}
    for draft, packet_id in zip(drafts, drawn, strict=True):
        if draft.key in by_key:
            ids.append(by_key[draft.key or ""])
            continue
        if draft.label and draft.label in free:
            packet_id = draft.label
        if draft.key:
            by_key[draft.key] = packet_id
        ids.append(packet_id)
        fresh[packet_id] = draft
    local = {name: each for draft, each in zip(drafts, ids, strict=True) for name in (draft.key, draft.label) if name}
    return ids, fresh, local


def _linked(state: State, work: Work, local: Mapping[str, str]) -> Work:
    def find(name: str, field: str) -> str:
        if name in local:
            return local[name]
        try:
            return resolve(state, name, ("wp-",))
        except BadInput as error:
            raise BadInput(f"{field}: {error.message}", error.hint, code=error.code) from None

    after = tuple(dict.fromkeys(find(name, "after") for name in work.after))
    return replace(work, after=after, parent=work.parent and find(work.parent, "parent"))


def _parent(work: Work | None) -> tuple[str, ...]:
    return (work.parent,) if work and work.parent else ()


def _untrusted(work: Work, trusted: Iterable[str]) -> tuple[str, ...]:
    return tuple(command for command in commands_of(work.checks()) if command not in trusted)


def find_cycle(starts: Iterable[str], edges: Callable[[str], Sequence[str]]) -> list[str] | None:
    """A path that returns to its first node, if there is one. Iterative, since a chain can be 100,000 long."""
    finished: set[str] = set()
    for start in starts:
        path = {} if start in finished else {start: iter(edges(start))}
        while path:
            node = next(reversed(path))
            following = next(path[node], None)
            if following is None:
                finished.add(path.popitem()[0])
            elif following in path:
                nodes = list(path)
                return [*nodes[nodes.index(following) :], following]
            elif following not in finished:
                path[following] = iter(edges(following))
    return None


def _refuse_cycles(starts: Iterable[str], edges: Callable[[str], Sequence[str]], names: Mapping[str, str]) -> None:
    if cycle := find_cycle(starts, edges):
        steps = [names.get(each, each) for each in cycle]
        if (left_out := len(steps) - 2 * CYCLE_ENDS) > 1:
            steps = [*steps[:CYCLE_ENDS], f"({left_out:,} more)", *steps[-CYCLE_ENDS:]]
        raise BadInput(f"That would close a cycle: {' -> '.join(steps)}.", "Remove one of those links.", code="cycle")


def edit(state: State, packet: PacketState, work: Work, work_blob: str | None, trusted: frozenset[str]) -> list[Event]:
    """`trusted` is the project's own commands."""
    if packet.phase in CLAIMED or packet.phase == "DONE":
        way = f"Wait, or run `charter cancel {packet.id}` first"
        if packet.phase == "DONE":
            way = f"Ask for changes with `charter revise {packet.id}`"
        if packet.owner and packet.owner.run is None:
            way = f"Run `charter claim {packet.id} --release` first"
        raise CharterError(f"{packet.id} is {packet.phase}, so it cannot be edited.", f"{way}.")
    work = _linked(state, work, {})
    if (work, work_blob) == (packet.work, packet.work_blob):
        return []

    def work_of(each: str) -> Work:
        return work if each == packet.id else state.packet(each).work

    if work.after != packet.work.after:
        _refuse_cycles([packet.id], lambda each: work_of(each).after, {})
    _refuse_cycles([packet.id], lambda each: _parent(work_of(each)), {})
    events: list[Event] = [PacketEdited(packet=packet.id, work=work, work_blob=work_blob)]
    events += drop_plan(state, packet, "the packet was edited")
    if packet.distrusted:
        already = set(commands_of(packet.work.checks())) - set(packet.held)
        held = _untrusted(work, trusted | already)
        if held != packet.held:
            events.append(CommandsHeld(packet=packet.id, commands=held))
        if held and packet.phase == "PENDING":
            events.append(PhaseChanged(packet=packet.id, phase="BLOCKED", cause="commands", reason=HELD_REASON))
        elif not held and packet.cause == "commands":
            events.append(PhaseChanged(packet=packet.id, phase="PENDING", reason="no command is held any more"))
    return events


def drop_plan(state: State, packet: PacketState, reason: str) -> list[Event]:
    """Cancel the packet's request, if one is planned or running."""
    if packet.request and state.request(packet.request).status in ("planned", "running"):
        return [RequestClosed(packet=packet.id, request=packet.request, status="cancelled", reason=reason)]
    return []
