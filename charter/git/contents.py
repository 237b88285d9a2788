"""The files of a tree as bytes, and new trees made from bytes."""

import posixpath
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from charter.git.objects import GitError
from charter.git.repository import Git

MAX_READ_BYTES = 4 << 20


class TreeEntry(NamedTuple):
    mode: str
    name: str


class Listing(Struct, frozen=True):
    """All that a tree holds, by path and in no order. Its readers share it, so none may change it."""

    files: dict[str, TreeEntry] = {}
    links: set[str] = set()  # among the files
    submodules: dict[str, str] = {}  # each with its commit
    names_in: dict[str, set[str]] = {}  # the files directly in each folder that has any. The top is "".

    def changed_by(self, changes: Iterable[tuple[str, TreeEntry]]) -> "Listing":
        files, links, submodules = dict(self.files), set(self.links), dict(self.submodules)
        changed: dict[str, set[str]] = {}
        for path, entry in changes:
            folder, _, name = path.rpartition("/")
            if folder not in changed:
                changed[folder] = set(self.names_in.get(folder, ()))
            files.pop(path, None)
            links.discard(path)
            submodules.pop(path, None)
            changed[folder].discard(name)
            if entry.mode == "160000":
                submodules[path] = entry.name
            elif entry.mode != "000000":
                files[path] = entry
                changed[folder].add(name)
            if entry.mode == "120000":
                links.add(path)
        names_in = {folder: names for folder, names in (self.names_in | changed).items() if names}
        return Listing(files, links, submodules, names_in)

    def named(self, name: str) -> list[str]:
        """The files of that name, in any folder."""
        return [posixpath.join(folder, name) for folder, names in self.names_in.items() if name in names]


_recent: deque[tuple[Path, str, Listing]] = deque(maxlen=16)  # each with its repository and tree


def list_tree(git: Git, tree: str) -> Listing:
    """The trees of a run differ in a few files, so each is listed by its differences from the one before."""
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", tree):
        tree = git.tree_of(tree)
    known = {name: listing for place, name, listing in _recent.copy() if place == git.common_dir}
    if tree in known:
        return known[tree]
    listing = None
    if known:
        name, before = known.popitem()
        with suppress(GitError):  # that one may have been pruned
            listing = before.changed_by((each.path, TreeEntry(*each.new.split())) for each in git.changes(name, tree))
    if listing is None:
        lines = (line.partition("\t") for line in git.paths("ls-tree", "-r", "-z", "--full-tree", tree))
        listing = Listing().changed_by((path, TreeEntry(*header.split()[::2])) for header, _, path in lines)
    _recent.append((git.common_dir, tree, listing))
    return listing


class TreeFiles:
    """A file over the limit reads as a short stand-in, which equals only that of the same file."""

    def __init__(self, git: Git, tree: str) -> None:
        self._git = git
        self.tree = tree
        self._read: dict[str, bytes] = {}

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        return list_tree(self._git, self.tree).files

    def paths(self) -> Sequence[str]:
        return sorted(self.entries)

    def read(self, path: str) -> bytes | None:
        self.load([path])
        return self._read.get(path)

    def load(self, paths: Iterable[str]) -> None:
        """Read many at once."""
        wanted = {path: self.entries[path].name for path in paths if path in self.entries and path not in self._read}
        large = {name for name, found in self._git.objects.find(wanted.values()).items() if found.size > MAX_READ_BYTES}
        blobs = self._git.objects.contents(set(wanted.values()) - large)
        self._read |= {path: b"\0" + name.encode() if name in large else blobs[name] for path, name in wanted.items()}

    def contains(self, word: str) -> bool:
        return self._git.run("grep", "-qwF", "-e", word, self.tree, ok=(0, 1)).returncode == 0


def laid_over(git: Git, under: TreeFiles, overlay: Mapping[str, bytes | None], other: TreeFiles) -> str:
    """`under` with these contents, where None deletes. A file that `other` has just so keeps its mode from there."""
    other.load(overlay)
    entries = []
    for path, content in overlay.items():
        if content is None:
            entries.append((path, f"0 {'0' * len(under.tree)}"))
        elif content == other.read(path):
            entries.append((path, f"{other.entries[path].mode} {other.entries[path].name}"))
        else:
            known = under.entries.get(path) or other.entries.get(path)
            entries.append((path, f"{known.mode if known else '100644'} {store_blob(git, content)}"))
    return git.overlay(under.tree, entries)


def store_blob(git: Git, content: bytes, path: str | None = None) -> str:
    """With a path, git's filters for it apply, as they would for `git add`."""
    return git.text("hash-object", "-w", "--stdin", *([f"--path={path}"] if path else []), stdin=content)
