"""Taking in what an agent hands over: its report, and the packets that it adds."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

import msgspec
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.requests import AgentReport, RequestReported
from charter.git.folders import MAX_LISTED_FILES
from charter.harness.context import Job
from charter.ledger.core import Ledger, short_text
from charter.packets.authoring import draft_of, stored, with_specs_checked, without_grants
from charter.packets.inbox import MAX_FOLLOW_UPS, Inbox, Reply, WorkResult
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import attempts, creation
from charter.rules.creation import Draft, Origin, commands_of

Via = Literal["report", "block", "manual"]
MAX_CHILDREN = 10 * MAX_FOLLOW_UPS  # of one packet, over all of its attempts
MAX_ITEM_CHARS = 2000


def report_of(ledger: Ledger, result: WorkResult, via: Via) -> AgentReport:
    summary, text_blob = short_text(ledger, result.text)
    if result.summary and result.text != result.summary:
        summary, text_blob = short_text(ledger, result.summary)[0], text_blob or ledger.put(result.text)
    return AgentReport(
        status=result.status,
        via=via,
        summary=summary,
        text_blob=text_blob,
        output_files=tuple(ledger.masker.mask_text(path)[:500] for path in result.output_files[:MAX_LISTED_FILES]),
        criteria_met={text[:MAX_ITEM_CHARS]: met for text, met in list(result.criteria_met.items())[:MAX_LISTED_FILES]},
        criteria_tests={
            text[:MAX_ITEM_CHARS]: tuple(name[:500] for name in tests[:MAX_FOLLOW_UPS])
            for text, tests in list(result.criteria_tests.items())[:MAX_LISTED_FILES]
        },
        title=" ".join((result.title or "").split())[:200] or None,
        same_behaviour=result.same_behaviour,
        changed_tests=(result.changed_tests or "").strip()[:MAX_ITEM_CHARS] or None,
    )


def follow_up_drafts(result: WorkResult) -> list[Draft]:
    if len(result.follow_up_packets) > MAX_FOLLOW_UPS:
        raise BadInput(f"A result may have {MAX_FOLLOW_UPS} follow-ups.", "Hand on fewer, larger packets.")
    return [
        draft_of({"instruction": each} if isinstance(each, str) else each, f"follow_up_packets[{index}]")
        for index, each in enumerate(result.follow_up_packets)
    ]


def children_of(ledger: Ledger, parent: PacketState, drafts: Sequence[Draft], *, wait: bool) -> Sequence[Draft]:
    """An agent's drafts, checked again and stripped of all that only a person or an import may set.

    Each is keyed by its content, so that recovery, or another attempt that says the same, adds nothing.
    """
    planning, children = attempts.is_planning(parent), []
    for index, draft in enumerate(drafts):
        work = draft_of(draft.work, f"Packet {index + 1}").work
        after = tuple(each for each in work.after if not (planning and each == parent.id))
        work = without_grants(work)
        digest = sha256(msgspec.json.encode(draft.key or work)).hexdigest()[:16]
        if planning or parent.work.prove == "require":
            work = replace(work, prove=parent.work.prove)
        if planning:  # they do their parent's work, so what a person allowed for that holds for them
            work = replace(work, may_change=parent.work.may_change, labels=work.labels or parent.work.labels)
        work = replace(work, second_opinion=parent.work.second_opinion)
        work = replace(work, after=(*after, parent.id) if wait and not planning else after)
        if planning and not work.specs:
            work = replace(work, specs=parent.work.specs)
        children.append(Draft(work, key=f"follow-up:{parent.id}:{digest}", label=draft.label or draft.key))
    return stored(ledger, with_specs_checked(ledger, children))


def create_children(
    state: State, parent: PacketState, drafts: Sequence[Draft], agent: str
) -> tuple[list[str], list[Event]]:
    if not drafts:
        return [], []
    if len(state.children(parent.id)) + len(drafts) > MAX_CHILDREN:
        raise BadInput(f"One packet may have {MAX_CHILDREN} children.", "Hand on fewer, larger packets.")
    policy = parent.policy
    known = frozenset(commands_of((*parent.work.checks(), *(policy.checks if policy else ())))) - set(parent.held)
    origin = Origin(invoked_by=agent, trusted=None if policy and policy.trust_agent_commands else known, parent=parent)
    ids, events = creation.create(state, drafts, origin)
    for event in events:
        event.actor = agent
    return ids, events


def take_result(job: Job, result: WorkResult, via: Via, message: str | None = None) -> None:
    """Append a report with its follow-ups. If those are refused, the report still stands, and says why."""
    ledger, agent = job.ledger, job.request().planned.agent

    def append(result: WorkResult, drafts: Sequence[Draft]) -> None:
        report = report_of(ledger, result, via)

        def decide(state: State, packet: PacketState) -> list[Event]:
            if message in state.request(job.request_id).messages:
                return []
            reported = RequestReported(**job.ids, claim=report, message=message, actor=agent)
            return [reported, *create_children(state, packet, drafts, agent)[1]]

        job.decide(decide)

    try:
        drafts = follow_up_drafts(result)
        append(result, children_of(ledger, job.packet(), drafts, wait=result.status == "done") if drafts else ())
    except CharterError as error:
        if not (isinstance(error, BadInput) or error.code == "too_deep"):
            raise
        problem = f"[Its follow-ups were refused. {error.message}]"
        job.run.observer.warn(f"{job.packet_id}: {problem[1:-1]}")
        listed = msgspec.json.encode(result.follow_up_packets).decode()
        text = f"{result.result_text}\n\n{listed}".strip()
        append(replace(result, summary=f"{result.summary} {problem}".strip(), result_text=text), ())


def drain(job: Job, inbox: Inbox) -> bool:
    """Append the inbox's new messages. Returns whether one was a report."""
    reported = False
    for name, message in inbox.unread():
        if message.result:
            take_result(job, message.result, "report", name)
            reported = True
        else:
            inbox.reply(name, _add(job, message.drafts[:MAX_FOLLOW_UPS]))
    return reported


def _add(job: Job, drafts: Sequence[Draft]) -> Reply:
    reply, agent = Reply(), job.request().planned.agent

    def decide(state: State, packet: PacketState) -> list[Event]:
        reply.ids, events = create_children(state, packet, children, agent)
        return events

    try:
        children = children_of(job.ledger, job.packet(), drafts, wait=False)
        job.decide(decide)
    except CharterError as error:
        return Reply(error=(error.exit_status, error.code, error.message, error.hint))
    return reply
