"""`charter report`: a message for the run if there is one, and otherwise the verdict, reached here."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from charter.events.errors import BadInput, CharterError
from charter.ledger.core import Ledger
from charter.location import locate, started_by
from charter.names import some_names
from charter.packets.inbox import InboxMessage, WorkResult, own_inbox, result_of
from charter.packets.views import Reported

if TYPE_CHECKING:
    from charter.harness.context import Observer


def in_a_run() -> bool:
    """Whether this process is an agent's, without opening a ledger. One with a ledger of its own is a test's."""
    location = locate()
    return started_by(location.directory if location.has_ledger else None) is not None


def report(
    ledger: Ledger | None,
    *,
    request: str | None = None,
    packet: str | None = None,
    status: str | None = None,
    message: str = "",
    verify: bool = True,
    result: Mapping[str, Any] | None = None,
    observer: "Observer | None" = None,
    **fields: Any,
) -> Reported:
    """Hand in the outcome of a request, or close an idle `packet` by hand.

    `result` is a whole result, and `fields` are more of its fields, such as `criteria_met`. Inside a run the
    ledger may be None.
    """
    given = {
        **(result or {}),
        **fields,
        **({"status": status} if status else {}),
        **({"summary": message} if message else {}),
    }
    if not any(key.lower() == "status" for key in given):
        raise BadInput("A report needs a status.", "Give --status done, failed or blocked.")
    reported = result_of(given, "The report")
    if reported.follow_up_packets:
        from charter.harness.intake import follow_up_drafts

        follow_up_drafts(reported)
    if ledger is None or ledger.inside_run:
        return _tell_own_run(ledger, reported, request, packet, verify=verify)
    from charter.harness.commands.manual_reports import close_by_hand, hand_in

    if request and packet:
        raise BadInput("--request and --packet each name the work.", "Give one of them.")
    if packet:
        return close_by_hand(ledger, packet, reported, verify=verify, observer=observer)
    if not verify:
        raise BadInput("Only a person closing a packet may skip its checks.", "Use --packet ID with --no-verify.")
    return hand_in(ledger, request or os.environ.get("CHARTER_REQUEST_ID") or _only_claim(ledger), reported, observer)


def _only_claim(ledger: Ledger) -> str:
    """The request of the one claim that this actor holds in this checkout."""
    from charter.harness.claims import claimed_by_hand

    claims = ledger.read(lambda state: [(each, state.request(each.request or "")) for each in claimed_by_hand(state)])
    own = [
        request.id
        for packet, request in claims
        if packet.owner and request.workspace
        if packet.owner.name == ledger.actor and request.workspace.directory == str(ledger.root)
    ]
    if len(own) != 1:
        held = f"You hold {len(own)} claims here: {some_names(own)}. " if own else ""
        raise BadInput(
            "Say which request this is for.", f"{held}Give --request ID, or --packet ID to close one by hand."
        )
    return own[0]


def _tell_own_run(
    ledger: Ledger | None, result: WorkResult, request: str | None, packet: str | None, *, verify: bool
) -> Reported:
    location = locate() if ledger is None else ledger.location
    inbox, own = own_inbox(location.directory if location.has_ledger else None)
    named = (request or own).strip().lower()
    if packet or not verify or not own.startswith((named, f"rq-{named}")):
        raise CharterError(
            f"Inside a run, an agent may only report on its own request, {own}.",
            "Leave out --request, --packet and --no-verify.",
            code="inside_run",
        )
    inbox.post(InboxMessage(result=result), own)
    return Reported(request=own, status=result.status)
