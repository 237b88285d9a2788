"""What can be said of a ledger without reading its history, and so of a damaged one too."""

from pathlib import Path

from msgspec import Struct

from charter.ledger.core import Ledger
from charter.ledger.location import locate


class LedgerFacts(Struct, kw_only=True):
    directory: Path
    head_seq: int | None  # null if the head file cannot be read
    writable: bool
    old_mirror: str | None = None  # if a team's server was away at the last read: why, and the age of what was read


def has_ledger(path: Path | str | None = None) -> bool:
    """Whether the checkout that holds `path`, by default the working directory, has a ledger."""
    return locate(path).has_ledger


def ledger_facts(ledger: Ledger) -> LedgerFacts:
    """The ledger's folder, its last acknowledged seq, and whether this process may write it. This reads no history."""
    head = ledger.log.segments.head()
    return LedgerFacts(
        directory=ledger.location.directory,
        head_seq=head.seq if head else None,
        writable=ledger.projector.writable and not ledger.inside_run,
        old_mirror=ledger.log.stale,
    )
