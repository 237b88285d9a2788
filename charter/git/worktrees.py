"""Linked worktrees with a detached HEAD, so that an agent's own commits move no branch."""

import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from charter.events import disk
from charter.git.repository import Git
from charter.git.snapshots import EXCLUDE_FILE, exclusions

MAX_LISTED_FILES = 200


def _lock(git: Git) -> AbstractContextManager[bool]:
    """`git worktree` reads every worktree's files, and fails on one that is half made."""
    return disk.locked(git.common_dir / "charter-worktrees.lock")


def open_worktree(git: Git, folder: Path) -> Git:
    """`folder` has a name that no other worktree has, so git names its own files after it."""
    return Git(git.common_dir / "worktrees" / folder.name, folder, git.env)


def add_worktree(git: Git, folder: Path, commit: str) -> Git:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _lock(git):
        Git(git.git_dir, None, git.env).run("worktree", "add", "--quiet", "--detach", "--no-checkout", folder, commit)
    worktree = open_worktree(git, folder)
    (worktree.git_dir / "info/sparse-checkout").unlink(missing_ok=True)
    worktree.run("read-tree", "--reset", "-u", "--no-sparse-checkout", commit)
    return worktree


def remove_worktree(git: Git, folder: Path) -> None:
    """Remove this one alone. `git worktree prune` would also forget a user's worktree on an unplugged disk."""
    with _lock(git):
        shutil.rmtree(open_worktree(git, folder).git_dir, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def switch(worktree: Git, commit: str) -> None:
    """Make HEAD, the index and the tracked files those of `commit`."""
    for lock in ("index.lock", "HEAD.lock"):  # whatever held one has been ended
        (worktree.git_dir / lock).unlink(missing_ok=True)
    worktree.run("update-ref", "--no-deref", "HEAD", commit)
    worktree.run("read-tree", "--reset", "-u", "--no-sparse-checkout", commit)


def exclude_untracked(worktree: Git) -> None:
    """Keep what is untracked now, such as a new virtual environment, out of later snapshots.

    A small folder is listed file by file, since an agent may put its own work beside them.
    """
    assert worktree.work_tree
    files, made = worktree.paths("ls-files", "-z", "--others", *exclusions(worktree)), []
    for path in worktree.paths("ls-files", "-z", "--others", "--directory", *exclusions(worktree)):
        inside = [file for file in files if file.startswith(path)] if path[-1] == "/" else [path]
        is_environment = path.endswith("node_modules/") or (worktree.work_tree / path / "pyvenv.cfg").exists()
        made += [path] if is_environment or len(inside) > MAX_LISTED_FILES else inside
    rules = "".join("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) + "\n" for path in made)
    (worktree.git_dir / EXCLUDE_FILE).write_text(rules, errors="surrogateescape")


def ignored(git: Git) -> set[str]:
    """Ignored files and whole folders, less the caches that any test run leaves."""
    listed = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {path for path in listed if not re.search(r"(^|/)(__pycache__/|\.\w+_cache/|\.charter$)|\.pyc$", path)}


def branch_of(git: Git) -> str | None:
    head = (git.git_dir / "HEAD").read_text(errors="replace").strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None


def checkout_of(git: Git, branch: str) -> Git | None:
    """The worktree that has `branch` checked out."""
    with _lock(git):
        fields = git.paths("worktree", "list", "--porcelain", "-z")
    folder = Path()
    for field in fields:
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field == f"branch refs/heads/{branch}" and (folder / ".git").exists():
            return Git(folder / ".git", folder, git.env)
    return None
