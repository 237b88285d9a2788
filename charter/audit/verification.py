"""`verify`: the chain, the lifecycle, the anchors, the signatures, the blobs and the caches, in that order."""

import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import zip_longest
from operator import attrgetter
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, msgpack

from charter.analysis.cache import check_cache
from charter.audit.anchors import Anchor, Anchors
from charter.audit.receipts import CheckedReceipt, ReceiptReader, some_seqs, unsigned_approvals
from charter.audit.refold import Refold
from charter.events.blobs import is_blob_name
from charter.events.chain import BadLine, decode
from charter.events.errors import LedgerDamaged, UpgradeNeeded
from charter.events.ledger import BlobsRedacted, CommitApproved, GarbageCollected, LossAccepted
from charter.events.packets import PacketApproved
from charter.events.segments import Position, Segments
from charter.git.objects import GitError
from charter.git.repository import TREES_REPOSITORY, open_git
from charter.ledger.core import Ledger
from charter.ledger.moments import position_at
from charter.location import Location
from charter.names import counted, some_names
from charter.projections.projector import WAIT_SECONDS, Progress
from charter.projections.state import State
from charter.projections.tables import TABLES, decode_packet
from charter.signing.signatures import BadEvidence, SignedApproval, check_approval, signature_limits, signers_file

_SCHEMA = "SELECT name, sql FROM main.sqlite_master WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name"
# An edit leaves old edges behind, which readers ignore, so only a missing edge matters.
_MISSING_EDGE = """
SELECT p.id FROM packets AS p, json_each(p.after) AS a
WHERE NOT EXISTS (SELECT 1 FROM edges AS e WHERE e.dependency = a.value AND e.seq = p.seq)"""
_DECODERS: dict[str, Callable[[bytes], Any]] = {"bodies": decode_packet, "meta": msgpack.decode}


class BlobsDamaged(LedgerDamaged):
    """The message names the first of `blobs`, which are all that are missing or altered."""

    def __init__(self, first: LedgerDamaged, blobs: list[str]) -> None:
        more = f" ({len(blobs):,} blobs are missing or altered)" if blobs[1:] else ""
        super().__init__(first.problem + more, file=first.file, line=first.line, seq=first.seq)
        self.hint = "Copy blobs/ back from a backup. Or `charter doctor --accept-loss --reason TEXT` writes them off."
        self.blobs = blobs


class CacheDiffers(LedgerDamaged):
    code = "cache_differs"

    def __init__(self, problem: str) -> None:
        super().__init__(problem, file="cache")
        self.message = f"The log is sound, but the cache disagrees with it: {problem}."
        self.hint = "`charter replay` rebuilds the cache. In a read-only copy, leave out the folder cache/."
        self.args = (self.message,)


class Audit(Struct, kw_only=True):
    """What `verify` established, and in `not_proved` what it could not. `anchored_seq` is 0 without an anchor.

    `gaps` is all that is missing from the evidence without being damage. With `strict`, any gap makes `ok` false.
    """

    ok: bool = True
    ledger: str
    seq: int
    hash: str
    packets: int
    blobs: int
    anchors: int
    anchored_seq: int
    anchor: Anchor | None
    receipt: CheckedReceipt | None
    signed_approvals: list[SignedApproval]
    redactions: list[BlobsRedacted]
    losses: list[LossAccepted]
    notes: list[str]
    not_proved: list[str]
    gaps: list[str] = []
    missing_trees: list[str] = []  # every tree that an event names and this repository lacks


def verify(
    ledger: Ledger,
    *,
    checkpoints: Sequence[Path | str] | Path | str = (),
    receipt: Path | str | None = None,
    allowed_signers: Path | str | None = None,
    progress: Progress | None = None,
    strict: bool = False,
) -> Audit:
    """Check everything, and raise LedgerDamaged at the first fault. `checkpoints` are files, or folders of them."""
    signers = signers_file(allowed_signers)
    paths = [checkpoints] if isinstance(checkpoints, Path | str) else checkpoints
    anchors = Anchors(ledger, [Path(path).expanduser() for path in paths], signers)
    reader = ReceiptReader(Path(receipt).expanduser(), signers) if receipt else None
    if reader:
        anchors.require(reader.anchor())
    ledger.log.refresh()
    segments = ledger.log.segments
    with closing(Refold(segments, anchors, progress)) as refold:
        refold.advance()
        ledger.log.compare()
        notes = _check_files(segments, refold) + list(filter(None, [ledger.log.stale]))
        facts = refold.state.ledger()
        holding = anchors.judge(facts.id, refold.state.position, facts.losses)
        _check_caches(ledger, refold)
        checked = reader.compare(segments, refold.state) if reader else None
        approvals = _check_approvals(segments, refold, signers)
        blobs, lingering = _check_blobs(ledger, refold)
        end, facts = refold.state.position, refold.state.ledger()
        packets = sum(refold.state.phase_counts().values())
        missing_trees = _missing_trees(ledger.location, refold.trees)
        latest_anchor = holding[-1] if holding else None
        anchored_seq = latest_anchor.seq if latest_anchor else 0
        gaps = list(_gaps(refold, missing_trees, anchored_seq))
    if lingering:
        notes.append(f"Redacted, but in the store again: {', '.join(name[:12] for name in lingering)}.")
    any_signed = bool(approvals) or any(anchor.signer for anchor in holding)
    notes += anchors.notes
    gaps += notes
    return Audit(
        ok=not (strict and gaps),
        ledger=facts.id,
        seq=end.seq,
        hash=end.hash.decode(),
        packets=packets,
        blobs=blobs,
        anchors=len(holding),
        anchored_seq=anchored_seq,
        anchor=latest_anchor,
        receipt=checked,
        signed_approvals=approvals,
        redactions=facts.redactions,
        losses=facts.losses,
        notes=notes,
        not_proved=anchor_limits(end.seq, latest_anchor) + signature_limits(signers, any_signed=any_signed),
        gaps=gaps,
        missing_trees=missing_trees,
    )


def _gaps(refold: Refold, missing_trees: Sequence[str], anchored_seq: int) -> Iterator[str]:
    """What the evidence lacks, though nothing is damaged. `verify` mentions these, and `--strict` fails on them."""
    state = refold.state
    facts = state.ledger()
    if unanchored := state.position.seq - anchored_seq:
        yield f"No anchor covers the last {counted(unanchored, 'event')}."
    if facts.losses:
        yield f"A loss was accepted at {some_seqs([each.seq for each in facts.losses])}."
    if facts.redactions:
        yield f"Blobs were removed at {some_seqs([each.seq for each in facts.redactions])}."
    yield from unsigned_approvals([each.seq for each in refold.approvals if not each.signature])
    given_up = {tree for each in state.events_of_type(GarbageCollected) for tree in each.dropped_trees}
    if lost := [tree[:12] for tree in missing_trees if tree not in given_up]:
        yield f"git lacks {counted(len(lost), 'recorded tree')}: {some_names(lost)}."
    if dropped := [tree[:12] for tree in missing_trees if tree in given_up]:
        yield f"`gc` dropped {counted(len(dropped), 'recorded tree')}: {some_names(dropped)}."


def _missing_trees(location: Location, trees: Collection[str]) -> list[str]:
    has_repository = location.git_dir or (location.directory / TREES_REPOSITORY / "HEAD").exists()
    try:
        present = open_git(location).objects.ids(trees) if has_repository and trees else {}
    except GitError:
        present = {}
    return [tree for tree in trees if tree not in present]


def _check_files(segments: Segments, refold: Refold) -> list[str]:
    """What readers pass over: other files among the segments, and the bytes after the last whole command."""
    end, notes = refold.state.position, []
    for segment in segments.all():
        if segment < end.segment and segment not in refold.segments_read and os.path.getsize(segments.path(segment)):
            raise LedgerDamaged.at(segment, segment, "this file is no part of the chain")
    if segments.head() is None:
        notes.append("The file `head` is missing or torn, so a cut tail would not show without an anchor.")
    if _repeats_history(segments, end):
        raise LedgerDamaged.at(end.segment, end.seq + 1, "an earlier line is repeated after the last one")
    if (extra := segments.bytes_after(end)) and next(segments.read(end), None) is None:
        notes.append(f"Ignored {counted(extra, 'byte')} of an unfinished command after seq {end.seq}.")
    return notes


def _repeats_history(segments: Segments, end: Position) -> bool:
    """A crash leaves part of the next command, and never a whole line of an earlier one."""
    with suppress(FileNotFoundError, BadLine, UpgradeNeeded), open(segments.path(end.segment), "rb") as file:
        file.seek(end.offset)
        return 0 < decode(file.readline()).seq <= end.seq
    return False


def _check_caches(ledger: Ledger, refold: Refold) -> None:
    def compare(state: State) -> bool:
        refold.advance(state.position)
        if is_level := state.position.seq == refold.state.position.seq:
            compare_caches(state.db, refold.db)
        return is_level

    while not ledger.read(compare):  # the refold saw a command whose writer has yet to commit it to the cache
        time.sleep(WAIT_SECONDS)
    if mismatches := check_cache(ledger):
        raise CacheDiffers(f"{mismatches[0].file} differs at seq {mismatches[0].seq}")


def compare_caches(served: sqlite3.Connection, rebuilt: sqlite3.Connection) -> None:
    """Both are at the same position."""
    if served.execute(_SCHEMA).fetchall() != rebuilt.execute(_SCHEMA).fetchall():
        raise CacheDiffers("its tables are not the ones that Charter makes")
    if (finding := served.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise CacheDiffers(f"SQLite says {finding!r}")
    for table in TABLES:
        if table != "edges":
            sql = f"SELECT * FROM {table} ORDER BY 1"
            for found, expected in zip_longest(served.execute(sql), rebuilt.execute(sql)):
                if found != expected and not _same_values(table, found, expected):
                    key = min(row[0] for row in (found, expected) if row)
                    raise CacheDiffers(f"its table `{table}` differs at {key if table == 'meta' else f'seq {key}'}")
    if row := served.execute(_MISSING_EDGE).fetchone():
        raise CacheDiffers(f"it lacks a dependency of {row[0]}")


def _same_values(table: str, found: tuple[Any, ...] | None, expected: tuple[Any, ...] | None) -> bool:
    """One state has several encodings, as a field at its default may be written or left out."""
    if found is None or expected is None or table not in _DECODERS:
        return False
    try:
        first, second = ((row[0], _DECODERS[table](row[1]), *row[2:]) for row in (found, expected))
    except (DecodeError, TypeError, UnicodeDecodeError):
        return False
    return first == second


def _check_approvals(segments: Segments, refold: Refold, signers: Path | None) -> list[SignedApproval]:
    ledger_id, end, checked = refold.state.ledger().id, refold.state.position, []
    signed: list[PacketApproved | CommitApproved] = [
        each for each in refold.approvals if each.signature or each.statement
    ]
    signed += refold.state.events_of_type(CommitApproved)
    for approved in sorted(signed, key=attrgetter("seq")):
        stated, signer = check_approval(approved, ledger_id, signers)
        if position_at(segments, max(stated.seq, 0), end).hash.decode() != stated.hash:
            what, problem = f"The approval at seq {approved.seq}", f"it was signed over another seq {stated.seq}"
            raise BadEvidence(what, problem, "History changed after it was signed. Restore the ledger from a backup.")
        if isinstance(approved, CommitApproved):
            checked.append(SignedApproval(approved.seq, None, signer, approved.commit))
        else:
            checked.append(SignedApproval(approved.seq, approved.packet, signer))
    return checked


def _check_blobs(ledger: Ledger, refold: Refold) -> tuple[int, list[str]]:
    """How many blobs are sound, and which of them the log calls redacted."""
    blobs, segments, sound, lingering = ledger.log.blobs, ledger.log.segments, 0, []
    redacted = _redacted(refold)
    bad: dict[str, tuple[int, bool]] = {}  # the seq that first names it, and whether it is gone
    for name, seq in refold.named_blobs():
        if not is_blob_name(name):
            raise _named_at(segments, seq, f"{name!r} is not the name of a blob")
        if is_whole := blobs.is_whole(name):
            sound += 1
            if name in redacted:
                lingering.append(name)
        else:
            bad[name] = seq, is_whole is None
    if bad.keys() - redacted:
        ledger.log.refresh()
        refold.advance()  # a redaction may have come in meanwhile
        redacted = _redacted(refold)
    faults = [name for name, (_, gone) in bad.items() if not (gone and name in redacted)]
    # A later event could come to name any of these.
    faults += [name for name in blobs.names() if not refold.names(name) and blobs.is_whole(name) is False]
    if not faults:
        return sound, lingering
    file = f"blobs/{faults[0][:2]}/{faults[0]}"
    if faults[0] not in bad:
        raise BlobsDamaged(LedgerDamaged("it was altered, though no event names it", file=file), faults)
    seq, gone = bad[faults[0]]
    fate = "is missing and was never redacted" if gone else "was altered"
    raise BlobsDamaged(_named_at(segments, seq, f"its blob, {file}, {fate}"), faults)


def _redacted(refold: Refold) -> set[str]:
    return set(refold.state.ledger().redacted_blobs())


def _named_at(segments: Segments, seq: int, problem: str) -> LedgerDamaged:
    return LedgerDamaged.at(max(segment for segment in segments.all() if segment <= seq), seq, problem)


def anchor_limits(last_seq: int, anchor: Anchor | None) -> list[str]:
    """What the latest anchor that holds leaves unproved."""
    limits = []
    if anchor is None:
        limits.append(
            "Without a checkpoint: that the tail was not cut, that this is not an old copy, "
            "or that history was not rewritten with fresh hashes."
        )
    elif anchor.seq < last_seq:
        limits.append(f"That what follows seq {anchor.seq} was not cut or rewritten: no checkpoint covers it.")
    else:
        limits.append(f"That nothing followed seq {anchor.seq}: only a later checkpoint could show that.")
    if anchor and not anchor.signer:
        limits.append(f"That {anchor.label} is itself unaltered: Charter checked no signature on it.")
    return limits
