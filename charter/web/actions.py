"""What each button calls."""

from msgspec import Struct

import charter
from charter import Comment, Ledger


class Approval(Struct, kw_only=True):
    id: str
    seen: int  # the seq that the page showed
    reason: str = ""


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


def approve(ledger: Ledger, asked: Approval) -> object:
    return charter.approve(ledger, [asked.id], reason=asked.reason, seen=asked.seen)


def retry(ledger: Ledger, asked: Retry) -> object:
    return charter.retry(
        ledger, asked.id, note=asked.note, keep=asked.keep, checks_only=asked.checks_only, seen=asked.seen
    )


def cancel(ledger: Ledger, asked: Cancel) -> object:
    return charter.cancel(ledger, asked.id, reason=asked.reason, revert=asked.revert, keep=asked.keep, seen=asked.seen)


def revise(ledger: Ledger, asked: Revision) -> object:
    return {"id": charter.revise(ledger, asked.id, note=asked.note, comments=asked.comments, seen=asked.seen)}
