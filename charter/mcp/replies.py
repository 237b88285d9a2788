"""What the tools answer: the fields of `--json` that an agent can act on, without the empty ones."""

import msgspec

from charter import BoundedResult, Packet, Page, Reported, RequestInFull, Result, SpecText, StoredText
from charter.presentation.labels import is_as_added

Reply = dict[str, object]

MAX_TEXT_CHARS = 40_000  # about 10,000 tokens
MAX_ASIDE_CHARS = 2000
MAX_LISTED = 50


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
