"""A release audit in one line, and its report in a file."""

from pathlib import Path

from charter.audit.release.formats import headline
from charter.audit.release.report import AuditedCommit
from charter.presentation.files import require_outside_ledger
from charter.signing.checkpoints import write_whole

__all__ = ["AuditedCommit", "headline", "write_report"]


def write_report(path: Path, text: str) -> None:
    require_outside_ledger(path)
    write_whole([text.encode(errors="replace")], path)
