"""Edits inside submodules, which a tree of the outer repository cannot hold."""

from collections.abc import Iterable
from pathlib import Path

from charter.git.repository import Git


def submodules_of(git: Git) -> dict[str, str]:
    """Those in the index, each with its commit."""
    assert git.work_tree
    if not (git.work_tree / ".gitmodules").exists():
        return {}
    entries = (line.partition("\t") for line in git.paths("ls-files", "-z", "--stage"))
    return {path: header.split()[1] for header, _, path in entries if header.startswith("160000 ")}


def edited_submodules(git: Git, since: float) -> list[str]:
    """Those with files changed since a time, or with a commit since then that only this copy has."""
    assert git.work_tree
    edited = []
    for path, commit in submodules_of(git).items():
        folder = git.work_tree / path
        if not (folder / ".git").exists():
            is_edited = folder.is_dir() and _any_changed(folder.rglob("*"), since)
        else:
            inner = Git(folder / ".git", folder, git.env)
            is_edited = _has_own_commit(inner, commit, since) or _any_changed(_uncommitted(inner, folder), since)
        if is_edited:
            edited.append(path)
    return edited


def _has_own_commit(inner: Git, recorded: str, since: float) -> bool:
    """Moving to a commit that the submodule's remote has is an ordinary change of the pointer."""
    return bool(
        inner.text(
            "rev-list", "-1", f"--max-age={int(since)}", "--ignore-missing", "HEAD", "--not", "--remotes", recorded
        )
    )


def _uncommitted(inner: Git, folder: Path) -> list[Path]:
    entries = inner.paths("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return [folder / entry[3:] for entry in entries if "__pycache__/" not in entry]


def _any_changed(paths: Iterable[Path], since: float) -> bool:
    """A deleted file has no time, and a nested submodule's own says nothing of its files."""
    return any(not path.is_file() or path.lstat().st_ctime >= since for path in paths)
