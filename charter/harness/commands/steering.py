"""What a person does to a packet: cancel it, retry it, approve it."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from charter.events.errors import BadInput, CharterError
from charter.events.packets import PacketApproved
from charter.git.repository import open_git
from charter.harness.checkout import require_accepted_settings
from charter.ledger.core import Ledger, short_text
from charter.ledger.location import live_folder
from charter.packets.inbox import Inbox
from charter.packets.queries import get_packet
from charter.packets.views import Packet
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import attempts
from charter.rules import steering as rules
from charter.rules.ids import packet_named

if TYPE_CHECKING:
    from charter.harness.context import Observer

AGENT_STOP_SECONDS = 15


class Cancelled(Packet, kw_only=True, frozen=True):
    dependants: list[str]  # packets that wait for it, or were built on it
    revert_commit: str | None


def cancel(
    ledger: Ledger,
    packet_id: str,
    *,
    reason: str = "",
    revert: bool = False,
    keep: bool = False,
    seen: int | None = None,
) -> Cancelled:
    """Stop a packet and its agent, or reject DONE work.

    `revert` also lands a checked revert of its commit, and `keep` knowingly leaves that commit on the target.
    `seen` is the seq at which the person looked. If the packet has changed since, nothing is done.
    """
    ledger.require_writable()
    if revert and keep:
        raise BadInput("--revert undoes the commit, and --keep leaves it.", "Give one of them.")
    before = ledger.read(lambda state: packet_named(state, packet_id))
    as_seen = _as_seen(ledger, [before.id], seen)
    ledger.read(as_seen)  # before anything is recovered or recorded
    if revert:
        from charter.harness.commands.revert import landed_on

        landed_on(ledger, before)
    if before.landing:
        _recover(ledger)
    elif attempts.claimed_by_hand(before):
        from charter.harness.claims import record_edits

        record_edits(ledger, before)
    short = short_text(ledger, reason)[0]
    decide = rules.reject_and_keep if keep else rules.cancel
    ledger.transact(lambda state: decide(as_seen(state), state.packet(before.id), short))
    packet, commit = ledger.read(lambda state: state.packet(before.id)), None
    _see_agent_end(ledger, packet, before)
    if revert:
        from charter.harness.commands.revert import land_revert
        from charter.harness.context import start_run

        with start_run(ledger) as run:
            commit = land_revert(run, packet)
    dependants = ledger.read(
        lambda state: [each.id for each in state.dependants(packet.id) if each.phase != "CANCELLED"]
    )
    return Cancelled(**asdict(get_packet(ledger, packet.id)), dependants=dependants, revert_commit=commit)


def _as_seen(ledger: Ledger, packet_ids: Sequence[str], seen: int | None) -> Callable[[State], State]:
    """A guard that passes a state on only if these packets are in it as they were at `seen`."""
    then = [] if seen is None else ledger.read(lambda state: [packet_named(state, each) for each in packet_ids], seen)

    def guard(state: State) -> State:
        for packet in then:
            rules.require_as_seen(packet, state.packet(packet.id))
        return state

    return guard


def _see_agent_end(ledger: Ledger, packet: PacketState, before: PacketState) -> None:
    """A living run ends its agent within moments. A dead one's is ended here."""
    live = live_folder(ledger.location, packet.request or "none")
    Inbox(live / "inbox").close()
    if before.owner and before.owner.run and not ledger.log.is_alive(before.owner.run):
        _recover(ledger)
    deadline = time.monotonic() + AGENT_STOP_SECONDS
    while live.exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def _recover(ledger: Ledger) -> None:
    from charter.harness.context import start_run
    from charter.harness.recovery import recover

    with start_run(ledger) as run:
        recover(run)


def retry(
    ledger: Ledger,
    packet_id: str,
    *,
    note: str = "",
    keep: bool = False,
    checks_only: bool = False,
    seen: int | None = None,
    check_now: bool = True,
    observer: "Observer | None" = None,
) -> Packet:
    """Queue a stopped packet again. With `checks_only`, check its edits again: now, or else in the next run.

    `seen` is the seq at which the person looked. If the packet has changed since, nothing is done.
    """
    ledger.require_writable()
    found, (short, blob) = ledger.read(lambda state: packet_named(state, packet_id)), short_text(ledger, note)
    if checks_only and note.strip():
        raise BadInput("With --checks-only no agent runs, so nobody would read the note.", "Leave out one of them.")
    if checks_only:
        require_accepted_settings(ledger, open_git(ledger.location))
    as_seen = _as_seen(ledger, [found.id], seen)
    ledger.transact(
        lambda state: rules.retry(as_seen(state).packet(found.id), short, blob, keep=keep, checks_only=checks_only)
    )
    if checks_only and check_now:
        _verify(ledger, found.id, observer)
    return get_packet(ledger, found.id)


def approve(
    ledger: Ledger,
    packet_ids: Sequence[str] | str,
    *,
    reason: str = "",
    sign_with: Path | str | None = None,
    second: bool = False,
    seen: int | None = None,
    check_now: bool = True,
    observer: "Observer | None" = None,
) -> list[Packet]:
    """Release held commands or a held tree, or sign off DONE work: all of these packets, or none.

    `seen` is the seq at which the person looked. If what they saw has changed since, nothing is approved.
    A released tree is checked and landed now, or else in the next run. With `second`, the second agent's work
    takes the place of the first's, and is judged in full.
    """
    from charter.ledger.copies import update_safety_copy
    from charter.signing.approval_rules import with_key_owner
    from charter.signing.checkpoints import leave_checkpoint
    from charter.signing.signatures import signed_approval

    ledger.require_writable()
    names, short = [packet_ids] if isinstance(packet_ids, str) else packet_ids, short_text(ledger, reason)[0]

    def look(state: State) -> list[PacketApproved]:
        packets = {packet.id: packet for packet in (packet_named(state, name) for name in names)}
        return [rules.approval(state, packet, short, second=second) for packet in packets.values()]

    approvals = ledger.read(look, seen)
    if sign_with:
        approvals = [with_key_owner(ledger, signed_approval(ledger, each, sign_with)) for each in approvals]
    as_seen, name = _as_seen(ledger, names, seen), ledger.person.email or ledger.actor
    ledger.transact(lambda state: [event for each in approvals for event in rules.approve(as_seen(state), each, name)])
    try:
        for each in approvals:
            if each.subject == "tree" and check_now:
                _verify(ledger, each.packet, observer)
    finally:
        leave_checkpoint(ledger)
        update_safety_copy(ledger)
    return [get_packet(ledger, each.packet) for each in approvals]


def _verify(ledger: Ledger, packet_id: str, observer: "Observer | None") -> None:
    """Check a VERIFYING packet, unless a run takes it first or is using its checkout."""
    from charter.harness.claims import pinned_settings
    from charter.harness.context import Job, start_run
    from charter.harness.deliver import Deliveries
    from charter.harness.job import work_on
    from charter.harness.placement import Placement
    from charter.harness.runners import RunnerPool
    from charter.rules.attempts import ACTOR

    packet = ledger.read(lambda state: state.packet(packet_id))
    if packet.phase != "VERIFYING" or packet.owner:
        return
    with start_run(ledger, observer) as run, ExitStack() as held:
        require_accepted_settings(ledger, run.git)
        try:
            target, policy = Placement(run, held).prepare(packet), pinned_settings(ledger)
            ledger.transact(lambda state: attempts.claim(state, packet, run.owner, policy), actor=ACTOR)
        except CharterError as error:
            if error.code not in ("checkout_busy", attempts.ChangedMeanwhile.code):
                raise
            run.observer.warn(f"{error.message} {packet_id} is checked by a run instead.")
            return
        work_on(Job(run, packet_id), RunnerPool(run), held.enter_context(closing(Deliveries(run))), target)
        if run.halted:
            raise run.halted
