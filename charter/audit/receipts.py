"""Receipts: all the evidence for one packet in one signed file, which can be checked with no ledger.

A receipt is JSON Lines: a header, each of the packet's events as it is stored, and each blob that they name.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Raw, Struct

from charter.audit.entries import Entry, entries_at
from charter.events.catalog import blobs_named
from charter.events.chain import BadLine, link
from charter.events.envelope import timestamp
from charter.events.errors import CharterError, LedgerDamaged
from charter.events.formats import format_needed
from charter.events.segments import OFFSET_BITS, Segments
from charter.ledger.core import Ledger
from charter.ledger.synced import synced_position
from charter.projections.fold import LedgerState
from charter.projections.state import State
from charter.rules.ids import packet_named
from charter.signing.checkpoints import configured_key
from charter.signing.files import place_for, write_signed

NAMESPACE = "charter-receipt"
MAX_RECEIPT_BYTES = 16 << 30


class Receipt(Struct, kw_only=True, frozen=True, tag="charter.receipt"):
    """The header: up to the head at `seq`, the packet had this many `events`, which need this `format`."""

    format: int
    ledger: str
    packet: str
    seq: int
    hash: str
    ts: str
    events: int


class EventLine(Struct, tag="event"):
    """`previous` is the hash of the log's line before this one, which may be another packet's."""

    previous: str
    event: Raw


class BlobLine(Struct, tag="blob", omit_defaults=True):
    """One of: the content as text, the content in base64, the seq of its redaction, or that it is still hidden."""

    blob: str
    text: str | None = None
    base64: bytes | None = None
    redacted_seq: int | None = None
    hidden: bool = False


def receipt(
    ledger: Ledger, packet_id: str, output: Path | str | IO[bytes], *, key: Path | str | None = None
) -> Receipt:
    """Write a packet's receipt, signed by `key` or else by the configured one."""
    head = synced_position(ledger)

    def gather(state: State) -> tuple[str, list[int], LedgerState]:
        found = packet_named(state, packet_id).id
        return found, [place for place in state.places(found) if place < head.place], state.ledger()

    packet, places, facts = ledger.read(gather)
    entries = entries_at(ledger.log.segments, places)
    header = Receipt(
        format=format_needed(entry.event for entry in entries),
        ledger=facts.id,
        packet=packet,
        seq=head.seq,
        hash=head.hash.decode(),
        ts=timestamp(),
        events=len(entries),
    )

    def lines() -> Iterator[bytes]:
        left = MAX_RECEIPT_BYTES
        events = [_event_line(ledger.log.segments, *each) for each in zip(places, entries, strict=True)]
        for record in chain([header], events, _blob_lines(ledger, entries, facts)):
            line = msgspec.json.encode(record) + b"\n"
            if (left := left - len(line)) < 0:
                raise CharterError(f"A receipt may hold {MAX_RECEIPT_BYTES >> 30} GB.", "Hand over a backup instead.")
            yield line

    write_signed(lines(), key or configured_key(ledger), NAMESPACE, place_for(ledger, output))
    return header


def _event_line(segments: Segments, place: int, entry: Entry) -> EventLine:
    previous = segments.hash_before(place)
    try:
        link(previous, entry.line)
    except BadLine as error:
        raise LedgerDamaged.at(place >> OFFSET_BITS, entry.event.seq, str(error)) from None
    return EventLine(previous.decode(), Raw(entry.line[:-1]))


def _blob_lines(ledger: Ledger, entries: Sequence[Entry], facts: LedgerState) -> Iterator[BlobLine]:
    redacted = facts.redacted_blobs()
    for name in dict.fromkeys(name for entry in entries for name in blobs_named(entry.event)):
        if name in redacted:
            yield BlobLine(name, redacted_seq=redacted[name])
            continue
        if name in facts.hidden_tests:
            yield BlobLine(name, hidden=True)
            continue
        path = ledger.log.blobs.find(name)
        if path is None or sha256(content := path.read_bytes()).hexdigest() != name:
            raise LedgerDamaged("it was altered" if path else "it is missing", file=f"blobs/{name[:2]}/{name}")
        try:
            line = BlobLine(name, text=content.decode())
        except UnicodeDecodeError:
            line = BlobLine(name, base64=content)
        yield line
