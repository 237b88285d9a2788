"""The morning report's facts: what needs a person now, and what happened since a moment."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from charter.events.envelope import timestamp
from charter.events.packets import Proof, Requirement
from charter.events.requests import CheckRun, RequestExited, ReviewRecorded
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment, parse_time
from charter.names import some_names
from charter.packets.concerns import Concern, PastRun, concerns_in, latest_runs
from charter.packets.views import Page, title_of
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.requests import RequestState, last_runs
from charter.projections.state import Selection, State
from charter.rules.threads import standing_revisions

MAX_LISTED = 200  # in each part
MAX_OUTPUT_BYTES = 4000
OUTPUT_LINES = 12


class DonePacket(Struct, kw_only=True):
    packet: str
    title: str
    summary: str
    verified: bool
    proof: Proof | None
    proof_reason: str | None
    proving_tests: tuple[str, ...]
    requirements: tuple[Requirement, ...]
    commit: str | None
    branch: str | None  # null for work in a checkout
    is_published: bool  # it is out for review, and has not landed
    revises: str | None
    pull_request_url: str | None


class Stopped(Struct, kw_only=True):
    """A packet that failed or was cancelled. `output` is the end of what the `check` that failed it printed."""

    packet: str
    title: str
    reason: str
    check: str | None = None
    output: str | None = None


class Doubtful(Struct, kw_only=True):
    packet: str
    title: str
    doubts: list[str]


class Cost(Struct, kw_only=True):
    """An unknown cost is never counted as 0."""

    attempts: int
    attempts_without_cost: int
    agents_usd: float
    reviews_usd: float


class Digest(Struct, kw_only=True):
    """`needs_you` and `unfinished` are as of `until`, however long ago they began."""

    project: str
    since: str
    until: str
    needs_you: Page[Concern]
    done: Page[DonePacket]
    failed: Page[Stopped]
    cancelled: Page[Stopped]
    doubtful: Page[Doubtful]
    unfinished: int
    cost: Cost
    runs: list[PastRun]


def digest(ledger: Ledger, *, since: str | datetime = "24h", at: Moment | None = None) -> Digest:
    """The morning report: what needs you, what is done and with what proof, what failed, and what it cost."""
    start = parse_time(since)
    return ledger.read(lambda state: _digest(ledger, state, start, state.position.ts if at else timestamp()), at)


def _digest(ledger: Ledger, state: State, since: str, until: str) -> Digest:
    changed = [each for each in state.packets(Selection(since=since), "created") if each.requests]
    moved = sorted((each for each in changed if each.history[-1][1] >= since), key=lambda each: each.history[-1][1])
    done, failed, cancelled = ([each for each in moved if each.phase == end] for end in ("DONE", "FAILED", "CANCELLED"))
    doubts = ((each, list(_doubts(state, each))) for each in moved)
    doubtful = [Doubtful(packet=each.id, title=title_of(each.work), doubts=found) for each, found in doubts if found]
    concerns = concerns_in(ledger, state, limit=MAX_LISTED)
    left_out = max(0, state.count(Selection(needs_person=True)) - MAX_LISTED)
    return Digest(
        project=ledger.root.name,
        since=since,
        until=until,
        needs_you=Page(concerns, len(concerns) + left_out),
        done=Page([_finished(state, each) for each in done[:MAX_LISTED]], len(done)),
        failed=Page([_failure(ledger, state, each) for each in failed[:MAX_LISTED]], len(failed)),
        cancelled=Page([_cancellation(each) for each in cancelled[:MAX_LISTED]], len(cancelled)),
        doubtful=Page(doubtful[:MAX_LISTED], len(doubtful)),
        unfinished=state.count(Selection(phases=ACTIVE)),
        cost=_cost(ledger, state, changed, since),
        runs=[run for run in latest_runs(ledger, state) if _was_going(run, since)],
    )


def _was_going(run: PastRun, since: str) -> bool:
    return run.state == "running" or (run.ended_at or run.started_at) >= since


def _last_request(state: State, packet: PacketState) -> RequestState | None:
    return state.request(packet.verdict_request) if packet.verdict_request else None


def _finished(state: State, packet: PacketState) -> DonePacket:
    verdict, request = packet.verdict, _last_request(state, packet)
    assert verdict
    target = request.workspace.target if packet.commit and request and request.workspace else None
    return DonePacket(
        packet=packet.id,
        title=title_of(packet.work),
        summary=verdict.summary.strip(),
        verified=verdict.verified,
        proof=verdict.proof,
        proof_reason=verdict.proof_reason,
        proving_tests=verdict.proving_tests,
        requirements=verdict.requirements,
        commit=packet.commit,
        branch=packet.published or target,
        is_published=packet.published is not None,
        revises=packet.revises,
        pull_request_url=packet.pull_request.url if packet.pull_request else None,
    )


def _failure(ledger: Ledger, state: State, packet: PacketState) -> Stopped:
    request = _last_request(state, packet)
    stopped = Stopped(packet=packet.id, title=title_of(packet.work), reason=packet.reason)
    if failed := [run for run in last_runs(request.checks if request else ()) if run.required and not run.passed]:
        lines = ledger.excerpt(failed[0].output_blob, MAX_OUTPUT_BYTES).strip().splitlines()
        stopped.check, stopped.output = failed[0].command, "\n".join(line[:200] for line in lines[-OUTPUT_LINES:])
    return stopped


def _cancellation(packet: PacketState) -> Stopped:
    revisions = standing_revisions(packet)
    facts = {"reverted": packet.reverted, "kept": packet.kept, f"revised by {', '.join(revisions)}": revisions}
    since_then = ", ".join(words for words, is_so in facts.items() if is_so)
    return Stopped(
        packet=packet.id,
        title=title_of(packet.work),
        reason=f"{packet.reason} ({since_then})" if since_then else packet.reason,
    )


def _doubts(state: State, packet: PacketState) -> Iterator[str]:
    checks: list[CheckRun] = [run for request in packet.requests for run in state.request(request).checks]
    if tests := list(dict.fromkeys(test for run in checks for test in run.flaky_tests)):
        yield f"Flaky tests: {some_names(tests)}"
    elif commands := list(dict.fromkeys(run.command for run in checks if run.flaky)):
        yield f"Passed only on a retry: {some_names(commands)}"
    if packet.phase != "DONE" or (verdict := packet.verdict) is None:
        return
    if not verdict.verified:
        yield f"Unverified: {verdict.unverified_reason}"
    if unconfirmed := [criterion for criterion, met in verdict.criteria_met.items() if met is None]:
        yield f"Nothing confirmed: {some_names(unconfirmed)}"
    if claimed := [criterion for criterion, source in verdict.confirmed_by.items() if source == "agent"]:
        yield f"Only its agent vouches for: {some_names(claimed)}"
    request = _last_request(state, packet)
    if optional := [run.command for run in last_runs(request.checks if request else ()) if not run.passed]:
        yield f"Optional checks failed: {some_names(optional)}"
    if verdict.outdated_specs:
        yield f"Built on an old version of: {some_names(verdict.outdated_specs)}"


def _cost(ledger: Ledger, state: State, packets: Sequence[PacketState], since: str) -> Cost:
    """From the events, since a request's state keeps only its last review."""
    places = sorted(place for packet in packets for place in state.places(packet.id))
    attempts, reviews = list[float | None](), list[float | None]()
    for event in ledger.log.segments.events_at(places):
        if isinstance(event, RequestExited | ReviewRecorded) and event.ts >= since:
            (attempts if isinstance(event, RequestExited) else reviews).append(event.usage.cost_usd)
    return Cost(
        attempts=len(attempts),
        attempts_without_cost=attempts.count(None),
        agents_usd=round(sum(filter(None, attempts)), 6),
        reviews_usd=round(sum(filter(None, reviews)), 6),
    )
