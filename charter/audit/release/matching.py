"""Which recorded changes a commit is, by the table under "Status" in spec/audit.md."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, islice

from msgspec import Struct

from charter.audit.release.history import ChangeHistory, Recorded
from charter.audit.release.report import Status
from charter.git.commits import Commit, commits_between, merged_by_git, trees_of
from charter.git.folders import MAX_LISTED_FILES
from charter.git.patches import Patch, TreePair, changed_paths, read_patches, replayed
from charter.git.repository import Git
from charter.names import printable

COMMON_EDIT = 32  # a line that more changes than this add to one file points to none of them
MAX_FREELY_COMBINED = 10
MAX_TRIALS = 20  # for one commit, of groups whose lines add up but which git may not confirm
_PACKET_TRAILER = re.compile(r"^[ \t]*Charter-Packet:[ \t]*(wp-[0-9a-f]{8})\s*$", re.MULTILINE | re.IGNORECASE)


class OwnChange(Struct, frozen=True):
    """What a commit brings by itself. For a merge, that is what it has beyond what git makes of its parents."""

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
    def __init__(self, git: Git, history: ChangeHistory, changes: Sequence[OwnChange]) -> None:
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
    def _candidates(self) -> "_Candidates":
        relevant = self._relevant_changes()
        present = self._git.objects.ids(f"{tree}^{{tree}}" for each in relevant for tree in each.change)
        readable = [each for each in relevant if all(present.get(f"{tree}^{{tree}}") == tree for tree in each.change)]
        patches = read_patches(self._git, (each.change for each in readable))
        return _Candidates({each: patches[each.change] for each in readable})

    def _relevant_changes(self) -> list[Recorded]:
        """A long history has many packets whose results show that they touched none of these files."""
        paths = {printable(path) for each in self._foreign for path in each.paths}
        claimed = {packet for each in self._foreign for packet in claimed_by(each.commit)}

        def may_matter(recorded: Recorded) -> bool:
            files = recorded.verdict.output_files if recorded.verdict else ()
            return recorded.packet in claimed or not 0 < len(files) < MAX_LISTED_FILES or not paths.isdisjoint(files)

        return list(filter(may_matter, self._history.all_changes()))


class _Candidates:
    """Which recorded changes might add up to a commit. Nothing here is believed until git confirms it."""

    def __init__(self, patches: Mapping[Recorded, Patch]) -> None:
        """`patches` come oldest first."""
        self.patches = patches
        self._by_weight: defaultdict[int, list[Recorded]] = defaultdict(list)
        self._by_edit: defaultdict[int, list[Recorded]] = defaultdict(list)
        by_target: defaultdict[str | None, list[Recorded]] = defaultdict(list)
        for each, patch in patches.items():
            self._by_weight[patch.weight].append(each)
            if each.accepted:
                by_target[each.target].append(each)
                for edit in patch.edits:
                    self._by_edit[edit].append(each)
        self._targets = {target: _TargetHistory(changes, patches) for target, changes in by_target.items()}

    def alone(self, patch: Patch, claimed: Sequence[str]) -> list[Recorded]:
        """The changes with the same lines: those claimed first, then sound ones, then the latest."""
        alike = [each for each in self._by_weight[patch.weight] if self.patches[each].files.keys() & patch.files.keys()]
        return sorted(alike, key=lambda each: (each.packet in claimed, each.is_sound, each.seq), reverse=True)

    def together(self, patch: Patch) -> Iterator[list[Recorded]]:
        """Groups of accepted changes whose lines add up to the patch's, each oldest first."""
        sharing = (self._by_edit.get(edit, ()) for edit in patch.edits)
        near = sorted({each for some in sharing if len(some) <= COMMON_EDIT for each in some}, key=lambda c: c.seq)
        for last in reversed(near):
            yield from self._targets[last.target].runs_ending_in(last, patch.weight)
        within = [each for each in near if self.patches[each].edits <= patch.edits]
        if sum(self.patches[each].weight for each in within) == patch.weight:
            yield within
        for few in (near, within):
            if len(few) <= MAX_FREELY_COMBINED:
                yield from self._subsets(few, patch.weight)

    def _subsets(self, changes: Sequence[Recorded], weight: int) -> Iterator[list[Recorded]]:
        groups: list[tuple[int, list[Recorded]]] = [(0, [])]
        for each in changes:
            groups += [(total + self.patches[each].weight, [*group, each]) for total, group in groups]
        return (group for total, group in groups if total == weight)


class _TargetHistory:
    """The changes of one target, in the order in which they landed."""

    def __init__(self, changes: list[Recorded], patches: Mapping[Recorded, Patch]) -> None:
        self._changes = changes
        totals = list(accumulate((patches[each].weight for each in changes), initial=0))
        self._ends = {each: (end, totals[end]) for end, each in enumerate(changes, 1)}
        self._starts: defaultdict[int, list[int]] = defaultdict(list)
        for start, total in enumerate(totals):
            self._starts[total].append(start)

    def runs_ending_in(self, last: Recorded, weight: int) -> Iterator[list[Recorded]]:
        end, total = self._ends[last]
        return (self._changes[start:end] for start in reversed(self._starts.get(total - weight, [])) if start < end)
