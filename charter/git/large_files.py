"""Git LFS. A tree holds only a pointer to such a file, so its content must be kept and sent beside the tree."""

import subprocess

from charter.git.kept import keep_pointers
from charter.git.repository import Git


def in_use(git: Git) -> bool:
    return (git.common_dir / (git.setting("lfs.storage") or "lfs") / "objects").is_dir()


def keep(git: Git, before: str, after: str) -> None:
    """Keep the content on both sides of a change."""
    if not in_use(git):
        return
    changes = git.changes(before, after, matching="^oid sha256:")
    pointers = {side.split()[1] for change in changes for side in (change.old, change.new) if side.startswith("100")}
    if pointers:
        keep_pointers(git, pointers)


def upload(git: Git, remote: str, commit: str) -> subprocess.CompletedProcess[bytes]:
    """Do what the pre-push hook would, since Charter's git runs no hooks."""
    return git.run("lfs", "push", "--", remote, commit, ok=None)


def settings_for_real_content(git: Git) -> list[str]:
    """For a user who checks out pointers only, after `git lfs install --skip-smudge`, or has several remotes."""
    program = git.setting("filter.lfs.process")
    return [f"filter.lfs.process={program.removesuffix(' --skip')}", "lfs.remote.searchall=true"] if program else []
