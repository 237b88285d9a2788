"""A claimed packet's whole job: attempt, verify, and attempt again until it stops."""

from contextlib import ExitStack, closing, suppress
from functools import partial

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import PhaseChanged
from charter.events.requests import AgentReport, RequestPlanned, RequestReported
from charter.git.repository import GitError
from charter.git.target import Target
from charter.harness.agent.planning import planning_events
from charter.harness.agent.runner_pool import Fleet
from charter.harness.context.job import Job
from charter.harness.context.run import Interrupted
from charter.harness.gates.reviewer import review
from charter.harness.job.attempt import Crashed, OnStart, attempt
from charter.harness.job.judge import Verification
from charter.harness.workspace.checkout import Workspace, checkout_at, last_work, open_checkout
from charter.harness.workspace.worktree import open_worktree
from charter.ledger.long_text import short_text
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.attempts import Fenced
from charter.rules.creation import drop_plan
from charter.rules.ids import draw_request_id


def work_on(job: Job, fleet: Fleet, target: Target | None, on_start: OnStart = None) -> None:
    """With a target, in a worktree that lands there. A packet that is VERIFYING goes on where it last worked."""
    try:
        with suppress(Fenced):
            try:
                _loop(job, fleet, target, on_start)
            except Fenced:
                raise
            except Interrupted as error:
                if error.code == "lease_lost":
                    raise
                job.requeue(error.message, crashed=isinstance(error, Crashed))
            except GitError as error:  # most often something that the agent left, such as an unreadable file
                job.run.observer.warn(f"{job.packet_id}: {error.message} `charter doctor` lists unrecorded edits.")
                job.requeue(error.message, crashed=True)
            except CharterError as error:
                fleet.halted = fleet.halted or error
                job.requeue(error.message.partition("\n")[0])  # a command's output stays out of the events
            except KeyboardInterrupt:
                job.requeue("the run was interrupted")
                raise
    finally:
        job.run.observer.finished(job.packet_id)


def _loop(job: Job, fleet: Fleet, target: Target | None, on_start: OnStart) -> None:
    packet = job.packet()
    verifying = packet.phase == "VERIFYING" or packet.only_checks_left
    with ExitStack() as stack:
        if verifying and not packet.awaited_children:
            workspace = stack.enter_context(closing(_reopen(job, packet)))
            _record_again(job, workspace, packet)
        else:
            job.step("preparing a worktree" if target else "recording the checkout")
            opened = open_worktree(job.run, packet, target, job.guard) if target else None
            workspace = stack.enter_context(closing(opened or open_checkout(job.ledger, job.run.git, packet)))
            if verifying:
                _gather_children(job, workspace, packet)
        while verifying or attempt(job, workspace, fleet, on_start):
            if not Verification(job, workspace, partial(review, job, fleet)).run():
                return
            verifying, packet = False, job.packet()
            job.run.guard()
            assignment = fleet.assign(packet.work.agent, packet.work.complexity)
            if (reason := fleet.stop_reason()) or fleet.paused_until(assignment.name):
                raise Interrupted(reason.message if reason else f"the runner {assignment.name!r} is paused")
            workspace.next_attempt(packet)


def _reopen(job: Job, packet: PacketState) -> Workspace:
    last = last_work(job.ledger, packet)
    assert last and last.workspace
    if last.workspace.target:
        return open_worktree(job.run, packet, job.run.target(last.workspace.target), job.guard, exact=True)
    git = checkout_at(job.ledger, job.run.git, last.workspace.directory)
    if not git or (job.ledger.log.remote and last.recorded and not git.has_trees(last.recorded.tree)):
        raise Interrupted(f"its edits are in {last.workspace.directory}, which is not here")
    return open_checkout(job.ledger, git, packet)


def _record_again(job: Job, workspace: Workspace, packet: PacketState) -> None:
    job.request_id = packet.worked or ""
    recorded = workspace.record(job.request_id, workspace.snapshot())

    def decide(state: State, now: PacketState) -> list[Event]:
        if now.phase == "VERIFYING":
            return [recorded]
        resumed = partial(PhaseChanged, **job.ids, reason="its agent had finished")
        plan = drop_plan(state, now, "only the checks were left")
        return [*plan, resumed(phase="EXECUTING"), recorded, resumed(phase="VERIFYING")]

    job.decide(decide)


def _gather_children(job: Job, workspace: Workspace, packet: PacketState) -> None:
    """No agent runs for this request. Its claim is that the children are done."""
    children = job.ledger.read(lambda state: state.children(packet.id))
    summary = short_text(job.ledger, f"Done by its children: {', '.join(children)}.")[0]
    job.request_id = job.ledger.read(draw_request_id)
    planned = RequestPlanned(**job.ids, attempt=1, agent=packet.work.agent, prompt_blob=job.ledger.put(summary))
    events = [
        workspace.prepared(job.request_id),
        RequestReported(**job.ids, claim=AgentReport(status="done", via="children", summary=summary)),
        workspace.record(job.request_id, workspace.snapshot()),
    ]
    job.decide(lambda state, _: [*planning_events(state, planned), *events])
