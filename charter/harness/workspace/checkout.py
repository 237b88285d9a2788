"""Where a packet's work happens: here, the user's own checkout."""

import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from charter.events.requests import TreeRecorded, WorkspacePrepared
from charter.git import large_files
from charter.git.repository import Git
from charter.git.snapshots import snapshot
from charter.harness.process.capture import scratch_capture, store
from charter.ledger.core import Ledger
from charter.ledger.location import locate
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.rules.names import printable

if TYPE_CHECKING:  # they bring in most of a run, which `charter claim` would wait for
    from charter.git.target import Target
    from charter.harness.process.site import Site
    from charter.harness.workspace.station import Station


class Workspace:
    """The user's checkout. `base_tree` is its files without the packet's work."""

    base_commit: str | None = None
    branch: str | None = None
    target: "Target | None" = None
    conflicts: tuple[str, ...] = ()
    unrecordable: Sequence[str] = ()  # submodules with edits that a worktree's tree lacks
    head_at_start: str | None = None  # the tree of the checkout's last commit
    unrecorded = False  # an agent has run since the last tree was recorded

    def __init__(self, ledger: Ledger, git: Git, packet: PacketState, base_tree: str) -> None:
        assert git.work_tree
        self.ledger, self.git, self.packet, self.base_tree = ledger, git, packet, base_tree
        self.directory = git.work_tree

    def prepared(self, request: str) -> WorkspacePrepared:
        self.git.keep(self.base_tree)
        return WorkspacePrepared(
            packet=self.packet.id,
            request=request,
            directory=printable(str(self.directory)),
            base_tree=self.base_tree,
            base_commit=self.base_commit,
            branch=self.branch,
            target=self.target.branch if self.target else None,
        )

    def enter(self, station: "Station") -> "Site":
        """Make it ready for an agent."""
        return station.site_in(self.directory, "agent")

    def snapshot(self) -> str:
        return snapshot(self.git)

    def record(self, request: str, tree: str, *, idle: bool = False) -> TreeRecorded:
        """Make `tree` and its diff durable, and return the event that says so."""
        changes = self.git.changes(self.base_tree, tree)
        last = last_work(self.ledger, self.ledger.read(lambda state: state.packet(self.packet.id)))
        if changes and last and last.recorded and last.recorded.idle:
            earlier = last.recorded.base_tree, last.recorded.tree
            idle |= self.git.has_trees(*earlier) and changes == self.git.changes(*earlier)
        self.git.keep(tree, self.base_tree)
        large_files.keep(self.git, self.base_tree, tree)
        with scratch_capture(self.ledger) as capture, capture.path.with_name("diff").open("w+b") as diff:
            self.git.write_diff(self.base_tree, tree, diff)
            diff.seek(0)
            while piece := diff.read(1 << 20):
                capture.add(piece)
            capture.finish()
            diff_blob = store(self.ledger, capture.path)
        return TreeRecorded(
            packet=self.packet.id,
            request=request,
            tree=tree,
            base_tree=self.base_tree,
            diff_blob=diff_blob,
            files_changed=len(changes),
            base_commit=self.base_commit,
            commit=self._commit(request, tree),
            conflicts=self.conflicts,
            idle=idle and bool(changes),
            unrecordable=tuple(map(printable, self.unrecordable)),
            committed=self._committed_by_agent([change.path for change in changes], last),
        )

    def _committed_by_agent(self, changed: Sequence[str], last: RequestState | None) -> tuple[str, ...]:
        """A person's commit accepts an edit, and so an agent's must be told from it."""
        committed = set(last.recorded.committed if last and last.recorded else ())
        if self.head_at_start and (head := self.git.resolve("HEAD", "tree")) and head != self.head_at_start:
            committed |= {printable(change.path) for change in self.git.changes(self.head_at_start, head)}
        return tuple(path for path in map(printable, changed) if path in committed)

    def _commit(self, request: str, tree: str) -> str | None:
        return None

    def after_checks(self, tree: str) -> str:
        """`tree` again, unless the checks changed one of its files."""
        now = self.snapshot()
        return now if any(change.status != "A" for change in self.git.changes(tree, now)) else tree

    def adopt(self, before: str, after: str) -> None:
        """Take over what a check changed in a copy of these files, as if it had run here."""
        with self.git.private_index() as env:
            self.git.run("read-tree", before, env=env)
            self.git.run("update-index", "-q", "--refresh", env=env, ok=None)
            self.git.run("read-tree", "-m", "-u", "--no-sparse-checkout", before, after, env=env)

    def ignored_files(self) -> list[str]:
        from charter.harness.workspace.ignored_files import ignored_in

        return ignored_in(self.git, self.ledger.config.worktree.build_caches)

    def next_attempt(self, packet: PacketState) -> None:
        self.base_tree = base_in_checkout(self.ledger, self.git, packet, self.snapshot())

    def surprises(self, request: str) -> Iterator[str]:
        """What the agent did that its recorded tree will not show."""
        yield from ()

    def close(self) -> None:
        """Its edits are recorded by now."""


def last_work(ledger: Ledger, packet: PacketState) -> RequestState | None:
    return ledger.read(lambda state: state.request(packet.worked) if packet.worked else None)


def base_in_checkout(ledger: Ledger, git: Git, packet: PacketState, now: str) -> str:
    """The tree `now` without what this packet's earlier attempts did here, so that no attempt launders another's."""
    last = last_work(ledger, packet)
    if not (last and last.workspace and last.recorded) or last.workspace.directory != printable(str(git.work_tree)):
        return now
    if git.resolve(last.recorded.tree, "tree") is None:
        return now
    own = git.changes(last.recorded.base_tree, last.recorded.tree)
    return git.overlay(now, ((change.path, change.old) for change in own))


def checkout_at(ledger: Ledger, git: Git, directory: str) -> Git | None:
    """The checkout that a request worked in, if it is on this machine."""
    if directory == printable(str(git.work_tree)):
        return git
    there = locate(directory)
    if not there.git_dir or str(there.root) != directory or there.git_common_dir != ledger.location.git_common_dir:
        return None
    return Git(there.git_dir, there.root, git.env)


def open_checkout(ledger: Ledger, git: Git, packet: PacketState) -> Workspace:
    return Workspace(ledger, git, packet, base_in_checkout(ledger, git, packet, snapshot(git)))


def open_checkout_for_run(ledger: Ledger, git: Git, packet: PacketState) -> Workspace:
    """A run also notices what its agent commits."""
    workspace = open_checkout(ledger, git, packet)
    workspace.head_at_start = git.resolve("HEAD", "tree")
    return workspace


def open_checkout_late(ledger: Ledger, git: Git, packet: PacketState, since: str) -> Workspace:
    """For work that began before Charter was told: the files written since a time count as the packet's."""
    assert git.work_tree
    root, now, moment = git.work_tree, snapshot(git), datetime.fromisoformat(since).timestamp()

    def is_newer(path: Path) -> bool:
        return next(each for each in (path, *path.parents) if os.path.lexists(each)).lstat().st_mtime >= moment

    before = git.run("rev-list", "-1", f"--before=@{int(moment)}", "HEAD", "--", ok=None).stdout.decode().strip()
    newer = [each for each in git.changes(before or git.text("mktree"), now) if is_newer(root / each.path)]
    base = git.overlay(base_in_checkout(ledger, git, packet, now), ((change.path, change.old) for change in newer))
    return Workspace(ledger, git, packet, base)
