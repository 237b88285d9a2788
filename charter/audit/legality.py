"""Whether an event could lawfully follow those before it. No I/O."""

from collections.abc import Mapping

from charter.events.envelope import Event, RequestEvent
from charter.events.packets import PacketCreated, PhaseChanged, ResultRecorded, Verdict
from charter.events.requests import CheckRan, CheckRun, RequestPlanned
from charter.events.work import Check
from charter.projections.fold import Fold
from charter.projections.packets import PacketState
from charter.projections.requests import last_runs
from charter.rules.lifecycle import FIRST_PHASES, TRANSITIONS


def objection(state: Fold, event: Event) -> str | None:
    """What is wrong with `event`, given the state just before it. An unknown packet or request raises KeyError."""
    match event:
        case PhaseChanged():
            packet = state.packets[event.packet]
            if event.phase not in TRANSITIONS[packet.phase]:
                return f"{event.packet} went from {packet.phase} to {event.phase}, which the lifecycle forbids"
            if event.phase == "DONE" and packet.verdict and packet.verdict.verified:
                return _stale_verdict(state, packet, packet.verdict)
        case RequestPlanned():
            if _has(state.requests, event.request):
                return f"{event.request} is planned a second time"
        case RequestEvent():
            request = state.requests[event.request]
            if request.packet != event.packet:
                return f"{event.request} belongs to {request.packet}, not to {event.packet}"
            judging = isinstance(event, CheckRan) and event.purpose == "verdict" and (event.for_tree or event.tree)
            if judging and (request.recorded is None or request.recorded.tree != judging):
                return f"a check judged a tree that {event.request} had not recorded"
        case PacketCreated():
            if _has(state.packets, event.packet):
                return f"{event.packet} is created a second time"
            if event.phase not in FIRST_PHASES:
                return f"{event.packet} is created as {event.phase}"
        case ResultRecorded() if event.verdict.verified:
            if lack := _why_not_verified(state, event):
                return f"{event.packet} is marked verified, but {lack}"
    return None


def _has(rows: Mapping[str, object], key: str) -> bool:
    """`in` would miss the rows that a cache has not loaded."""
    try:
        rows[key]
    except KeyError:
        return False
    return True


def _stale_verdict(state: Fold, packet: PacketState, verdict: Verdict) -> str | None:
    recorded = state.requests[packet.worked].recorded if packet.worked else None
    if recorded is None or recorded.tree != verdict.tree:
        return f"{packet.id} is DONE and verified, but its files were recorded again after its checks"
    return None


def _why_not_verified(state: Fold, result: ResultRecorded) -> str | None:
    packet = state.packets[result.packet]
    if result.request not in packet.requests or result.request is None:
        return "its result names no request of its own"
    request = state.requests[result.request]
    if request.recorded is None or request.recorded.tree != result.verdict.tree:
        return "its checks did not run on the tree of its result"
    if request.checked_tree != result.verdict.checked_tree:
        return "its result does not name the tree that its batch was checked on"
    runs = last_runs(request.checks)
    if not any(run.required for run in runs):
        return "no required check ran"
    if failed := [run for run in runs if run.required and (not run.passed or run.exit_code != 0)]:
        return f"the required check {failed[0].command!r} failed"
    passed = [run for run in runs if run.passed]
    if skipped := [check for check in _always_due(packet) if not _among(passed, check, packet)]:
        return f"the required check {skipped[0].command!r} did not run"
    return None


def _always_due(packet: PacketState) -> list[Check]:
    checks = (*packet.work.checks(), *(packet.policy.checks if packet.policy else ()))
    return [check for check in checks if check.required and not check.paths]


def _among(runs: list[CheckRun], check: Check, packet: PacketState) -> bool:
    """A run's command may differ from its check's by a secret that was masked in only one of them."""
    return any(
        check.command in (run.command, run.written)
        or (run.origin == "test_command" and check.command == packet.work.test_command)
        or ("[masked" in run.command and check.command.startswith(run.command.partition("[masked")[0]))
        for run in runs
    )
