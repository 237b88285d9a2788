"""What a person does to a packet: cancel it, retry it, approve it."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from charter.events.errors import BadInput, CharterError
from charter.events.packets import PacketApproved
from charter.git.repository import open_git
from charter.harness.checkout import require_accepted_settings
from charter.harness.workspace import last_work
from charter.ledger.core import Ledger, short_text
from charter.location import live_folder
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
AT_ONCE = 16  # approved packets on the train


class Cancelled(Packet, kw_only=True, frozen=True):
    dependants: list[str]  # packets that wait for it, or were built on it
    revert_commit: str | None
    still_on: Sequence[str] = ()  # after a revert, the other branches that have the work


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

        for part in ledger.read(lambda state: rules.landed_parts(state, before)) or [before]:
            landed_on(ledger, part)
    if before.landing:
        _recover(ledger)
    elif attempts.claimed_by_hand(before):
        from charter.harness.claims import record_edits

        record_edits(ledger, before)
    short = short_text(ledger, reason)[0]
    decide = rules.reject_and_keep if keep else partial(rules.cancel, rejects=revert)
    ledger.transact(lambda state: decide(as_seen(state), state.packet(before.id), short))
    packet, commit = ledger.read(lambda state: state.packet(before.id)), None
    still_on: list[str] = []
    _see_agent_end(ledger, packet, before)
    if revert:
        from charter.harness.commands.revert import branches_with, land_revert
        from charter.harness.context import start_run

        with start_run(ledger) as run:
            for part in ledger.read(lambda state: rules.landed_parts(state, packet)):
                commit = land_revert(run, part) or commit
                still_on += [each for each in branches_with(run, part) if each not in still_on]
    dependants = ledger.read(
        lambda state: [each.id for each in state.dependants(packet.id) if each.phase != "CANCELLED"]
    )
    return Cancelled(
        **asdict(get_packet(ledger, packet.id)), dependants=dependants, revert_commit=commit, still_on=still_on
    )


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
    if keep or checks_only:
        _require_edits(ledger, found)
    as_seen = _as_seen(ledger, [found.id], seen)
    ledger.transact(
        lambda state: rules.retry(as_seen(state).packet(found.id), short, blob, keep=keep, checks_only=checks_only)
    )
    if checks_only and check_now:
        _verify(ledger, [found.id], observer)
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
    With `check_now`, released trees are checked and landed, and if the settings name a runner, the packets that
    waited for them are run. With `second`, the second agent's work takes the place of the first's.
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
    released = [each.packet for each in approvals if each.subject == "tree"]
    for packet in ledger.read(lambda state: [state.packet(each) for each in released]):
        _require_edits(ledger, packet)
    if sign_with:
        approvals = [with_key_owner(ledger, signed_approval(ledger, each, sign_with)) for each in approvals]
    as_seen, name = _as_seen(ledger, names, seen), ledger.person.email or ledger.actor
    ledger.transact(lambda state: [event for each in approvals for event in rules.approve(as_seen(state), each, name)])
    try:
        if check_now and released:
            _verify(ledger, released, observer)
            _run_what_waited(ledger, released, observer)
    finally:
        leave_checkpoint(ledger)
        update_safety_copy(ledger)
    return [get_packet(ledger, each.packet) for each in approvals]


def _require_edits(ledger: Ledger, packet: PacketState) -> None:
    """`gc` drops a worktree's edits, and a safety copy never had them. Those with a secret stay on their own host."""
    last = last_work(ledger, packet)
    if not (last and last.recorded and last.recorded.base_commit):
        return
    trees = last.recorded.base_tree, last.recorded.tree
    if ledger.log.remote and last.workspace and last.workspace.target:
        from charter.harness.context import start_run

        with start_run(ledger) as run:
            run.target(last.workspace.target).obtain(*trees)
    if not open_git(ledger.location).has_trees(*trees):
        raise CharterError(
            f"The edits of {packet.id} are not here. Try the host that made them."
            if ledger.log.remote
            else f"git no longer has the edits of {packet.id}.",
            f"`charter show {packet.id} --diff` prints them, and `charter retry {packet.id}` starts over.",
            code="no_tree",
        )


def _verify(ledger: Ledger, packet_ids: Sequence[str], observer: "Observer | None") -> None:
    """Check VERIFYING packets on one train, unless a run takes them first or is using their checkout."""
    from charter.harness.claims import pinned_settings
    from charter.harness.context import Job, start_run
    from charter.harness.deliver import Deliveries
    from charter.harness.job import work_on
    from charter.harness.placement import Placement
    from charter.harness.run import Alarm, JobThreads
    from charter.harness.runners import RunnerPool

    packets = ledger.read(lambda state: [state.packet(each) for each in packet_ids])
    with start_run(ledger, observer) as run, ExitStack() as held:
        require_accepted_settings(ledger, run.git)
        run.check_jobs = 1 if len(packets) > 1 else None  # so that they share their runs of the checks
        alarm, placement, policy = Alarm(run), Placement(run, held), pinned_settings(ledger)
        held.enter_context(alarm.on_interrupts())
        deliveries = held.enter_context(closing(Deliveries(run, AT_ONCE, run.check_jobs)))
        jobs, runners = JobThreads(run, alarm.ring), RunnerPool(run)
        held.callback(jobs.join)
        for packet in (each for each in packets if each.phase == "VERIFYING" and not each.owner):
            while len(jobs) >= AT_ONCE:
                alarm.wait(1)
            run.guard()
            try:
                target = placement.prepare(packet)
                ledger.transact(
                    partial(attempts.claim, seen=packet, owner=run.owner, policy=policy), actor=attempts.ACTOR
                )
            except CharterError as error:
                if error.code not in ("checkout_busy", attempts.ChangedMeanwhile.code):
                    raise
                run.observer.warn(f"{error.message} {packet.id} is checked by a run instead.")
                continue
            deliveries.capacity.take(packet.id)
            jobs.start(packet.id, partial(work_on, Job(run, packet.id), runners, deliveries, target))
            if target is None:
                jobs.join()
        jobs.join()
        if failure := jobs.bug or run.halted:
            raise failure
        run.guard()
        placement.send_pull_requests(packet_ids)


def _run_what_waited(ledger: Ledger, released: Sequence[str], observer: "Observer | None") -> None:
    """On the branch where that work landed. Edits in a checkout are only built on when a person asks for that."""
    from charter.harness.roles import agent_for, role_of
    from charter.harness.run import run
    from charter.harness.summary import Problem

    config = ledger.config
    landed = ledger.read(lambda state: [each for each in map(state.packet, released) if each.settled and each.commit])
    for branch in dict.fromkeys(each.landed_on for each in landed):
        freed = ledger.read(partial(rules.freed_by, names=[each.id for each in landed if each.landed_on == branch]))
        if freed and all(config.runner or role_of(config, agent_for(each)).runner for each in freed):
            into = None if branch == config.worktree.target else branch
            try:
                problem = run(ledger, [each.id for each in freed], observer=observer, into=into).error
            except CharterError as error:
                problem = Problem(error.code, error.message, error.hint)
            if problem and observer:
                observer.warn(f"What waited did not all run: {problem.message} {problem.hint}".strip())
