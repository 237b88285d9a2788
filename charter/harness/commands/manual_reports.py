"""A report with no run behind it. This process takes the packet, runs the checks and records the verdict."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from charter.events.envelope import Event, timestamp
from charter.events.errors import CharterError
from charter.events.requests import RequestPlanned, RequestReported, RequestStarted
from charter.findings import Doubt
from charter.harness import intake
from charter.harness.attempt import collected, take_report
from charter.harness.checkout import Checkout
from charter.harness.claims import hand_out, pinned_settings, release_expired
from charter.harness.context import Job, Observer, Run, start_run
from charter.harness.deliver import InPlace
from charter.harness.execution import Live
from charter.harness.job import settle
from charter.harness.prompt import planning_events
from charter.harness.runners import RunnerPool
from charter.harness.second_opinion import SecondAgent
from charter.harness.workspace import last_work
from charter.ledger.core import Ledger
from charter.packets.inbox import InboxMessage, WorkResult, not_current
from charter.packets.queries import get_packet, get_request
from charter.packets.views import Reported
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.projections.state import State
from charter.rules import attempts, phases
from charter.rules.ids import draw_request_id, packet_named, request_named
from charter.rules.outcome import Fix, outcome
from charter.specs.attach import spec_context
from charter.specs.coverage import is_for_tests

BY_HAND = "manual"
BY_CLAIM = "claim"


class ChecksSkipped(Doubt, frozen=True):
    def sentence(self) -> str:
        return "its checks were skipped"


def hand_in(ledger: Ledger, request_id: str, result: WorkResult, observer: Observer | None) -> Reported:
    """For a request from `charter claim`, or one that was only planned."""
    ledger.require_writable()
    request = ledger.read(lambda state: request_named(state, request_id))
    packet = ledger.read(lambda state: state.packet(request.packet))
    if packet.request != request.id or request.closed:
        raise not_current(request.id)
    if attempts.has_expired(packet, timestamp()):
        release_expired(ledger)
        raise CharterError(
            f"The claim on {packet.id} has expired.", f"Run `charter claim {packet.id}` again.", code="not_current"
        )
    if packet.owner and packet.owner.run:  # an agent that lost its environment
        Live(ledger, request.id).inbox.post(InboxMessage(result=result), request.id)
        return Reported(request=request.id, status=result.status)
    if packet.owner is None:
        ledger.read(lambda state: attempts.require_ready(state, packet))
    with start_run(ledger, observer) as run:
        job, workspace = Job(run, packet.id, request.id), _workspace(run, packet, request)
        fixing = _judge(job, packet, workspace, result, BY_CLAIM)
        following = None
        if fixing:
            workspace.go_on(job.packet())
            following = hand_out(ledger, job.packet(), packet.owner.name if packet.owner else ledger.actor, workspace)
    return Reported(
        request=request.id,
        status=result.status,
        packet=get_packet(ledger, packet.id),
        next_request=get_request(ledger, following) if following else None,
    )


def close_by_hand(
    ledger: Ledger, packet_id: str, result: WorkResult, *, verify: bool, observer: Observer | None
) -> Reported:
    """A person's word on an idle packet. Its checks still run, unless `verify` is off."""
    packet = ledger.read(lambda state: packet_named(state, packet_id))
    if not (packet.phase in ("PENDING", "FAILED", "BLOCKED") or attempts.claimed_by_hand(packet)):
        hint = f"`charter {'retry' if packet.phase == 'CANCELLED' else 'cancel'} {packet.id}` comes first."
        raise CharterError(f"{packet.id} is {packet.phase}; only an idle packet can be closed by hand.", hint)
    if packet.held and verify and result.status == "done":
        hint = f"Run `charter approve {packet.id}` first, or close it with --no-verify."
        raise CharterError(f"{packet.id} has commands that wait for approval.", hint)
    with start_run(ledger, observer) as run:
        job = Job(run, packet.id, ledger.read(draw_request_id))
        if result.status == "done" and (last := last_work(ledger, packet)) and last.workspace and last.workspace.branch:
            run.observer.warn(f"The edits on {last.workspace.branch} do not land by this. Merge them if you want them.")
        prompt_blob = ledger.put(f"Closed by hand: {packet.work.instruction}\n")
        planned = RequestPlanned(
            **job.ids, attempt=packet.fix_iteration + 1, agent=packet.work.agent, prompt_blob=prompt_blob
        )
        specs = spec_context(ledger, packet.work.specs, tests_only=is_for_tests(packet))
        planned.pins = tuple(each.pin for each in specs.attachments)
        workspace = Checkout.since(ledger, run.git, packet, packet.created_at)
        _judge(job, packet, workspace, result, BY_HAND, planned, verify=verify)
    return Reported(request=job.request_id, status=result.status, packet=get_packet(ledger, packet.id))


def _workspace(run: Run, packet: PacketState, request: RequestState) -> Checkout:
    if request.workspace is None:
        return Checkout.since(run.ledger, run.git, packet, request.planned.happened_at)
    folder = Path(request.workspace.directory)
    if folder != run.ledger.root:
        raise CharterError(
            f"{packet.id} was claimed in {folder}.", "Report from there, or release it and claim it here."
        )
    return Checkout(run.ledger, run.git, packet, request.workspace.base_tree)


def _judge(
    job: Job,
    packet: PacketState,
    workspace: Checkout,
    result: WorkResult,
    runner: str,
    planned: RequestPlanned | None = None,
    *,
    verify: bool = True,
) -> bool:
    """Returns whether the packet went back for fixing."""
    ledger, policy = job.ledger, pinned_settings(job.ledger)
    report = intake.report_of(ledger, result, "manual" if runner == BY_HAND else "report")
    drafts = intake.children_of(ledger, packet, intake.follow_up_drafts(result), wait=result.status == "done")
    prepared, recorded = workspace.prepared(job.request_id), collected(job, workspace)
    agent = ledger.actor if planned else job.request().planned.agent

    def begin(state: State) -> list[Event]:
        return [
            *attempts.take_by_hand(state, packet, job.run.owner, policy, ledger.actor),
            *(planning_events(state, planned) if planned else ()),
            *([prepared] if planned or state.request(job.request_id).workspace is None else ()),
            RequestStarted(**job.ids, runner=runner),
            phases.begin_work(job.packet_id, job.request_id, f"handed in by {ledger.actor}"),
            RequestReported(**job.ids, claim=report),
            *intake.create_children(state, packet, drafts, agent)[1],
            recorded,
        ]

    ledger.transact(begin)
    try:
        evidence = take_report(job)
        if not verify:
            evidence = replace(evidence, findings=(*evidence.findings, ChecksSkipped()))
            job.act(outcome(job.packet(), evidence))
            return False
        runners = RunnerPool(job.run)
        return isinstance(settle(job, workspace, InPlace(), runners, evidence, SecondAgent(job, runners)), Fix)
    except (CharterError, KeyboardInterrupt) as error:
        with suppress(attempts.Fenced):
            job.requeue(str(error) or "interrupted")
        raise
