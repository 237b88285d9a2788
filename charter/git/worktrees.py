"""The user's own worktrees, and the branches that are checked out in them."""

import os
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
            return Git(folder / ".git", folder, git.env)
    return None
