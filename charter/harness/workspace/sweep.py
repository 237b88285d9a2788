"""Telling what setup made in a tree from what an agent or a check left there, and removing the latter."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from charter.git.folders import remove

Stamp = tuple[int, int, int, int]  # mode, size, and when it was written and changed. Nobody can set the last back.

_FOLDER: Stamp = (0, 0, 0, 0)


class Sweep:
    """One pass over what `folder` holds beside the `recorded` files. All that is in a submodule counts."""

    def __init__(self, folder: Path, recorded: Collection[str], cache_names: Collection[str]) -> None:
        self._folder = folder
        self._recorded = recorded
        self._with_recorded_files = _folders_of(recorded)
        self._cache_endings = tuple(f"/{name.strip('/')}" for name in cache_names)
        self.caches: list[str] = []  # the folders that it has passed over for their names

    def stamps(self) -> dict[str, Stamp]:
        return {path: _stamp(path, entry) for path, entry in self._entries(lambda _: True)}

    def remove_all_but(self, made: Mapping[str, Stamp]) -> bool:
        """Says whether what setup made is as setup left it."""
        intact = 0
        for path, entry in self._entries(made.__contains__):
            if path not in made:
                remove(Path(entry.path))
            elif made[path] == _stamp(path, entry):
                intact += 1
            else:
                return False
        return intact == len(made.keys() - self._with_recorded_files)

    def _entries(self, should_enter: Callable[[str], bool]) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """A cache lies beside recorded files. A folder of that name inside an installed package is none."""
        waiting = [""]
        while waiting:
            above = waiting.pop()
            may_hold_caches = not above or above[:-1] in self._with_recorded_files
            with os.scandir(self._folder / above) as listing:
                entries = list(listing)
            for entry in entries:
                path, is_folder = above + entry.name, entry.is_dir(follow_symlinks=False)
                if is_folder and (path == ".git" or path in self._with_recorded_files):
                    waiting.append(f"{path}/")
                elif is_folder and self._is_cache(path, may_hold_caches):
                    self.caches.append(path)
                elif path not in self._recorded:
                    yield path, entry
                    if is_folder and should_enter(path):
                        waiting.append(f"{path}/")

    def _is_cache(self, path: str, is_beside_recorded_files: bool) -> bool:
        """A name with a slash, such as `node_modules/.cache`, counts wherever it is."""
        endings = (each for each in self._cache_endings if is_beside_recorded_files or each.count("/") > 1)
        return f"/{path}".endswith(tuple(endings))


def _folders_of(paths: Collection[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return {str(each) for parent in parents if parent for each in PurePosixPath(parent, "file").parents} - {"."}


def _stamp(path: str, entry: os.DirEntry[str]) -> Stamp:
    is_submodules_index = entry.name == "index" and path.startswith(".git/modules/")  # `git status` rewrites it
    if is_submodules_index or entry.is_dir(follow_symlinks=False):
        return _FOLDER
    status = entry.stat(follow_symlinks=False)
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
