"""What each button calls."""

from typing import Annotated

from msgspec import Meta, Struct

import charter
from charter import BadInput, CharterError, Comment, Landed, Ledger
from charter.web.cards import card

Ids = Annotated[list[str], Meta(max_length=1000)]


class Approval(Struct, kw_only=True):
    ids: Ids
    seen: int  # the seq that the page showed
    reason: str = ""
    second: bool = False


class Retry(Struct, kw_only=True):
    id: str
    seen: int | None = None
    note: str = ""
    keep: bool = False
    checks_only: bool = False


class Cancel(Struct, kw_only=True):
    id: str
    seen: int | None = None
    reason: str = ""
    revert: bool = False
    keep: bool = False


class Revision(Struct, kw_only=True):
    id: str
    seen: int
    note: str = ""
    comments: tuple[Comment, ...] = ()


class Choice(Struct, kw_only=True):
    ids: Ids
    into: str


class Agreed(Choice, kw_only=True):
    commits: list[str]  # those of the plan that the person saw


def approve(ledger: Ledger, asked: Approval) -> object:
    packets = charter.approve(ledger, asked.ids, reason=asked.reason, second=asked.second, seen=asked.seen)
    return [card(packet) for packet in packets]


def retry(ledger: Ledger, asked: Retry) -> object:
    if charter.get_packet(ledger, asked.id, at=asked.seen).cause in ("question", "disagreement"):
        if not asked.note.strip():
            raise BadInput("The answer is empty.", "Write what the agent should do.")
        if asked.checks_only:
            raise BadInput("No agent reads an answer if only the checks run again.", "Let it go on from its edits.")
    return charter.retry(
        ledger, asked.id, note=asked.note, keep=asked.keep, checks_only=asked.checks_only, seen=asked.seen
    )


def cancel(ledger: Ledger, asked: Cancel) -> object:
    return charter.cancel(ledger, asked.id, reason=asked.reason, revert=asked.revert, keep=asked.keep, seen=asked.seen)


def revise(ledger: Ledger, asked: Revision) -> object:
    return {"id": charter.revise(ledger, asked.id, note=asked.note, comments=asked.comments, seen=asked.seen)}


def plan(ledger: Ledger, asked: Choice) -> Landed:
    return charter.land(ledger, asked.ids, into=asked.into, dry_run=True)


def land(ledger: Ledger, asked: Agreed) -> Landed:
    def is_as_seen(planned: Landed) -> bool:
        return [each.original for each in planned.picked] == asked.commits

    landed = charter.land(ledger, asked.ids, into=asked.into, confirm=is_as_seen)
    if not is_as_seen(landed):
        raise CharterError(
            "What this would bring has changed since you looked, so nothing was brought.", "Close this, and look again."
        )
    return landed
