"""The public names. Each is also an attribute of `charter`."""

from charter.analysis.bounded import BoundedResult, bounded_sql
from charter.analysis.connection import connect
from charter.analysis.queries import Rows, sql, sql_schema
from charter.analysis.stats import stats, stats_sql
from charter.audit.checkpoints import Checkpoint, checkpoint
from charter.audit.entries import Entry, EventFilter, follow_events, list_events, read_events
from charter.audit.origins import Blame, blame
from charter.audit.receipt_check import ReceiptAudit, verify_receipt
from charter.audit.receipts import Receipt, receipt
from charter.audit.redaction import Redaction, redact
from charter.audit.signing import BadEvidence
from charter.audit.stories import Changes, Replayed, Story, changes, replay, story
from charter.audit.verification import Audit, verify
from charter.authoring import add, add_many, edit
from charter.events.errors import BadInput, CharterError, LedgerDamaged, NothingReady, UpgradeNeeded
from charter.events.work import Check, Context, ExpectedOutput, Work
from charter.exports.backup import Backup, export_ledger
from charter.exports.board import export_board
from charter.exports.parquet import ParquetExport, export_parquet
from charter.importers.importing import ImportReport, import_tasks
from charter.ledger import Ledger
from charter.ledger import open_ledger as open
from charter.packet_files import add_from
from charter.project import init
from charter.queries import diff, get_packet, get_request, next_packet, queue, requests, show, work
from charter.views import Packet, Page, Request, RequestInFull, Result

__all__ = [
    "Audit",
    "Backup",
    "BadEvidence",
    "BadInput",
    "Blame",
    "BoundedResult",
    "Changes",
    "CharterError",
    "Check",
    "Checkpoint",
    "Context",
    "Entry",
    "EventFilter",
    "ExpectedOutput",
    "ImportReport",
    "Ledger",
    "LedgerDamaged",
    "NothingReady",
    "Packet",
    "Page",
    "ParquetExport",
    "Receipt",
    "ReceiptAudit",
    "Redaction",
    "Replayed",
    "Request",
    "RequestInFull",
    "Result",
    "Rows",
    "Story",
    "UpgradeNeeded",
    "Work",
    "add",
    "add_from",
    "add_many",
    "blame",
    "bounded_sql",
    "changes",
    "checkpoint",
    "connect",
    "diff",
    "edit",
    "export_board",
    "export_ledger",
    "export_parquet",
    "follow_events",
    "get_packet",
    "get_request",
    "import_tasks",
    "init",
    "list_events",
    "next_packet",
    "open",
    "queue",
    "read_events",
    "receipt",
    "redact",
    "replay",
    "requests",
    "show",
    "sql",
    "sql_schema",
    "stats",
    "stats_sql",
    "story",
    "verify",
    "verify_receipt",
    "work",
]
