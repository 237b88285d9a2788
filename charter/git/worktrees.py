"""The user's own worktrees, and the branches that are checked out in them."""

import os
from contextlib import suppress
from pathlib import Path

from charter.git.repository import Git


def branch_of(git: Git) -> str | None:
    head = os.fsdecode(git.run("symbolic-ref", "--quiet", "HEAD", ok=None).stdout).strip()
    return head.removeprefix("refs/heads/") or None


def checkout_of(git: Git, branch: str) -> Git | None:
    """The worktree that has `branch` checked out."""
    fields = git.paths("worktree", "list", "--porcelain", "-z")
    folder = Path()
    for field in fields:
        if field.startswith("worktree "):
            folder = Path(field.removeprefix("worktree "))
        elif field == f"branch refs/heads/{branch}" and (folder / ".git").exists():
            own = Git(folder / ".git", folder).text("rev-parse", "--absolute-git-dir")  # `.git` may be a file
            return Git(Path(own), folder, git.env)
    return None


def is_being_rebased(git: Git, branch: str) -> bool:
    """A rebase detaches HEAD, and at its end sets the branch without regard to what came meanwhile."""
    for git_dir in (git.common_dir, *git.common_dir.glob("worktrees/*")):
        for name in ("rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"):
            with suppress(OSError):
                if os.fsencode(f"refs/heads/{branch}") in (git_dir / name).read_bytes().split():
                    return True
    return False
