"""The public API: `charter.NAME` loads the module that is named here when it is first used."""
# ruff: noqa: I001, TID252

from .analysis.bounded import BoundedResult as BoundedResult, bounded_sql as bounded_sql
from .analysis.connection import connect as connect, prepare_sql as prepare_sql
from .analysis.queries import (
    Rows as Rows,
    save_parquet as save_parquet,
    save_text as save_text,
    sql as sql,
    sql_schema as sql_schema,
)
from .analysis.stats import stats as stats, stats_sql as stats_sql
from .audit.blame import Blame as Blame, BlamedLine as BlamedLine, blame as blame, blame_lines as blame_lines
from .audit.entries import (
    Entry as Entry,
    EventFilter as EventFilter,
    follow_events as follow_events,
    list_events as list_events,
    read_events as read_events,
)
from .audit.losses import accept_loss as accept_loss
from .audit.receipts import (
    Receipt as Receipt,
    ReceiptAudit as ReceiptAudit,
    receipt as receipt,
    verify_receipt as verify_receipt,
)
from .audit.rechecking import Recheck as Recheck, recheck as recheck
from .audit.redaction import Redaction as Redaction, redact as redact
from .audit.release.auditing import approve_commit as approve_commit, audit_release as audit_release
from .audit.release.formats import audit_as_csv as audit_as_csv, audit_as_html as audit_as_html
from .audit.release.report import ReleaseAudit as ReleaseAudit
from .audit.release.statements import Attestation as Attestation, attest as attest
from .audit.snapshot import PacketFilter as PacketFilter, Snapshot as Snapshot, blob_path as blob_path, read as read
from .audit.stories import (
    Changes as Changes,
    Replayed as Replayed,
    Story as Story,
    changes as changes,
    replay as replay,
    story as story,
)
from .audit.verification import Audit as Audit, verify as verify
from .checking.checking import check as check
from .checking.outcome import (
    check_as_annotations as check_as_annotations,
    check_as_markdown as check_as_markdown,
    check_as_text as check_as_text,
)
from .checking.hook import answer_hook as answer_hook
from .checking.hook import InstalledHook as InstalledHook, install_hook as install_hook
from .checking.outcome import Checked as Checked, Found as Found
from .checking.spec_run import spec_run as spec_run
from .events.errors import (
    BadInput as BadInput,
    CharterError as CharterError,
    LedgerDamaged as LedgerDamaged,
    NothingReady as NothingReady,
    UpgradeNeeded as UpgradeNeeded,
)
from .events.packets import Comment as Comment
from .events.work import Check as Check, Context as Context, ExpectedOutput as ExpectedOutput, Work as Work
from .exports.backup import Backup as Backup, export_ledger as export_ledger
from .exports.board import export_board as export_board
from .exports.digest import render_digest as render_digest
from .analysis.queries import ParquetExport as ParquetExport, export_parquet as export_parquet
from .harness.execution import follow_output as follow_output
from .harness.prompt import plan as plan
from .harness.commands.invoke import Route as Route, invoke as invoke, route as route
from .packets.views import Reported as Reported
from .harness.commands.reporting import in_a_run as in_a_run, report as report
from .harness.commands.steering import Cancelled as Cancelled, approve as approve, cancel as cancel, retry as retry
from .harness.context import Observer as Observer
from .harness.commands.land import Landed as Landed, LeftOut as LeftOut, Picked as Picked, land as land
from .harness.claims import claim as claim, release as release
from .harness.scope import RunOptions as RunOptions
from .harness.run import run as run
from .harness.summary import RunSummary as RunSummary
from .harness.commands.gc import Collection as Collection, Leftover as Leftover, gc as gc
from .importers.importing import ImportReport as ImportReport, import_tasks as import_tasks
from .ledger.core import Ledger as Ledger, has_ledger as has_ledger, ledger_facts as ledger_facts, open as open
from .packets.authoring import add as add, add_from as add_from, add_many as add_many, edit as edit
from .packets.concerns import Concern as Concern, concerns as concerns
from .packets.digest import Digest as Digest, digest as digest
from .packets.queries import (
    StoredText as StoredText,
    diff as diff,
    get_packet as get_packet,
    get_request as get_request,
    next_packet as next_packet,
    queue as queue,
    requests as requests,
    show as show,
    work as work,
)
from .packets.revisions import revise as revise
from .packets.spec_plan import SpecPlan as SpecPlan, spec_plan as spec_plan
from .packets.trains import TrainView as TrainView, trains as trains
from .packets.views import (
    Packet as Packet,
    Page as Page,
    Request as Request,
    RequestInFull as RequestInFull,
    Result as Result,
)
from .project.creation import init as init, join_run as join_run
from .project.detect.detection import Detection as Detection, Trial as Trial, detect as detect
from .project.doctor import Finding as Finding, doctor as doctor
from .project.guide import write_agents_block as write_agents_block
from .project.team import Remote as Remote, set_remote as set_remote, unset_remote as unset_remote
from .signing.checkpoints import Checkpoint as Checkpoint, checkpoint as checkpoint
from .signing.signatures import BadEvidence as BadEvidence
from .specs.acceptance import Judgement as Judgement, spec_accept as spec_accept, spec_acknowledge as spec_acknowledge
from .specs.attach import SpecText as SpecText, read_spec as read_spec, spec_names as spec_names
from .specs.sync import (
    Restored as Restored,
    SpecStatus as SpecStatus,
    spec_restore as spec_restore,
    spec_status as spec_status,
    spec_sync as spec_sync,
)
from .specs.trace import Trace as Trace, spec_trace as spec_trace

__version__: str
