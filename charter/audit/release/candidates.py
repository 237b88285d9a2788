"""Which recorded changes might add up to a commit. No I/O, and nothing here is believed until git confirms it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from charter.audit.release.history import Recorded
from charter.git.patches import Patch

COMMON_EDIT = 32  # a line that more changes than this add to one file points to none of them
MAX_FREELY_COMBINED = 10


class Candidates:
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
