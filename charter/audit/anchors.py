"""Anchors: heads of the log that were recorded outside it. They catch what a valid chain alone cannot."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from charter.events.chain import hash_of
from charter.events.errors import BadInput, LedgerDamaged
from charter.events.ledger import LossAccepted
from charter.events.segments import Command, Position
from charter.git.objects import GitError
from charter.git.repository import open_git
from charter.ledger.core import Ledger
from charter.names import counted
from charter.signing.checkpoints import SUFFIX, configured_folder, read_checkpoint
from charter.signing.signatures import BadEvidence, Signer

_TRAILER = re.compile(r"^\s*Charter-Ledger: (\S+) (\d{1,18}) ([0-9a-f]{64})\s*$", re.MULTILINE)


class Anchor(Struct, kw_only=True, frozen=True, gc=False):
    """`source` is a file, or a commit's id."""

    kind: Literal["checkpoint", "receipt", "commit"]
    source: str
    ledger: str
    seq: int
    hash: str
    signer: Signer | None = None

    @property
    def label(self) -> str:
        return f"commit {self.source[:12]}" if self.kind == "commit" else f"the {self.kind} {self.source}"


class AnchorBroken(LedgerDamaged):
    code = "anchor_broken"

    def __init__(self, problem: str, segment: int, seq: int) -> None:
        place = LedgerDamaged.at(segment, seq, problem)
        super().__init__(problem, file=place.file, line=place.line, seq=seq)
        self.hint = "Restore the ledger from a backup that has that history, or let `charter doctor` record the loss."


class Anchors:
    """Gather these before reading the log, so that none is newer than what is read."""

    def __init__(self, ledger: Ledger, checkpoints: Sequence[Path], allowed_signers: Path | None) -> None:
        self.notes: list[str] = []
        self.ahead: Anchor | None = None  # the latest that lies beyond the end of a backup
        self._is_copy = ledger.location.is_copy
        self._given = {path: _checkpoints_in(path, allowed_signers) for path in checkpoints}
        folder = configured_folder(ledger)
        found = self._commits(ledger)
        if folder and folder.is_dir():
            found += _checkpoints_in(folder, allowed_signers)
        elif folder:
            self.notes.append(f"The checkpoint folder {folder} is not there, so none of its checkpoints was checked.")
        self._all = list(dict.fromkeys([*(each for given in self._given.values() for each in given), *found]))
        self._wanted = {anchor.seq for anchor in self._all}
        self._seen: dict[int, tuple[str, int]] = {}  # the hash and the segment at each wanted seq

    def require(self, anchor: Anchor) -> None:
        self._given[Path(anchor.source)] = [anchor]
        self._all.append(anchor)
        self._wanted.add(anchor.seq)

    def last(self, ledger_id: str) -> Anchor | None:
        return max((each for each in self._all if each.ledger == ledger_id), key=lambda each: each.seq, default=None)

    def _commits(self, ledger: Ledger) -> list[Anchor]:
        if ledger.location.git_dir is None:
            return []
        log = ["log", "--all", "-z", "--no-show-signature", "--format=%H%n%B", "--grep=Charter-Ledger: ", "-F"]
        try:
            done = open_git(ledger.location).run(*log)
        except GitError:
            self.notes.append("git could not read this repository, so its commit trailers were not checked.")
            return []
        return [
            Anchor(kind="commit", source=commit.partition("\n")[0], ledger=ledger_id, seq=int(seq), hash=digest)
            for commit in done.stdout.decode(errors="replace").split("\0")
            for ledger_id, seq, digest in _TRAILER.findall(commit)
        ]

    def see(self, command: Command) -> None:
        if self._wanted:
            for event, line in zip(command.events, command.lines, strict=True):
                if event.seq in self._wanted:
                    self._seen[event.seq] = hash_of(line).decode(), command.end.segment

    def judge(self, ledger_id: str, end: Position, losses: Sequence[LossAccepted]) -> list[Anchor]:
        """The anchors that hold, oldest first. Call it once the whole log has been seen."""
        self._refuse_strangers(ledger_id)
        given = {anchor for anchors in self._given.values() for anchor in anchors}
        holding: list[Anchor] = []
        lost: Counter[int] = Counter()
        # A loss that names an anchor may be of an old copy that was written to, and so may start before its own event.
        hashes = {anchor.hash for anchor in self._all}
        spans = [(range(0 if e.lost_hash in hashes else e.seq, (e.lost_seq or 0) + 1), e) for e in losses]
        for anchor in sorted((each for each in self._all if each.ledger == ledger_id), key=lambda each: each.seq):
            digest, segment = self._seen.get(anchor.seq, ("", end.segment))
            loss = next((each for span, each in spans if anchor.seq in span), None)
            if digest == anchor.hash:
                holding.append(anchor)
            elif loss and anchor not in given:
                # Whoever can write the log can accept a loss, so that never excuses what an auditor brought.
                lost[loss.seq] += 1
            elif self._is_copy and anchor.seq > end.seq and anchor not in given:
                self.ahead = anchor
            else:
                raise _broken(anchor, segment, end, holding[-1].seq if holding else 0, loss)
        if self.ahead:
            later = f"it ends at seq {end.seq}, and {self.ahead.label} records seq {self.ahead.seq}"
            self.notes.append(f"This copy is intact but behind the repository: {later}.")
        for seq, count in lost.items():
            self.notes.append(f"The history of {counted(count, 'anchor')} went in the loss accepted at seq {seq}.")
        for other, count in Counter(each.ledger for each in self._all if each.ledger != ledger_id).items():
            self.notes.append(f"Ignored {counted(count, 'anchor')} of another ledger, {other}.")
        return holding

    def _refuse_strangers(self, ledger_id: str) -> None:
        for path, anchors in self._given.items():
            if not anchors:
                raise BadInput(f"{path} has no file that ends in {SUFFIX}.", "Name a checkpoint, or their folder.")
            if all(anchor.ledger != ledger_id for anchor in anchors):
                problem = f"it is for the ledger {anchors[0].ledger}, and this is {ledger_id or 'an empty one'}"
                hint = "It belongs to another project, or this ledger was replaced."
                if anchors[0].kind == "receipt":
                    hint += " To check a receipt alone, run this outside any project."
                raise BadEvidence(str(path), problem, hint)


def _checkpoints_in(path: Path, allowed_signers: Path | None) -> list[Anchor]:
    anchors = []
    for file in sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]:
        made, signer = read_checkpoint(file, allowed_signers)
        anchors.append(
            Anchor(kind="checkpoint", source=str(file), ledger=made.ledger, seq=made.seq, hash=made.hash, signer=signer)
        )
    return anchors


def _broken(anchor: Anchor, segment: int, end: Position, sound_seq: int, loss: LossAccepted | None) -> AnchorBroken:
    since = f"after seq {sound_seq}" if sound_seq else "at or before this line"
    if anchor.seq > end.seq:
        seq = end.seq + 1
        problem = f"it ends at seq {end.seq}, but {anchor.label} records seq {anchor.seq}"
        problem += ", so its tail was cut or it is an old copy"
    else:
        seq, problem = anchor.seq, f"its hash is not the one that {anchor.label} records, so history changed {since}"
    return AnchorBroken(problem + (f" (a loss was accepted at seq {loss.seq})" if loss else ""), segment, seq)
