"""The files of a tree as bytes, and new trees made from bytes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from charter.git.repository import Git, contents

MAX_READ_BYTES = 4 << 20


class Entry(NamedTuple):
    mode: str
    name: str
    size: int


class TreeFiles:
    """A file over the limit reads as a short stand-in, which equals only that of the same file."""

    def __init__(self, git: Git, tree: str) -> None:
        self._git = git
        self.tree = tree
        self._read: dict[str, bytes] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        found = {}
        for line in self._git.paths("ls-tree", "-r", "-z", "--long", "--full-tree", self.tree):
            header, _, path = line.partition("\t")
            mode, kind, name, size = header.split()
            if kind == "blob":
                found[path] = Entry(mode, name, int(size))
        return found

    def paths(self) -> Sequence[str]:
        return list(self.entries)

    def read(self, path: str) -> bytes | None:
        self.load([path])
        return self._read.get(path)

    def load(self, paths: Iterable[str]) -> None:
        """Read many with one process."""
        wanted = {path: self.entries[path] for path in paths if path in self.entries and path not in self._read}
        small = {path: entry for path, entry in wanted.items() if entry.size <= MAX_READ_BYTES}
        self._read |= {path: b"\0" + entry.name.encode() for path, entry in wanted.items() if path not in small}
        if small:
            blobs = contents(self._git, (entry.name for entry in small.values()))
            self._read |= {path: blobs[entry.name] for path, entry in small.items()}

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
