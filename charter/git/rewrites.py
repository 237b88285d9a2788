"""Recognising a target's commits in a base whose history the user has squashed, rebased or amended."""

import os
import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

from charter.git.repository import Git

MAX_TRIAL_MERGES = 100  # for one question. Work that is not recognised by then is merged as if it were new.

_MARKS = re.compile(r"^\s*(Charter-Request: \S+)\n\s*(Charter-Ledger: .+)$", re.MULTILINE)
_REPLACES = re.compile(r"^Charter-Replaces: ([0-9a-f]{40,64})$", re.MULTILINE)


class Commit(NamedTuple):
    id: str
    tree: str
    parents: tuple[str, ...]
    committer: str  # the address
    message: str

    @property
    def marks(self) -> set[tuple[str, str]]:
        """The trailers that tell one landing from every other. A rebase keeps them, and a squash gathers them."""
        return set(_MARKS.findall(self.message))

    @property
    def is_landing(self) -> bool:
        """It is the commit of a packet's work."""
        return "\nCharter-Packet: " in self.message

    @property
    def ends_repair(self) -> bool:
        """It is the merge that says: the commit before me holds a base's changes beside its own."""
        return "\nCharter-Repair: " in self.message

    @property
    def label(self) -> str:
        return f"{self.id[:7]} {self.message.partition(chr(10))[0]}"


def commits(git: Git, tip: str, *without: str) -> list[Commit]:
    """Parents come before their children."""
    options = ("-z", "--topo-order", "--reverse", "--no-show-signature", "--encoding=UTF-8")
    listed = git.paths("log", *options, "--format=%H%n%T%n%P%n%ce%n%B", tip, "--not", *without, "--")
    fields = (each.split("\n", 4) for each in listed)
    return [Commit(name, tree, tuple(parents.split()), by, text) for name, tree, parents, by, text in fields]


def ahead_of(git: Git, tip: str, base: str) -> list[Commit]:
    """What `tip` adds to `base`, without the commits that an earlier base has replaced."""
    found = commits(git, tip, base)
    replaced = [name for each in found for name in _REPLACES.findall(each.message) if name in each.parents]
    return commits(git, tip, base, *replaced) if replaced else found


def replacing(git: Git, base: str, replaced: Sequence[str]) -> str:
    """A commit with the files of `base`, which a merge takes for the successor of those other commits too."""
    trailers = "".join(f"\nCharter-Replaces: {each}" for each in replaced)
    message = f"Replace rewritten history with {base[:12]}\n{trailers}"
    date = git.text("log", "-1", "--no-show-signature", "--format=%cI", base)  # so that each run makes the same commit
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    return git.lasting_commit(git.tree_of(base), [base, *replaced], message, dates)


def already_in(git: Git, base: str, tip: str, ahead: Sequence[Commit]) -> set[str]:
    """Those of the commits `ahead` whose work the base has under other ids."""
    if not (landed := [each for each in ahead if each.is_landing]) or not (newer := commits(git, base, tip)):
        return set()
    marks = {mark for each in newer for mark in each.marks}
    found = {each.id for each in landed if each.marks and each.marks <= marks}
    if last := _last_squashed(git, base, tip, [each for each in landed if each.id not in found], newer):
        found |= {each.id for each in commits(git, last, base)}
    return found


def _last_squashed(git: Git, base: str, tip: str, landed: list[Commit], newer: list[Commit]) -> str | None:
    """The latest of `landed` that adds nothing to one of the base's commits, and nor does all that it builds on."""
    if not landed:
        return None
    paths = _changed_paths(git, [*landed, *newer])
    pairs = (
        (work, other)
        for work in reversed(landed)
        for other in reversed(newer)
        if paths[work.id] and paths[work.id] <= paths[other.id]
    )
    same_files = {each.tree for each in newer}
    exact = next((each.id for each in reversed(landed) if each.tree in same_files), None)
    for work, other in islice(pairs, MAX_TRIAL_MERGES):
        if work.id == exact or git.merge(other.id, work.id) == (other.tree, ()):
            return work.id
    return exact


def _changed_paths(git: Git, these: Collection[Commit]) -> dict[str, set[str]]:
    asked = "".join(f"{' '.join([each.id, *each.parents[:1]])}\n" for each in these).encode()
    listed = git.text("diff-tree", "--stdin", "--root", "-r", "-z", "--name-only", "--no-renames", stdin=asked)
    paths: dict[str, set[str]] = {each.id: set() for each in these}
    current: set[str] = set()
    for word in listed.split("\0")[:-1]:  # each commit's id, and then its paths
        if word in paths:
            current = paths[word]
        else:
            current.add(word)
    return paths


def has_work(git: Git, tip: str, request: str, before: str, after: str, start: str | None) -> bool:
    """Whether the history of `tip` has a request's change, from the tree `before` to `after`, under any commit id.

    The request started from the commit `start`, so nothing before that is its work.
    """
    if git.text("rev-list", "-1", "--fixed-strings", f"--grep=Charter-Request: {request}", tip, "--"):
        return True
    if not git.has_trees(before, after):
        return False
    paths = git.changed_paths(before, after)[:20]
    options = (f"--max-count={MAX_TRIAL_MERGES}", "--no-commit-header", "--format=%T")
    since = [f"^{start}"] if start and git.resolve(start) else []
    trees = git.text("--literal-pathspecs", "rev-list", *options, tip, *since, "--", *paths).split()
    return any(git.transplant(before, after, tree) == (tree, ()) for tree in (git.tree_of(tip), *trees))


def replay(git: Git, these: Sequence[Commit], onto: str) -> str | None:
    """Those commits again, one after another, without any that adds nothing. None if one conflicts."""
    for commit in these:
        before = git.tree_of(onto)
        tree, conflicts = git.transplant(git.tree_of(commit.parents[0]), commit.tree, before)
        if conflicts:
            return None
        if tree != before:
            onto = copy_of(git, commit, tree, onto)
    return onto


def former_tips(git: Git, name: str) -> list[str]:
    """Where a branch has been, by its reflog. Anything that is no local branch has been nowhere."""
    found = git.run("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", name, ok=None)
    ref = os.fsdecode(found.stdout).strip()
    return git.text("rev-list", "--walk-reflogs", ref, "--").split() if ref.startswith("refs/heads/") else []


def unreached(git: Git, these: Collection[str], tips: Collection[str]) -> set[str]:
    """Those of these commits that are in the history of none of `tips`."""
    asked = "".join(f"{each}\n" for each in (*these, *(f"^{tip}" for tip in tips)))
    return set(git.text("rev-list", "--stdin", stdin=asked.encode()).split()).intersection(these)


def copy_of(git: Git, commit: Commit, tree: str, parent: str) -> str:
    """A commit with the same message and author."""
    name, email, date = git.text("log", "-1", "--no-show-signature", "--format=%an%n%ae%n%aI", commit.id).split("\n")
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    return git.lasting_commit(tree, [parent], commit.message.rstrip("\n"), author)
