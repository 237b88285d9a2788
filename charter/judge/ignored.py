"""Ignored files, which no recorded tree holds: finding those that an agent wrote, and lending some to a check tree."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import Struct

from charter.git.folders import ignored, is_cache, is_environment
from charter.git.repository import Git
from charter.names import matcher

MAX_COPIED_FILES = 2000  # in one folder. A larger one is linked.
MAX_COPIED_BYTES = 50 << 20
_BUILD_OUTPUT = """
build/ dist/ target/ coverage/ htmlcov/ .tox/ .nox/ .next/ .nuxt/ .svelte-kit/ .turbo/ .gradle/ *.egg-info/ .coverage
.coverage.* .eslintcache *.tsbuildinfo *.o *.a *.so *.class
"""
_INSTALLED = """
.env .env.* vendor/ .bundle/ .direnv/ .pixi/ .yarn/ .pnp.* .eggs/ __pypackages__/ site-packages/ bower_components/ Pods/
deps/ _build/ .dart_tool/ .terraform/
"""
_TOOLS_OWN = """
.git .pytest_cache .hypothesis .benchmarks .coverage htmlcov .nyc_output node_modules/.vite node_modules/.vite-temp
"""


class LentFiles(Struct, frozen=True):
    """Ignored files and folders of `source`, to lay over a check tree. The files in `without` stay behind."""

    source: Path
    paths: tuple[str, ...]
    without: frozenset[str] = frozenset()
    only_missing: bool = False  # what the tree has by that name stays as it is

    def lay(self, tree: Path) -> list[Path]:
        """Returns the symbolic links that it made."""
        links: list[Path] = []
        holds_withheld = {str(folder) for path in self.without for folder in Path(path).parents}
        waiting = [path for path in self.paths if not (self.only_missing and os.path.lexists(tree / path))]
        while waiting:
            path = waiting.pop()
            source, copy = self.source / path, tree / path
            if path in self.without or is_cache(path) or not copy.parent.resolve().is_relative_to(tree):
                continue
            with suppress(OSError):
                copy.parent.mkdir(parents=True, exist_ok=True)
                if source.is_symlink() or not source.is_dir():
                    copy.unlink(missing_ok=True)
                    _copy(source, copy)
                elif path in holds_withheld or copy.exists() or _must_be_copied(source):
                    copy.mkdir(exist_ok=True)
                    waiting += [f"{path}/{name}" for name in os.listdir(source)]
                else:
                    copy.symlink_to(source)
            if copy.is_symlink():
                links.append(copy)
        return links


def ignored_in(git: Git, build_caches: Sequence[str]) -> list[str]:
    names = tuple(f"/{name.strip('/')}" for name in build_caches)
    return [path for path in ignored(git) if not f"/{path}".endswith(names) and path not in git.left_out]


def is_build_output(folder: Path, path: str) -> bool:
    """Whether a tool would make it again."""
    return is_environment(folder / path) or matcher(_BUILD_OUTPUT.split())(
        f"{path}/" if (folder / path).is_dir() else path
    )


def without_tools_files(folder: Path, paths: Sequence[str]) -> list[str]:
    """`paths` less build output and environments, also in their subfolders. A folder with none stands for its files."""
    is_named = matcher([*_BUILD_OUTPUT.split(), *_INSTALLED.split()])

    def rest_of(path: str) -> list[str]:
        full = folder / path
        with suppress(OSError):
            if is_named(f"{path}/") or is_environment(full) or (full / "conda-meta").is_dir():
                return []
            inside = {} if full.is_symlink() else {f"{path}/{each.name}": each.is_dir() for each in os.scandir(full)}
            rest = [kept for each, is_dir in inside.items() for kept in (rest_of(each) if is_dir else [each])]
            if rest != list(inside):
                return sorted(rest)
        return [path]

    others = (path for path in paths if not is_named(path))
    return [kept for path in others for kept in (rest_of(path) if os.path.isdir(folder / path) else [path])]


def copy_files(source: Path, paths: Sequence[str], destination: Path) -> None:
    for path, status in (file for top in paths for file in _files(source, top)):
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            (destination / path).parent.mkdir(parents=True, exist_ok=True)
            (destination / path).unlink(missing_ok=True)
            shutil.copy2(source / path, destination / path, follow_symlinks=False)


def made_since(folder: Path, paths: Sequence[str], moment: float) -> list[str]:
    """As `written_since`, but a folder of which every file is new stands for its files."""
    made: list[str] = []
    for path in paths:
        files = dict(_files(folder, path))
        written = [file for file, status in files.items() if status.st_ctime >= moment]
        made += [path] if written and len(written) == len(files) else written
    return made


def written_since(folder: Path, paths: Sequence[str], moment: float) -> list[str]:
    """The files among or below `paths` that were made or changed since a time."""
    files = (file for path in paths for file in _files(folder, path))
    return [path for path, status in files if status.st_ctime >= moment]


def was_written_to(tree: Path, moment_ns: int, unread: Sequence[str]) -> bool:
    """Whether anything was made, changed or deleted since then, but for what has a name that no test reads.

    Making one of those changes its folder's time, so there a file that came and went is not seen.
    """
    endings = tuple(f"/{name.strip('/')}" for name in (*unread, *_TOOLS_OWN.split()))
    waiting = [str(tree)]
    try:
        while waiting:
            folder = waiting.pop()
            with os.scandir(folder) as listing:
                written = []
                for entry in listing:
                    if entry.stat(follow_symlinks=False).st_ctime_ns >= moment_ns:
                        written.append(entry)
                    if entry.is_dir(follow_symlinks=False) and not entry.path.endswith(endings):
                        waiting.append(entry.path)
            if not written and os.stat(folder).st_ctime_ns >= moment_ns:
                return True
            if any(not (each.is_dir(follow_symlinks=False) or each.path.endswith(endings)) for each in written):
                return True
    except OSError:
        return True
    return False


def _files(folder: Path, path: str) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError):
        full = os.path.join(folder, path)
        if os.path.islink(full) or not os.path.isdir(full):
            yield path, os.lstat(full)
            return
        for name in os.listdir(full):
            if not is_cache(name):
                yield from _files(folder, f"{path}/{name}")


def _must_be_copied(folder: Path) -> bool:
    """A check may rewrite a small folder, such as dist/, and must not reach the original when it does.

    A folder of packages is linked package by package, so that a workspace's own relative links stay in the tree.
    """
    if folder.name == "node_modules" or (folder.parent.name == "node_modules" and folder.name.startswith("@")):
        return True
    if is_environment(folder) or folder.parent.name == "node_modules" or folder.parent.parent.name == "node_modules":
        return False
    sizes = [status.st_size for _, status in islice(_files(folder.parent, folder.name), MAX_COPIED_FILES + 1)]
    return len(sizes) <= MAX_COPIED_FILES and sum(sizes) <= MAX_COPIED_BYTES


def _copy(source: Path, copy: Path) -> None:
    if source.is_symlink() or (source.is_file() and source.stat().st_size <= MAX_COPIED_BYTES):
        shutil.copy2(source, copy, follow_symlinks=False)
    else:
        copy.symlink_to(source)
