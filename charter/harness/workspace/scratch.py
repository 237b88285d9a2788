"""New worktrees made ready by the setup command, and throwaway ones for checks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path

from charter.events.errors import CharterError
from charter.git import worktrees
from charter.git.repository import Git
from charter.harness.context.run import Run
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import matcher
from charter.harness.workspace.protected import CONFIGURATION
from charter.ledger.location import worktrees_folder

SETUP_MINUTES = 60


class SetupFailed(CharterError):
    code = "setup_failed"


def set_up(run: Run, folder: Path, commit: str, guard: Callable[[], None], *, setup: bool = True) -> Git:
    """Add a worktree, and run the setup command in it. What that makes or changes is nobody's work."""
    worktree, command = worktrees.add_worktree(run.git, folder, commit), run.ledger.config.worktree.setup
    if command and setup:
        finished = run.launcher.run_shell(
            command, folder, SETUP_MINUTES, guard, {"CHARTER_CHECKOUT": str(run.ledger.root)}
        )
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
    is_configuration = matcher(CONFIGURATION)
    for name in filterfalse(is_configuration, sorted(worktrees.ignored(workspace.git))):
        with suppress(OSError):
            (folder / name).symlink_to(workspace.directory / name)
