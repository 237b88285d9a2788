"""The public names. Each is also an attribute of `charter`."""

from charter.audit.checkpoints import Checkpoint, checkpoint
from charter.audit.entries import Entry, EventFilter, follow_events, list_events, read_events
from charter.audit.signing import BadEvidence
from charter.audit.verification import Audit, verify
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
    "Audit",
    "BadEvidence",
    "BadInput",
    "CharterError",
    "Check",
    "Checkpoint",
    "Context",
    "Entry",
    "EventFilter",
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
    "checkpoint",
    "diff",
    "edit",
    "follow_events",
    "get_packet",
    "get_request",
    "init",
    "list_events",
    "next_packet",
    "open",
    "queue",
    "read_events",
    "requests",
    "show",
    "verify",
    "work",
]
