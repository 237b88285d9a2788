"""Events and audits in words, and a report in a file."""

from pathlib import Path

from charter.audit.release.formats import Fact, facts, headline, summary, terms, without_repeats, writer_words
from charter.audit.release.report import AuditedCommit
from charter.audit.sentences import describe, pinned, who
from charter.location import locate
from charter.names import counted
from charter.signing.checkpoints import file_name as checkpoint_file_name
from charter.signing.checkpoints import write_whole

__all__ = [
    "AuditedCommit",
    "Fact",
    "checkpoint_file_name",
    "counted",
    "describe",
    "facts",
    "headline",
    "pinned",
    "summary",
    "terms",
    "who",
    "without_repeats",
    "write_report",
    "writer_words",
]


def write_report(path: Path, text: str) -> None:
    locate().require_outside(path)
    write_whole([text.encode(errors="replace")], path)
