"""Claims: who may take a packet, and whose attempt is current."""

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Owner, PacketClaimed, PhaseChanged
from charter.events.work import Check, PinnedSettings
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.state import Selection, State
from charter.rules.creation import HELD_REASON

ACTOR = "charter"  # of the events that no person typed


class Fenced(CharterError):
    """The attempt is no longer current, so it may record no outcome and land nothing."""

    code = "not_current"

    def __init__(self, packet: PacketState) -> None:
        super().__init__(f"{packet.id} is {packet.phase} ({packet.reason}), and no longer this attempt's.")
        self.packet = packet.id


class ChangedMeanwhile(CharterError):
    """Someone else changed the packet between reading it and writing."""

    code = "changed_meanwhile"

    def __init__(self, packet_id: str) -> None:
        super().__init__(f"{packet_id} was changed by someone else at the same moment.", "Try again.")


def require_unchanged(state: State, seen: PacketState) -> None:
    if state.packet(seen.id).last_seq != seen.last_seq:
        raise ChangedMeanwhile(seen.id)


def fence(state: State, packet_id: str, run: str) -> PacketState:
    """The packet, if this run still holds its claim."""
    packet = state.packet(packet_id)
    if packet.phase not in CLAIMED or packet.owner is None or packet.owner.run != run:
        raise Fenced(packet)
    return packet


def claimed_by_hand(packet: PacketState) -> bool:
    return packet.owner is not None and packet.owner.run is None


def has_expired(packet: PacketState, now: str) -> bool:
    return packet.owner is not None and packet.owner.expires_at is not None and packet.owner.expires_at <= now


def is_planning(packet: PacketState) -> bool:
    """Whether a split packet still awaits the architect's plan."""
    return packet.split and not packet.divided


def children_are_done(state: State, packet: PacketState) -> bool:
    if packet.cause != "children":
        return False
    return all(child.settled or packet.goes_on_without(child) for child in state.packets(Selection(parent=packet.id)))


def require_ready(state: State, packet: PacketState) -> None:
    if packet.phase != "PENDING":
        holder = f", claimed by {packet.owner.name}" if packet.owner else ""
        raise CharterError(f"{packet.id} is {packet.phase}{holder}.", f"See `charter show {packet.id}`.")
    if waiting := state.waiting_for(packet):
        names = ", ".join(f"{each.id} ({each.phase})" for each in waiting[:10])
        raise CharterError(f"{packet.id} waits for {names}.", "Finish that first.", code="not_ready")


def claim(state: State, seen: PacketState, owner: Owner, policy: PinnedSettings) -> list[Event]:
    """Take a packet as it was seen. One that is already under way keeps the settings that it was accepted with."""
    require_unchanged(state, seen)
    pinned = seen.policy if seen.owner or (seen.phase == "VERIFYING" and seen.crashes) else None
    events: list[Event] = [PacketClaimed(packet=seen.id, owner=owner, policy=pinned or policy)]
    if seen.phase == "PENDING":
        require_ready(state, seen)
        events.append(PhaseChanged(packet=seen.id, phase="ACCEPTED", reason=f"claimed by {owner.name}"))
    elif seen.cause == "children":
        if not children_are_done(state, seen):
            raise ChangedMeanwhile(seen.id)
        events.append(PhaseChanged(packet=seen.id, phase="VERIFYING", reason="its children are done"))
    return events


def take_by_hand(state: State, seen: PacketState, owner: Owner, policy: PinnedSettings, actor: str) -> list[Event]:
    """Take an idle packet for a report, whatever it waits for."""
    if seen.owner:
        return claim(state, seen, owner, policy)
    require_unchanged(state, seen)
    events: list[Event] = []
    if seen.phase != "PENDING":
        events.append(PhaseChanged(packet=seen.id, phase="PENDING", reason=f"reopened by {actor}"))
    accepted = PhaseChanged(packet=seen.id, phase="ACCEPTED", reason=f"claimed by {actor}")
    return [*events, PacketClaimed(packet=seen.id, owner=owner, policy=policy), accepted]


def held_back(packet: PacketState) -> list[Event]:
    """A packet with held commands is never left PENDING, where a run would take it."""
    if not packet.held:
        return []
    return [PhaseChanged(packet=packet.id, phase="BLOCKED", cause="commands", reason=HELD_REASON)]


def all_checks(packet: PacketState) -> tuple[Check, ...]:
    """Its own, and the project's as they were when it was claimed."""
    return (*packet.work.checks(), *(packet.policy.checks if packet.policy else ()))
