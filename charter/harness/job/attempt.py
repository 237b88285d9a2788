"""One attempt: plan the request, run the agent, record what it left, and act on its claim."""

from collections.abc import Callable

from charter.events.packets import PhaseChanged
from charter.events.requests import (
    AgentReport,
    ReportStatus,
    RequestExited,
    RequestReported,
    RequestStarted,
    TreeRecorded,
)
from charter.harness.agent import intake
from charter.harness.agent.execution import Execution, Live
from charter.harness.agent.planning import planning_events, prepare_request
from charter.harness.agent.runner_pool import Fleet
from charter.harness.context.job import Job
from charter.harness.context.run import Interrupted
from charter.harness.job.act import act_on_claim, stop_with
from charter.harness.workspace.checkout import Workspace, last_work
from charter.packets.results import result_in
from charter.projections.packets import PacketState
from charter.rules import attempts
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.verdict import NEEDS_NO_FILES
from charter.runners.command import Command

OnStart = Callable[[Job], None] | None


class Crashed(Interrupted):
    """Something killed the agent's keeper, or took its files away. That may be the packet's own doing."""


def attempt(job: Job, workspace: Workspace, fleet: Fleet, on_start: OnStart) -> bool:
    """Returns whether the packet is now VERIFYING. Otherwise it has stopped."""
    ledger, packet = job.ledger, job.packet()
    planned = prepare_request(ledger, packet, workspace.directory)
    assignment = fleet.assign(planned.agent, packet.work.complexity)
    job.request_id, prepared = planned.request, workspace.prepared(planned.request)
    job.decide(lambda state, _: [*planning_events(state, planned), prepared])

    def started(command: str) -> None:
        job.record(
            RequestStarted(
                **job.ids,
                runner=assignment.name,
                run=job.run.id,
                model=assignment.model,
                command_blob=ledger.put(command),
            ),
            PhaseChanged(**job.ids, phase="EXECUTING", reason=f"{assignment.name} started"),
        )
        most = MAX_ATTEMPTS[packet.work.complexity]
        job.step(f"{planned.agent} is working ({planned.request}, attempt {planned.attempt} of {most})")
        if on_start:
            on_start(job)

    live = Live(ledger, planned.request)
    live.create(job.run.id)
    execution = Execution(job, live, assignment, planned.agent, planned.prompt_blob)
    commands = [check.command for check in (*packet.work.checks(), *(packet.policy.checks if packet.policy else ()))]
    try:
        try:
            minutes = packet.work.timeout_minutes
            execution.run(workspace.directory, commands, minutes, started, lambda: intake.drain(job, execution.inbox))
        finally:
            recorded = _preserve(job, workspace, execution) if execution.started else None
        intake.drain(job, execution.inbox)
        if recorded is None:
            raise Crashed("its folder was removed while the agent worked")
        claim = _claim(job, fleet, execution, recorded, packet)
    finally:
        if not execution.started or job.request().exited:  # or else recovery still needs these files
            live.remove()
    if claim and (denied := execution.outcome.denied) and _lacked_permission(job, claim, recorded, packet):
        reason = f"the client refused permission for {', '.join(denied)} ({claim.summary})"
        stop_with(job, "BLOCKED", reason, recorded, claim, cause="permission")
        return False
    return claim is not None and act_on_claim(job, claim, recorded)


def _preserve(job: Job, workspace: Workspace, execution: Execution) -> TreeRecorded | None:
    """Record the output and the edits, however the attempt ended."""
    workspace.unrecorded = True
    exited = RequestExited(
        **job.ids,
        **execution.live.blobs(),
        exit_code=execution.exit_code,
        duration_ms=execution.duration_ms,
        usage=execution.usage,
        model=execution.model and execution.model[:200],
        session=execution.outcome.session and execution.outcome.session[:200],
    )
    recorded = None
    try:
        if workspace.directory.is_dir() and workspace.git.git_dir.is_dir():
            for surprise in workspace.surprises():
                job.run.observer.warn(f"{job.packet_id}: {surprise}.")
            recorded = workspace.record(job.request_id, workspace.snapshot())
    finally:
        job.preserve(*filter(None, [exited, recorded]))
    workspace.unrecorded = recorded is None
    return recorded


def _claim(
    job: Job, fleet: Fleet, execution: Execution, recorded: TreeRecorded, packet: PacketState
) -> AgentReport | None:
    """The first that exists of: a report, a result block, the exit code. None if the packet has stopped instead."""
    outcome, name, claim = execution.outcome, execution.assignment.name, job.request().report
    if claim is None and execution.ending == "exit":
        prompt = job.ledger.text(job.request().planned.prompt_blob)
        if result := result_in(outcome.final_message, prompt):
            intake.take_result(job, result, "block")
            claim = job.request().report
    if claim is None and outcome.fault and (execution.ending == "exit" or outcome.error):  # or still retrying
        fleet.spend(execution.usage)
        fleet.note_fault(name, outcome.fault)
        raise Interrupted(f"{name}: {outcome.fault.message}")
    fleet.charge(name, execution.usage)
    if claim is None and execution.ending == "time-out":
        stop_with(job, "FAILED", f"timed out after {packet.work.timeout_minutes:g} minutes", recorded)
        return None
    if claim is None and execution.exit_code is None:
        raise Crashed("the process that watched the agent was killed")
    if claim is None:
        claim = _by_exit_code(job, execution)
        job.record(RequestReported(**job.ids, claim=claim))
    return claim


def _lacked_permission(job: Job, claim: AgentReport, recorded: TreeRecorded, before: PacketState) -> bool:
    """Whether a refusal by the client explains this attempt, which then has nothing to show."""
    last = last_work(job.ledger, before) if before.keep else None
    started_from = last.recorded.tree if last and last.recorded else None
    if claim.status == "blocked" or (recorded.files_changed and recorded.tree != started_from):
        return claim.status == "blocked"
    answered = claim.status == "done" and claim.via != "exit_code"
    needs_no_files = before.work.expected_output.type in NEEDS_NO_FILES or attempts.is_planning(before)
    return not (answered and needs_no_files)


def _by_exit_code(job: Job, execution: Execution) -> AgentReport:
    """A client's final message, or the output, is the report. It stays in a blob, which can be redacted."""
    exited, error = job.request().exited, execution.outcome.error
    assert exited
    summary = f"the agent exited {execution.exit_code}" + (f": {error[:300]}" if error else ", with no report")
    status: ReportStatus = "failed" if execution.exit_code or error else "done"
    last_words = "" if isinstance(execution.assignment.runner, Command) else execution.outcome.final_message
    text_blob = job.ledger.put(last_words) if last_words and status == "done" else exited.output_blob
    return AgentReport(status=status, via="exit_code", summary=summary, text_blob=text_blob)
