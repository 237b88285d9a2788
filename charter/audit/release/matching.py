"""Which recorded changes a commit is. The first row that fits decides.

| The commit                                                           | Status     |
| -------------------------------------------------------------------- | ---------- |
| is one that the log says Charter made                                | exact      |
| is a merge with no change of its own, as Charter makes on a target   | exact      |
| is the merge that ends a repair, whose packet has its change         | exact      |
| is any other merge with no change of its own                         | equivalent |
| is a merge that leaves out only work that its first parent has too   | equivalent |
| has the same change as recorded ones, among them each that it claims | equivalent |
| claims a packet in a trailer                                         | altered    |
| anything else                                                        | outside    |

A merge's own change is what it has beyond what git makes of its parents.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct

from charter.audit.release.candidates import Candidates
from charter.audit.release.history import History, Recorded
from charter.audit.release.report import Status
from charter.git.commits import Commit, commits_between, merged_by_git, trees_of
from charter.git.objects import resolved
from charter.git.patches import Patch, TreePair, changed_paths, read_patches, replayed
from charter.git.repository import Git
from charter.rules.names import printable
from charter.rules.verdict import MAX_LISTED_FILES

MAX_TRIALS = 20  # for one commit, of groups whose lines add up but which git may not confirm
_PACKET_TRAILER = re.compile(r"^[ \t]*Charter-Packet:[ \t]*(wp-[0-9a-f]{8})\s*$", re.MULTILINE | re.IGNORECASE)


class OwnChange(Struct, frozen=True):
    """What a commit brings by itself."""

    commit: Commit
    trees: TreePair
    paths: list[str]


class Match(Struct, frozen=True):
    """For an altered commit, `changes` are those that it claims, and `expected` is the tree that they would give."""

    status: Status
    changes: Sequence[Recorded] = ()
    expected: str | None = None


def claimed_by(commit: Commit) -> list[str]:
    return list(dict.fromkeys(packet.lower() for packet in _PACKET_TRAILER.findall(commit.message)))


def own_changes(git: Git, commits: Sequence[Commit]) -> list[OwnChange]:
    trees = trees_of(git, [commit.parents[0] for commit in commits if commit.parents])

    def before(commit: Commit) -> str:
        if len(commit.parents) > 1:
            return merged_by_git(git, commit.parents)
        return trees.get(commit.parents[0], commit.tree) if commit.parents else git.text("mktree")

    pairs = [TreePair(before(commit), commit.tree) for commit in commits]
    paths = changed_paths(git, pairs)
    return [OwnChange(commit, pair, paths[pair]) for commit, pair in zip(commits, pairs, strict=True)]


class Matcher:
    def __init__(self, git: Git, history: History, changes: Sequence[OwnChange]) -> None:
        """It answers for these `changes` only."""
        self._git = git
        self._history = history
        self._foreign = [each for each in changes if each.commit.id not in history.made]

    def match(self, own: OwnChange) -> Match:
        if made := self._history.made.get(own.commit.id):
            return Match("exact", [made])
        if len(own.commit.parents) > 1 and (merge := self._plain_merge(own)):
            return merge
        claimed = claimed_by(own.commit)
        for group in islice(self._groups(own, claimed), MAX_TRIALS if own.paths else 0):
            if {each.packet for each in group}.issuperset(claimed) and self._adds_up(group, own.trees):
                return Match("equivalent", group)
        if not claimed:
            return Match("outside")
        group = self._claimed_changes(claimed)
        return Match("altered", group, self._with_markers(group, own.trees.before))

    def patch_of(self, recorded: Recorded) -> Patch:
        """For one of an equivalent or altered commit's changes."""
        return self._candidates.patches[recorded]

    def _plain_merge(self, own: OwnChange) -> Match | None:
        """The log does not list Charter's merges. A subject may say whose one is, since it changes nothing."""
        first, *others = own.commit.parents
        if not own.paths:
            target = own.commit.subject.removeprefix(f"Merge {others[0][:12]} into ")
            return Match("exact" if target in self._history.targets else "equivalent")
        if self._git.tree_of(first) != own.commit.tree:
            return None
        for commit, repair in self._history.repairs_of(others[0]) if len(others) == 1 else ():
            if self._git.is_ancestor(commit, first):
                return Match("exact", [repair])
        return Match("equivalent") if self._has_all_work_of(first, others) else None

    def _has_all_work_of(self, first: str, others: Sequence[str]) -> bool:
        """As after a squash. Both sides may lie before the range."""
        left_out = own_changes(self._git, commits_between(self._git, [first], others))
        kept = own_changes(self._git, commits_between(self._git, others, [first]))
        matcher = Matcher(self._git, self._history, [*left_out, *kept])
        needed: set[Recorded] = set()
        for match in map(matcher.match, left_out):
            if match.status in ("altered", "outside"):
                return False
            needed.update(match.changes)
        matches = (match for match in map(matcher.match, kept) if match.status != "altered")
        return needed <= {each for match in matches for each in match.changes}

    def _groups(self, own: OwnChange, claimed: Sequence[str]) -> Iterator[list[Recorded]]:
        """Lines that add up are not asked of claimed work, since a rebase may have followed a file that moved."""
        patch = self._patches[own.trees]
        alone = self._candidates.alone(patch, claimed)
        yield from ([each] for each in alone if each.is_sound)
        if group := self._claimed_changes(claimed):
            yield group
        if reverts := [each for packet in claimed for each in self._readable(packet) if each.kind == "revert"]:
            yield sorted([*group, *reverts], key=lambda each: each.seq)
        yield from (group for group in self._candidates.together(patch) if len(group) > 1)
        yield from ([each] for each in alone if not each.is_sound)

    def _adds_up(self, group: Sequence[Recorded], trees: TreePair) -> bool:
        if self._patches[trees].reads_like([self.patch_of(each) for each in group]):
            return True
        return replayed(self._git, [each.change for each in group], trees.before) == trees.after

    def _claimed_changes(self, claimed: Sequence[str]) -> list[Recorded]:
        """The work that stands for each packet, or else its latest."""
        found = []
        for packet in claimed:
            if changes := self._readable(packet):
                found.append(max(changes, key=lambda each: (each.kind == "work", each.accepted, each.seq)))
        return sorted(found, key=lambda each: each.seq)

    def _readable(self, packet: str) -> list[Recorded]:
        return [each for each in self._history.changes[packet] if each in self._candidates.patches]

    def _with_markers(self, group: Sequence[Recorded], onto: str) -> str:
        for each in group:
            onto = self._git.transplant(*each.change, onto)[0]
        return onto

    @cached_property
    def _patches(self) -> dict[TreePair, Patch]:
        return read_patches(self._git, (each.trees for each in self._foreign))

    @cached_property
    def _candidates(self) -> Candidates:
        relevant = self._relevant_changes()
        present = resolved(self._git, (f"{tree}^{{tree}}" for each in relevant for tree in each.change))
        readable = [each for each in relevant if all(present.get(f"{tree}^{{tree}}") == tree for tree in each.change)]
        patches = read_patches(self._git, (each.change for each in readable))
        return Candidates({each: patches[each.change] for each in readable})

    def _relevant_changes(self) -> list[Recorded]:
        """A long history has many packets whose results show that they touched none of these files."""
        paths = {printable(path) for each in self._foreign for path in each.paths}
        claimed = {packet for each in self._foreign for packet in claimed_by(each.commit)}

        def may_matter(recorded: Recorded) -> bool:
            files = recorded.verdict.output_files if recorded.verdict else ()
            return recorded.packet in claimed or not 0 < len(files) < MAX_LISTED_FILES or not paths.isdisjoint(files)

        return list(filter(may_matter, self._history.all_changes()))
