"""Threads: a packet, and the revisions that change its finished work."""

from charter.projections.packets import PacketState
from charter.projections.state import Selection, State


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
    return [*(each for child in children if child.phase == "DONE" for each in with_children(state, child)), packet]


def work_so_far(state: State, revision: PacketState) -> list[PacketState]:
    """The finished packets that a revision builds on. For any other packet there are none."""
    members = thread_of(state, revision) if revision.revises else []
    finished = [member for member in members if member.id != revision.id and has_work(member)]
    return [each for member in finished for each in with_children(state, member)]
