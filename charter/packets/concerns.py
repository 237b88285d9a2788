"""What needs a person: runs that stopped short, paused runners, and packets that will not move by themselves."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from charter.events.envelope import Event, timestamp
from charter.events.errors import Unreachable
from charter.events.ledger import RunEnded, RunnerPaused, RunStarted
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.packets.views import next_command, reason_for, title_of
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.state import Order, Selection, State
from charter.rules.threads import standing_revisions

E = TypeVar("E", bound=Event)
MAX_RUNS = 50  # the latest ones
NOTHING_MORE_IS_READY = "nothing more is ready"  # all that the log has to tell a finished run from a stopped one
Kind = Literal["run_stopped", "run_died", "runner_paused", "stuck", "rejected", "blocked", "failed", "review"]
RUN_AGAIN = "charter agent --exec"
MAX_CANCELLED = 200  # the latest ones, whose dependants are looked at


class PastRun(Struct, kw_only=True):
    """A run that `stopped` said why, and one that `died` left no word."""

    id: str
    state: Literal["running", "finished", "stopped", "died"]
    started_at: str
    ended_at: str | None
    reason: str | None
    target: str | None


class Concern(Struct, kw_only=True):
    """One thing that needs a person: what happened, and the command that moves it on."""

    kind: Kind
    message: str
    next_command: str | None
    since: str
    packet: str | None = None
    title: str | None = None  # of the packet
    run: str | None = None
    runner: str | None = None
    until: str | None = None  # when a paused runner resumes


def concerns(ledger: Ledger, *, packets: bool = True, limit: int = 0, at: Moment | None = None) -> list[Concern]:
    """What needs you, with runs and runners first. Without `packets`, only what no packet's `needs_person` shows.

    `limit` bounds the packets that need a person, and 0 gives all.
    """
    return ledger.read(lambda state: concerns_in(ledger, state, packets=packets, limit=limit), at)


def concerns_in(
    ledger: Ledger, state: State, *, packets: bool = True, limit: int = 0, order: Order = "queue"
) -> list[Concern]:
    runs = latest_runs(ledger, state)
    in_need = state.packets(Selection(needs_person=True), order, limit) if packets else ()
    return [
        *_of_runs(state, runs),
        *_of_checks_cut_short(ledger, state, runs),
        *_of_runners(ledger, state, runs),
        *(_of_packet(state, packet) for packet in in_need),
        *_of_stranded(state),
    ]


def _of_runs(state: State, runs: Sequence[PastRun]) -> Iterator[Concern]:
    """A run that fell short matters while work is left, and no other run has taken over."""
    if not runs or any(run.state == "running" for run in runs):
        return
    last = max(runs, key=lambda run: run.ended_at or run.started_at)
    if last.state == "finished" or not (left := _count_work_left(state)):
        return
    what = f"stopped: {last.reason}" if last.reason else "died, or its machine did"
    yield Concern(
        kind="run_stopped" if last.state == "stopped" else "run_died",
        message=f"The run {what.rstrip('.')}. {left:,} {'packet is' if left == 1 else 'packets are'} left to run.",
        next_command=RUN_AGAIN,
        since=last.ended_at or last.started_at,
        run=last.id,
    )


def _count_work_left(state: State) -> int:
    claimed = state.packets(Selection(phases=CLAIMED))
    return state.count(Selection(ready=True)) + sum(1 for each in claimed if not each.owner or each.owner.run)


def _of_checks_cut_short(ledger: Ledger, state: State, runs: Sequence[PastRun]) -> Iterator[Concern]:
    """`approve` and `retry --checks-only` hold a packet as a run does, and the log has no start of theirs."""
    known = {run.id for run in runs}
    for packet in state.packets(Selection(phases=CLAIMED)):
        if (run := packet.owner and packet.owner.run) and run not in known and has_died(ledger, state, run):
            yield Concern(
                kind="run_died",
                message="the process that worked on it died",
                next_command=RUN_AGAIN,
                since=packet.updated_at,
                packet=packet.id,
                title=title_of(packet.work),
                run=run,
            )


def _of_runners(ledger: Ledger, state: State, runs: Sequence[PastRun]) -> Iterator[Concern]:
    """A pause is its run's own, so it ends with that run."""
    now = timestamp() if type(state) is State else state.position.ts
    running = {run.id for run in runs if run.state == "running"}
    pauses = {pause.runner: pause for pause in _latest(ledger, state, RunnerPaused) if pause.run in running}
    for pause in pauses.values():
        if pause.until > now:
            yield Concern(
                kind="runner_paused",
                message=f"The runner {pause.runner!r} is paused: {pause.reason.rstrip('.')}. Its run waits for it.",
                next_command=None,
                since=pause.ts,
                run=pause.run,
                runner=pause.runner,
                until=pause.until,
            )


def _of_packet(state: State, packet: PacketState) -> Concern:
    reason = reason_for(state, packet)
    kinds: dict[str, Kind] = {"CANCELLED": "rejected", "BLOCKED": "blocked", "FAILED": "failed", "DONE": "review"}
    return Concern(
        kind="stuck" if packet.cause == "children" else kinds[packet.phase],
        message=f"{reason}: {packet.pull_request.url}" if packet.pull_request else reason,
        next_command=next_command(state, packet, state.waiting_for(packet)),
        since=packet.updated_at,
        packet=packet.id,
        title=title_of(packet.work, packet.verdict),
    )


def _of_stranded(state: State) -> Iterator[Concern]:
    """Queued packets that wait for a cancelled one. A divided packet speaks for its own children."""
    for cancelled in state.packets(Selection(phases=("CANCELLED",)), "updated", MAX_CANCELLED):
        for packet in state.dependants(cancelled.id, MAX_CANCELLED):
            if packet.phase == "PENDING" and not (packet.work.parent and state.packet(packet.work.parent).split):
                yield Concern(
                    kind="stuck",
                    message=f"it waits for {cancelled.id}, which is cancelled",
                    next_command=_way_past(packet, cancelled),
                    since=cancelled.updated_at,
                    packet=packet.id,
                    title=title_of(packet.work),
                )


def _way_past(packet: PacketState, cancelled: PacketState) -> str:
    """Wait for its revisions instead, or else go on without it."""
    after = [*(each for each in packet.work.after if each != cancelled.id), *standing_revisions(cancelled)]
    return f"charter edit {packet.id} " + " ".join(f"--after {each}" for each in after or ["''"])


def latest_runs(ledger: Ledger, state: State) -> list[PastRun]:
    """Oldest first."""
    ends = {each.run: each for each in _latest(ledger, state, RunEnded)}
    return [_past_run(ledger, state, each, ends.get(each.run)) for each in _latest(ledger, state, RunStarted)]


def _latest(ledger: Ledger, state: State, kind: type[E]) -> list[E]:
    places = state.other_places(str(kind.__struct_config__.tag))[-MAX_RUNS:]
    return [event for event in ledger.log.segments.events_at(places) if isinstance(event, kind)]


def _past_run(ledger: Ledger, state: State, started: RunStarted, ended: RunEnded | None) -> PastRun:
    run = PastRun(
        id=started.run, state="running", started_at=started.ts, ended_at=None, reason=None, target=started.target
    )
    if ended:
        run.state = "finished" if ended.reason == NOTHING_MORE_IS_READY else "stopped"
        run.ended_at, run.reason = ended.ts, ended.reason
    elif has_died(ledger, state, started.run):
        run.state = "died"
    return run


def has_died(ledger: Ledger, state: State, run: str) -> bool:
    """The log cannot know this, so the past does not. With a shared ledger's server away, nobody does."""
    try:
        return type(state) is State and not ledger.log.is_alive(run)
    except Unreachable:
        return False
