"""The public names, as type checkers see them. `charter/__init__.py` has the same list, to load each on first use."""

from charter.analysis.bounded import BoundedResult, bounded_sql
from charter.analysis.connection import connect, prepare_sql
from charter.analysis.queries import Rows, save_parquet, save_text, sql, sql_schema
from charter.analysis.stats import stats, stats_sql
from charter.audit.blame import Blame, BlamedLine, blame, blame_lines
from charter.audit.entries import Entry, EventFilter, follow_events, list_events, read_events
from charter.audit.losses import accept_loss
from charter.audit.receipts import Receipt, ReceiptAudit, receipt, verify_receipt
from charter.audit.rechecking import Recheck, recheck
from charter.audit.redaction import Redaction, redact
from charter.audit.release.auditing import audit_release
from charter.audit.release.formats import audit_as_csv, audit_as_html
from charter.audit.release.report import ReleaseAudit
from charter.audit.release.statements import Attestation, attest
from charter.audit.snapshot import PacketFilter, Snapshot, blob_path, read
from charter.audit.stories import Changes, Replayed, Story, changes, replay, story
from charter.audit.verification import Audit, verify
from charter.events.errors import BadInput, CharterError, LedgerDamaged, NothingReady, UpgradeNeeded
from charter.events.packets import Comment
from charter.events.work import Check, Context, ExpectedOutput, Work
from charter.exports.backup import Backup, export_ledger
from charter.exports.board import export_board
from charter.exports.digest import render_digest
from charter.exports.parquet import ParquetExport, export_parquet
from charter.harness.agent.live import follow_output
from charter.harness.agent.planning import plan
from charter.harness.commands.invoke import Route, invoke, route
from charter.harness.commands.reported import Reported
from charter.harness.commands.reporting import in_a_run, report
from charter.harness.commands.steering import Cancelled, approve, cancel, retry
from charter.harness.context import Observer
from charter.harness.landing.picking.take import Landed, Picked, land
from charter.harness.run.claims import claim, release
from charter.harness.run.options import RunOptions
from charter.harness.run.session import run
from charter.harness.run.summary import RunSummary
from charter.harness.upkeep.collection import Collection, Leftover, gc
from charter.importers.importing import ImportReport, import_tasks
from charter.ledger.core import Ledger, has_ledger, ledger_facts
from charter.ledger.core import open_ledger as open
from charter.packets.authoring import add, add_from, add_many, edit
from charter.packets.concerns import Concern, concerns
from charter.packets.digest import Digest, digest
from charter.packets.queries import StoredText, diff, get_packet, get_request, next_packet, queue, requests, show, work
from charter.packets.revisions import revise
from charter.packets.spec_plan import SpecPlan, spec_plan
from charter.packets.trains import TrainView, trains
from charter.packets.views import Packet, Page, Request, RequestInFull, Result
from charter.project.creation import init, join_run
from charter.project.detect.detection import Detection, detect
from charter.project.detect.trial import Trial
from charter.project.doctor import Finding, doctor
from charter.project.guide import write_agents_block
from charter.project.team import Remote, set_remote, unset_remote
from charter.signing.checkpoints import Checkpoint, checkpoint
from charter.signing.signatures import BadEvidence
from charter.specs.acceptance import Judgement, spec_accept, spec_acknowledge
from charter.specs.attach import SpecText, read_spec, spec_names
from charter.specs.sync import Restored, SpecStatus, spec_restore, spec_status, spec_sync
from charter.specs.trace import Trace, spec_trace

__all__ = [
    "Attestation",
    "Audit",
    "Backup",
    "BadEvidence",
    "BadInput",
    "Blame",
    "BlamedLine",
    "BoundedResult",
    "Cancelled",
    "Changes",
    "CharterError",
    "Check",
    "Checkpoint",
    "Collection",
    "Comment",
    "Concern",
    "Context",
    "Detection",
    "Digest",
    "Entry",
    "EventFilter",
    "ExpectedOutput",
    "Finding",
    "ImportReport",
    "Judgement",
    "Landed",
    "Ledger",
    "LedgerDamaged",
    "Leftover",
    "NothingReady",
    "Observer",
    "Packet",
    "PacketFilter",
    "Page",
    "ParquetExport",
    "Picked",
    "Receipt",
    "ReceiptAudit",
    "Recheck",
    "Redaction",
    "ReleaseAudit",
    "Remote",
    "Replayed",
    "Reported",
    "Request",
    "RequestInFull",
    "Restored",
    "Result",
    "Route",
    "Rows",
    "RunOptions",
    "RunSummary",
    "Snapshot",
    "SpecPlan",
    "SpecStatus",
    "SpecText",
    "StoredText",
    "Story",
    "Trace",
    "TrainView",
    "Trial",
    "UpgradeNeeded",
    "Work",
    "accept_loss",
    "add",
    "add_from",
    "add_many",
    "approve",
    "attest",
    "audit_as_csv",
    "audit_as_html",
    "audit_release",
    "blame",
    "blame_lines",
    "blob_path",
    "bounded_sql",
    "cancel",
    "changes",
    "checkpoint",
    "claim",
    "concerns",
    "connect",
    "detect",
    "diff",
    "digest",
    "doctor",
    "edit",
    "export_board",
    "export_ledger",
    "export_parquet",
    "follow_events",
    "follow_output",
    "gc",
    "get_packet",
    "get_request",
    "has_ledger",
    "import_tasks",
    "in_a_run",
    "init",
    "invoke",
    "join_run",
    "land",
    "ledger_facts",
    "list_events",
    "next_packet",
    "open",
    "plan",
    "prepare_sql",
    "queue",
    "read",
    "read_events",
    "read_spec",
    "receipt",
    "recheck",
    "redact",
    "release",
    "render_digest",
    "replay",
    "report",
    "requests",
    "retry",
    "revise",
    "route",
    "run",
    "save_parquet",
    "save_text",
    "set_remote",
    "show",
    "spec_accept",
    "spec_acknowledge",
    "spec_names",
    "spec_plan",
    "spec_restore",
    "spec_status",
    "spec_sync",
    "spec_trace",
    "sql",
    "sql_schema",
    "stats",
    "stats_sql",
    "story",
    "trains",
    "unset_remote",
    "verify",
    "verify_receipt",
    "work",
    "write_agents_block",
]
