"""Charter's own view of a job's folder: the user's objects and settings, with an index that no agent touches."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from charter.git.large_files import settings_for_real_content
from charter.git.repository import Git
from charter.git.snapshots import exclusions

MAX_LISTED_FILES = 200
# Whatever the user's checkout leaves out or does not look at, a job's folder is whole and every edit is seen.
_WHOLE = (
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.untrackedCache=false",
)
_CACHES = re.compile(r"(^|/)(__pycache__|\.\w+_cache|\.cache|\.hypothesis|\.vite[\w-]*|\.charter|\.DS_Store)/?$|\.pyc$")


class Listing(Struct):
    files: dict[str, str] = {}  # each with its mode and object
    links: list[str] = []
    submodules: dict[str, str] = {}  # each with its commit


def open_folder(user: Git, folder: Path, home: Path) -> Git:
    """`home` has the index, and the patterns of files that no snapshot takes."""
    git = user.on_folder(folder)
    git.settings = (*_WHOLE, *settings_for_real_content(user))
    git.env["GIT_LFS_SKIP_SMUDGE"] = "0"
    git.own_index = home / "index"
    git.users_exclusions = home / "users-exclusions"
    git.made_by_setup = home / "made-by-setup"
    return git


def list_tree(git: Git, tree: str) -> Listing:
    listing = Listing()
    for line in git.about_objects([tree], "ls-tree", "-r", "--full-tree", "-z", tree).split("\0")[:-1]:
        header, _, path = line.partition("\t")
        mode, kind, name = header.split()
        if kind == "commit":
            listing.submodules[path] = name
            continue
        listing.files[path] = f"{mode} {name}"
        if mode == "120000":
            listing.links.append(path)
    return listing


def switch(git: Git, tree: str) -> None:
    """Make the index and the recorded files those of `tree`."""
    Path(f"{git.index}.lock").unlink(missing_ok=True)  # whatever held it has been ended
    git.run("read-tree", "--reset", "-u", tree)


def users_exclusions(git: Git) -> bytes:
    """The patterns that the user has outside the tree's own .gitignore files."""
    text = b""
    for path in (git.global_exclude_file, git.common_dir / "info/exclude"):
        with suppress(OSError):
            text += path.read_bytes() + b"\n"
    return text


def rules_for_untracked(git: Git) -> bytes:
    """Patterns that keep what is untracked now out of later snapshots, whatever becomes of the .gitignore files.

    A small folder is listed file by file, since an agent may put its own work beside them.
    """
    assert git.work_tree
    listing = ("ls-files", "-z", "--others", "--exclude=__pycache__/")
    files, made = git.paths(*listing), []
    for path in git.paths(*listing, "--directory") if files else ():
        inside = [file for file in files if file.startswith(path)] if path.endswith("/") else [path]
        made += [path] if is_environment(git.work_tree / path) or len(inside) > MAX_LISTED_FILES else inside
    patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in made)
    return os.fsencode("".join(f"/{pattern}\n" for pattern in patterns))


def not_ignored(git: Git, folders: Sequence[str]) -> list[str]:
    """Those of these untracked folders from which a snapshot would take a file."""
    if not folders:
        return []
    files = git.paths("--literal-pathspecs", "ls-files", "-z", "--others", *exclusions(git), "--", *folders)
    return [folder for folder in folders if any(file.startswith(f"{folder}/") for file in files)]


def is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


def ignored(git: Git) -> list[str]:
    """Ignored files and whole folders, less the caches that any test run leaves. A folder's name has no slash."""
    listed = git.paths("ls-files", "-z", "--others", "--ignored", "--directory", *exclusions(git))
    return list(_outermost(path.rstrip("/") for path in sorted(listed) if not is_cache(path)))


def is_cache(path: str) -> bool:
    return bool(_CACHES.search(path))


def _outermost(paths: Iterator[str]) -> Iterator[str]:
    """git lists a folder that holds only ignored files, and then those files too."""
    last = None
    for path in paths:
        if last is None or not path.startswith(f"{last}/"):
            yield (last := path)
