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
from msgspec.structs import replace

from charter.audit.anchors import Anchor
from charter.audit.entries import Entry, entries_at
from charter.audit.refold import objection
from charter.events.catalog import blobs_named
from charter.events.chain import BadLine, decode, hash_of, link
from charter.events.envelope import NEWEST_FORMAT, PacketEvent, timestamp
from charter.events.errors import BadInput, CharterError, LedgerDamaged, UpgradeNeeded
from charter.events.packets import CheckedIn, PacketApproved, Phase, Proof, SandboxMode
from charter.events.segments import OFFSET_BITS, Segments
from charter.ledger.core import Ledger, synced_position
from charter.names import counted, some_names
from charter.packets.views import title_of
from charter.projections.fold import Fold, LedgerState
from charter.projections.state import State
from charter.rules.ids import packet_named
from charter.signing.checkpoints import configured_key, place_for, read_signed, write_signed
from charter.signing.signatures import (
    BadEvidence,
    SignedApproval,
    Signer,
    check_approval,
    signature_limits,
    signers_file,
)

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


_decode_line = msgspec.json.Decoder(EventLine | BlobLine).decode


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
        format=NEWEST_FORMAT,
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


class CheckedReceipt(Struct, kw_only=True, frozen=True):
    """What a receipt shows at its head. `later_events` is null unless it was compared with the ledger."""

    ledger: str
    packet: str
    title: str
    phase: Phase
    verified: bool
    recheck_holds: bool | None
    seq: int
    hash: str
    events: int
    blobs: int
    redacted: list[str]
    signer: Signer | None
    signed_approvals: list[SignedApproval]
    later_events: int | None = None
    checked_in: CheckedIn | None = None
    sandbox: SandboxMode | None = None
    proof: Proof | None = None
    proof_reason: str | None = None
    proving_tests: tuple[str, ...] = ()


class ReceiptAudit(Struct, kw_only=True):
    ok: bool = True
    receipt: CheckedReceipt
    not_proved: list[str]
    gaps: list[str] = []


def verify_receipt(
    path: Path | str, *, allowed_signers: Path | str | None = None, strict: bool = False
) -> ReceiptAudit:
    """Check a receipt with no ledger: its signature, each event's hash, each blob, and the lifecycle."""
    signers = signers_file(allowed_signers)
    reader = ReceiptReader(Path(path).expanduser(), signers)
    checked, gaps = reader.checked, reader.gaps()
    limits = ["Without the ledger: that its maker left no event out, or what has happened since."]
    if checked.signer is None:
        limits.append("Who made it: it is not signed, so anyone could have.")
    limits += signature_limits(signers, any_signed=checked.signer is not None)
    return ReceiptAudit(ok=not (strict and gaps), receipt=checked, not_proved=limits, gaps=gaps)


class ReceiptReader:
    """Making one checks the file alone. `compare` then checks it against the ledger that it came from."""

    def __init__(self, path: Path, allowed_signers: Path | None) -> None:
        self._path, self._signers = path, allowed_signers
        self._state = Fold()
        self._hashes: dict[int, bytes] = {}
        self._named: set[str] = set()
        self._held: dict[str, bool] = {}  # whether each blob is there in full, and not redacted
        self._hidden: set[str] = set()  # the packet's hidden tests, which a receipt lacks until they land
        self._approvals: list[SignedApproval] = []
        self._unsigned: list[int] = []
        with read_signed(path, NAMESPACE, allowed_signers, MAX_RECEIPT_BYTES) as (lines, signer):
            self._header = header = self._read_header(next(lines, b""))
            self._read_body(lines)
        packet = self._state.packets[header.packet]
        done = packet.verdict if packet.phase == "DONE" else None
        self.checked = CheckedReceipt(
            ledger=header.ledger,
            packet=packet.id,
            title=title_of(packet.work),
            phase=packet.phase,
            verified=packet.verified,
            recheck_holds=packet.recheck_holds,
            seq=header.seq,
            hash=header.hash,
            events=header.events,
            blobs=sum(self._held.values()),
            redacted=[name for name, whole in self._held.items() if not whole],
            signer=signer,
            signed_approvals=self._approvals,
            checked_in=packet.verdict.checked_in if packet.verdict else None,
            sandbox=packet.verdict.sandbox if packet.verdict else None,
            proof=done.proof if done else None,
            proof_reason=done.proof_reason if done else None,
            proving_tests=done.proving_tests if done else (),
        )

    def _refusal(self, problem: str) -> BadEvidence:
        return BadEvidence(str(self._path), problem)

    def _read_header(self, line: bytes) -> Receipt:
        try:
            header = msgspec.json.decode(line, type=Receipt)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BadInput(f"{self._path} is not a receipt: {error}.", "`charter receipt ID` writes one.") from None
        if header.format > NEWEST_FORMAT:
            raise UpgradeNeeded(f"the receipt's format is {header.format}")
        return header

    def _read_body(self, lines: Iterator[bytes]) -> None:
        for number, line in enumerate(lines, 2):
            try:
                if isinstance(record := _decode_line(line), EventLine):
                    self._read_event(record)
                else:
                    self._read_blob(record)
            except (BadLine, msgspec.DecodeError, UnicodeDecodeError) as error:
                raise self._refusal(f"at line {number}, {error}") from None
            except KeyError as error:
                raise self._refusal(f"at line {number}, it names the unknown {error}") from None
        if len(self._hashes) != self._header.events or not self._hashes:
            raise self._refusal(f"it has {len(self._hashes)} of its {self._header.events} events")
        if missing := self._named - self._held.keys():
            raise self._refusal(f"it lacks the blob {min(missing)}")

    def _read_event(self, record: EventLine) -> None:
        line, previous, header = bytes(record.event) + b"\n", record.previous.encode(), self._header
        digest, event = link(previous, line), decode(line)
        if not isinstance(event, PacketEvent) or event.packet != header.packet:
            raise BadLine(f"the event is not one of {header.packet}")
        if not next(reversed(self._hashes), 0) < event.seq <= header.seq:
            raise BadLine(f"seq {event.seq} is out of order")
        if self._hashes.get(event.seq - 1, previous) != previous:
            raise BadLine(f"seq {event.seq} does not follow the event before it")
        if event.seq == header.seq and digest != header.hash.encode():
            raise BadLine("its hash is not the head's")
        if problem := objection(self._state, event):
            raise BadLine(problem)
        if isinstance(event, PacketApproved) and (event.signature or event.statement):
            _, signer = check_approval(event, header.ledger, self._signers)
            self._approvals.append(SignedApproval(event.seq, event.packet, signer))
        elif isinstance(event, PacketApproved):
            self._unsigned.append(event.seq)
        self._state.apply(event)
        self._hashes[event.seq] = digest
        self._named.update(blobs_named(event))
        self._hidden.update(self._state.ledger().hidden_tests)

    def _read_blob(self, record: BlobLine) -> None:
        if record.blob not in self._named or record.blob in self._held:
            raise BadLine("the blob is repeated, or no event names it")
        if record.hidden and record.blob in self._hidden:
            self._named.remove(record.blob)
            return
        content = record.base64 if record.text is None else record.text.encode()
        redacted = content is None and record.redacted_seq is not None
        if not redacted and (content is None or sha256(content).hexdigest() != record.blob):
            raise BadLine(f"the blob {record.blob[:12]} does not match its hash")
        self._held[record.blob] = not redacted

    def gaps(self) -> list[str]:
        found = unsigned_approvals(self._unsigned)
        if self.checked.signer is None:
            found.append("The receipt is not signed.")
        if self.checked.redacted:
            found.append(f"The receipt lacks {counted(len(self.checked.redacted), 'redacted blob')}.")
        return found

    def anchor(self) -> Anchor:
        header, source, signer = self._header, str(self._path), self.checked.signer
        return Anchor(
            kind="receipt", source=source, ledger=header.ledger, seq=header.seq, hash=header.hash, signer=signer
        )

    def compare(self, segments: Segments, state: State) -> CheckedReceipt:
        """Check that nothing was left out or put in. `state` is that of the verified log."""
        entries = entries_at(segments, state.places(self._header.packet))
        logged = {entry.event.seq: hash_of(entry.line) for entry in entries if entry.event.seq <= self._header.seq}
        if left_out := logged.keys() - self._hashes.keys():
            raise self._refusal(f"it leaves out seq {min(left_out)}")
        if invented := self._hashes.items() - logged.items():
            raise self._refusal(f"its seq {min(invented)[0]} is not the ledger's")
        redacted = set(state.ledger().redacted_blobs())
        if withheld := set(self.checked.redacted) - redacted:
            raise self._refusal(f"it leaves out the blob {min(withheld)}, which was never redacted")
        return replace(self.checked, later_events=len(entries) - len(logged))


def unsigned_approvals(seqs: Sequence[int]) -> list[str]:
    return [f"Nobody signed the approval at {some_seqs(seqs)}."] if seqs else []


def some_seqs(seqs: Sequence[int]) -> str:
    return f"seq {some_names([str(seq) for seq in seqs])}"
