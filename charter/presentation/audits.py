"""A release audit in one line, and its report in a file."""

from pathlib import Path

from charter.audit.release.formats import headline
from charter.audit.release.report import AuditedCommit
from charter.events.errors import BadInput
from charter.ledger.location import locate
from charter.signing.files import write_whole

__all__ = ["AuditedCommit", "headline", "write_report"]


def write_report(path: Path, text: str) -> None:
    if path.resolve().is_relative_to(locate().directory.resolve()):
        raise BadInput(f"{path} is inside the ledger.", "Choose a path outside it.")
    write_whole([text.encode(errors="replace")], path)
