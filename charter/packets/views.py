"""Packets, results and requests as users see them: in the Python API, and as JSON."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from charter.events.errors import Unreachable
from charter.events.packets import (
    RELEASED_BY_APPROVAL,
    Cause,
    CheckedIn,
    Comment,
    Owner,
    Phase,
    Proof,
    RecordedVerdict,
    Requirement,
    SandboxMode,
    SecondOpinion,
    Source,
)
from charter.events.requests import AgentReport, CheckRun, ForgeState, PullRequestSeen, RequestStatus, SpecPin, Usage
from charter.events.work import Work
from charter.findings import opinion_in_words
from charter.ledger.core import Ledger, whole_work
from charter.projections.packets import ACTIVE, STATUSES, LegacyStatus, PacketState, Status
from charter.projections.requests import RequestState, last_runs
from charter.projections.state import Selection, State
from charter.rules.pull_requests import is_pull_request_branch
from charter.rules.threads import thread_of

T = TypeVar("T")
MAX_REPORT_BYTES = 8 << 20  # an agent's whole output can stand in for its report
_STOPPED: tuple[Phase, ...] = ("FAILED", "BLOCKED")


class Page(Struct, Generic[T]):
    """Some of a list, and how long the whole list is."""

    items: list[T]
    total: int

    def __iter__(self) -> Iterator[T]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> T:
        return self.items[index]


class PhaseEntry(Struct):
    phase: Phase
    timestamp: str
    reason: str


class Dependency(Struct):
    id: str
    phase: Phase


class PullRequest(Struct):
    url: str
    state: ForgeState


class Verification(Struct):
    passed: bool | None  # null when no required check ran
    checks: list[CheckRun]
    with_originals: list[CheckRun]  # run again with the original protected files


class SecondOpinionView(Struct):
    outcome: str  # agreed, disagreed, mended or none
    summary: str
    reason: str  # why there is none
    tests: tuple[str, ...]
    tree: str | None
    text: str  # of a disagreement: the tests, and what each solution did


class Result(Struct, kw_only=True):
    packet_id: str
    status: str
    summary: str
    result_text: str
    output_files: tuple[str, ...]
    tests_passed: bool | None
    criteria_met: dict[str, bool | None]
    confirmed_by: dict[str, str]
    verification_result: Verification
    follow_up_packets: list[str]
    verified: bool
    unverified_reason: str | None
    outdated_specs: tuple[str, ...]
    manual: bool
    request: str | None
    tree: str | None
    checked_tree: str | None = None  # in a batch: the tree that its checks ran on
    checked_in: CheckedIn | None = None
    sandbox: SandboxMode | None = None
    proof: Proof | None = None
    proof_reason: str | None = None
    proving_tests: tuple[str, ...] = ()
    allowed_changes: tuple[str, ...] = ()
    held_files: tuple[str, ...] = ()
    held_tests: tuple[str, ...] = ()
    hidden_by_sandbox: bool | None = None
    criteria_tests: dict[str, tuple[str, ...]] = {}
    exit_code_only: tuple[str, ...] = ()
    uncovered_files: tuple[str, ...] = ()
    same_behaviour: bool = False
    changed_tests: str | None = None
    second_opinion: SecondOpinionView | None = None
    requirements: tuple[Requirement, ...] = ()


class Packet(Work, kw_only=True, frozen=True):
    id: str
    invoked_by: str
    phase: Phase
    status: Status
    legacy_status: LegacyStatus
    active: bool
    reason: str
    cause: Cause | None
    phase_history: list[PhaseEntry]
    fix_iteration: int
    ready: bool
    waiting_for: list[Dependency]
    verified: bool
    recheck_holds: bool | None
    needs_person: bool
    next_command: str | None
    held_commands: tuple[str, ...]
    signed_off_by: str | None
    owner: Owner | None
    owner_died: bool
    edits_in_checkout: bool
    commit: str | None
    published_branch: str | None
    key: str | None
    source: Source | None
    created_at: str
    updated_at: str
    requests: tuple[str, ...]
    result: Result | None
    proof: Proof | None = None
    proof_reason: str | None = None
    proving_tests: tuple[str, ...] = ()
    pull_request: PullRequest | None = None
    revises: str | None = None
    comments: tuple[Comment, ...] = ()
    thread: tuple[Dependency, ...] = ()  # the first packet and its revisions, oldest first, if there are any
    retry_notes: tuple[str, ...] = ()
    rejected_on_target: bool = False  # and not reverted, revised or knowingly kept
    needs_signature: bool = False  # it is held until an approval rule has its signed approvals
    exit_code_only: tuple[str, ...] = ()  # the required test checks that reported no tests
    ignored_files: tuple[str, ...] = ()  # that its agents made. They did not land, and `ignored_folder` has them.
    ignored_folder: str | None = None
    title: str = ""  # its author's, or else its agent's, or else the first line of its instruction


class Request(Struct, kw_only=True):
    id: str
    packet: str
    status: RequestStatus
    reason: str | None
    attempt: int
    agent: str
    spec_ids: list[str]
    pins: tuple[SpecPin, ...]
    prompt_sha256: str
    claim: AgentReport | None
    result_text: str | None
    exit_code: int | None
    runner: str | None
    model: str | None
    session: str | None
    usage: Usage
    checks: tuple[CheckRun, ...]
    tree: str | None
    branch: str | None
    created_at: str
    started_at: str | None
    ended_at: str | None


class RequestInFull(Request, kw_only=True):
    prompt: str
    stdout_text: str | None
    stderr_text: str | None
    output_text: str | None


class Reported(Struct, kw_only=True):
    """What came of a report. A run takes it from here unless `packet` is set."""

    request: str
    status: str  # as reported
    packet: Packet | None = None
    next_request: RequestInFull | None = None  # if the checks failed and the claim goes on

    @property
    def accepted(self) -> bool:
        return (
            self.packet is None
            or self.status != "done"
            or self.packet.phase == "DONE"
            or self.packet.cause == "children"
        )


def title_of(work: Work, verdict: RecordedVerdict | None = None) -> str:
    return (work.title or (verdict and verdict.title) or work.instruction).strip().partition("\n")[0].strip()[:200]


def _work_to_show(ledger: Ledger, packet: PacketState) -> Work:
    """With a shared ledger's server away, the start of a long text must do."""
    try:
        return whole_work(ledger, packet)
    except Unreachable:
        return packet.work


def packet_view(ledger: Ledger, state: State, packet: PacketState) -> Packet:
    waiting = state.waiting_for(packet)
    status, legacy_status = STATUSES[packet.phase]
    run = packet.owner.run if packet.owner and type(state) is State and not ledger.log.remote else None
    died = run is not None and not ledger.log.is_alive(run)  # the log cannot know this, and the past does not
    work = _work_to_show(ledger, packet)
    has_ignored = packet.ignored_folder is not None and os.path.isdir(packet.ignored_folder)  # until `gc` drops it
    return Packet(
        **asdict(replace(work, title=title_of(work, packet.verdict))),
        id=packet.id,
        invoked_by=packet.invoked_by,
        phase=packet.phase,
        status=status,
        legacy_status=legacy_status,
        active=packet.phase in ACTIVE,
        reason=reason_for(state, packet),
        cause=packet.cause,
        phase_history=[PhaseEntry(*entry) for entry in packet.history],
        fix_iteration=packet.fix_iteration,
        ready=packet.phase == "PENDING" and not waiting,
        waiting_for=[Dependency(each.id, each.phase) for each in waiting],
        verified=packet.verified,
        recheck_holds=packet.recheck_holds,
        needs_person=packet.needs_person,
        next_command="charter agent --exec" if died else next_command(state, packet, waiting),
        held_commands=packet.held,
        signed_off_by=packet.signed_off_by,
        owner=packet.owner,
        owner_died=died,
        edits_in_checkout=packet.left_edits,
        commit=packet.commit,
        published_branch=packet.published,
        key=packet.key,
        source=packet.source,
        created_at=packet.created_at,
        updated_at=packet.updated_at,
        requests=packet.requests,
        result=_result(ledger, state, packet),
        **_proof(packet.verdict if packet.phase == "DONE" else None),
        pull_request=PullRequest(seen.url, seen.state) if (seen := packet.pull_request) else None,
        exit_code_only=packet.verdict.exit_code_only if packet.verdict else (),
        ignored_files=packet.ignored if has_ignored else (),
        ignored_folder=packet.ignored_folder if has_ignored else None,
        revises=packet.revises,
        comments=tuple(whole_comment(ledger, comment) for comment in packet.comments),
        thread=_thread(state, packet),
        retry_notes=tuple(ledger.text(blob) if blob else text for _, (text, blob) in packet.notes),
        rejected_on_target=packet.rejected_on_target,
        needs_signature=packet.phase == "BLOCKED" and packet.cause in RELEASED_BY_APPROVAL and packet.lacks_signatures,
    )


def whole_comment(ledger: Ledger, comment: Comment) -> Comment:
    return replace(comment, text=ledger.text(comment.text_blob)) if comment.text_blob else comment


def _thread(state: State, packet: PacketState) -> tuple[Dependency, ...]:
    members = thread_of(state, packet) if packet.revises or packet.revisions else []
    return tuple(Dependency(member.id, member.phase) for member in members)


def _result(ledger: Ledger, state: State, packet: PacketState) -> Result | None:
    if (verdict := packet.verdict) is None:
        return None
    request = state.request(packet.verdict_request) if packet.verdict_request else None
    final, originals = (last_runs(request.checks), last_runs(request.originals)) if request else ([], [])
    tests = [check.passed for check in final if check.type == "test" and check.required]
    required = [check.passed for check in final if check.required]
    return Result(
        packet_id=packet.id,
        status=verdict.status,
        summary=verdict.summary,
        result_text=_report(ledger, verdict),
        output_files=verdict.output_files,
        tests_passed=all(tests) if tests else None,
        criteria_met=verdict.criteria_met,
        confirmed_by=verdict.confirmed_by,
        verification_result=Verification(all(required) if required else None, final, originals),
        follow_up_packets=state.children(packet.id),
        verified=verdict.verified,
        unverified_reason=verdict.unverified_reason,
        outdated_specs=verdict.outdated_specs,
        manual=verdict.manual,
        request=packet.verdict_request,
        tree=verdict.tree,
        checked_tree=verdict.checked_tree,
        checked_in=verdict.checked_in,
        sandbox=verdict.sandbox,
        **_proof(verdict),
        allowed_changes=verdict.allowed_changes,
        held_files=verdict.held_files,
        held_tests=verdict.held_tests,
        hidden_by_sandbox=verdict.hidden_by_sandbox,
        criteria_tests=verdict.criteria_tests,
        requirements=verdict.requirements,
        exit_code_only=verdict.exit_code_only,
        uncovered_files=verdict.uncovered_files,
        same_behaviour=verdict.same_behaviour,
        changed_tests=verdict.changed_tests,
        second_opinion=_second_opinion(ledger, verdict.second_opinion) if verdict.second_opinion else None,
    )


def _second_opinion(ledger: Ledger, opinion: SecondOpinion) -> SecondOpinionView:
    text = ledger.text(opinion.text_blob) if opinion.text_blob else ""
    return SecondOpinionView(
        opinion.outcome, opinion_in_words(opinion), opinion.reason, opinion.tests, opinion.tree, text
    )


def _proof(verdict: RecordedVerdict | None) -> dict[str, Any]:
    if verdict is None:
        return {}
    return {"proof": verdict.proof, "proof_reason": verdict.proof_reason, "proving_tests": verdict.proving_tests}


def _report(ledger: Ledger, said: RecordedVerdict | AgentReport) -> str:
    return ledger.excerpt(said.text_blob, MAX_REPORT_BYTES) if said.text_blob else said.summary


def request_view(ledger: Ledger, request: RequestState) -> Request:
    planned, started, exited, report = request.planned, request.started, request.exited, request.report
    return Request(
        id=request.id,
        packet=request.packet,
        status=request.status,
        reason=request.closed.reason if request.closed else None,
        attempt=planned.attempt,
        agent=planned.agent,
        spec_ids=[f"{pin.spec}#{pin.section}" if pin.section else pin.spec for pin in planned.pins],
        pins=planned.pins,
        prompt_sha256=planned.prompt_blob,
        claim=report,
        result_text=_report(ledger, report) if report else None,
        exit_code=exited.exit_code if exited else None,
        runner=started.runner if started else None,
        model=(exited.model if exited else None) or (started.model if started else None),
        session=exited.session if exited else None,
        usage=exited.usage if exited else Usage(),
        checks=request.checks,
        tree=request.recorded.tree if request.recorded else None,
        branch=request.workspace.branch if request.workspace else None,
        created_at=planned.happened_at,
        started_at=started.happened_at if started else None,
        ended_at=request.closed.happened_at if request.closed else None,
    )


def request_in_full(ledger: Ledger, request: RequestState) -> RequestInFull:
    exited = request.exited
    return RequestInFull(
        **asdict(request_view(ledger, request)),
        prompt=ledger.text(request.planned.prompt_blob),
        stdout_text=ledger.text(exited.stdout_blob) if exited else None,
        stderr_text=ledger.text(exited.stderr_blob) if exited else None,
        output_text=ledger.text(exited.output_blob) if exited else None,
    )


def reason_for(state: State, packet: PacketState) -> str:
    if packet.cancelled_children:
        names = ", ".join(f"{child} is CANCELLED" for child in packet.cancelled_children[:5])
        if packet.stranded_children:
            return f"{packet.reason}: {names}, and {packet.stranded_children[0]} cannot start without that work"
        return f"{packet.reason}: {names}. Retry the child, or retry this packet to go on without it"
    if packet.cause == "children":
        stopped = state.packets(Selection(parent=packet.id, phases=_STOPPED), limit=5)
        if names := ", ".join(f"{child.id} is {child.phase}" for child in stopped):
            return f"{packet.reason}: {names}"
    if packet.phase == "DONE" and packet.recheck_holds is False:
        return "a recheck of its tree failed"
    if packet.phase == "DONE" and packet.published:
        return _why_not_merged(packet)
    return packet.lost if packet.phase == "DONE" and packet.lost else packet.reason


def next_command(state: State, packet: PacketState, waiting: Sequence[PacketState]) -> str | None:
    """The command that moves this packet on, or that shows why it is not moving. It waits for `waiting`."""
    return _next_for_child(state, packet) or _next_for_itself(packet, waiting)


def _why_not_merged(packet: PacketState) -> str:
    if (seen := packet.pull_request) is None:
        sequel = "not yet in a pull request" if is_pull_request_branch(packet.published) else "not yet merged"
        return f"published as {packet.published}, and {sequel}"
    if seen.state == "merged":
        return "its pull request is merged, but the target does not have that merge yet"
    if seen.state == "closed" and seen.commit:
        return "its pull request was merged before this work reached it. Cancel it, and `retry --keep` opens another"
    if seen.state == "closed":
        return "its pull request was closed without a merge. Reopen it, or cancel the packet"
    if seen.ejected:
        return "its pull request was taken out of the merge queue. Queue it again on the forge, or revise it"
    if seen.unanswered:
        return f"its pull request has comments or failed CI past the limit on rounds ({seen.unanswered} unanswered)"
    return "its pull request waits for review"


def _next_for_pull_request(packet: PacketState) -> str:
    match packet.pull_request:
        case PullRequestSeen(state="closed"):
            return f"charter cancel {packet.id}"
        case PullRequestSeen(state="open", unanswered=0, ejected=False):
            return f"charter show {packet.id} --diff"
        case PullRequestSeen(state="open"):
            return f"charter revise {packet.id} --note '...'"
    return "charter agent --exec"


def _next_for_child(state: State, packet: PacketState) -> str | None:
    if packet.cause != "children":
        return None
    if packet.cancelled_children:
        again = state.packet(packet.cancelled_children[0]) if packet.stranded_children else packet
        return f"charter cancel {again.id} --revert" if again.is_on_target else f"charter retry {again.id}"
    stopped = state.packets(Selection(parent=packet.id, phases=_STOPPED), limit=1)
    return next((_next_for_itself(child, []) for child in stopped), None)


def _next_for_itself(packet: PacketState, waiting: Sequence[PacketState]) -> str | None:
    match packet.phase, packet.cause:
        case "PENDING", _:
            return f"charter show {waiting[0].id}" if waiting else f"charter agent {packet.id} --exec"
        case "BLOCKED", cause if cause in RELEASED_BY_APPROVAL and packet.lacks_signatures:
            return f"charter approve {packet.id} --sign-with KEY"
        case "BLOCKED", "disagreement":
            return f"charter show {packet.id}"
        case "BLOCKED", cause if cause == "commands" or cause in RELEASED_BY_APPROVAL:
            return f"charter approve {packet.id}"
        case "BLOCKED", "landing" | "environment" | "unrecordable":
            return f"charter retry {packet.id} --checks-only"
        case "CANCELLED", _ if packet.landing:
            return "charter doctor"
        case "CANCELLED", _ if packet.rejected_on_target:
            return f"charter cancel {packet.id} --revert"
        case "BLOCKED", "children":
            return "charter agent --exec"
        case "BLOCKED", "question" | "permission":
            return f"charter retry {packet.id} --note '...'" + (" --keep" if packet.worked else "")
        case "BLOCKED" | "FAILED", _:
            return f"charter retry {packet.id}"
        case "DONE", _ if is_pull_request_branch(packet.published):
            return _next_for_pull_request(packet)
        case "DONE", _ if packet.lost:
            return f"charter cancel {packet.id} && charter retry {packet.id} --keep"
        case "DONE", _ if packet.to_look_at and not packet.published and packet.recheck_holds is None:
            return f"charter approve {packet.id}"
        case "DONE", _ if packet.needs_person:
            return f"charter show {packet.id} --diff"
        case "DONE" | "CANCELLED", _:
            return None
    if packet.owner is None:
        return f"charter agent {packet.id} --exec"
    if packet.owner.run is None:
        return f"charter report --request {packet.request} --status done"
    return f"charter requests {packet.request} --follow"
