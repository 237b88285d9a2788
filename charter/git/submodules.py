"""Edits inside submodules, which a tree of the outer repository cannot hold."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from charter.git.repository import Git


def submodules_of(git: Git) -> dict[str, str]:
    """Those in the index, each with its commit."""
    assert git.work_tree
    if not (git.work_tree / ".gitmodules").exists():
        return {}
    entries = (line.partition("\t") for line in git.paths("ls-files", "-z", "--stage"))
    return {path: header.split()[1] for header, _, path in entries if header.startswith("160000 ")}


def declared_submodules(git: Git) -> list[str]:
    """The paths in .gitmodules. After `git submodule add` in a job's own repository, Charter's index lacks one."""
    assert git.work_tree
    if not (file := git.work_tree / ".gitmodules").is_file():
        return []
    found = git.run("config", "-z", "--file", file, "--get-regexp", r"^submodule\..*\.path$", ok=None)
    paths = (entry.partition("\n")[2] for entry in os.fsdecode(found.stdout).split("\0")[:-1])
    return [path for path in paths if (git.work_tree / path).resolve().is_relative_to(git.work_tree)]


def edited_submodules(git: Git, since: float) -> list[str]:
    """Those with files changed since a time, or with a commit since then that only this copy has."""
    assert git.work_tree
    edited = []
    added = {path: None for path in declared_submodules(git) if (git.work_tree / path / ".git").exists()}
    for path, commit in {**added, **submodules_of(git)}.items():
        folder = git.work_tree / path
        if not (folder / ".git").exists():
            is_edited = folder.is_dir() and _any_changed(folder.rglob("*"), since)
        else:
            inner = _open_submodule(folder, git.env)
            is_edited = (
                _has_own_commit(inner, commit, since)
                or _any_changed(_uncommitted(inner, folder), since)
                or bool(edited_submodules(inner, since))
            )
        if is_edited:
            edited.append(path)
    return edited


def _open_submodule(folder: Path, env: Mapping[str, str]) -> Git:
    """An agent can write its settings, and this git is outside the sandbox. So it runs no filter of theirs."""
    inner = Git(folder / ".git", folder, {**env, "GIT_ALLOW_PROTOCOL": ""})
    listed = inner.paths("config", "-z", "--list", "--name-only", "--show-scope")
    own = [name for scope, name in zip(listed[::2], listed[1::2], strict=True) if scope in ("local", "worktree")]
    filters = [name for name in own if name.startswith("filter.")]
    inner.env["GIT_CONFIG_COUNT"] = str(len(filters))
    for number, name in enumerate(filters):
        inner.env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": ""}
    return inner


def _has_own_commit(inner: Git, recorded: str | None, since: float) -> bool:
    """Moving to a commit that the submodule's remote has is an ordinary change of the pointer."""
    elsewhere = ["--remotes", recorded] if recorded else ["--remotes"]
    own = ("--ignore-missing", "HEAD", "--branches", "refs/stash")
    return bool(inner.text("rev-list", "-1", f"--max-age={int(since)}", *own, "--not", *elsewhere))


def _uncommitted(inner: Git, folder: Path) -> list[Path]:
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
    entries = inner.paths("--no-optional-locks", "status", *options)
    return [folder / entry[3:] for entry in entries if "__pycache__/" not in entry]


def _any_changed(paths: Iterable[Path], since: float) -> bool:
    """A deleted file has no time, and a nested submodule's own says nothing of its files."""
    return any(not path.is_file() or path.lstat().st_ctime >= since for path in paths)
