"""Where a packet's work happens: the user's checkout, or a worktree of its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from charter.events.errors import CharterError
from charter.events.requests import TreeRecorded, WorkspacePrepared
from charter.git import worktrees
from charter.git.repository import Git, printable
from charter.git.snapshots import snapshot
from charter.git.target import Target
from charter.harness.capture import scratch_capture, store
from charter.harness.places import worktrees_folder
from charter.harness.runs import Run
from charter.harness.shell import run_shell
from charter.ledger import Ledger
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.views import title_of

SETUP_MINUTES = 60
KEEP_SUFFIX = ".keep"  # beside a worktree whose edits could not be recorded


class SetupFailed(CharterError):
    code = "setup_failed"


class Workspace:
    """The user's checkout. `base_tree` is its files without the packet's work."""

    base_commit: str | None = None
    branch: str | None = None
    target: Target | None = None
    conflicts: tuple[str, ...] = ()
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

    def snapshot(self) -> str:
        return snapshot(self.git)

    def record(self, request: str, tree: str) -> TreeRecorded:
        """Make `tree` and its diff durable, and return the event that says so."""
        self.git.keep(tree, self.base_tree)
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
            files_changed=len(self.git.changes(self.base_tree, tree)),
            base_commit=self.base_commit,
            commit=self._commit(request, tree),
            conflicts=self.conflicts,
        )

    def _commit(self, request: str, tree: str) -> str | None:
        return None

    def catch_up(self, tree: str) -> str | None:
        """`tree` combined with the target's tip, if that has moved."""
        return None

    def after_checks(self, tree: str) -> str:
        """`tree` again, unless the checks changed one of its files."""
        now = self.snapshot()
        return now if any(change.status != "A" for change in self.git.changes(tree, now)) else tree

    def next_attempt(self, packet: PacketState) -> None:
        self.base_tree = base_in_checkout(self.ledger, self.git, packet, self.snapshot())

    def close(self) -> None:
        """Its edits are recorded by now."""


class Worktree(Workspace):
    """Its work is always one commit on `base_commit`, at the tip of `branch`."""

    base_commit: str
    branch: str
    target: Target

    def __init__(
        self, ledger: Ledger, git: Git, packet: PacketState, target: Target, branch: str, base_commit: str
    ) -> None:
        super().__init__(ledger, git, packet, target.git.tree_of(base_commit))
        self.target, self.branch, self.base_commit = target, branch, base_commit

    def snapshot(self) -> str:
        tree = super().snapshot()
        self.conflicts = self.git.still_marked(tree, self.conflicts)
        return tree

    def commit(self, request: str, tree: str) -> str:
        title = title_of(self.packet.work)
        subject = title if len(title) <= 72 else title[:71].rstrip() + "…"
        return self.git.commit(
            tree, [self.base_commit], f"{subject}\n\n{trailers(self.ledger, self.packet.id, request)}"
        )

    def _commit(self, request: str, tree: str) -> str:
        commit = self.commit(request, tree) if tree != self.base_tree else self.base_commit
        if tree != self.base_tree and not self.conflicts:  # the branch keeps the last version without markers
            self.git.run("update-ref", f"refs/heads/{self.branch}", commit)
        worktrees.switch(self.git, commit)
        if tree != self.base_tree:  # the target has the base
            self.target.share(tree, commit)
        return commit

    def catch_up(self, tree: str) -> str | None:
        if self.conflicts or (tip := self.target.tip()) == self.base_commit:
            return None
        onto = self.git.tree_of(tip)
        tree, self.conflicts = self.git.transplant(self.base_tree, tree, onto)
        self.base_commit, self.base_tree = tip, onto
        return tree

    def after_checks(self, tree: str) -> str:
        """Files that the checks made are removed, so that they never pass for the agent's."""
        now = self.snapshot()
        made = [change for change in self.git.changes(tree, now) if change.status == "A"]
        for change in made:
            (self.directory / change.path).unlink(missing_ok=True)
        return self.git.overlay(now, ((change.path, change.old) for change in made))

    def next_attempt(self, packet: PacketState) -> None:
        pass

    def close(self) -> None:
        if self.unrecorded and self.directory.exists():
            Path(f"{self.directory}{KEEP_SUFFIX}").touch()
        else:
            worktrees.remove_worktree(self.target.git, self.directory)


def trailers(ledger: Ledger, packet: str, request: str) -> str:
    """They lead from a commit to its record, and anchor the log's head in git."""
    ledger_id, head = ledger.read(lambda state: (state.ledger().id, state.position))
    anchor = f"{ledger_id} {head.seq} {head.hash.decode()}"
    return f"Charter-Packet: {packet}\nCharter-Request: {request}\nCharter-Ledger: {anchor}"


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


def open_checkout(ledger: Ledger, git: Git, packet: PacketState) -> Workspace:
    return Workspace(ledger, git, packet, base_in_checkout(ledger, git, packet, snapshot(git)))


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


def open_worktree(
    run: Run, packet: PacketState, target: Target, guard: Callable[[], None], *, exact: bool = False
) -> Worktree:
    """A new worktree at the target's tip, with the edits that the packet keeps. `exact` has them as recorded."""
    ledger, git = run.ledger, run.git
    base_commit, tree, conflicts = target.tip(), None, tuple[str, ...]()
    branch = f"charter/{packet.id}/{len(packet.requests) + 1}"
    last = last_work(ledger, packet) if packet.keep or exact else None
    if last and last.workspace and (kept := last.recorded):
        target.obtain(kept.tree, kept.base_tree, *filter(None, [kept.base_commit, packet.approved_tree]))
        branch = last.workspace.branch or branch
        if not exact and not kept.conflicts and git.resolve(kept.tree, "tree"):
            tree, conflicts = git.transplant(kept.base_tree, kept.tree, git.tree_of(base_commit))
        if kept.base_commit and (exact or conflicts or kept.conflicts):  # a conflict then goes to the fix loop
            base_commit, tree, conflicts = kept.base_commit, kept.tree, kept.conflicts
    folder = worktrees_folder(ledger.location) / f"{packet.id}-{len(packet.requests)}-{run.id}"
    start = git.commit(tree, [base_commit]) if tree and not conflicts else base_commit
    with removed_on_failure(git, folder):
        worktree = Worktree(ledger, set_up(run, folder, start, guard), packet, target, branch, base_commit)
        if tree and conflicts:  # the markers would break the setup command
            worktrees.switch(worktree.git, git.commit(tree, [base_commit]))
            worktree.conflicts = conflicts
    return worktree


def set_up(run: Run, folder: Path, commit: str, guard: Callable[[], None], *, setup: bool = True) -> Git:
    """Add a worktree, and run the setup command in it. What that makes or changes is nobody's work."""
    worktree, command = worktrees.add_worktree(run.git, folder, commit), run.ledger.config.worktree.setup
    if command and setup:
        finished = run_shell(run, command, folder, SETUP_MINUTES, guard, {"CHARTER_CHECKOUT": str(run.ledger.root)})
        if finished.exit_code != 0:
            said = run.ledger.excerpt(finished.output_blob, 2000).strip()
            raise SetupFailed(
                f"The worktree setup command failed ({finished.exit_code}): {command}\n{said}".strip(),
                "Mend `setup` under [worktree] in charter.toml. No attempt was spent.",
            )
        worktrees.switch(worktree, commit)
        worktrees.exclude_untracked(worktree)
    return worktree


@contextmanager
def removed_on_failure(git: Git, folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        worktrees.remove_worktree(git, folder)
        raise


@contextmanager
def scratch_tree(
    run: Run, tree: str, guard: Callable[[], None], *, like: Workspace | None = None, setup: bool = True
) -> Iterator[Git]:
    """A throwaway worktree of `tree`. With no setup command, it borrows the ignored files of `like`, as links."""
    folder = worktrees_folder(run.ledger.location) / f"scratch-{os.urandom(4).hex()}-{run.id}"
    parents = [like.base_commit] if like and like.base_commit else []
    try:
        scratch = set_up(run, folder, run.git.commit(tree, parents), guard, setup=setup)
        if like and not run.ledger.config.worktree.setup:
            _borrow_ignored(like, folder)
        yield scratch
    finally:
        worktrees.remove_worktree(run.git, folder)


def _borrow_ignored(workspace: Workspace, folder: Path) -> None:
    ignored = workspace.git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for name in ignored:
        path = Path(name)
        if path.name not in ("__pycache__", ".pytest_cache", ".charter", "conftest.py") and path.suffix != ".pyc":
            with suppress(OSError):
                (folder / path).symlink_to(workspace.directory / path)
