"""The user's own worktrees, and the branches that are checked out in them."""

from pathlib import Path

from charter.git.repository import Git


def branch_of(git: Git) -> str | None:
    head = (git.git_dir / "HEAD").read_text(errors="replace").strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else None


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
