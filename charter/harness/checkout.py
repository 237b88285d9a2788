"""Work in the user's own checkout, and the edits that stopped packets left there."""

import os
import time
from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.requests import TreeRecorded, WorkspacePrepared
from charter.git.kept import keep_trees
from charter.git.repository import ChangedPath, Git
from charter.git.snapshots import edited_submodules, snapshot, submodules_of
from charter.harness.workspace import Edits, lacked_by, last_work, tree_recorded
from charter.ledger.core import Ledger
from charter.location import CONFIG_NAME, live_folder, locate
from charter.names import printable, some_names
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State
from charter.rules.threads import built_on

if TYPE_CHECKING:  # they bring in most of a run, which `charter claim` would wait for
    from charter.harness.context import Job
    from charter.judge.ignored import LentFiles
    from charter.judge.slots import Slot
    from charter.process.sandbox import Site

MAX_STOPPED_PACKETS = 50  # the latest ones, whose edits are looked for


class Checkout:
    """The base is the checkout's files without the packet's work."""

    def __init__(self, ledger: Ledger, git: Git, packet: PacketState, base_tree: str | None = None) -> None:
        assert git.work_tree
        self.git, self.directory = git, git.work_tree
        self._ledger, self._packet = ledger, packet
        self._slot: Slot | None = None
        self._head_at_start: str | None = None  # the tree of the last commit, while an agent of a run works here
        if base_tree:
            self.edits = Edits(base_tree=base_tree, tree=base_tree)
        else:
            self.go_on(packet)

    @classmethod
    def since(cls, ledger: Ledger, git: Git, packet: PacketState, time: str) -> Self:
        """For work that began before Charter was told: the files written since a time count as the packet's."""
        checkout, moment = cls(ledger, git, packet), datetime.fromisoformat(time).timestamp()

        def is_newer(path: Path) -> bool:
            return next(each for each in (path, *path.parents) if os.path.lexists(each)).lstat().st_mtime >= moment

        before = git.run("rev-list", "-1", f"--before=@{int(moment)}", "HEAD", "--", ok=None).stdout.decode().strip()
        changes = git.changes(before or git.text("mktree"), checkout.edits.tree)
        newer = ((each.path, each.old) for each in changes if is_newer(checkout.directory / each.path))
        checkout.edits = replace(checkout.edits, base_tree=git.overlay(checkout.edits.base_tree, newer))
        return checkout

    def go_on(self, packet: PacketState) -> None:
        """What this packet's earlier attempts did here stays its own, so that no attempt launders another's."""
        base_tree = tree = snapshot(self.git)
        last = last_work(self._ledger, packet)
        if last and last.recorded and _was_in(self.git, last) and self.git.has_trees(last.recorded.tree):
            own = self.git.changes(last.recorded.base_tree, last.recorded.tree)
            base_tree = self.git.overlay(tree, ((change.path, change.old) for change in own))
        self.edits = Edits(base_tree=base_tree, tree=tree)

    def enter(self, job: "Job") -> "Site":
        from charter.judge.slots import Slot
        from charter.process.sandbox import Site

        self._head_at_start = self._head_at_start or self.git.resolve("HEAD", "tree")
        self._slot = self._slot or Slot(job.run.machine, "agent", job)
        scratch = self._slot.folder.path / "in-place"
        scratch.mkdir(exist_ok=True)
        return Site(role="agent", folder=self.directory, scratch=scratch, variables=self._slot.variables)

    def prepared(self, request: str) -> WorkspacePrepared:
        keep_trees(self.git, base_tree := self.edits.base_tree)
        directory = printable(str(self.directory))
        return WorkspacePrepared(packet=self._packet.id, request=request, directory=directory, base_tree=base_tree)

    def collect(self, request: str, warn: Callable[[str], None] = print) -> TreeRecorded | None:
        if not (self.directory.is_dir() and self.git.git_dir.is_dir()):
            return None
        submodules = tuple(edited_submodules(self.git, self._first_start()))
        self.edits = Edits(base_tree=self.edits.base_tree, tree=snapshot(self.git), unrecordable=submodules)
        return self.record(request, self.edits)

    def mark_recorded(self) -> None:
        """The checkout stays in any case."""

    def record(self, request: str, edits: Edits) -> TreeRecorded:
        """What a check changed in its copy of the files is changed here too."""
        if edits.tree != self.edits.tree:
            with self.git.private_index() as env:
                self.git.run("read-tree", self.edits.tree, env=env)
                self.git.run("update-index", "-q", "--refresh", env=env, ok=None)
                self.git.run("read-tree", "-m", "-u", "--no-sparse-checkout", self.edits.tree, edits.tree, env=env)
            self.edits = edits
        recorded = tree_recorded(self._ledger, self.git, self._packet.id, request, edits)
        recorded.committed = self._committed_by_agent()
        return recorded

    def _committed_by_agent(self) -> tuple[str, ...]:
        """A person's commit accepts an edit, and so an agent's must be told from it."""
        last = last_work(self._ledger, self._ledger.read(lambda state: state.packet(self._packet.id)))
        committed = set(last.recorded.committed if last and last.recorded else ())
        if self._head_at_start and (head := self.git.resolve("HEAD", "tree")):
            committed |= set(map(printable, self.git.changed_paths(self._head_at_start, head)))
        changed = map(printable, self.git.changed_paths(self.edits.base_tree, self.edits.tree))
        return tuple(path for path in changed if path in committed)

    def ignored_files(self) -> "tuple[LentFiles | None, LentFiles | None]":
        from charter.judge.ignored import LentFiles, ignored_in, made_since

        settings = self._ledger.config.worktree
        made = made_since(self.directory, ignored_in(self.git, settings.build_caches), self._first_start())
        return users_files(self._ledger, self.git, made), LentFiles(self.directory, tuple(made)) if made else None

    def _first_start(self) -> float:
        """When an agent first worked on the packet. What was written before that is not its doing."""

        def query(state: State) -> Iterator[WorkspacePrepared | None]:
            return iter([state.request(each).workspace for each in state.packet(self._packet.id).requests])

        first = next(filter(None, self._ledger.read(query)), None)
        return datetime.fromisoformat(first.happened_at).timestamp() if first else time.time()

    def inherited(self) -> Iterator[tuple[str, ChangedPath]]:
        return unaccepted_edits(self._ledger, self.git, self.edits.base_tree)

    def obtain(self, *trees: str) -> None:
        """No snapshot of a checkout leaves its host."""

    def vacate(self) -> None:
        if self._slot:
            self._slot.close()
        self._slot = None

    def close(self) -> None:
        self.vacate()


def users_files(ledger: Ledger, git: Git, without: Collection[str] = ()) -> "LentFiles | None":
    """With no setup command, the checks of work in place run on the checkout's ignored files and its submodules."""
    from charter.judge.ignored import LentFiles, ignored_in

    assert git.work_tree
    if ledger.config.worktree.setup:
        return None
    paths = [*ignored_in(git, ledger.config.worktree.build_caches), *submodules_of(git)]
    return LentFiles(git.work_tree, tuple(paths), frozenset(without))


def checkout_at(ledger: Ledger, git: Git, directory: str) -> Git | None:
    """The checkout that a request worked in, if it is on this machine."""
    if directory == printable(str(git.work_tree)):
        return git
    there = locate(directory)
    if not there.git_dir or str(there.root) != directory or there.git_common_dir != ledger.location.git_common_dir:
        return None
    return Git(there.git_dir, there.root, git.env)


def why_not_here(ledger: Ledger, git: Git, packet: PacketState) -> CharterError | None:
    """Work that was done in worktrees is not in the checkout, so nothing can go on from it there."""
    in_a_worktree = f"`charter agent {packet.id} --exec` runs it in a worktree."
    last = last_work(ledger, packet) if packet.keep else None
    if last and last.workspace and last.workspace.target and last.recorded and last.recorded.files_changed:
        message = f"{packet.id} is to go on from edits that are not in this checkout."
        hint = f"{in_a_worktree} To start over here, cancel it and retry it."
    elif lacking := [each.id for each in _lacked_by_head(ledger, git, packet)]:
        message = f"{packet.id} builds on {some_names(lacking)}, whose work this checkout lacks."
        hint = in_a_worktree if packet.revises else f"Run `charter land {' '.join(lacking)}` first. Or {in_a_worktree}"
    else:
        return None
    return CharterError(message, hint, code="not_in_checkout")


def _lacked_by_head(ledger: Ledger, git: Git, packet: PacketState) -> list[PacketState]:
    needed = ledger.read(lambda state: built_on(state, packet))
    return lacked_by(git, "HEAD", needed) if needed and git.resolve("HEAD") else needed


def _was_in(git: Git, request: RequestState) -> bool:
    return request.workspace is not None and request.workspace.directory == printable(str(git.work_tree))


def unaccepted_edits(
    ledger: Ledger, git: Git, tree: str | None = None, *, only_committed: bool = False
) -> Iterator[tuple[str, ChangedPath]]:
    """Those that the checkout or `tree` still has, latest first. A person accepts one by approving or committing it.

    A worktree starts from a commit, so it can have only those that an agent committed itself.
    """

    def query(state: State) -> list[TreeRecorded]:
        packets = state.packets(Selection(left_edits=True), "updated", MAX_STOPPED_PACKETS)
        lasts = [(packet, state.request(packet.worked)) for packet in packets if packet.worked and not packet.owner]
        return [
            last.recorded
            for packet, last in lasts
            if last.recorded and last.workspace and last.workspace.directory == printable(str(git.work_tree))
            if packet.approved_tree != last.recorded.tree and not (last.report and last.report.via == "manual")
        ]

    records = [each for each in ledger.read(query) if each.committed or not only_committed]
    if not (records := [each for each in records if git.resolve(each.tree, "tree")]):
        return
    tree = tree or snapshot(git)
    head = git.resolve("HEAD", "tree")
    uncommitted = set(git.changed_paths(head, tree)) if head and not only_committed else set()
    for recorded in records:
        since = set(git.changed_paths(recorded.tree, tree))
        edits = [
            change
            for change in git.changes(recorded.base_tree, recorded.tree)
            if change.path not in since
            and (not head or change.path in uncommitted or printable(change.path) in recorded.committed)
        ]
        yield from ((recorded.packet, change) for change in edits)
        if recorded is not records[-1]:  # an earlier packet's edit may lie under this one's
            tree = git.overlay(tree, ((change.path, change.old) for change in edits))


def require_accepted_settings(ledger: Ledger, git: Git) -> None:
    """The settings name commands that run outside any sandbox, so an agent's edit of them must not take effect."""
    for packet, change in unaccepted_edits(ledger, git):
        if change.path == CONFIG_NAME:
            raise CharterError(
                f"{CONFIG_NAME} holds a change by {packet} that nobody has approved.",
                f"Read `charter show {packet} --diff`. Then approve it, or commit or restore the file.",
                code="unapproved_settings",
            )


def require_recorded_checkout(ledger: Ledger) -> None:
    """Those edits would pass for the user's own, as the next packet's base."""
    names = [folder.name for folder in live_folder(ledger.location).glob("*")]

    def query(state: State) -> list[str]:
        return [
            request.packet
            for request in filter(None, map(state.find_request, names))
            if request.workspace and request.workspace.directory == printable(str(ledger.root))
            if request.started and not request.recorded
            if request.exited or not (request.started.run and ledger.log.is_alive(request.started.run))
        ]

    if names and (packets := ledger.read(query)):
        raise CharterError(
            f"The edits that {packets[0]} made in this checkout are not recorded yet.",
            "Run `charter doctor`, which records them or says what stands in the way, such as a full disk.",
            code="unrecorded_edits",
        )
