"""Taking some packets to a branch: which others must come with them, and which may not come at all."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from charter.events.errors import CharterError
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.threads import thread_of, with_children

Why = Literal["named", "accepted", "thread", "part", "dependency", "overlap"]
_OF_THE_SAME_WORK: tuple[Why, ...] = ("thread", "part")


class Need(Struct, frozen=True):
    """A packet that must come, and how it is tied to the one that needs it."""

    packet: PacketState
    why: Why
    needed_by: str | None = None
    is_extra: bool = False  # it is other work than the person named


def needs(state: State, roots: Iterable[Need], is_there: Callable[[PacketState], bool]) -> list[Need]:
    """The roots, their threads, their parts, and all that those depend on and the branch lacks."""
    found: dict[str, Need] = {}
    waiting = list(roots)
    while waiting:
        need = waiting.pop(next((index for index, each in enumerate(waiting) if not each.is_extra), 0))
        if need.packet.id in found or (need.why == "dependency" and is_there(need.packet)):
            continue
        found[need.packet.id] = need
        for packet, why in _ties(state, need.packet):
            waiting.append(Need(packet, why, need.packet.id, need.is_extra or why not in _OF_THE_SAME_WORK))
    return list(found.values())


def _ties(state: State, packet: PacketState) -> Iterator[tuple[PacketState, Why]]:
    """Work that was reverted, or cancelled before it landed, left nothing to bring."""
    thread = thread_of(state, packet)
    rejected_parts = [part for each in thread if each.phase == "CANCELLED" for part in with_children(state, each)]
    groups: dict[Why, Iterable[PacketState]] = {
        "thread": [*thread, *rejected_parts],
        "part": with_children(state, packet),
        "dependency": map(state.packet, packet.work.after),
    }
    for why, others in groups.items():
        yield from ((other, why) for other in others if other.phase != "CANCELLED" or other.is_on_target)


def refusal(need: Need) -> CharterError | None:
    """Why this packet cannot be taken."""
    packet = need.packet
    name = f"{need.needed_by} needs {packet.id}, which" if need.needed_by else packet.id
    if packet.rejected_on_target:
        hint = f"First `charter revise {packet.id}`, or `charter cancel {packet.id}` with --revert or --keep."
        return CharterError(f"{name} is rejected.", hint, code="rejected")
    if packet.published:
        return CharterError(f"{name} is out for review as {packet.published}.", "Merge that instead.", code="not_done")
    if packet.phase != "DONE" and not packet.is_on_target:
        hint = "Run it to its end, or cancel it." if need.needed_by else "Only finished work can be taken."
        return CharterError(f"{name} is {'reverted' if packet.reverted else packet.phase}.", hint, code="not_done")
    return None
