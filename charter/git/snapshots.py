"""A folder's files as a git tree, taken through a private index."""

import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from charter.git.repository import Git, nul_separated
from charter.location import LINK_NAME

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


def _unhide(git: Git, entries: list[str], env: dict[str, str]) -> None:
    """An edit hidden by assume-unchanged or skip-worktree is still an edit. A sparse checkout's gaps are not."""
    if not entries or git.work_tree is None:
        return
    sparse = git.run("config", "--bool", "core.sparseCheckout", ok=None).stdout.strip() == b"true"
    paths = [entry[2:] for entry in entries if not sparse or os.path.lexists(git.work_tree / entry[2:])]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
        git.run("update-index", flag, "-z", "--stdin", stdin=nul_separated(paths), env=env)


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


def respelled(folder: Path, tracked: Collection[str]) -> dict[str, str]:
    """Each tracked path that the disk spells in another way, with that spelling. core.ignoreCase hides that from git.

    Where two tracked names differ only in case, the disk can show just one of them, and that is no rename.
    """
    known = {*tracked, *(str(above) for path in tracked for above in PurePosixPath(path).parents)}

    @cache
    def names_in(path: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(folder / path))
        except OSError:
            return frozenset()

    @cache
    def on_disk(path: str) -> str:
        above, _, name = path.rpartition("/")
        prefix = f"{on_disk(above)}/" if above else ""
        if name in names_in(prefix):
            return prefix + name
        alike = (prefix + each for each in names_in(prefix) if each.lower() == name.lower())
        return next((each for each in alike if each not in known), prefix + name)

    return {path: on_disk(path) for path in tracked if on_disk(path) != path}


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
