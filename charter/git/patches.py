"""What a change is, apart from the trees that it lies between. Whitespace and file modes always count."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct

from charter.diffs import sections, unquoted
from charter.git.repository import Git

PAIRS_AT_ONCE = 250
_LIST = ("diff-tree", "--stdin", "-r", "--no-renames", "--ignore-submodules=none")
_DIFF = (*_LIST, "-p", "-U3", "--full-index")
_PAIR = re.compile(rb"^[0-9a-f]{40,64} [0-9a-f]{40,64}\n", re.MULTILINE)
_LINE_NUMBERS = re.compile(rb"^@@ [^@]*@@", re.MULTILINE)
_BLOBS = re.compile(rb"\nindex (\w+)\.\.(\w+)[^\n]*")
_MODES = re.compile(rb"^(old|deleted file|new|new file) mode (\d+)", re.MULTILINE)


class TreePair(NamedTuple):
    before: str
    after: str


class FilePatch(NamedTuple):
    """`digest` covers each hunk with its heading and three lines of context, but not its line numbers."""

    before: bytes  # the blob's id
    after: bytes
    digest: bytes

    def reads_like(self, other: "FilePatch") -> bool:
        return self.digest == other.digest and (self.before != other.before or self.after == other.after)


class Patch(Struct, kw_only=True, frozen=True, gc=False):
    """`edits` has a number for each line, mode or binary file that came, and the negative for each that went.

    `weight` is their sum, so the weight of a squash is the sum of its parts. These two only find candidates, within
    one process.
    """

    files: dict[str, FilePatch]
    edits: frozenset[int]
    weight: int

    def adds(self, line: bytes) -> bool:
        return any(hash((path, line)) in self.edits for path in self.files)

    def reads_like(self, parts: Sequence["Patch"]) -> bool:
        """Whether it is plainly these changes together. If not, `replayed` may still show that it is."""
        files = [(path, file) for part in parts for path, file in part.files.items()]
        if sorted(path for path, _ in files) != sorted(self.files):
            return False
        return all(self.files[path].reads_like(file) for path, file in files)


def read_patches(git: Git, pairs: Iterable[TreePair]) -> dict[TreePair, Patch]:
    """The repository must have all of these trees."""
    asked = list(dict.fromkeys(pairs))
    patches: dict[TreePair, Patch] = {}
    for start in range(0, len(asked), PAIRS_AT_ONCE):
        batch = asked[start : start + PAIRS_AT_ONCE]
        lines = "".join(f"{pair.before} {pair.after}\n" for pair in batch)
        diffs = _PAIR.split(git.run(*_DIFF, stdin=lines.encode()).stdout)[1:]  # git repeats each line before its diff
        patches.update(zip(batch, map(_parsed, diffs), strict=True))
    return patches


def changed_paths(git: Git, pairs: Iterable[TreePair]) -> dict[TreePair, list[str]]:
    """Much cheaper than their patches. The repository must have all of these trees."""
    asked = list(dict.fromkeys(pairs))
    lines = "".join(f"{pair.before} {pair.after}\n" for pair in asked)
    listings = _PAIR.split(git.run(*_LIST, stdin=lines.encode()).stdout)[1:]
    return {
        pair: [os.fsdecode(unquoted(line.partition(b"\t")[2])) for line in listing.split(b"\n")[:-1]]
        for pair, listing in zip(asked, listings, strict=True)
    }


def replayed(git: Git, changes: Sequence[TreePair], onto: str) -> str | None:
    """The tree that git's merge makes of these changes, one after another, on top of `onto`. None on a conflict."""
    for change in _joined(changes):
        onto, conflicts = git.transplant(change.before, change.after, onto)
        if conflicts:
            return None
    return onto


def is_same_change(git: Git, first: TreePair, second: TreePair) -> bool:
    """Whether `second` is `first`, on the same base or merged onto another."""
    return first == second or (git.has_trees(*first) and replayed(git, [first], second.before) == second.after)


def is_same_change_but_for(git: Git, first: TreePair, second: TreePair, paths: Collection[str]) -> bool:
    """As `is_same_change`, where `second` may also have anything at these paths."""
    if first == second:
        return True
    tree = replayed(git, [first], second.before) if git.has_trees(*first, *second) else None
    return tree is not None and all(change.path in paths for change in git.changes(tree, second.after))


def _joined(changes: Sequence[TreePair]) -> list[TreePair]:
    joined: list[TreePair] = []
    for change in changes:
        if joined and joined[-1].after == change.before:
            joined[-1] = TreePair(joined[-1].before, change.after)
        else:
            joined.append(change)
    return joined


def _parsed(diff: bytes) -> Patch:
    files: dict[str, FilePatch] = {}
    edits: list[int] = []
    for part in sections(diff):
        header, hunks = diff[part.start : part.hunks_start], diff[part.hunks_start : part.end]
        path = os.fsdecode(part.name)
        index = _BLOBS.search(header)
        before, after = (index[1], index[2]) if index else (b"", b"")
        digest = sha256(files[path].digest if path in files else b"")  # a file that becomes a link has two sections
        for side, mode in _MODES.findall(header):
            edits.append(hash((path, "mode", mode)) * (1 if side.startswith(b"new") else -1))
        if hunks:
            digest.update(_BLOBS.sub(b"", header) + _LINE_NUMBERS.sub(b"@@", hunks))
            lines = hunks.split(b"\n")
            edits += [hash((path, line[1:])) for line in lines if line.startswith(b"+")]
            edits += [-hash((path, line[1:])) for line in lines if line.startswith(b"-")]
        else:
            digest.update(header)
        files[path] = FilePatch(before, after, digest.digest())
        if part.is_binary:
            edits += [
                sign * hash((path, "blob", blob)) for sign, blob in ((-1, before), (1, after)) if blob.strip(b"0")
            ]
    return Patch(files=files, edits=frozenset(edits), weight=sum(edits))
