"""Where a job starts: with an agent, or with work that is finished and only needs its checks."""

from charter.events.envelope import Event
from charter.events.requests import AgentReport, RequestPlanned, RequestReported
from charter.git.target import Target
from charter.harness.agent.planning import planning_events
from charter.harness.context import Interrupted, Job
from charter.harness.job.report import first_evidence
from charter.harness.workspace.checkout import Workspace, checkout_at, last_work, open_checkout_for_run
from charter.harness.workspace.repair import begin_repair
from charter.harness.workspace.station import Station
from charter.harness.workspace.worktree import open_worktree
from charter.ledger.core import short_text
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import phases
from charter.rules.creation import drop_plan
from charter.rules.evidence import Evidence
from charter.rules.ids import draw_request_id


def needs_agent(packet: PacketState) -> bool:
    return packet.phase not in ("VERIFYING", "BLOCKED") and not packet.only_checks_left


def open_workspace(job: Job, station: Station, target: Target | None) -> Workspace:
    """Finished work is checked where it was made."""
    packet = job.packet()
    if not needs_agent(packet) and not packet.awaited_children:
        return _reopen(job, station, packet)
    job.step("preparing a worktree" if target else "recording the checkout")
    if target:
        return begin_repair(open_worktree(station, packet, target))
    return open_checkout_for_run(job.ledger, job.run.git, packet)


def resume(job: Job, workspace: Workspace) -> Evidence:
    """Record the finished work as it now stands, and make the packet VERIFYING if it is not."""
    packet = job.packet()
    if packet.awaited_children:  # its only request so far is the architect's
        _gather_children(job, workspace, packet)
    else:
        _record_again(job, workspace, packet)
    return first_evidence(job)


def _reopen(job: Job, station: Station, packet: PacketState) -> Workspace:
    last = last_work(job.ledger, packet)
    assert last and last.workspace
    if last.workspace.target:
        return open_worktree(station, packet, job.run.target(last.workspace.target), exact=True)
    git = checkout_at(job.ledger, job.run.git, last.workspace.directory)
    if not git or (job.ledger.log.remote and last.recorded and not git.has_trees(last.recorded.tree)):
        raise Interrupted(f"its edits are in {last.workspace.directory}, which is not here")
    return open_checkout_for_run(job.ledger, git, packet)


def _record_again(job: Job, workspace: Workspace, packet: PacketState) -> None:
    job.request_id = packet.worked or ""
    recorded = workspace.record(job.request_id, workspace.snapshot())

    def decide(state: State, now: PacketState) -> list[Event]:
        if now.phase == "VERIFYING":
            return [recorded]
        plan = drop_plan(state, now, "only the checks were left")
        return [*plan, recorded, *phases.resume_checks(job.packet_id, job.request_id)]

    job.decide(decide)


def _gather_children(job: Job, workspace: Workspace, packet: PacketState) -> None:
    """No agent runs for this request. Its report is that the children are done."""
    children = job.ledger.read(lambda state: [each for each in state.children(packet.id) if state.packet(each).settled])
    summary = short_text(job.ledger, f"Done by its children: {', '.join(children)}.")[0]
    job.request_id = job.ledger.read(draw_request_id)
    planned = RequestPlanned(**job.ids, attempt=1, agent=packet.work.agent, prompt_blob=job.ledger.put(summary))
    events = [
        workspace.prepared(job.request_id),
        RequestReported(**job.ids, claim=AgentReport(status="done", via="children", summary=summary)),
        workspace.record(job.request_id, workspace.snapshot()),
    ]
    job.decide(lambda state, _: [*planning_events(state, planned), *events])
