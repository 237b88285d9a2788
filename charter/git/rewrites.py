"""Recognising landed work in a history that the user has squashed, rebased or amended, and making commits again."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from charter.git.commits import Commit, commits_between, read_commits
from charter.git.objects import GitError
from charter.git.repository import Git

MAX_TRIAL_MERGES = 100  # for one question. Work that is not recognised by then counts as missing.
SQUASHES = "charter-squashes"  # in the git directory: lines of a request, and a commit that was seen to hold its work


class Holdings:
    """The landed work that the history of `tip` holds, under any commit id. No landing is older than `since`."""

    def __init__(self, git: Git, tip: str, since: Iterable[str] = ()) -> None:
        history = ahead_of(git, tip, *git.objects.ids(since).values())
        self._git, self._commits = git, {each.id for each in history}
        self._marks = {mark for each in history for mark in each.marks}
        self._requests = {request for request, _ in self._marks}
        self._by_people = [each for each in history if not each.is_landing]
        self._requests |= {request for request, holder in _known_squashes(git) if holder in self._commits}

    def names(self, request: str, *commits: str) -> bool:
        """Whether it has one of these commits, the request's trailer, or a squash that is known to hold its work."""
        return request in self._requests or not self._commits.isdisjoint(commits)

    def has_copy_of(self, commit: Commit) -> bool:
        return commit.id in self._commits or not self._marks.isdisjoint(commit.marks)

    def has(self, request: str, commit: str) -> bool:
        """That, or a person's commit which has the whole change. Ask about the latest work first."""
        if not self.names(request, commit) and self._by_people and self._git.resolve(commit):
            self.learn(self._squash_of(*read_commits(self._git, [commit])))
        return self.names(request, commit)

    def learn(self, squashes: Mapping[str, str]) -> None:
        if new := {request: holder for request, holder in squashes.items() if request not in self._requests}:
            self._requests.update(new)
            remember_squashes(self._git, new)

    def _squash_of(self, work: Commit) -> dict[str, str]:
        """A squash may also hold the earlier work which this builds on, and of which it left no trace."""
        git = self._git
        later = unreached(git, [each.id for each in self._by_people], [work.id])
        if not (others := [each for each in self._by_people if each.id in later]):
            return {}
        paths = _changed_paths(git, [work, *others])
        likely = (each for each in others if each.tree == work.tree or paths[work.id] & paths[each.id])
        for other in islice(likely, MAX_TRIAL_MERGES):
            if git.transplant(git.tree_of(work.parents[0]), work.tree, other.tree) == (other.tree, ()):
                with suppress(GitError):  # they share no history
                    if git.merge(other.id, work.id) == (other.tree, ()):
                        return by_request(dict.fromkeys(ahead_of(git, work.id, other.id), other.id))
                return by_request({work: other.id})
        return {}


def by_request(holders: Mapping[Commit, str]) -> dict[str, str]:
    """Work and its revert together add nothing to any branch, so they would pass for squashed. They are left out."""
    pairs = [(request, holder) for commit, holder in holders.items() for request, _ in commit.marks]
    counts = Counter(request for request, _ in pairs)
    return {request: holder for request, holder in pairs if counts[request] == 1}


def remember_squashes(git: Git, squashes: Mapping[str, str]) -> None:
    """Recognising one costs trial merges, and gets harder once the target no longer has the commits that it joined."""
    if squashes and (new := squashes.items() - _known_squashes(git)):
        with suppress(OSError), (git.common_dir / SQUASHES).open("a") as file:
            file.write("".join(f"{request} {holder}\n" for request, holder in new))


def squashes_of(git: Git, request: str) -> list[str]:
    return [holder for each, holder in _known_squashes(git) if each == request]


def _known_squashes(git: Git) -> set[tuple[str, str]]:
    path = git.common_dir / SQUASHES
    return {line.partition(" ")[::2] for line in path.read_text().splitlines()} if path.exists() else set()


def ahead_of(git: Git, tip: str, *bases: str) -> list[Commit]:
    """What `tip` adds to `bases`, parents first, without the commits that a later base has replaced."""
    found, replaced = commits_between(git, bases, [tip]), set[str]()
    for position, commit in enumerate(found):
        old, new = set(commit.replaces), set(commit.parents[:1])
        while old and (position := position - 1) >= 0:  # back through all that only the replaced parents reach
            earlier = found[position]
            if earlier.id in new:
                new.update(earlier.parents)
            elif earlier.id in old:
                replaced.add(earlier.id)
                old.update(earlier.parents)
            old.discard(earlier.id)
    return [each for each in found if each.id not in replaced]


def replacing(git: Git, base: str, replaced: Sequence[str]) -> str:
    """A commit with the files of `base`, which a merge takes for the successor of those other commits too."""
    trailers = "".join(f"\nCharter-Replaces: {each}" for each in replaced)
    message = f"Replace rewritten history with {base[:12]}\n{trailers}"
    date = git.text("log", "-1", "--no-show-signature", "--format=%cI", base)  # so that each run makes the same commit
    dates = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    return git.lasting_commit(git.tree_of(base), [base, *replaced], message, dates)


def already_in(git: Git, base: str, tip: str, ahead: Sequence[Commit]) -> dict[Commit, str]:
    """Those of the commits `ahead` whose work the base has under other ids, each with the commit that holds it."""
    if not (landed := [each for each in ahead if each.is_landing]) or not (
        newer := commits_between(git, [tip], [base])
    ):
        return {}
    holders = {mark: each.id for each in newer for mark in each.marks}
    found = {each: holders[min(each.marks)] for each in landed if each.marks and each.marks <= holders.keys()}
    if squash := _last_squashed(git, [each for each in landed if each not in found], newer):
        found = dict.fromkeys(commits_between(git, [base], [squash[0]]), squash[1]) | found
    return found


def _last_squashed(git: Git, landed: list[Commit], newer: list[Commit]) -> tuple[str, str] | None:
    """The latest of `landed` that, with all that it builds on, adds nothing to one of `newer`; and that one."""
    if not landed:
        return None
    paths = _changed_paths(git, [*landed, *newer])
    pairs = (
        (work, other)
        for work in reversed(landed)
        for other in newer
        if paths[work.id] and paths[work.id] <= paths[other.id]
    )
    by_tree = {each.tree: each.id for each in reversed(newer)}
    exact = next(((each.id, by_tree[each.tree]) for each in reversed(landed) if each.tree in by_tree), None)
    for work, other in islice(pairs, MAX_TRIAL_MERGES):
        if exact and work.id == exact[0]:
            break
        if git.merge(other.id, work.id) == (other.tree, ()):
            return work.id, other.id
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
