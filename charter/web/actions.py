"""The buttons: which to offer, as the rules say, and what each calls."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

import charter
from charter.events.errors import CharterError
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import steering
from charter.web.cards import Answer

T = TypeVar("T")


class Approval(Struct, kw_only=True):
    id: str
    seen: int  # the seq that the page showed
    reason: str = ""


class Retry(Struct, kw_only=True):
    id: str
    note: str = ""
    keep: bool = False
    checks_only: bool = False


class Cancel(Struct, kw_only=True):
    id: str
    reason: str = ""
    revert: bool = False


def offers(state: State, packet: PacketState) -> Answer:
    """The rules are pure, so each is simply tried."""

    def retries(*, keep: bool = False, checks_only: bool = False) -> bool:
        return bool(_tried(lambda: steering.retry(packet, "", None, keep=keep, checks_only=checks_only)))

    approval = _tried(lambda: steering.approval(state, packet, ""))
    return {
        "approve": approval and {"subject": approval.subject, "commands": approval.commands, "tree": approval.tree},
        "retry": retries(),
        "keep": retries(keep=True),
        "checks_only": retries(checks_only=True),
        "cancel": bool(_tried(lambda: steering.cancel(state, packet, ""))),
        "revert": packet.settled and packet.commit is not None,
    }


def _tried(rule: Callable[[], T]) -> T | None:
    try:
        return rule()
    except CharterError:
        return None


def approve(ledger: Ledger, asked: Approval) -> object:
    return charter.approve(ledger, [asked.id], reason=asked.reason, seen=asked.seen)


def retry(ledger: Ledger, asked: Retry) -> object:
    return charter.retry(ledger, asked.id, note=asked.note, keep=asked.keep, checks_only=asked.checks_only)


def cancel(ledger: Ledger, asked: Cancel) -> object:
    return charter.cancel(ledger, asked.id, reason=asked.reason, revert=asked.revert)
