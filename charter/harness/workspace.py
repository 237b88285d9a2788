"""Where an agent works. A workspace gives it a folder, and gives back a tree: see `checkout` and `worktree`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from msgspec import Struct
from msgspec.structs import asdict, replace

from charter.events.requests import TreeRecorded, WorkspacePrepared
from charter.git import large_files
from charter.git.kept import keep_trees
from charter.git.repository import ChangedPath, Git
from charter.git.rewrites import Holdings
from charter.ledger.core import Ledger
from charter.names import printable
from charter.process.capture import scratch_capture, store
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState

if TYPE_CHECKING:  # they bring in most of a run, which `charter claim` would wait for
    from charter.git.target import Target
    from charter.harness.context import Job
    from charter.judge.ignored import LentFiles
    from charter.process.sandbox import Site


class Edits(Struct, kw_only=True, frozen=True):
    """A packet's work so far, as the change from `base_tree` to `tree`. Work for a target stands on `base_commit`."""

    base_tree: str
    tree: str
    base_commit: str | None = None
    conflicts: tuple[str, ...] = ()
    earlier_base_tree: str | None = None  # what it stood on before it conflicted
    undone: tuple[str, ...] = ()  # files in which settling that conflict took back other work
    unrecordable: tuple[str, ...] = ()  # submodules with edits that the tree lacks
    idle: bool = False  # all that differs was written by checks

    @classmethod
    def of(cls, recorded: TreeRecorded) -> Self:
        return cls(**{name: getattr(recorded, name) for name in cls.__struct_fields__})

    def onto(self, git: Git, base_tree: str, base_commit: str) -> "Edits":
        """The same work on top of other files."""
        tree, conflicts = git.transplant(self.base_tree, self.tree, base_tree)
        earlier = self.earlier_base_tree or (self.base_tree if conflicts else None)
        return replace(
            self,
            base_tree=base_tree,
            tree=tree,
            base_commit=base_commit,
            conflicts=conflicts,
            earlier_base_tree=earlier,
        )


class Workspace(Protocol):
    git: Git
    edits: Edits  # as the last attempt left them, or as the next one starts

    @property
    def directory(self) -> Path: ...

    def go_on(self, packet: PacketState) -> None:
        """Take up the packet's work as the log has it, for another attempt."""

    def enter(self, job: "Job") -> "Site":
        """Make the folder ready for an agent."""

    def prepared(self, request: str) -> WorkspacePrepared: ...

    def collect(self, request: str, warn: Callable[[str], None]) -> TreeRecorded | None:
        """Make the files durable as they are now. None if the folder is gone."""

    def mark_recorded(self) -> None:
        """The log has what was collected. Until then, the folder is kept for recovery."""

    def record(self, request: str, edits: Edits) -> TreeRecorded:
        """Make another version of the work durable: one on another base, or one that a check changed."""

    def ignored_files(self) -> "tuple[LentFiles | None, LentFiles | None]":
        """Those that the checks may rely on, and those that the agent made."""

    def inherited(self) -> Iterator[tuple[str, ChangedPath]]:
        """Edits in the base that stopped packets left there, latest first, each with its packet."""

    def obtain(self, *trees: str) -> None:
        """Have here the trees that another host recorded."""

    def vacate(self) -> None:
        """No agent will need the folder for a while."""

    def close(self) -> None: ...


def last_work(ledger: Ledger, packet: PacketState) -> RequestState | None:
    return ledger.read(lambda state: state.request(packet.worked) if packet.worked else None)


def holdings(git: Git, tip: str, packets: Sequence[PacketState]) -> Holdings:
    """For questions about these packets, whose oldest commit comes first."""
    return Holdings(git, tip, [f"{each.commit}^" for each in packets[:1]])


def lacked_by(git: Git, tip: str, packets: Iterable[PacketState], source: "Target | None" = None) -> list[PacketState]:
    """Those whose work is nowhere in the history of `tip`, oldest first. `source` has commits that this clone lacks."""
    if not (asked := sorted(packets, key=lambda each: each.commit_seq)):
        return []
    held = holdings(git, tip, asked)
    unnamed = [each for each in asked if not held.names(each.worked or "", each.commit or "", each.merge_commit or "")]
    if source and unnamed:
        source.obtain(*(each.commit or "" for each in unnamed))
    return [each for each in reversed(unnamed) if not held.has(each.worked or "", each.commit or "")][::-1]


def tree_recorded(ledger: Ledger, git: Git, packet_id: str, request: str, edits: Edits) -> TreeRecorded:
    """Keep the trees and their diff, and return the event that says so."""
    changes = git.changes(edits.base_tree, edits.tree)
    last, idle = last_work(ledger, ledger.read(lambda state: state.packet(packet_id))), edits.idle
    if changes and last and last.recorded and last.recorded.idle:
        earlier = last.recorded.base_tree, last.recorded.tree
        idle |= git.has_trees(*earlier) and changes == git.changes(*earlier)
    keep_trees(git, edits.tree, edits.base_tree)
    large_files.keep(git, edits.base_tree, edits.tree)
    with scratch_capture(ledger.masker) as capture, capture.path.with_name("diff").open("w+b") as diff:
        git.write_diff(edits.base_tree, edits.tree, diff)
        diff.seek(0)
        while piece := diff.read(1 << 20):
            capture.add(piece)
        capture.finish()
        diff_blob = store(ledger.log.blobs, capture.path)
    fields = asdict(replace(edits, idle=idle and bool(changes), unrecordable=tuple(map(printable, edits.unrecordable))))
    return TreeRecorded(packet=packet_id, request=request, diff_blob=diff_blob, files_changed=len(changes), **fields)
