"""A claimed packet's whole job.

workspace -> agent -> record -> judge -> outcome -> act
               ^                                     |
               '--------------- Fix -----------------'
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.requests import AgentReport, RequestPlanned, RequestReported
from charter.findings import obstacles
from charter.git.objects import GitError
from charter.git.target import Target
from charter.harness.assessing import finished_work
from charter.harness.attempt import Crashed, OnStart, attempt, collected, first_evidence
from charter.harness.base import what_already_fails
from charter.harness.checkout import Checkout, checkout_at
from charter.harness.context import Interrupted, Job
from charter.harness.deliver import Deliveries, Delivery
from charter.harness.prompt import planning_events
from charter.harness.runners import RunnerPool
from charter.harness.second_opinion import SecondAgent
from charter.harness.workspace import Edits, Workspace, last_work
from charter.harness.worktree import Worktree
from charter.ledger.core import short_text
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import phases
from charter.rules.attempts import Fenced
from charter.rules.creation import drop_plan
from charter.rules.evidence import Evidence
from charter.rules.ids import draw_request_id
from charter.rules.outcome import Fix, Outcome, outcome

_NO_REPORT = AgentReport(status="done", via="exit_code", summary="Checked at a person's request.")


def work_on(
    job: Job, runners: RunnerPool, deliveries: Deliveries, target: Target | None, on_start: OnStart = None
) -> None:
    """With a target, in a worktree that lands there. Whatever cuts the job short, its packet is queued again."""
    try:
        with suppress(Fenced), _queued_again_if_cut_short(job):
            _loop(job, runners, deliveries, target, on_start)
    finally:
        deliveries.forget(job.packet_id)
        job.run.observer.finished(job.packet_id)


def _loop(job: Job, runners: RunnerPool, deliveries: Deliveries, target: Target | None, on_start: OnStart) -> None:
    packet = job.packet()
    workspace, delivery = _open_workspace(job, packet, target), deliveries.to(target, packet)
    with closing(workspace), closing(SecondAgent(job, runners, deliveries.capacity)) as second:

        def started(job: Job) -> None:
            second.start_beside(workspace.edits)
            if on_start:
                on_start(job)

        if needs_agent(packet):
            evidence = attempt(job, workspace, runners, started, what_already_fails(job, workspace))
        else:
            evidence = _resume(job, workspace, packet)
        while isinstance(settle(job, workspace, delivery, runners, evidence, second), Fix):
            deliveries.capacity.take_back(job)
            _require_runner(job, runners)
            workspace.go_on(job.packet())
            evidence = attempt(job, workspace, runners, started)


def settle(
    job: Job, workspace: Workspace, delivery: Delivery, runners: RunnerPool, evidence: Evidence, second: SecondAgent
) -> Outcome | None:
    """From a recorded tree to the attempt's end. A packet that was claimed by hand enters here. None if it landed."""
    if obstacles(evidence.findings):  # its agent gave up, asked a question, or ran out of time
        decided = outcome(job.packet(), evidence)
    else:
        second.finish(workspace.edits)
        if (assessed := delivery.take(finished_work(job, workspace, runners, evidence))) is None:
            return None
        decided, evidence = assessed.outcome, assessed.evidence
    job.act(decided, evidence.findings)
    return decided


def needs_agent(packet: PacketState) -> bool:
    return packet.phase not in ("VERIFYING", "BLOCKED") and not packet.only_checks_left


def _open_workspace(job: Job, packet: PacketState, target: Target | None) -> Workspace:
    """Finished work is checked where it was made."""
    is_finished = not needs_agent(packet) and not packet.awaited_children
    if not is_finished:
        job.step("preparing a worktree" if target else "recording the checkout")
    if target:
        return Worktree.open(job, target, exact=is_finished)
    if not is_finished:
        return Checkout(job.ledger, job.run.git, packet)
    last = last_work(job.ledger, packet)
    assert last and last.workspace and last.recorded
    git = checkout_at(job.ledger, job.run.git, last.workspace.directory)
    if not git or (job.ledger.log.remote and not git.has_trees(last.recorded.tree)):
        raise Interrupted(f"its edits are in {last.workspace.directory}, which is not here")
    return Checkout(job.ledger, git, packet)


def _resume(job: Job, workspace: Workspace, packet: PacketState) -> Evidence:
    """Record finished work as it now stands, and make the packet VERIFYING if it is not."""
    if packet.awaited_children:  # its only request so far is the architect's
        children = job.ledger.read(
            lambda state: [each for each in state.children(packet.id) if state.packet(each).settled]
        )
        summary = short_text(job.ledger, f"Done by its children: {', '.join(children)}.")[0]
        report = AgentReport(status="done", via="children", summary=summary)
        _hand_in(job, workspace, packet.work.agent, job.ledger.put(summary), report)
    elif packet.takes_second:
        _take_second(job, workspace, packet)
    else:
        job.request_id = packet.worked or ""
        recorded = collected(job, workspace)

        def decide(state: State, now: PacketState) -> list[Event]:
            if now.phase == "VERIFYING":
                return [recorded]
            plan = drop_plan(state, now, "only the checks were left")
            return [*plan, recorded, *phases.resume_checks(job.packet_id, job.request_id)]

        job.decide(decide)
    return first_evidence(job, _NO_REPORT)


def _take_second(job: Job, workspace: Workspace, packet: PacketState) -> None:
    """The second agent's solution takes the place of the first's, and is judged in full."""
    second, now, last = packet.second, workspace.edits, last_work(job.ledger, packet)
    assert second and second.tree and last and last.recorded
    first = last.recorded
    workspace.obtain(second.base_tree, second.tree)
    tree, conflicts = workspace.git.transplant(second.base_tree, second.tree, first.base_tree)
    tree, with_users = workspace.git.transplant(first.tree, tree, now.tree)  # in place, they may have edited since
    if not now.base_commit:
        job.run.observer.warn(
            f"{packet.id}: the second agent's work replaces the first's in your checkout. "
            f"`charter show {first.request} --diff` has all that the first had changed."
        )
    edits = replace(now, tree=tree, conflicts=(*conflicts, *with_users), undone=(), unrecordable=(), idle=False)
    report = AgentReport(status="done", via="second", summary=second.summary)
    _hand_in(job, workspace, second.agent, second.prompt_blob, report, edits)


def _hand_in(
    job: Job, workspace: Workspace, agent: str, prompt_blob: str, report: AgentReport, edits: Edits | None = None
) -> None:
    """A request for which no agent runs."""
    last = last_work(job.ledger, job.packet())
    pins = last.planned.pins if edits and last else ()
    job.request_id = job.ledger.read(draw_request_id)
    planned = RequestPlanned(**job.ids, attempt=1, agent=agent, prompt_blob=prompt_blob, pins=pins)
    recorded = workspace.record(job.request_id, edits) if edits else collected(job, workspace)
    events = [workspace.prepared(job.request_id), RequestReported(**job.ids, claim=report), recorded]
    job.decide(lambda state, _: [*planning_events(state, planned), *events])


def _require_runner(job: Job, runners: RunnerPool) -> None:
    """Another attempt starts only if a new packet could."""
    job.run.guard()
    work = job.packet().work
    runner = runners.assigner.assign(work.agent, work.complexity).name
    if reason := runners.stop_reason():
        raise Interrupted(reason.message)
    if runners.pauses.until(runner):
        raise Interrupted(f"the runner {runner!r} is paused")


@contextmanager
def _queued_again_if_cut_short(job: Job) -> Iterator[None]:
    try:
        yield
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
        job.run.halt(error)
        job.requeue(error.message.partition("\n")[0])  # a command's output stays out of the events
    except KeyboardInterrupt:
        job.requeue("the run was interrupted")
        raise
