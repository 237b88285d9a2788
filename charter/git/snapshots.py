"""A folder's files as a git tree, taken through a private index."""

import os
import shutil
from contextlib import suppress

from charter.git.letter_case import respelled
from charter.git.repository import Git, nul_separated
from charter.git.submodules import declared_submodules
from charter.ledger.location import LINK_NAME

_NEVER = (f"/{LINK_NAME}", "__pycache__/", ".pytest_cache/", ".DS_Store")


def snapshot(git: Git, *, nested: bool = False) -> str:
    """Tracked files as they are on disk, and untracked ones that are not ignored.

    An untracked repository inside is left out, or with `nested` taken as plain files, unless it is a new submodule.
    """
    with git.private_index() as env:
        with suppress(FileNotFoundError):
            shutil.copy2(git.index, env["GIT_INDEX_FILE"])  # its file times spare hashing every file
        if git.is_on("core.ignoreCase"):
            _follow_letter_case(git, env)
        listed = git.paths("ls-files", "-z", "-v", "--cached", "--modified", "--others", *exclusions(git), env=env)
        _unhide(git, [entry for entry in listed if entry[0] not in "HCM?"], env)
        if any(entry[0] not in "H?" for entry in listed):
            git.run("add", "--update", "--sparse", env=env)
        untracked = [entry[2:] for entry in listed if entry[0] == "?" and entry[2:] not in git.left_out]
        new = [path for each in untracked for path in _taken_from(git, each, nested)]
        if new:
            git.run(
                "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_separated(new), env=env
            )
        return git.text("write-tree", env=env)


def with_edits_to(git: Git) -> str | None:
    """The index's tree with the edits to its own files, or None if there are none. New files do not count."""
    if not git.paths("diff-files", "-z", "--name-only", "--ignore-submodules"):
        return None
    with git.private_index() as env:
        shutil.copy2(git.index, env["GIT_INDEX_FILE"])
        git.run("add", "--update", env=env)
        return git.text("write-tree", env=env)


def _taken_from(git: Git, untracked: str, nested: bool) -> list[str]:
    """git lists a repository as a folder, with a slash."""
    if not untracked.endswith("/"):
        return [untracked]
    if untracked[:-1] in declared_submodules(git):
        return [untracked[:-1]]
    return [path for path in _files_in(git, untracked) if not path.endswith("/")] if nested else []


def _files_in(git: Git, repository: str) -> list[str]:
    assert git.work_tree
    inner = Git(git.work_tree / repository / ".git", git.work_tree / repository, git.env)
    return [repository + path for path in inner.paths("ls-files", "-z", "--cached", "--others", *exclusions(inner))]


def exclusions(git: Git) -> list[str]:
    """The options with which `ls-files --others` lists what a snapshot takes."""
    options = ["--exclude-standard"]
    if git.users_exclusions:
        options = ["--exclude-per-directory=.gitignore", f"--exclude-from={git.users_exclusions}"]
    never = list(_NEVER)
    if git.made_by_setup:
        with suppress(FileNotFoundError):
            never += os.fsdecode(git.made_by_setup.read_bytes()).split("\n")[:-1]
    return [*options, *(f"--exclude={pattern}" for pattern in never)]


def _follow_letter_case(git: Git, env: dict[str, str]) -> None:
    assert git.work_tree
    lines = (line.partition("\t") for line in git.paths("ls-files", "-z", "--stage", env=env))
    entries = {path: entry for entry, _, path in lines}
    updates = []
    for old, new in respelled(git.work_tree, entries).items():
        removal = "0 " + entries[old].partition(" ")[2]  # the mode 0 removes a path
        updates += [f"{removal}\t{old}", f"{entries[old]}\t{new}"]
    if updates:
        git.run(
            "-c", "core.ignoreCase=false", "update-index", "-z", "--index-info", stdin=nul_separated(updates), env=env
        )


def _unhide(git: Git, entries: list[str], env: dict[str, str]) -> None:
    """An edit hidden by assume-unchanged or skip-worktree is still an edit. A sparse checkout's gaps are not."""
    if not entries or git.work_tree is None:
        return
    sparse = git.run("config", "--bool", "core.sparseCheckout", ok=None).stdout.strip() == b"true"
    paths = [entry[2:] for entry in entries if not sparse or os.path.lexists(git.work_tree / entry[2:])]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        git.run("update-index", flag, "-z", "--stdin", stdin=nul_separated(paths), env=env)
