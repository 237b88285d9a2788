"""What a person does to a packet: cancel, retry and approve."""

from collections.abc import Iterable, Sequence

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import (
    RELEASED_BY_APPROVAL,
    PacketApproved,
    PacketKept,
    PacketRetried,
    PacketRevised,
    PhaseChanged,
)
from charter.projections.packets import CLAIMED, PacketState, approver
from charter.projections.state import Selection, State
from charter.rules.attempts import children_are_done, held_back
from charter.rules.creation import drop_plan


def refuse_while_landing(packet: PacketState) -> None:
    if packet.landing:
        raise CharterError(
            f"{packet.id} is landing on {packet.landing.target} at this moment.",
            "Try again in a moment. If its runner died, `charter doctor` settles the landing.",
            code="landing",
        )


def require_as_seen(seen: PacketState, now: PacketState) -> None:
    """A person decided on `seen`. Their decision does not carry over to another state."""
    if _as_shown(seen) != _as_shown(now):
        raise CharterError(
            f"{now.id} changed after you looked at it, so nothing was done.", f"Read `charter show {now.id}` again."
        )


def _as_shown(packet: PacketState) -> tuple[object, ...]:
    """Work under way moves on every few seconds, and is the same work until it stops."""
    if packet.phase in CLAIMED:
        return (packet.work,)
    return packet.work, packet.history, packet.held, packet.verdict, packet.recheck_holds, packet.published


def cancel(
    state: State, packet: PacketState, reason: str, *, withdrawn: bool = False, rejects: bool = False
) -> list[Event]:
    """A divided packet's children are its work, and go with it. Finished ones do if it is DONE, or with `rejects`."""
    refuse_while_landing(packet)
    events = [] if packet.phase == "CANCELLED" else _cancel_alone(state, packet, reason, withdrawn=withdrawn)
    for child in _children(state, packet):
        if child.phase != "DONE" or packet.phase == "DONE" or rejects:
            events += cancel(state, child, f"so was its parent, {packet.id}")
    return events


def _cancel_alone(state: State, packet: PacketState, reason: str, *, withdrawn: bool) -> list[Event]:
    verb = "rejected" if packet.phase == "DONE" else "cancelled"
    reason = f"{verb}: {reason}" if reason else verb
    coming = tuple(each for each in packet.answers if state.packet(each).phase != "DONE")
    cancelled = PhaseChanged(
        packet=packet.id, phase="CANCELLED", reason=reason, withdrawn=withdrawn, answered_by=coming
    )
    events = [*drop_plan(state, packet, reason), cancelled]
    if packet.revises:
        events.append(PacketRevised(packet=packet.revises, revision=packet.id, dropped=True))
    return events


def _children(state: State, packet: PacketState) -> Iterable[PacketState]:
    return state.packets(Selection(parent=packet.id)) if packet.split else ()


def landed_parts(state: State, packet: PacketState) -> list[PacketState]:
    """Those of it and its children that landed a commit, the latest first."""
    parts = [each for each in (packet, *_children(state, packet)) if each.has_landed]
    return sorted(parts, key=lambda each: -each.commit_seq)


def reject_and_keep(state: State, packet: PacketState, reason: str) -> list[Event]:
    if not (parts := [each for each in landed_parts(state, packet) if each.is_on_target]):
        raise CharterError(f"{packet.id} has no commit on the target to keep.", "Cancel it without --keep.")
    kept = [PacketKept(packet=each.id, reason=reason) for each in parts if not each.kept]
    return [*cancel(state, packet, reason, rejects=True), *kept]


def retry(packet: PacketState, note: str, note_blob: str | None, *, keep: bool, checks_only: bool) -> list[Event]:
    refuse_while_landing(packet)
    if packet.phase not in ("FAILED", "BLOCKED", "CANCELLED"):
        hint = f"`charter cancel {packet.id}` comes first." if packet.phase != "PENDING" else "It is queued already."
        raise CharterError(f"{packet.id} is {packet.phase}; only stopped work can be retried.", hint)
    if packet.is_on_target:  # a second commit would hide the first from `land` and from a revert
        raise CharterError(
            f"The work of {packet.id} is still on {packet.landed_on}, so it cannot be done again.",
            f"Change it with `charter revise {packet.id}`, or first run `charter cancel {packet.id} --revert`.",
        )
    if packet.revises and packet.published and packet.pull_request and packet.pull_request.state == "open":
        raise CharterError(
            f"The work of {packet.id} is still in its pull request, so it cannot be done again.",
            f"Change it with `charter revise {packet.id}`.",
        )
    if packet.held and (checks_only or packet.cause == "commands"):
        raise CharterError(
            f"{packet.id} has commands that wait for approval.",
            f"Read them with `charter show {packet.id}`, then `charter approve {packet.id}` or edit them.",
        )
    if (keep or checks_only) and not packet.worked:
        raise CharterError(f"{packet.id} has no recorded edits.", f"Run `charter retry {packet.id}` alone.")
    retried = PacketRetried(packet=packet.id, note=note, note_blob=note_blob, checks_only=checks_only)
    if checks_only:
        if packet.phase == "CANCELLED":
            raise CharterError(f"{packet.id} is CANCELLED, so it cannot only be checked.", "Use --keep.")
        return [retried, PhaseChanged(packet=packet.id, phase="VERIFYING", reason="checks run again", crashes=0)]
    if packet.cancelled_children and not keep:
        _refuse_to_strand(packet)
        return [retried]  # it stays BLOCKED, and waits only for its other children
    reason = "retried, with its edits" if keep else "retried"
    queued = PhaseChanged(packet=packet.id, phase="PENDING", reason=reason, fix_iteration=0, crashes=0, keep=keep)
    events = [retried, queued, *held_back(packet)]
    if packet.revises and packet.phase == "CANCELLED":
        events.append(PacketRevised(packet=packet.revises, revision=packet.id))
    return events


def _refuse_to_strand(parent: PacketState) -> None:
    if parent.stranded_children:
        child = parent.stranded_children[0]
        raise CharterError(
            f"{parent.id} cannot go on yet: its child {child} waits for one that is cancelled.",
            f"Run `charter cancel {child}` too, or change what it waits for with `charter edit {child} --after`.",
        )


def approval(state: State, packet: PacketState, reason: str, *, second: bool = False) -> PacketApproved:
    """What approving this packet would approve, exactly."""
    if second:
        if packet.cause != "disagreement" or not packet.second:
            raise CharterError(f"No second agent's work waits to be chosen for {packet.id}.", "Leave out --second.")
        return PacketApproved(
            packet=packet.id,
            subject="tree",
            base_tree=packet.second.base_tree,
            tree=packet.second.tree,
            reason=reason,
            second=True,
        )
    if packet.phase == "DONE":
        tree = packet.verdict.tree if packet.verdict else None
        recorded = state.request(packet.verdict_request).recorded if packet.verdict_request else None
        base_tree = recorded.base_tree if recorded else None
        return PacketApproved(packet=packet.id, subject="work", base_tree=base_tree, tree=tree, reason=reason)
    if packet.held:
        return PacketApproved(packet=packet.id, subject="commands", commands=packet.held, reason=reason)
    if packet.cause in RELEASED_BY_APPROVAL and packet.worked and (recorded := state.request(packet.worked).recorded):
        return PacketApproved(
            packet=packet.id, subject="tree", base_tree=recorded.base_tree, tree=recorded.tree, reason=reason
        )
    raise CharterError(
        f"{packet.id} is {packet.phase}, and nothing of it waits for approval.", f"See `charter show {packet.id}`."
    )


def approve(state: State, approved: PacketApproved, by: str) -> list[Event]:
    """Record an approval, unless what it names has changed since the person saw it. A sign-off is recorded once."""
    packet = state.packet(approved.packet)
    now = approval(state, packet, approved.reason, second=approved.second)
    if _what(now) != _what(approved):
        raise CharterError(
            f"{packet.id} changed while you were approving it.", f"Read `charter show {packet.id}` again."
        )
    if packet.cause == "commands":
        return [approved, PhaseChanged(packet=packet.id, phase="PENDING", reason="commands approved")]
    if approved.subject == "tree":
        reason = "the second agent's work was taken" if approved.second else "approved"
        return [approved, PhaseChanged(packet=packet.id, phase="VERIFYING", reason=reason)]
    signer = approver(approved) if approved.signature else by
    return [] if approved.subject == "work" and signer == packet.signed_off_by and not packet.lost else [approved]


def _what(approved: PacketApproved) -> tuple[object, ...]:
    return approved.subject, approved.commands, approved.base_tree, approved.tree


def freed_by(state: State, names: Sequence[str]) -> list[PacketState]:
    """The packets that waited for these, and now wait for nothing or only for each other."""
    freed: dict[str, PacketState] = {}
    ahead = [state.packet(each) for each in names]
    for packet in ahead:
        parent = state.find_packet(packet.work.parent) if packet.work.parent else None
        if parent and children_are_done(state, parent):
            freed[parent.id] = parent
        for other in state.dependants(packet.id):
            is_free = other.phase == "PENDING" and all(each.id in freed for each in state.waiting_for(other))
            if is_free and other.id not in freed:
                freed[other.id] = other
                ahead.append(other)
    return list(freed.values())
