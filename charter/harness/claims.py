"""Claims by an agent or a person who is already at work. They have no process, so they expire."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from charter.events.envelope import Event, timestamp
from charter.events.errors import CharterError
from charter.events.packets import Owner
from charter.events.work import PinnedSettings
from charter.git.repository import open_git
from charter.harness.checkout import (
    Checkout,
    checkout_at,
    require_accepted_settings,
    require_recorded_checkout,
    why_not_here,
)
from charter.harness.prompt import planning_events, prepare_request
from charter.ledger.config import Config
from charter.ledger.core import Ledger
from charter.packets.queries import first_ready, get_packet, get_request
from charter.packets.views import Packet, RequestInFull
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts
from charter.rules.attempts import ACTOR
from charter.rules.ids import packet_named, request_named


def pinned_settings(ledger: Ledger, config: Config | None = None) -> PinnedSettings:
    """Those that a claim pins, so that the packet's agent cannot weaken them."""
    config = config or ledger.config
    ledger.masker.refuse_secrets(config.checks)
    return PinnedSettings(
        checks=config.checks,
        protected=config.protected,
        trust_agent_commands=config.trust.agent_commands,
        reviewer=config.reviewer,
        prove=config.prove,
        second_opinion=config.second_opinion,
    )


def owner_by_hand(name: str, packet: PacketState) -> Owner:
    expires = datetime.now(UTC) + timedelta(minutes=packet.work.timeout_minutes)
    return Owner(name=name, expires_at=timestamp(expires))


def claim(ledger: Ledger, packet_id: str | None = None, *, agent: str | None = None) -> RequestInFull:
    """Claim a packet, by default the first ready one, and return its request with the prompt."""
    ledger.require_writable()
    release_expired(ledger)
    require_recorded_checkout(ledger)
    require_accepted_settings(ledger, git := open_git(ledger.location))
    wanted = None if packet_id is None or packet_id.lower() == "next" else packet_id

    def pick(state: State) -> PacketState:
        packet = packet_named(state, wanted) if wanted else state.packet(first_ready(state, agent))
        attempts.require_ready(state, packet)
        return packet

    def ready_ones() -> Iterator[PacketState]:
        for name in ledger.read(lambda state: state.packet_ids(Selection(ready=True, agent=agent))):
            yield ledger.read(partial(State.packet, packet_id=name))

    while True:
        with suppress(attempts.ChangedMeanwhile):
            packet = ledger.read(pick)
            if refusal := why_not_here(ledger, git, packet):
                others = (each for each in ready_ones() if not why_not_here(ledger, git, each))
                if wanted or not (other := next(others, None)):
                    raise refusal
                packet = other
            return get_request(ledger, hand_out(ledger, packet, ledger.actor))


def hand_out(ledger: Ledger, packet: PacketState, owner: str, workspace: Checkout | None = None) -> str:
    """Give `owner` the packet and its next request, for work in the checkout."""
    workspace = workspace or Checkout(ledger, open_git(ledger.location), packet)
    planned, policy = prepare_request(ledger, packet, workspace.directory), pinned_settings(ledger)
    prepared = workspace.prepared(planned.request)

    def decide(state: State) -> list[Event]:
        claimed = attempts.claim(state, packet, owner_by_hand(owner, packet), policy)
        return [*claimed, *planning_events(state, planned), prepared]

    ledger.transact(decide)
    return planned.request


def release(ledger: Ledger, packet_id: str | None = None) -> Packet:
    """Give a claim back, by default the actor's only one. The edits stay, and no attempt is spent."""
    ledger.require_writable()

    def pick(state: State) -> PacketState:
        if packet_id is None:
            own = [each for each in claimed_by_hand(state) if each.owner and each.owner.name == ledger.actor]
            if len(own) != 1:
                raise CharterError(f"{ledger.actor} has {len(own)} claims.", "Name one: `charter claim ID --release`.")
            return own[0]
        is_request = packet_id.lower().startswith("rq-")
        packet = state.packet(request_named(state, packet_id).packet) if is_request else packet_named(state, packet_id)
        if not attempts.claimed_by_hand(packet):
            hint = (
                f"`charter cancel {packet.id}` stops a run's work." if packet.owner else "There is nothing to release."
            )
            raise CharterError(f"{packet.id} is {packet.phase}, and not claimed by hand.", hint)
        return packet

    packet = ledger.read(pick)
    record_edits(ledger, packet)

    def decide(state: State) -> list[Event]:
        now = state.packet(packet.id)
        if now.owner != packet.owner:
            raise attempts.ChangedMeanwhile(packet.id)
        return _interrupt(state, now, f"released by {ledger.actor}")

    ledger.transact(decide)
    return get_packet(ledger, packet.id)


def _interrupt(state: State, packet: PacketState, reason: str) -> list[Event]:
    from charter.rules.phases import interrupt  # it brings in the outcome's rules, which `claim` would wait for

    return interrupt(state, packet, reason)


def record_edits(ledger: Ledger, packet: PacketState) -> None:
    """Before a claim by hand ends with no report. Its edits would otherwise become the next attempt's base."""
    prepared = ledger.read(lambda state: state.request(packet.request).workspace if packet.request else None)
    git = prepared and checkout_at(ledger, open_git(ledger.location), prepared.directory)
    if prepared and git and git.resolve(prepared.base_tree, "tree"):
        recorded = Checkout(ledger, git, packet, prepared.base_tree).collect(prepared.request)
        if recorded and recorded.files_changed:
            ledger.transact(lambda state: [recorded], actor=ACTOR)


def claimed_by_hand(state: State) -> list[PacketState]:
    return list(filter(attempts.claimed_by_hand, state.packets(Selection(phases=("ACCEPTED", "FIXING")))))


def release_expired(ledger: Ledger) -> list[str]:
    now = timestamp()

    def expired(state: State) -> list[PacketState]:
        return [packet for packet in claimed_by_hand(state) if attempts.has_expired(packet, now)]

    def decide(state: State) -> list[Event]:
        return [event for packet in expired(state) for event in _interrupt(state, packet, "its claim expired")]

    if found := ledger.read(expired):
        for packet in found:
            record_edits(ledger, packet)
        ledger.transact(decide, actor=ACTOR)
    return [packet.id for packet in found]
