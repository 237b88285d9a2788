"""Asking for a revision: which work may have one, and the events that add it."""

from collections.abc import Sequence

from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Comment, PacketCreated, PacketRevised
from charter.events.work import Work
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.state import State
from charter.rules import creation
from charter.rules.ids import draw_packet_ids
from charter.rules.steering import refuse_while_landing
from charter.rules.threads import has_work, thread_of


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
