"""Planning a request: gathering its brief, and storing its prompt. This claims nothing."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.requests import RequestPlanned
from charter.harness.agent.prompt import Brief, render
from charter.harness.agent.roles import agent_for
from charter.harness.agent.thread import earlier_rounds
from charter.ledger.core import Ledger, whole_work
from charter.packets.queries import first_ready, phases_named
from charter.packets.views import Request, request_view, title_of, whole_comment
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts
from charter.rules.creation import drop_plan
from charter.rules.ids import draw_request_id, packet_named
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.specs.attach import spec_context

MAX_RELATED = 50
MAX_RESULT_BYTES = 8000  # of each related packet's report
MAX_EARLIER = 10


def prepare_request(ledger: Ledger, packet: PacketState, directory: Path) -> RequestPlanned:
    """The next request for work in `directory`, with its prompt stored. An identical planned one is reused."""
    work, planning = whole_work(ledger, packet), attempts.is_planning(packet)
    specs = spec_context(ledger, work.specs)
    project_checks = packet.policy.checks if packet.owner and packet.policy else ledger.config.checks

    def gather(state: State) -> tuple[Brief, RequestPlanned | None, str]:
        requests = [state.request(each) for each in packet.requests[-2 * MAX_EARLIER :]]
        ran = [each.closed for each in requests if each.closed and (each.started or each.recorded)][-MAX_EARLIER:]
        feedback = next((each.feedback_blob for each in reversed(ran) if each.status != "interrupted"), None)
        planned = requests[-1].planned if requests and requests[-1].status == "planned" else None
        brief = Brief(
            packet=packet.id,
            request=planned.request if planned else "",
            agent=agent_for(packet),
            directory=directory,
            work=work,
            checks=tuple(dict.fromkeys((*work.checks(), *project_checks))),
            prove=work.prove or (packet.policy.prove if packet.owner and packet.policy else ledger.config.prove),
            attempt=packet.fix_iteration + 1,
            attempts=MAX_ATTEMPTS[work.complexity],
            planning=planning,
            specs=specs,
            results=list(_related_results(ledger, state, packet)),
            notes=[ledger.text(blob) if blob else text for text, blob in packet.notes],
            earlier=[f"{each.request}, {each.status}: {' '.join(each.reason.split())}" for each in ran],
            feedback=ledger.text(feedback) if feedback else "",
            has_edits=bool(packet.worked) and (packet.keep or (packet.left_edits and directory == ledger.root)),
            comments=[whole_comment(ledger, comment) for comment in packet.comments],
            rounds=list(earlier_rounds(ledger, state, packet)),
            rejection=packet.rejection,
        )
        return brief, planned, draw_request_id(state)

    brief, planned, fresh_id = ledger.read(gather)
    if planned and sha256(_prompt(ledger, brief)).hexdigest() == planned.prompt_blob:
        return planned
    brief.request = fresh_id
    return RequestPlanned(
        packet=packet.id,
        request=fresh_id,
        attempt=brief.attempt,
        agent=brief.agent,
        prompt_blob=ledger.log.blobs.put(_prompt(ledger, brief)),
        pins=tuple(each.pin for each in specs.attachments),
    )


def _prompt(ledger: Ledger, brief: Brief) -> bytes:
    return ledger.masker.mask(render(ledger, brief).encode(errors="replace"))


def _related_results(ledger: Ledger, state: State, packet: PacketState) -> Iterator[tuple[str, str]]:
    work = packet.work
    names = [*work.after, *work.context.references, *filter(None, [work.parent])]
    names += state.children(packet.id) if packet.split else []
    related = {}
    for name in names[:MAX_RELATED]:
        if name.strip().lower().startswith("wp-"):
            try:
                other = packet_named(state, name)
            except BadInput:
                continue
            related[other.id] = other
    for other in related.values():
        said = other.verdict or (state.request(other.request).report if other.request else None)
        if said and other.id != packet.id:
            text = ledger.excerpt(said.text_blob, MAX_RESULT_BYTES) if said.text_blob else said.summary
            files = f"\n\nFiles: {', '.join(said.output_files[:50])}" if said.output_files else ""
            state_word = other.phase if other.phase != "DONE" or other.verified else "DONE, unverified"
            yield f"{other.id} ({state_word}): {title_of(other.work)}", text + files


def planning_events(state: State, planned: RequestPlanned) -> list[Event]:
    """What records a prepared request, and cancels the one that it replaces."""
    packet = state.packet(planned.packet)
    if planned.seq and packet.request == planned.request and state.request(planned.request).status == "planned":
        return []
    if state.find_request(planned.request):
        raise attempts.ChangedMeanwhile(packet.id)
    return [*drop_plan(state, packet, "a newer request replaced it"), planned]


def select(state: State, names: Sequence[str], status: Sequence[str] = (), agent: str | None = None) -> list[str]:
    """The packets that `next`, some ids, or nothing at all select."""
    phases = phases_named(status)
    if [name.lower() for name in names] == ["next"] and phases in ([], ["PENDING"]):
        return [first_ready(state, agent)]
    if names and [name.lower() for name in names] != ["next"]:
        return list(dict.fromkeys(packet_named(state, name).id for name in names))
    if not set(phases) <= {"PENDING", "ACCEPTED", "FIXING"}:
        raise BadInput("--status can select queued or claimed packets.", "`charter retry ID` queues a stopped one.")
    found = state.packet_ids(Selection(ready=True, agent=agent)) if not phases or "PENDING" in phases else []
    if set(phases) - {"PENDING"}:
        claimed = state.packets(Selection(phases=("ACCEPTED", "FIXING"), agent=agent))
        found += [packet.id for packet in claimed if attempts.claimed_by_hand(packet)]
    return found[:1] if names else found


def plan(
    ledger: Ledger, packets: Sequence[str] | str = (), *, status: Sequence[str] | str = (), agent: str | None = None
) -> list[Request]:
    """Build and store a request for each selected packet: `next`, some ids, or by default all that are ready."""
    ledger.require_writable()
    names, statuses = ([each] if isinstance(each, str) else each for each in (packets, status))
    chosen = ledger.read(lambda state: [state.packet(each) for each in select(state, names, statuses, agent)])
    for packet in chosen:
        if packet.phase != "PENDING" and not attempts.claimed_by_hand(packet):
            raise CharterError(f"{packet.id} is {packet.phase}, not queued.", f"See `charter show {packet.id}`.")
    prepared = [prepare_request(ledger, packet, ledger.root) for packet in chosen]

    def decide(state: State) -> list[Event]:
        for packet in chosen:
            attempts.require_unchanged(state, packet)
        return [event for planned in prepared for event in planning_events(state, planned)]

    ledger.transact(decide)
    return ledger.read(lambda state: [request_view(ledger, state.request(each.request)) for each in prepared])
