"""A packet's own worktree, whose work lands on a target."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from charter.git import worktrees
from charter.git.repository import Git
from charter.git.snapshots import snapshot
from charter.git.target import Target
from charter.harness.context.run import Run
from charter.harness.workspace.checkout import Workspace, last_work
from charter.harness.workspace.scratch import set_up
from charter.ledger.core import Ledger
from charter.ledger.location import worktrees_folder
from charter.ledger.synced import synced_position
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.rules.names import some_names

KEEP_SUFFIX = ".keep"  # beside a worktree whose edits could not be recorded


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
        self._ignored = worktrees.ignored(git) if ledger.config.worktree.setup else set()

    def snapshot(self) -> str:
        tree = snapshot(self.git, nested=True)  # a scaffolder's `git init` must not cost the agent its work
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
        now, self._ignored = self.snapshot(), worktrees.ignored(self.git)
        made = [change for change in self.git.changes(tree, now) if change.status == "A"]
        for change in made:
            (self.directory / change.path).unlink(missing_ok=True)
        return self.git.overlay(now, ((change.path, change.old) for change in made))

    def next_attempt(self, packet: PacketState) -> None:
        pass

    def surprises(self) -> Iterator[str]:
        if worktrees.branch_of(self.git) == self.target.branch:
            yield f"its agent checked out {self.target.branch}. Any commit that it made there is unchecked"
        if new := sorted(worktrees.ignored(self.git) - self._ignored):
            self._ignored |= set(new)
            yield f"git ignores these, so they will not land or be kept: {some_names(new)}"

    def close(self) -> None:
        if self.unrecorded and self.directory.exists():
            Path(f"{self.directory}{KEEP_SUFFIX}").touch()
        else:
            worktrees.remove_worktree(self.target.git, self.directory)


def trailers(ledger: Ledger, packet: str, request: str) -> str:
    """They lead from a commit to its record, and anchor the log's head in git."""
    ledger_id, head = ledger.read(lambda state: state.ledger().id), synced_position(ledger)
    anchor = f"{ledger_id} {head.seq} {head.hash.decode()}"
    return f"Charter-Packet: {packet}\nCharter-Request: {request}\nCharter-Ledger: {anchor}"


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


@contextmanager
def removed_on_failure(git: Git, folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException:
        worktrees.remove_worktree(git, folder)
        raise
