"""A packet's own worktree, whose work lands on a target."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from charter.git import folders
from charter.git.repository import Git
from charter.git.snapshots import edited_submodules, snapshot, submodules_of
from charter.git.target import Target
from charter.harness.process.site import Site
from charter.harness.workspace.checkout import Workspace, last_work
from charter.harness.workspace.checkout_paths import CheckoutPaths
from charter.harness.workspace.commit_message import commit_message
from charter.harness.workspace.ignored_files import ignored_in, written_since
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.station import Station, StationFolder
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.rules.names import some_names

SIDE_WORK_REF = "refs/charter/side-work"


class Worktree(Workspace):
    """Its work is always one commit on `base_commit`, at the tip of `branch`. Its files exist once an agent enters."""

    base_commit: str
    branch: str
    target: Target

    def __init__(
        self, ledger: Ledger, files: Git, packet: PacketState, target: Target, branch: str, base_commit: str
    ) -> None:
        super().__init__(ledger, target.git, packet, target.git.tree_of(base_commit))
        assert files.work_tree
        self.target = target
        self.branch = branch
        self.base_commit = base_commit
        self.files = files
        self.directory = files.work_tree
        self.tree = self.base_tree  # the work so far
        self.has_files = False
        self.entered_at = 0.0
        self._on_disk = self.tree
        self._station_folder: StationFolder | None = None
        self._ignored: set[str] = set()

    def enter(self, station: Station) -> Site:
        self._station_folder = station.folder
        if self.has_files:
            self.files.run("read-tree", "--reset", self._on_disk)  # so that the switch knows what the agent added
            own = station.agent_tree.show(self.tree, self.base_commit)
        else:
            self.files, self.directory = station.agent_tree.git, station.agent_tree.folder
            own = self._prepare(station)
            self.has_files, self.entered_at = True, time.time()
            self._ignored = set(station.agent_tree.made)
        if self.tree != self.base_tree:
            self._show_as_uncommitted(own)
        site = station.agent_tree.site("agent")
        aimed = CheckoutPaths(self.git, self.directory).aimed_variables(os.environ)
        return replace(site, variables={**aimed, **site.variables})

    def _prepare(self, station: Station) -> Git:
        """If setup fails on the work so far, as it would on conflict markers, the agent gets the base's setup."""
        if self.tree != self.base_tree and not self.conflicts:
            with suppress(SetupFailed):
                return station.agent_tree.prepare(self.tree, self.base_commit)
        return station.agent_tree.prepare(self.tree, self.base_commit, setup_from=self.base_tree)

    def _show_as_uncommitted(self, own: Git) -> None:
        """So that the agent's `git diff` has the packet's work so far, new files too."""
        own.run("reset", "--quiet", "--intent-to-add", self.base_commit)
        if last := self.git.resolve(f"refs/heads/{self.branch}"):
            own.run("update-ref", f"refs/remotes/{self.branch}", last)

    def snapshot(self) -> str:
        if self.has_files:
            self.unrecordable = edited_submodules(self.files, self.entered_at)
            pointers = submodules_of(self.files) if self.unrecordable else {}
            tree = snapshot(self.files, nested=True)  # a scaffolder's `git init` must not cost the agent its work
            as_before = [(path, f"160000 {commit}") for path, commit in pointers.items() if path in self.unrecordable]
            self.tree = self.git.overlay(tree, as_before)
            self._on_disk = self.tree
            self.conflicts = self.git.still_marked(self.tree, self.conflicts)
        return self.tree

    def _commit(self, request: str, tree: str) -> str:
        self.tree = tree
        if tree == self.base_tree:
            return self.base_commit
        commit = self.git.commit(tree, [self.base_commit], commit_message(self.ledger, self.packet, request))
        if not self.conflicts:  # the branch keeps the last version without markers
            self.git.run("update-ref", f"refs/heads/{self.branch}", commit)
        self.target.share(tree, commit)
        return commit

    def stand_on(self, commit: str | None) -> None:
        """Once the packets that it was tried on top of have landed, their real commit is its base."""
        if commit and commit != self.base_commit and self.git.tree_of(commit) == self.base_tree:
            self.base_commit = commit

    def vacate(self, station: Station) -> None:
        """Free its station for another agent, unless files that no tree holds may yet explain a failing check."""
        if self.unrecordable or written_since(self.directory, self.ignored_files(), self.entered_at):
            return
        self.has_files, self._station_folder = False, None
        station.give_back()

    def adopt(self, before: str, after: str) -> None:
        """Its files follow when an agent next enters."""

    def next_attempt(self, packet: PacketState) -> None:
        """Its base only moves with the target."""

    def ignored_files(self) -> list[str]:
        return ignored_in(self.files, self.ledger.config.worktree.build_caches) if self.has_files else []

    def surprises(self, request: str) -> Iterator[str]:
        if folders.keep_side_work(self.files, f"{SIDE_WORK_REF}/{request}"):
            yield f"its agent's own branches and stash do not land. They are kept under {SIDE_WORK_REF}/{request}/"
        if new := sorted(set(self.ignored_files()) - self._ignored):
            self._ignored |= set(new)
            yield f"git ignores these, so they will not land or be kept: {some_names(new)}"

    def close(self) -> None:
        if self._station_folder and (self.unrecorded or self.unrecordable) and self.directory.exists():
            self._station_folder.keep()


def open_worktree(station: Station, packet: PacketState, target: Target, *, exact: bool = False) -> Worktree:
    """A worktree at the target's tip, with the edits that the packet keeps. `exact` has them as recorded."""
    ledger, git = station.run.ledger, station.run.git
    base_commit = target.tip()
    tree: str | None = None
    conflicts: tuple[str, ...] = ()
    branch = f"charter/{packet.id}/{len(packet.requests) + 1}"
    last = last_work(ledger, packet) if packet.keep or exact else None
    if last and last.workspace and (kept := last.recorded):
        target.obtain(kept.tree, kept.base_tree, *filter(None, [kept.base_commit, packet.approved_tree]))
        branch = last.workspace.branch or branch
        if not exact and not kept.conflicts and git.resolve(kept.tree, "tree"):
            tree, conflicts = git.transplant(kept.base_tree, kept.tree, git.tree_of(base_commit))
        is_conflicted = conflicts or (kept.conflicts and git.has_trees(kept.tree))
        if kept.base_commit and (exact or is_conflicted):  # a conflict then goes to the fix loop
            base_commit, tree, conflicts = kept.base_commit, kept.tree, kept.conflicts
    worktree = Worktree(ledger, station.agent_tree.git, packet, target, branch, base_commit)
    if tree:
        worktree.tree, worktree.conflicts = tree, conflicts
    if exact and last and last.recorded:
        worktree.unrecordable = list(last.recorded.unrecordable)
    return worktree
