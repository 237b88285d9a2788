"""The public names. Each is also an attribute of `charter`."""

from charter.authoring import add, add_many, edit
from charter.events.errors import BadInput, CharterError, LedgerDamaged, NothingReady, UpgradeNeeded
from charter.events.work import Check, Context, ExpectedOutput, Work
from charter.ledger import Ledger
from charter.ledger import open_ledger as open
from charter.packet_files import add_from
from charter.project import init
from charter.queries import diff, get_packet, get_request, next_packet, queue, requests, show, work
from charter.views import Packet, Page, Request, RequestInFull, Result

__all__ = [
    "BadInput",
    "CharterError",
    "Check",
    "Context",
    "ExpectedOutput",
    "Ledger",
    "LedgerDamaged",
    "NothingReady",
    "Packet",
    "Page",
    "Request",
    "RequestInFull",
    "Result",
    "UpgradeNeeded",
    "Work",
    "add",
    "add_from",
    "add_many",
    "diff",
    "edit",
    "get_packet",
    "get_request",
    "init",
    "next_packet",
    "open",
    "queue",
    "requests",
    "show",
    "work",
]
