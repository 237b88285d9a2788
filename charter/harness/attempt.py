"""One attempt: plan the request, run the agent, and record what it said and left."""

import errno
import os
from collections.abc import Callable
from typing import ClassVar

from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.packets import Cause
from charter.events.requests import (
    AgentReport,
    ReportStatus,
    RequestExited,
    RequestReported,
    RequestStarted,
    TreeRecorded,
)
from charter.events.work import NEEDS_NO_FILES
from charter.findings import Failure, Finding, Hold
from charter.git.objects import GitError
from charter.harness import intake
from charter.harness.context import Interrupted, Job
from charter.harness.execution import Execution, Live
from charter.harness.prompt import planning_events, prepare_request
from charter.harness.runners import QUICK_SECONDS, RunnerPool
from charter.harness.workspace import Workspace, last_work
from charter.names import printable
from charter.packets.inbox import result_in
from charter.process.sandbox import Site
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts, phases
from charter.rules.attempts import all_checks
from charter.rules.evidence import Evidence
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.outcome import Divided
from charter.runners.command import CommandRunner

OnStart = Callable[[Job], None] | None


class Crashed(Interrupted):
    """Something killed the agent's supervisor, or took its files away. That may be the packet's own doing."""


class TimedOut(Failure, frozen=True):
    minutes: float

    def sentence(self) -> str:
        return f"timed out after {self.minutes:g} minutes"


class PermissionRefused(Hold, frozen=True):
    cause: ClassVar[Cause] = "permission"
    tools: tuple[str, ...]
    summary: str

    def sentence(self) -> str:
        return f"the client refused permission for {', '.join(self.tools)} ({self.summary})"


class GaveUp(Failure, frozen=True):
    summary: str

    def sentence(self) -> str:
        return self.summary or "the agent reported failed, and gave no reason"


class AgentAsks(Hold, frozen=True):
    cause: ClassVar[Cause] = "question"
    summary: str

    def sentence(self) -> str:
        return self.summary or "the agent reported blocked, and gave no reason"


def attempt(
    job: Job, workspace: Workspace, runners: RunnerPool, on_start: OnStart, already_failing: str = ""
) -> Evidence:
    packet = job.packet()
    site = workspace.enter(job)
    execution = _plan(job, workspace, runners, packet, already_failing)
    try:
        _execute(job, workspace, site, execution, on_start)
        report = _report(job, runners, execution)
    finally:
        request = job.request()
        is_preserved = request.exited and (request.recorded or not workspace.directory.is_dir())
        if not execution.started or is_preserved:  # or else recovery still needs these files
            execution.live.remove()
    _follow_streak(job, runners, execution, report, packet)
    if report is None:
        timed_out = TimedOut(packet.work.timeout_minutes)
        return _stopped_by(job, timed_out, AgentReport(status="failed", via="exit_code", summary=timed_out.sentence()))
    if (denied := execution.outcome.denied) and _lacked_permission(job, report, packet):
        return _stopped_by(job, PermissionRefused(tuple(denied), report.summary), report)
    return take_report(job)


def _plan(job: Job, workspace: Workspace, runners: RunnerPool, packet: PacketState, already_failing: str) -> Execution:
    planned = prepare_request(job.ledger, packet, workspace.directory, already_failing)
    assignment = runners.assigner.assign(planned.agent, packet.work.complexity)
    job.request_id = planned.request
    prepared = workspace.prepared(planned.request)
    job.decide(lambda state, _: [*planning_events(state, planned), prepared])
    live = Live(job.ledger, planned.request)
    live.create(job.run.id)
    return Execution(job, live, assignment, planned.agent, planned.prompt_blob)


def _execute(job: Job, workspace: Workspace, site: Site, execution: Execution, on_start: OnStart) -> None:
    packet, planned, assignment = job.packet(), job.request().planned, execution.assignment

    def started(command: str) -> None:
        blob = job.ledger.put(command)
        job.record(
            RequestStarted(
                **job.ids,
                runner=assignment.name,
                run=job.run.id,
                model=assignment.model,
                command_blob=blob,
                sandbox=job.run.machine.launcher.sandbox,
            ),
            phases.begin_work(job.packet_id, job.request_id, f"{assignment.name} started"),
        )
        most = MAX_ATTEMPTS[packet.work.complexity]
        job.step(f"{planned.agent} is working ({planned.request}, attempt {planned.attempt} of {most})")
        if on_start:
            on_start(job)

    commands = [check.command for check in all_checks(packet)]
    minutes = packet.work.timeout_minutes
    try:
        execution.run(site, commands, minutes, started, lambda: intake.drain(job, execution.inbox))
    finally:
        if execution.started:
            _preserve(job, workspace, execution)
    intake.drain(job, execution.inbox)
    if job.request().recorded is None:
        raise Crashed("its folder was removed while the agent worked")


def _preserve(job: Job, workspace: Workspace, execution: Execution) -> None:
    """Record the output and the edits, however the attempt ended."""
    events: list[Event] = [
        RequestExited(
            **job.ids,
            **execution.live.blobs(),
            exit_code=execution.exit_code,
            duration_ms=execution.duration_ms,
            usage=execution.usage,
            model=execution.model and execution.model[:200],
            session=execution.outcome.session and execution.outcome.session[:200],
            usage_is_partial=execution.outcome.usage_is_partial,
            denied=execution.outcome.denied,
        )
    ]
    try:
        events += filter(None, [workspace.collect(job.request_id, job.warn)])
    except GitError as error:
        # The next packet in a checkout would take these edits for the user's own. On a full disk, all would fail.
        if not workspace.edits.base_commit or any(
            os.strerror(each) in error.message for each in (errno.ENOSPC, errno.EDQUOT)
        ):
            job.run.halt(error)
        raise
    finally:
        job.preserve(*events)
    workspace.mark_recorded()


def _report(job: Job, runners: RunnerPool, execution: Execution) -> AgentReport | None:
    """The first that exists of: a `charter report`, a result block, the exit code. None after a time-out."""
    outcome, runner, request = execution.outcome, execution.assignment.name, job.request()
    if request.report is None and execution.ending == "exit":
        prompt = job.ledger.text(request.planned.prompt_blob)
        if result := result_in(outcome.final_message, prompt):
            intake.take_result(job, result, "block")
    report = job.request().report
    if report is None and outcome.fault and (execution.ending == "exit" or outcome.error):  # or still retrying
        runners.budget.spend(execution.usage)
        runners.pauses.note_fault(runner, outcome.fault)
        raise Interrupted(f"{runner}: {outcome.fault.message}")
    runners.note_success(runner, execution.usage)
    if report or execution.ending == "time-out":
        return report
    if execution.exit_code is None:
        raise Crashed("the process that watched the agent was killed")
    report = _by_exit_code(job, execution)
    job.record(RequestReported(**job.ids, claim=report))
    return report


def _by_exit_code(job: Job, execution: Execution) -> AgentReport:
    """A client's final message, or the output, is the report. It stays in a blob, which can be redacted."""
    exited, error = job.request().exited, execution.outcome.error
    assert exited
    summary = f"the agent exited {execution.exit_code}" + (f": {error[:300]}" if error else ", with no report")
    status: ReportStatus = "failed" if execution.exit_code or error else "done"
    last_words = "" if isinstance(execution.assignment.runner, CommandRunner) else execution.outcome.final_message
    text_blob = job.ledger.put(last_words) if last_words and status == "done" else exited.output_blob
    return AgentReport(status=status, via="exit_code", summary=summary, text_blob=text_blob)


def _lacked_permission(job: Job, report: AgentReport, before: PacketState) -> bool:
    """Whether a refusal by the client explains this attempt, which then has nothing to show."""
    if report.status == "blocked":
        return True
    if _made_edits(job, before):
        return False
    answered = report.status == "done" and report.via != "exit_code"
    needs_no_files = before.work.expected_output.type in NEEDS_NO_FILES or attempts.is_planning(before)
    return not (answered and needs_no_files)


def _made_edits(job: Job, before: PacketState) -> bool:
    recorded, last = job.request().recorded, last_work(job.ledger, before) if before.keep else None
    started_from = last.recorded.tree if last and last.recorded else None
    return bool(recorded and recorded.files_changed and recorded.tree != started_from)


def _follow_streak(
    job: Job, runners: RunnerPool, execution: Execution, report: AgentReport | None, before: PacketState
) -> None:
    runner, error = execution.assignment.name, execution.last_error
    failed_with_no_report = report is not None and report.via == "exit_code" and report.status == "failed"
    is_quick = execution.duration_ms <= QUICK_SECONDS * 1000
    if failed_with_no_report and is_quick and error and not _made_edits(job, before):
        runners.streaks.note_quick_failure(runner, job.packet_id, job.request_id, error)
    else:
        runners.streaks.note_other_ending(runner)


def _stopped_by(job: Job, finding: Finding, report: AgentReport) -> Evidence:
    return replace(first_evidence(job, report), report=report, findings=(finding,))


def collected(job: Job, workspace: Workspace) -> TreeRecorded:
    if (recorded := workspace.collect(job.request_id, job.warn)) is None:
        raise Crashed("its folder was removed")
    return recorded


def take_report(job: Job) -> Evidence:
    """For a request with a report and a tree. The packet becomes VERIFYING, unless the report stops it."""
    report = job.request().report
    assert report
    if finding := _finding_in(job, report):
        return _stopped_by(job, finding, report)
    job.record(phases.begin_checks(job.packet_id, job.request_id, report))
    return first_evidence(job, report)


def first_evidence(job: Job, if_no_report: AgentReport) -> Evidence:
    """What the agent said, and the tree that it left."""
    packet, request = job.packet(), job.request()
    recorded = request.recorded
    assert recorded
    files = tuple(map(printable, job.run.git.changed_paths(recorded.base_tree, recorded.tree)))
    changed = bool(files) and not recorded.idle
    return Evidence(
        tree=recorded.tree,
        report=request.report or if_no_report,
        files=files,
        changed=changed or job.ledger.read(lambda state: _children_changed_files(state, packet)),
        may_fix=request.closed is None or request.status == "interrupted",
        denied=request.exited.denied if request.exited else (),
    )


def _finding_in(job: Job, report: AgentReport) -> Finding | None:
    if report.status == "failed":
        return GaveUp(report.summary)
    if report.status == "blocked":
        return AgentAsks(report.summary)
    if attempts.is_planning(job.packet()) and job.ledger.read(lambda state: state.children(job.packet_id)):
        return Divided()
    return None


def _children_changed_files(state: State, packet: PacketState) -> bool:
    children = state.packets(Selection(parent=packet.id)) if packet.split else ()
    last = (state.request(child.worked).recorded for child in children if child.worked and child.settled)
    return any(recorded and recorded.files_changed and not recorded.idle for recorded in last)
