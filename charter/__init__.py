"""Charter's Python API. The command line, the MCP server and the board call these same functions.

Names load on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

from charter.version import __version__ as __version__

# Each module's public names. A test keeps this equal to the imports in api.py.
_NAMES = {
    "charter.analysis.bounded": "BoundedResult bounded_sql",
    "charter.analysis.connection": "connect prepare_sql",
    "charter.analysis.queries": "Rows sql sql_schema save_parquet save_text",
    "charter.analysis.stats": "stats stats_sql",
    "charter.audit.blame": "Blame BlamedLine blame blame_lines",
    "charter.audit.entries": "Entry EventFilter follow_events list_events read_events",
    "charter.audit.losses": "accept_loss",
    "charter.audit.receipts": "ReceiptAudit verify_receipt Receipt receipt",
    "charter.audit.rechecking": "Recheck recheck",
    "charter.audit.redaction": "Redaction redact",
    "charter.audit.release.auditing": "audit_release",
    "charter.audit.release.formats": "audit_as_csv audit_as_html",
    "charter.audit.release.report": "ReleaseAudit",
    "charter.audit.release.statements": "Attestation attest",
    "charter.audit.snapshot": "PacketFilter Snapshot blob_path read",
    "charter.audit.stories": "Changes Replayed Story changes replay story",
    "charter.audit.verification": "Audit verify",
    "charter.events.errors": "BadInput CharterError LedgerDamaged NothingReady UpgradeNeeded",
    "charter.events.packets": "Comment",
    "charter.events.work": "Check Context ExpectedOutput Work",
    "charter.exports.backup": "Backup export_ledger",
    "charter.exports.board": "export_board",
    "charter.exports.digest": "render_digest",
    "charter.exports.parquet": "ParquetExport export_parquet",
    "charter.harness.agent.live": "follow_output",
    "charter.harness.agent.planning": "plan",
    "charter.harness.commands.invoke": "Route invoke route",
    "charter.harness.commands.reported": "Reported",
    "charter.harness.commands.reporting": "in_a_run report",
    "charter.harness.commands.steering": "Cancelled approve cancel retry",
    "charter.harness.context": "Observer",
    "charter.harness.landing.picking.take": "Landed Picked land",
    "charter.harness.run.claims": "claim release",
    "charter.harness.run.options": "RunOptions",
    "charter.harness.run.session": "run",
    "charter.harness.run.summary": "RunSummary",
    "charter.harness.upkeep.collection": "Collection Leftover gc",
    "charter.importers.importing": "ImportReport import_tasks",
    "charter.ledger.core": "Ledger open has_ledger ledger_facts",
    "charter.packets.authoring": "add add_many edit add_from",
    "charter.packets.concerns": "Concern concerns",
    "charter.packets.digest": "Digest digest",
    "charter.packets.queries": "diff get_packet get_request next_packet queue requests show work StoredText",
    "charter.packets.revisions": "revise",
    "charter.packets.spec_plan": "SpecPlan spec_plan",
    "charter.packets.trains": "TrainView trains",
    "charter.packets.views": "Packet Page Request RequestInFull Result",
    "charter.project.creation": "init join_run",
    "charter.project.detect.detection": "Detection detect",
    "charter.project.detect.trial": "Trial",
    "charter.project.doctor": "Finding doctor",
    "charter.project.guide": "write_agents_block",
    "charter.project.team": "Remote set_remote unset_remote",
    "charter.signing.checkpoints": "Checkpoint checkpoint",
    "charter.signing.signatures": "BadEvidence",
    "charter.specs.acceptance": "Judgement spec_accept spec_acknowledge",
    "charter.specs.attach": "SpecText read_spec spec_names",
    "charter.specs.sync": "Restored spec_restore SpecStatus spec_status spec_sync",
    "charter.specs.trace": "Trace spec_trace",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
_RENAMED = {"open": "open_ledger"}


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'charter' has no attribute {name!r}")
    value = getattr(import_module(_HOMES[name]), _RENAMED.get(name, name))
    if isinstance(value, FunctionType):
        from charter.ledger.arguments import checked

        value = checked(value, name)
    return globals().setdefault(name, value)


def __dir__() -> list[str]:
    return list(_HOMES)


if TYPE_CHECKING:
    from charter.api import *  # noqa: F403
else:  # hidden from type checkers, which would take any misspelt name for one that loads later
    __all__ = list(_HOMES)
    __getattr__ = _load
