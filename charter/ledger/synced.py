"""The part of the log that a checkpoint, a receipt or a backup may cover."""

from charter.events.segments import Position
from charter.ledger.core import Ledger


def synced_position(ledger: Ledger) -> Position:
    """The last command known to be on disk. Evidence of a later one would call a power cut tampering."""
    end, head = ledger.position(), ledger.log.segments.head()
    if head and head.seq >= end.seq:
        return end
    if ledger.projector.writable and not ledger.inside_run:
        ledger.transact(lambda state: [])  # waits for a live writer, and syncs what a dead one left
        return end
    return ledger.position(head.seq) if head else end
