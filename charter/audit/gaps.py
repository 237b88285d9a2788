"""What the evidence lacks, though nothing is damaged. `verify` mentions these, and `verify --strict` fails on them."""

from collections.abc import Sequence

from charter.audit.sentences import counted
from charter.events.catalog import trees_named
from charter.events.ledger import ChangeChecked, GarbageCollected
from charter.events.packets import PacketApproved
from charter.events.segments import Command
from charter.git.repository import TREES_REPOSITORY, GitError, open_git, resolved
from charter.ledger.location import Location
from charter.projections.fold import LedgerState
from charter.rules.names import some_names


class Gaps:
    def __init__(self) -> None:
        self._unsigned: list[int] = []
        self._trees: dict[str, None] = {}
        self._dropped: set[str] = set()

    def see(self, command: Command) -> None:
        for event in command.events:
            if type(event) is not ChangeChecked:  # `check` keeps no tree
                for tree in trees_named(event):
                    self._trees[tree] = None
            if type(event) is GarbageCollected:
                self._dropped.update(event.dropped_trees)
            elif type(event) is PacketApproved and not event.signature:
                self._unsigned.append(event.seq)

    def sentences(
        self, missing_trees: Sequence[str], facts: LedgerState, anchored_seq: int, last_seq: int
    ) -> list[str]:
        """Call it once the whole log has been seen."""
        found = []
        if anchored_seq < last_seq:
            found.append(f"No anchor covers the last {counted(last_seq - anchored_seq, 'event')}.")
        if facts.losses:
            found.append(f"A loss was accepted at {_seqs([each.seq for each in facts.losses])}.")
        if facts.redactions:
            found.append(f"Blobs were removed at {_seqs([each.seq for each in facts.redactions])}.")
        found += unsigned_approvals(self._unsigned)
        if lost := [tree[:12] for tree in missing_trees if tree not in self._dropped]:
            found.append(f"git lacks {counted(len(lost), 'recorded tree')}: {some_names(lost)}.")
        if dropped := [tree[:12] for tree in missing_trees if tree in self._dropped]:
            found.append(f"`gc` dropped {counted(len(dropped), 'recorded tree')}: {some_names(dropped)}.")
        return found

    def missing_trees(self, location: Location) -> list[str]:
        has_repository = location.git_dir or (location.directory / TREES_REPOSITORY / "HEAD").exists()
        try:
            present = resolved(open_git(location), self._trees) if has_repository and self._trees else {}
        except GitError:
            present = {}
        return [tree for tree in self._trees if tree not in present]


def unsigned_approvals(seqs: Sequence[int]) -> list[str]:
    return [f"Nobody signed the approval at {_seqs(seqs)}."] if seqs else []


def _seqs(seqs: Sequence[int]) -> str:
    return f"seq {some_names([str(seq) for seq in seqs])}"
