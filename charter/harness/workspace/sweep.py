"""Telling what setup made in a tree from what an agent or a check left there, and removing the latter."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from charter.git.own_repository import remove

Stamp = tuple[int, int, int, int]  # mode, size, and when it was written and changed. Nobody can set the last back.
IsCache = Callable[[str], bool]

_FOLDER: Stamp = (0, 0, 0, 0)


def untracked_stamps(folder: Path, tracked: Collection[str], is_cache: IsCache) -> dict[str, Stamp]:
    """Every file and folder that is not recorded."""
    return {path: _stamp(path, entry) for path, entry in _untracked(folder, tracked, is_cache, lambda _: True)}


def sweep(folder: Path, tracked: Collection[str], made: Mapping[str, Stamp], is_cache: IsCache) -> bool:
    """Remove all that is neither recorded nor made by setup. Says whether the latter is as setup left it."""
    intact = 0
    for path, entry in _untracked(folder, tracked, is_cache, made.__contains__):
        if path not in made:
            remove(Path(entry.path))
        elif made[path] == _stamp(path, entry):
            intact += 1
        else:
            return False
    with_recorded_files = _folders_of(tracked)
    return intact == sum(path not in with_recorded_files for path in made)


def _untracked(
    folder: Path, tracked: Collection[str], is_cache: IsCache, should_enter: Callable[[str], bool]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """`tracked` has no submodules, so all that is in one is listed."""
    with_recorded_files = _folders_of(tracked) | {".git"}
    waiting = [""]
    while waiting:
        above = waiting.pop()
        with os.scandir(folder / above) as listing:
            entries = list(listing)
        for entry in entries:
            path, is_folder = above + entry.name, entry.is_dir(follow_symlinks=False)
            if is_folder and path in with_recorded_files:
                waiting.append(f"{path}/")
            elif path in tracked or (is_folder and is_cache(f"{path}/")):
                continue
            else:
                yield path, entry
                if is_folder and should_enter(path):
                    waiting.append(f"{path}/")


def _folders_of(paths: Collection[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return {str(each) for parent in parents if parent for each in PurePosixPath(parent, "file").parents} - {"."}


def _stamp(path: str, entry: os.DirEntry[str]) -> Stamp:
    is_submodules_index = entry.name == "index" and path.startswith(".git/modules/")  # `git status` rewrites it
    if is_submodules_index or entry.is_dir(follow_symlinks=False):
        return _FOLDER
    status = entry.stat(follow_symlinks=False)
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
