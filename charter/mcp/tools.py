"""The tools. A model reads each docstring, and the types are its schema."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from pydantic import Field

import charter
from charter import (
    BoundedResult,
    CharterError,
    Ledger,
    Packet,
    Page,
    Reported,
    RequestInFull,
    Result,
    SpecText,
    StoredText,
)
from charter.presentation import Complexity, Priority, ReportStatus
from charter.presentation.labels import is_as_added

Reply = dict[str, object]  # the fields of `--json` that an agent can act on, without the empty ones
Offset = Annotated[int, Field(ge=0, description="The next_offset of a reply that was cut.")]

MAX_TEXT_CHARS = 40_000  # about 10,000 tokens
MAX_ASIDE_CHARS = 2000
MAX_LISTED = 50
MAX_QUEUE_ROWS = 100


class Tools:
    def __init__(self, actor: str) -> None:
        self._actor = actor

    def _open(self) -> Ledger:
        """Each call opens the ledger, as each command does, so it sees charter.toml as it is now."""
        return charter.open(actor=self._actor, is_agent=True)

    def _read(self, query: Callable[[Ledger], Reply]) -> Reply:
        """With a team's server away, both an answer and a refusal say how old this host's mirror is."""
        with self._open() as ledger:
            try:
                reply = query(ledger)
            except CharterError as error:
                if old_mirror := charter.ledger_facts(ledger).old_mirror:
                    error.hint = f"{error.hint} {old_mirror}"
                raise
            old_mirror = charter.ledger_facts(ledger).old_mirror
        return {"warning": old_mirror, **reply} if old_mirror else reply

    def queue(
        self, agent: str = "", label: str = "", limit: Annotated[int, Field(ge=1, le=MAX_QUEUE_ROWS)] = 20
    ) -> Reply:
        """List queued packets, most urgent first. `agent` keeps one role's."""
        return self._read(
            lambda ledger: queue(charter.queue(ledger, agent=agent or None, label=label or None, limit=limit))
        )

    def show(self, id: str, offset: Offset = 0) -> Reply:
        """Show a packet (wp-...) with its result, a request (rq-...) with its prompt, or a cut output by its blob."""
        return self._read(lambda ledger: shown(charter.show(ledger, id), offset))

    def read_spec(self, ref: str = "", offset: Offset = 0) -> Reply:
        """Read a spec document, or one section as `id#section`. With no `ref`, list the documents."""
        if not ref:
            return self._read(lambda ledger: piece("documents", "\n".join(charter.spec_names(ledger)), offset))
        return self._read(lambda ledger: spec(charter.read_spec(ledger, ref), offset))

    def sql(self, query: str) -> Reply:
        """Run one read-only DuckDB query over the history, with bounded rows and time. The main views are packets,
        requests, checks, tests, phases, events and specs; `DESCRIBE packets` lists a view's columns."""
        return self._read(lambda ledger: rows(charter.bounded_sql(ledger, query, max_bytes=MAX_TEXT_CHARS)))

    def add(
        self,
        instruction: str,
        title: Annotated[str, Field(description="A short commit subject.")] = "",
        labels: tuple[str, ...] = (),
        test_command: str = "",
        success_criteria: tuple[str, ...] = (),
        files: tuple[str, ...] = (),
        notes: str = "",
        specs: tuple[str, ...] = (),
        after: Annotated[tuple[str, ...], Field(description="Packets that must be done first.")] = (),
        agent: str = "dev",
        priority: Priority = "P1",
        complexity: Complexity = "medium",
        key: Annotated[str, Field(description="Adding with the same key again adds nothing.")] = "",
    ) -> Reply:
        """Queue a packet, with an instruction that stands alone. A new `test_command` waits for a person's approval."""
        with self._open() as ledger:
            packet_id = charter.add(
                ledger,
                instruction,
                title=title,
                labels=labels,
                test_command=test_command or None,
                success_criteria=success_criteria,
                context={"files": files, "notes": notes},
                specs=specs,
                after=after,
                agent=agent,
                priority=priority,
                complexity=complexity,
                key=key or None,
            )
            return state(charter.get_packet(ledger, packet_id))

    def claim(self, id: str = "", agent: str = "", release: bool = False) -> Reply:
        """Take a packet, by default the first ready one, and get its request and prompt. `agent` keeps to one role's
        packets. `release` gives a claim back."""
        with self._open() as ledger:
            if release:
                return state(charter.release(ledger, id or None))
            return request(charter.claim(ledger, id or None, agent=agent or None))

    def report(
        self,
        status: ReportStatus,
        message: Annotated[str, Field(description="What you did, or your question, or what stops you.")] = "",
        request: Annotated[str, Field(description="The id from claim. Not needed if Charter started you.")] = "",
        criteria_met: Annotated[dict[str, bool] | None, Field(description="By criterion, word for word.")] = None,
        criteria_tests: Annotated[
            dict[str, list[str]] | None, Field(description="The tests of each criterion.")
        ] = None,
        title: Annotated[str, Field(description="A short commit subject.")] = "",
        same_behaviour: Annotated[bool, Field(description="No test can notice it, as with a refactoring.")] = False,
        changed_tests: Annotated[str, Field(description="Why tests had to change or go.")] = "",
    ) -> Reply:
        """Hand in the outcome of a request. Charter runs the checks. If the reply has a `next_request`, they failed:
        mend the work as its prompt says, and report that request."""
        with self._open() as ledger:
            outcome = charter.report(
                ledger,
                request=request or None,
                status=status,
                message=message,
                criteria_met=criteria_met,
                criteria_tests=criteria_tests,
                title=title,
                same_behaviour=same_behaviour,
                changed_tests=changed_tests,
            )
        return reported(outcome)


def piece(name: str, text: str, offset: int) -> Reply:
    """A long text comes in pieces."""
    end = offset + MAX_TEXT_CHARS
    return {name: text[offset:end], **({"next_offset": end} if end < len(text) else {})}


def _filled(**fields: object) -> Reply:
    return {name: value for name, value in fields.items() if value or value is False}


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_ASIDE_CHARS else text[:MAX_ASIDE_CHARS] + " [cut: `charter show` has all]"


def queue(page: Page[Packet]) -> Reply:
    return {"total": page.total, "packets": [_queued(each) for each in page]}


def rows(result: BoundedResult) -> Reply:
    return {"columns": [each.name for each in result.columns], "rows": result.rows, "truncated": result.truncated}


def shown(found: Packet | RequestInFull | StoredText, offset: int) -> Reply:
    if isinstance(found, Packet):
        return packet(found, offset)
    return request(found, offset) if isinstance(found, RequestInFull) else piece("text", found.text, offset)


def _queued(found: Packet) -> Reply:
    return _filled(
        id=found.id,
        title=found.title,
        priority=found.priority,
        agent=found.agent,
        ready=found.ready,
        waiting_for=found.waiting_for[:MAX_LISTED],
    )


def state(found: Packet) -> Reply:
    return _filled(
        id=found.id,
        phase=found.phase,
        reason=None if is_as_added(found) else found.reason,
        verified=found.verified if found.phase == "DONE" else None,
        proof=found.proof,
        proof_reason=found.proof_reason,
        recheck_holds=found.recheck_holds,
        unverified_reason=found.result and found.result.unverified_reason,
        waiting_for=found.waiting_for[:MAX_LISTED],
        held_commands=found.held_commands,
        pull_request=found.pull_request,
    )


def packet(found: Packet, offset: int) -> Reply:
    context = msgspec.structs.replace(found.context, notes=_clipped(found.context.notes))
    details = _filled(
        agent=found.agent,
        priority=found.priority,
        context=_filled(**msgspec.structs.asdict(context)),
        success_criteria=found.success_criteria,
        checks=[check.command for check in found.checks()],
        may_change=found.may_change,
        specs=found.specs,
        after=found.after[:MAX_LISTED],
        parent=found.parent,
        revises=found.revises,
        requests=found.requests[-MAX_LISTED:],
        result=found.result and _result(found.result),
    )
    return {**state(found), **piece("instruction", found.instruction, offset), **details}


def _result(result: Result) -> Reply:
    return _filled(
        summary=result.summary,
        output_files=result.output_files[:MAX_LISTED],
        criteria_met=result.criteria_met,
        proving_tests=result.proving_tests[:MAX_LISTED],
        requirements=result.requirements[:MAX_LISTED],
        allowed_changes=result.allowed_changes[:MAX_LISTED],
        held_tests=result.held_tests[:MAX_LISTED],
        checks=[{"command": run.command, "passed": run.passed} for run in result.verification_result.checks],
        follow_up_packets=result.follow_up_packets[:MAX_LISTED],
    )


def request(found: RequestInFull, offset: int = 0) -> Reply:
    facts = _filled(id=found.id, packet=found.packet, status=found.status, attempt=found.attempt, reason=found.reason)
    return {**facts, **piece("prompt", found.prompt, offset)}


def reported(outcome: Reported) -> Reply:
    if outcome.packet is None:
        return {"request": outcome.request, "note": "Charter has your report and checks it once you stop. Stop now."}
    return _filled(
        request=outcome.request,
        packet=state(outcome.packet),
        next_request=outcome.next_request and request(outcome.next_request),
    )


def spec(found: SpecText, offset: int) -> Reply:
    text = piece("text", found.text, offset)
    sections = found.sections[:MAX_LISTED] if "next_offset" in text and not offset else None
    return {**_filled(ref=found.ref, path=found.path, sections=sections), **text}
