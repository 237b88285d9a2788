"""A release audit in words, and its report in a file."""

from pathlib import Path

from charter.audit.release.formats import Fact, facts, headline, summary, terms, without_repeats, writer_words
from charter.audit.release.report import AuditedCommit
from charter.presentation.vocabulary import require_outside_ledger
from charter.signing.checkpoints import file_name as checkpoint_file_name
from charter.signing.checkpoints import write_whole

__all__ = [
    "AuditedCommit",
    "Fact",
    "checkpoint_file_name",
    "facts",
    "headline",
    "summary",
    "terms",
    "without_repeats",
    "write_report",
    "writer_words",
]


def write_report(path: Path, text: str) -> None:
    require_outside_ledger(path)
    write_whole([text.encode(errors="replace")], path)
