"""`doctor --accept-loss`: going on after damage, with a record of what was lost."""

import os

from charter.audit.anchors import AnchorBroken, Anchors
from charter.audit.verification import BlobsDamaged, verify
from charter.events import disk
from charter.events.envelope import Event
from charter.events.errors import CharterError, LedgerDamaged
from charter.events.ledger import BlobsRedacted, LedgerCreated, LossAccepted
from charter.events.log import require_no_runs
from charter.events.segments import Head
from charter.ledger.core import Ledger, short_text

REFETCH = "`charter remote set '{}'` fetches it again."


def accept_loss(ledger: Ledger, reason: str = "") -> list[Event]:
    """Go on from what is left of a damaged ledger, and return the events that record what was lost."""
    ledger.require_writable()
    reason = short_text(ledger, reason)[0] or "no reason given"
    recorded: list[Event] = _cut_at_damage(ledger, reason)
    fault = _fault(ledger)
    if isinstance(fault, AnchorBroken):  # the files are whole, but a checkpoint or a commit saw more
        loss = _loss(ledger, reason)
        recorded += ledger.transact(lambda state: [loss])
        fault = _fault(ledger)
    if isinstance(fault, BlobsDamaged):
        if ledger.log.remote:
            fault.hint = f"{REFETCH.format(ledger.log.remote)} `charter redact BLOB` writes one off for all hosts."
            raise fault
        _set_aside(ledger, fault.blobs)
        written_off = BlobsRedacted(blobs=tuple(sorted(fault.blobs)), reason=f"lost: {reason}")
        recorded += ledger.transact(lambda state: [written_off])
    if not recorded:
        raise fault or CharterError("The ledger is intact, so there is no loss to accept.", "Nothing was changed.")
    return recorded


def _fault(ledger: Ledger) -> LedgerDamaged | None:
    try:
        verify(ledger)
    except LedgerDamaged as error:
        return error
    return None


def _cut_at_damage(ledger: Ledger, reason: str) -> list[Event]:
    log = ledger.log
    with log.writing():
        end, damage = log.segments.readable_end()
        if not damage:
            return []
        if log.remote:
            raise CharterError("Only this host's mirror is damaged, so nothing is lost.", REFETCH.format(log.remote))
        if not end.seq:
            hint = f"Restore it from a backup, or move {log.directory} away and run `charter init`."
            raise CharterError("Nothing of the ledger is left to go on from.", hint)
        require_no_runs(log.directory)  # its packet and request may be among what goes
        loss = _loss(ledger, reason, log.segments.head())
        loss.actor, loss.person = ledger.actor, ledger.person
        for segment in reversed(log.segments.all()):
            if segment >= end.segment:
                log.cut(segment, end.offset if segment == end.segment else 0)
        command = log.prepare(end, [loss])
        log.append(command)
        return command.events


def _loss(ledger: Ledger, reason: str, head: Head | None = None) -> LossAccepted:
    """It names the furthest head that anything recorded, since `verify` excuses no anchor beyond that."""
    first = next(ledger.log.segments.read()).events[0]
    known = [(head.seq, head.hash.decode())] if head else []
    if isinstance(first, LedgerCreated) and (anchor := Anchors(ledger, [], None).last(first.ledger)):
        known.append((anchor.seq, anchor.hash))
    seq, digest = max(known) if known else (None, None)
    return LossAccepted(lost_seq=seq, lost_hash=digest, reason=reason)


def _set_aside(ledger: Ledger, names: list[str]) -> None:
    """Most of an altered blob may still be right, so it is kept."""
    tails = ledger.log.directory / "tails"
    for name in names:
        if path := ledger.log.blobs.find(name):
            disk.make_directory(tails)
            disk.rename(path, tails / f"{name}-{os.urandom(4).hex()}")
            disk.sync_directory(tails)
