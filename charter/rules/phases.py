"""The events that move a claimed packet through its phases, and the sentence that each gives as its reason."""

from typing import Any

from charter.events.envelope import Event
from charter.events.packets import Cause, PacketRetried, Phase, PhaseChanged, RecordedVerdict, ResultRecorded
from charter.events.requests import AgentReport, RequestClosed, RequestStatus
from charter.findings import in_words
from charter.names import clipped
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.attempts import held_back
from charter.rules.lifecycle import MAX_CRASHES
from charter.rules.outcome import Block, Conflict, Done, Fail, Fix, Reopen

MAX_REASON_CHARS = 500


def begin_work(packet: str, request: str, reason: str) -> PhaseChanged:
    return PhaseChanged(packet=packet, request=request, phase="EXECUTING", reason=reason)


def begin_checks(packet: str, request: str, report: AgentReport) -> PhaseChanged:
    reason = {"exit_code": "the agent exited 0", "manual": "closed by hand"}.get(report.via, "the agent reported done")
    return PhaseChanged(packet=packet, request=request, phase="VERIFYING", reason=reason, crashes=0)


def resume_checks(packet: str, request: str) -> list[Event]:
    """For a packet that was queued again after its agent had finished."""
    reason = "its agent had finished"
    checking = PhaseChanged(packet=packet, request=request, phase="VERIFYING", reason=reason)
    return [begin_work(packet, request, reason), checking]


def conclude(
    packet: PacketState, request: str, outcome: Done | Fix | Reopen | Block | Fail, feedback_blob: str | None = None
) -> list[Event]:
    """End an attempt with its outcome. This is the only way for checked work to become DONE."""
    match outcome:
        case Done(verdict):
            return _end(packet, request, "done", "DONE", _done_reason(verdict), verdict=verdict, crashes=0)
        case Fix(reasons, spent):
            counters: dict[str, Any] = {"fix_iteration": spent, "keep": True, "crashes": 0}
            asked = tuple(each.topic for each in reasons if each.topic)
            return _end(packet, request, "failed", "FIXING", in_words(reasons), feedback_blob, asked=asked, **counters)
        case Reopen(reasons) if isinstance(reasons[0], Conflict):
            return _end(packet, request, "failed", "PENDING", in_words(reasons), feedback_blob, keep=True)
        case Reopen(reasons):
            return _end(packet, request, "failed", "PENDING", f"not closed: {in_words(reasons)}", feedback_blob)
        case Block(holds, _) if holds[0].cause == "children":
            return _end(packet, request, "done", "BLOCKED", in_words(holds), cause="children", keep=True, crashes=0)
        case Block(holds, verdict):
            return _end(packet, request, "blocked", "BLOCKED", in_words(holds), verdict=verdict, cause=holds[0].cause)
        case Fail(findings, verdict, spent):
            reason = f"gave up after {spent} attempts: {in_words(findings)}" if spent else in_words(findings)
            return _end(packet, request, "failed", "FAILED", reason, feedback_blob, verdict=verdict)


def interrupt(state: State, packet: PacketState, reason: str, *, crashed: bool = False) -> list[Event]:
    """Queue a packet again, with its edits and no attempt spent, unless it keeps bringing its runner down."""
    request = packet.request if packet.request and state.request(packet.request).closed is None else None
    crashes = packet.crashes + 1 if crashed else packet.crashes
    if crashes >= MAX_CRASHES:
        reason = f"{reason}, {crashes} times in a row"
        verdict = RecordedVerdict(status="failed", summary=reason)
        return _end(packet, request, "failed", "FAILED", reason, verdict=verdict, crashes=crashes)
    has_edits = request is not None and packet.worked == request
    may_have_edits = packet.phase == "EXECUTING" and not packet.worked  # on a full disk, recovery records them later
    keep = packet.keep or packet.phase == "VERIFYING" or has_edits or may_have_edits
    return _end(packet, request, "interrupted", "PENDING", reason, crashes=crashes if crashed else None, keep=keep)


def excuse(packet: PacketState, request: str) -> list[Event]:
    """Queue a packet again whose failure in `request` proved to be its runner's, unless it has moved on since."""
    if packet.phase != "FAILED" or packet.verdict_request != request:
        return []
    queued = PhaseChanged(packet=packet.id, phase="PENDING", reason="its runner failed several packets alike")
    return [PacketRetried(packet=packet.id), queued, *held_back(packet)]


def _done_reason(verdict: RecordedVerdict) -> str:
    parts = ["closed by hand"] if verdict.manual else []
    parts.append("its checks passed" if verdict.verified else f"unverified: {verdict.unverified_reason}")
    if verdict.outdated_specs:
        parts.append(f"built on the old version of {', '.join(verdict.outdated_specs)}")
    if verdict.denied:
        parts.append(f"the agent was refused {', '.join(verdict.denied)}")
    return "; ".join(parts)


def _end(
    packet: PacketState,
    request: str | None,
    status: RequestStatus,
    phase: Phase,
    reason: str,
    feedback_blob: str | None = None,
    *,
    verdict: RecordedVerdict | None = None,
    cause: Cause | None = None,
    **counters: Any,
) -> list[Event]:
    """An attempt's result, the closing of its request with `status`, and the packet's next phase."""
    reason = clipped(" ".join(reason.split()), MAX_REASON_CHARS)
    events: list[Event] = []
    if verdict:
        events.append(ResultRecorded(packet=packet.id, request=request, verdict=verdict))
    if request:
        events.append(
            RequestClosed(packet=packet.id, request=request, status=status, reason=reason, feedback_blob=feedback_blob)
        )
    events.append(PhaseChanged(packet=packet.id, phase=phase, reason=reason, request=request, cause=cause, **counters))
    return events + held_back(packet) if phase == "PENDING" else events
