"""Threads: a packet, and the revisions that change its finished work."""

from collections.abc import Sequence

from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Comment, PacketCreated, PacketRevised
from charter.events.work import Work
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.state import Selection, State
from charter.rules import creation
from charter.rules.ids import draw_packet_ids
from charter.rules.steering import refuse_while_landing


def thread_of(state: State, packet: PacketState) -> list[PacketState]:
    """The first packet and all revisions, oldest first. A packet that was never revised is alone in its thread."""
    while packet.revises:
        packet = state.packet(packet.revises)
    thread = [packet]
    for member in thread:
        thread += map(state.packet, member.revisions)
    return sorted(thread, key=lambda member: member.seq)


def standing_revisions(packet: PacketState) -> list[str]:
    """Its own revisions, less those that were cancelled."""
    return [each for each in packet.revisions if each not in packet.dropped_revisions]


def has_work(packet: PacketState) -> bool:
    """Whether it was finished, and its work still stands, even if rejected."""
    is_rejected = packet.phase == "CANCELLED" and packet.verdict is not None and packet.verdict.status == "done"
    return packet.phase == "DONE" or (is_rejected and not packet.reverted)


def with_children(state: State, packet: PacketState) -> list[PacketState]:
    """A divided packet's work is that of its children, so they come before it."""
    children = state.packets(Selection(parent=packet.id), "created") if packet.split else ()
    return [*(each for child in children if has_work(child) for each in with_children(state, child)), packet]


def work_so_far(state: State, revision: PacketState) -> list[PacketState]:
    """The finished packets that a revision builds on. For any other packet there are none."""
    members = thread_of(state, revision) if revision.revises else []
    finished = [member for member in members if member.id != revision.id and has_work(member)]
    return [each for member in finished for each in with_children(state, member)]


def built_on(state: State, packet: PacketState) -> list[PacketState]:
    """The landed packets whose work it needs. A divided packet's work is that of its children."""
    names = [*packet.work.after, *(state.children(packet.id) if packet.split else ())]
    others = [*map(state.packet, names), *work_so_far(state, packet)]
    parts = {part.id: part for other in others for part in with_children(state, other)}
    return [each for each in parts.values() if each.settled and each.commit and not each.given_up]


def require_revisable(packet: PacketState) -> None:
    refuse_while_landing(packet)
    if has_work(packet):
        return
    state = "reverted" if packet.reverted else packet.phase
    hint = f"Tell its agent what to change with `charter retry {packet.id} --note '...'`."
    if packet.phase in ACTIVE:
        hint = f"Wait for it, or change it with `charter edit {packet.id}`."
    raise CharterError(f"{packet.id} is {state}, and only finished work can be revised.", hint, code="not_done")


def work_of_revision(revised: Work, instruction: str) -> Work:
    """It answers to the same checks and criteria. The hidden tests have joined the files by now."""
    return replace(revised, instruction=instruction, after=(), parent=None, hidden_blob=None)


def revise(
    state: State, revised: PacketState, draft: creation.Draft, comments: Sequence[Comment], invoked_by: str
) -> tuple[str, list[Event]]:
    """The revision's id, and the events that add it. A draft whose key is in the ledger adds nothing."""
    if draft.key and (known := state.ids_by_key([draft.key])):
        return known[draft.key], []
    require_revisable(revised)
    (revision,) = draw_packet_ids(state, 1, frozenset())
    created = PacketCreated(
        packet=revision,
        phase="PENDING",
        invoked_by=invoked_by,
        work=replace(draft.work, after=_under_way(state, revised)),
        work_blob=draft.work_blob,
        key=draft.key,
        depth=revised.depth,
        revises=revised.id,
        comments=tuple(comments),
    )
    return revision, [created, PacketRevised(packet=revised.id, revision=revision)]


def _under_way(state: State, revised: PacketState) -> tuple[str, ...]:
    """Two revisions at once would edit the same lines. Published work is not settled before it is merged, though."""
    if revised.work.expected_output.type == "pr":
        return ()
    return tuple(member.id for member in thread_of(state, revised) if member.phase in ACTIVE)
