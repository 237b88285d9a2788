"""What each button calls."""

from typing import Annotated

from msgspec import Meta, Struct

import charter
from charter import CharterError, Comment, Landed, Ledger, PacketFilter, Snapshot
from charter.web.cards import Answer, PageNumber, View, answer, card, page_within

# Finished work to choose from, and taking the chosen packets to a branch.

ROWS = 50
DONE = PacketFilter(status=("DONE",))


class Finished(View, kw_only=True):
    page: PageNumber = 1


class Choice(Struct, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=1000)]
    into: str


class Agreed(Choice, kw_only=True):
    commits: list[str]  # those of the plan that the person saw


def finished(ledger: Ledger, asked: Finished) -> Answer:
    def query(now: Snapshot) -> Answer:
        total = now.count(DONE)
        page = page_within(asked.page, total, ROWS)
        packets = now.packets(DONE, "updated", ROWS, (page - 1) * ROWS)
        return {
            "items": [
                {
                    **card(each),
                    "has_commit": each.commit is not None,
                    "signed_off": each.signed_off_by is not None,
                    "taken_to": now.taken_to(each.id),
                }
                for each in packets
            ],
            "paging": {"page": page, "size": ROWS, "total": total},
        }

    return answer(ledger, asked, query)


def plan(ledger: Ledger, asked: Choice) -> Landed:
    return charter.land(ledger, asked.ids, into=asked.into, dry_run=True)


def land(ledger: Ledger, asked: Agreed) -> Landed:
    picked = plan(ledger, asked).picked
    if [each.original for each in picked] != asked.commits:
        raise CharterError(
            "What this would bring has changed since you looked, so nothing was brought.", "Close this, and look again."
        )
    return charter.land(ledger, [*asked.ids, *(each.packet for each in picked if each.extra)], into=asked.into)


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
