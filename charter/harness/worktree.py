"""A packet's own worktree, whose work lands on a target."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from charter.events.requests import TreeRecorded, WorkspacePrepared
from charter.git.folders import keep_side_work
from charter.git.kept import delete_refs, keep_trees, refs_under
from charter.git.repository import ChangedPath, Git
from charter.git.snapshots import edited_submodules, snapshot, submodules_of
from charter.git.target import Target, Unmovable
from charter.harness.checkout import unaccepted_edits
from charter.harness.commit_message import commit_message
from charter.harness.context import Job
from charter.harness.workspace import Edits, last_work, tree_recorded
from charter.judge.change import Change
from charter.judge.gates.shortcuts import new_secrets
from charter.judge.ignored import LentFiles, copy_files, ignored_in, is_build_output, made_since, written_since
from charter.judge.right_tree import CheckoutPaths
from charter.judge.slots import Slot, SlotFolder
from charter.judge.trees import PreparedTree, SetupFailed
from charter.ledger.core import Ledger
from charter.location import ignored_folder
from charter.names import printable, some_names
from charter.process.sandbox import Site
from charter.projections.packets import PacketState

SIDE_WORK_REF = "refs/charter/side-work"
REPAIR_KEY = "repair:"  # then the commit to merge, a colon, and the repair's number
MAX_NAMED_FILES = 50


class Worktree:
    """Its work is always one commit on its base, at the tip of `branch`. Its files exist once an agent enters."""

    def __init__(self, job: Job, target: Target, tip: str, branch: str, edits: Edits) -> None:
        self.git, self.edits = target.git, edits
        self._tip = tip  # the target's, when the work last started from it
        self._job, self._target, self._branch = job, target, branch
        self._slot: Slot | None = None
        self._files: Git | None = None
        self._on_disk = edits.tree
        self._first_entered = self._last_entered = 0.0
        self._ignored: list[str] = []  # what git ignores among its files, as the last agent left them
        self._is_unrecorded = False  # an agent has run since the last tree that the log has

    @classmethod
    def open(cls, job: Job, target: Target, *, exact: bool = False) -> Self:
        """At the target's tip, with the edits that the packet keeps. `exact` has them as they were recorded."""
        tip = target.tip()
        return cls(job, target, tip, *_starting_point(job.ledger, target, tip, job.packet(), exact=exact))

    @classmethod
    def left_in(cls, job: Job, folder: SlotFolder, prepared: WorkspacePrepared) -> Self:
        """As a dead run left it."""
        assert prepared.target and prepared.branch and prepared.base_commit
        last = last_work(job.ledger, job.packet())
        edits = Edits(base_tree=prepared.base_tree, tree=prepared.base_tree, base_commit=prepared.base_commit)
        if last and last.recorded and last.recorded.base_tree == prepared.base_tree:
            edits = Edits.of(last.recorded)
        worktree = cls(job, job.run.target(prepared.target), prepared.base_commit, prepared.branch, edits)
        worktree._files = PreparedTree(job.run.machine, folder.path / "agent", {}, job).git
        worktree._first_entered = worktree._last_entered = datetime.fromisoformat(prepared.happened_at).timestamp()
        return worktree

    @property
    def directory(self) -> Path:
        return self._files.work_tree if self._files and self._files.work_tree else self._taken().tree.folder

    def _taken(self) -> Slot:
        self._slot = self._slot or Slot(self._job.run.machine, "agent", self._job)
        return self._slot

    def go_on(self, packet: PacketState) -> None:
        self._tip = self._target.tip()
        self._branch, self.edits = _starting_point(self._job.ledger, self._target, self._tip, packet, exact=False)

    def enter(self, job: Job) -> Site:
        tree, edits = self._taken().tree, self.edits
        assert edits.base_commit
        if self._files:
            self._files.run("read-tree", "--reset", self._on_disk)  # so that the switch knows what the agent added
            own = tree.show(edits.tree, edits.base_commit)
        else:
            own = self._prepare(tree, edits.base_commit)
            self._files, self._first_entered = tree.git, time.time()
        if edits.tree != edits.base_tree:  # so that the agent's `git diff` has the work so far, new files too
            own.run("reset", "--quiet", "--intent-to-add", edits.base_commit)
            if last := self.git.resolve(f"refs/heads/{self._branch}"):
                own.run("update-ref", f"refs/remotes/{self._branch}", last)
        self._on_disk, self._last_entered, self._is_unrecorded = edits.tree, time.time(), True
        return agents_site(self.git, tree)

    def _prepare(self, tree: PreparedTree, head: str) -> Git:
        """If setup fails on the work so far, as it would on conflict markers, the agent gets the base's setup."""
        if self.edits.tree != self.edits.base_tree and not self.edits.conflicts:
            with suppress(SetupFailed):
                return tree.prepare(self.edits.tree, head)
        return tree.prepare(self.edits.tree, head, setup_from=self.edits.base_tree)

    def prepared(self, request: str) -> WorkspacePrepared:
        keep_trees(self.git, self.edits.base_tree)
        return WorkspacePrepared(
            packet=self._job.packet_id,
            request=request,
            directory=printable(str(self.directory)),
            base_tree=self.edits.base_tree,
            base_commit=self.edits.base_commit,
            branch=self._branch,
            target=self._target.branch,
        )

    def collect(self, request: str, warn: Callable[[str], None]) -> TreeRecorded | None:
        if self._files is None:
            return self.record(request, self.edits)
        if not self.directory.is_dir():
            return None
        self.edits = self._snapshot(self._files)
        self._on_disk = self.edits.tree
        recorded = self.record(request, self.edits)
        self._ignored = ignored_in(self._files, self._job.run.machine.setup.build_caches)
        keep_side_branches(self._job, self._files, request, self._tip, warn)
        if made := keep_ignored_files(self._job, self.directory, self._ignored, request, self._last_entered, warn):
            recorded.ignored = tuple(map(printable, made[:MAX_NAMED_FILES]))
            recorded.ignored_folder = printable(str(ignored_folder(self._job.ledger.location, self._job.packet_id)))
        return recorded

    def mark_recorded(self) -> None:
        self._is_unrecorded = False

    def _snapshot(self, files: Git) -> Edits:
        before, submodules = self.edits, edited_submodules(files, self._first_entered)
        tree = snapshot(files, nested=True)  # a scaffolder's `git init` must not cost the agent its work
        pointers = submodules_of(files) if submodules else {}
        tree = self.git.overlay(tree, [(path, f"160000 {pointers[path]}") for path in submodules if path in pointers])
        return replace(
            before,
            tree=tree,
            idle=False,
            unrecordable=tuple(submodules),
            conflicts=self._still_in_conflict(tree),
            undone=self._undone(tree),
        )

    def _still_in_conflict(self, tree: str) -> tuple[str, ...]:
        """A conflict with no markers, as in a binary file, is settled only by writing that file or deleting it."""
        paths = self.edits.conflicts
        had_markers = self.git.still_marked(self.edits.tree, paths)
        bare = [path for path in paths if path not in had_markers and (self.directory / path).is_file()]
        untouched = set(bare).difference(written_since(self.directory, bare, self._last_entered))
        return tuple(dict.fromkeys([*self.git.still_marked(tree, paths), *sorted(untouched)]))

    def _undone(self, tree: str) -> tuple[str, ...]:
        """The files to which the work that it conflicted with can be applied again, since its agent took it back."""
        before = self.edits
        if not (before.earlier_base_tree and (before.conflicts or before.undone)):
            return ()
        touched = {*before.undone, *self.git.changed_paths(before.tree, tree)}.difference(before.conflicts)
        again, conflicts = self.git.transplant(before.earlier_base_tree, before.base_tree, tree)
        return tuple(printable(path) for path in self.git.changed_paths(tree, again) if path in touched - {*conflicts})

    def record(self, request: str, edits: Edits) -> TreeRecorded:
        ledger, packet = self._job.ledger, self._job.packet()
        assert edits.base_commit
        recorded = tree_recorded(ledger, self.git, packet.id, request, edits)
        recorded.commit = edits.base_commit
        if edits.tree != edits.base_tree:
            recorded.commit = self.git.commit(edits.tree, [edits.base_commit], commit_message(ledger, packet, request))
            if not self._has_secret(edits.tree, packet):  # a branch may be pushed
                if not edits.conflicts:  # the branch keeps the last version without markers
                    self.git.run("update-ref", f"refs/heads/{self._branch}", recorded.commit)
                self._target.share(edits.tree, recorded.commit)
        return recorded

    def _has_secret(self, tree: str, packet: PacketState) -> bool:
        """One that has neither landed nor been approved. It may come from the work beneath this in the train."""
        repository, approved = self._job.run.repository, packet.approved_tree
        accepted = [self.git.tree_of(self._tip), *([approved] if approved and self.git.has_trees(approved) else [])]
        return all(new_secrets(Change(repository, each, tree), self._job.ledger.masker.secrets_in) for each in accepted)

    def ignored_files(self) -> tuple[LentFiles | None, LentFiles | None]:
        made = made_since(self.directory, self._ignored, self._first_entered) if self._files else []
        return None, LentFiles(self.directory, tuple(made)) if made else None

    def inherited(self) -> Iterator[tuple[str, ChangedPath]]:
        return unaccepted_edits(self._job.ledger, self.git, self.edits.base_tree, only_committed=True)

    def obtain(self, *trees: str) -> None:
        self._target.obtain(*trees)

    def vacate(self) -> None:
        """Unless files that no tree holds may yet explain a failing check."""
        if not self.ignored_files()[1]:
            self.close()

    def close(self) -> None:
        if slot := self._slot:
            if self._files and (self._is_unrecorded or self.edits.unrecordable) and self.directory.exists():
                slot.folder.keep()
            slot.close()
        self._slot = self._files = None


def keep_side_branches(job: Job, files: Git, name: str, base: str, warn: Callable[[str], None]) -> None:
    """An agent's own branches and stash."""
    git, namespace = job.run.git, f"{SIDE_WORK_REF}/{name}"
    folder = ignored_folder(job.ledger.location, job.packet_id)
    if keep_side_work(files, namespace):
        refs, place = refs_under(git, namespace), f"under {namespace}/"
        patches = git.run("log", "--patch", "-m", "--unified=0", "--no-ext-diff", *refs, f"^{base}", "--").stdout
        if job.ledger.masker.secrets_in(patches):  # `git push --mirror` would send it
            folder.mkdir(parents=True, exist_ok=True)
            git.run("bundle", "create", "--quiet", bundle := folder / f"{name}.bundle", *refs, f"^{base}")
            delete_refs(git, refs)
            place = f"in {bundle}"
        warn(f"its agent's own branches and stash do not land. They are kept {place}")


def keep_ignored_files(
    job: Job, directory: Path, ignored: Sequence[str], name: str, since: float, warn: Callable[[str], None]
) -> list[str]:
    """Copy those that an agent made, and return them."""
    folder = ignored_folder(job.ledger.location, job.packet_id)
    if made := made_since(directory, [path for path in ignored if not is_build_output(directory, path)], since):
        copy_files(directory, made, folder / name)
        warn(f"git ignores {some_names(made)}, which will not land. A copy is in {printable(str(folder))}")
    return made


def agents_site(checkout: Git, tree: PreparedTree) -> Site:
    site = tree.site("agent")
    aimed = CheckoutPaths(checkout, tree.folder).aimed_variables(os.environ)
    return replace(site, variables={**aimed, **site.variables})


def _starting_point(ledger: Ledger, target: Target, tip: str, packet: PacketState, *, exact: bool) -> tuple[str, Edits]:
    git, branch = target.git, f"charter/{packet.id}/{len(packet.requests) + 1}"
    edits = Edits(base_tree=git.tree_of(tip), tree=git.tree_of(tip), base_commit=tip)
    last = last_work(ledger, packet) if packet.keep or exact else None
    if last and last.workspace and last.recorded:
        branch, kept = last.workspace.branch or branch, Edits.of(last.recorded)
        target.obtain(kept.tree, kept.base_tree, *filter(None, [kept.base_commit, packet.approved_tree]))
        if git.has_trees(kept.tree):
            moved = kept if exact or kept.conflicts else kept.onto(git, edits.base_tree, tip)
            edits = kept if moved.conflicts and kept.base_commit else moved  # the train then finds the conflict
    if (source := source_of(packet)) and edits.tree == edits.base_tree and not exact:
        return repair_branch(packet), _merged(target, packet, edits, source)
    return branch, edits


def _merged(target: Target, packet: PacketState, edits: Edits, source: str) -> Edits:
    """A repair's agent starts from the merge of a base into the target. It lands as one commit, like any packet."""
    target.obtain(source)
    if target.git.resolve(source) is None:
        raise Unmovable(
            f"{packet.id} is to merge {source[:12]}, which this repository lacks.",
            "Cancel that packet. The next run prints a new repair, if one is still needed.",
        )
    tree, conflicts = target.git.merge(edits.base_commit or "", source)
    return replace(edits, tree=tree, conflicts=conflicts)


def source_of(packet: PacketState) -> str | None:
    """The commit that a repair merges. Only a person chooses that, and no agent."""
    found = re.match(f"{REPAIR_KEY}([0-9a-f]{{40,64}}):", packet.key or "")
    return found[1] if found and packet.depth == 0 else None


def repair_branch(packet: PacketState) -> str:
    """Only a worktree that started from the merge has a branch of this name."""
    return f"charter/{packet.id}/repair"
