"""What the views share: a packet in brief, and the moment that an answer shows."""

from collections.abc import Callable
from math import ceil
from typing import Annotated

from msgspec import Meta, Struct

import charter
from charter import Ledger, Packet, Snapshot
from charter.presentation.labels import reason_of, state_of

Answer = dict[str, object]
PageNumber = Annotated[int, Meta(ge=1, le=10**9)]

FAILURE_LINES = 8
MAX_QUESTION_CHARS = 50_000  # the packet's page has all of a longer one


class ViewQuery(Struct, kw_only=True):
    at: str | None = None


def answer(ledger: Ledger, asked: ViewQuery, query: Callable[[Snapshot], Answer]) -> Answer:
    """Everything on a page comes from one snapshot, and `seq` names it."""
    return charter.read(ledger, lambda now: {"seq": now.seq, "ts": now.ts, **query(now)}, at=asked.at)


def card(packet: Packet) -> Answer:
    return {
        "id": packet.id,
        "title": packet.title,
        "phase": packet.phase,
        "status": packet.status,
        "state": state_of(packet)[0],
        "verified": packet.verified,
        "proof": packet.proof,
        "proof_reason": packet.proof_reason,
        "recheck_holds": packet.recheck_holds,
        "needs_person": packet.needs_person,
        "ready": packet.ready,
        "reason": reason_of(packet),
        "revises": packet.revises,
        "rejected_on_target": packet.rejected_on_target,
        "pull_request": packet.pull_request,
        "cause": packet.cause,
        "owner_died": packet.owner_died,
        "outdated_specs": packet.result.outdated_specs if packet.result else (),
        "priority": packet.priority,
        "agent": packet.agent,
        "labels": packet.labels,
        "attempts": len(packet.requests),
        "updated_at": packet.updated_at,
    }


def page_within(page: int, total: int, size: int) -> int:
    """A list can shrink under its reader, who then gets its last page."""
    return max(1, min(page, ceil(total / size)))


def decision(ledger: Ledger, now: Snapshot, packet: Packet) -> Answer:
    """A card with what a person needs to decide on the packet, and what they may do to it."""
    result, worked = packet.result, now.last_worked(packet.id)
    held = result if packet.phase == "BLOCKED" else None
    return {
        **card(packet),
        "question": _question(packet),
        "held_commands": packet.held_commands,
        "held_files": held.held_files if held else (),
        "held_tests": held.held_tests if held else (),
        "changed_tests": result and result.changed_tests,
        "disagreement": _disagreement(packet),
        "failure": _failure(ledger, packet),
        "edits_in_checkout": packet.edits_in_checkout,
        "signed_off_by_you": packet.signed_off_by == (ledger.person.email or ledger.actor),
        "worked": worked,
        "files_changed": worked and now.traces(worked).files_changed,
        "signing_command": packet.next_command if packet.needs_signature else None,
        "offers": now.offers(packet.id),
    }


def _question(packet: Packet) -> str | None:
    """In the agent's own words and lines. The packet's reason has only the start of it."""
    if packet.cause != "question" or not packet.result:
        return None
    return _shortened(packet.result.result_text)


def _disagreement(packet: Packet) -> Answer | None:
    if packet.cause != "disagreement" or not (packet.result and packet.result.second_opinion):
        return None
    return {"text": _shortened(packet.result.second_opinion.text), "explanation": packet.result.summary}


def _shortened(text: str) -> str:
    text = text.strip()
    return text if len(text) <= MAX_QUESTION_CHARS else text[:MAX_QUESTION_CHARS] + "…"


def _failure(ledger: Ledger, packet: Packet) -> Answer | None:
    """The end of the check that failed. For held work, that is one which ran with the original protected files."""
    originals = packet.phase == "BLOCKED"
    if not packet.result or not (originals or packet.phase == "FAILED"):
        return None
    verification = packet.result.verification_result
    checks = verification.with_originals if originals else verification.checks
    if (failed := next((check for check in checks if check.required and not check.passed), None)) is None:
        return None
    lines = ledger.excerpt(failed.output_blob, 4000).rstrip().splitlines()[-FAILURE_LINES:]
    return {"command": failed.command, "output": "\n".join(lines), "with_originals": originals}
