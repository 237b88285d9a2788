"""What a target becomes when it takes in a base. This moves nothing.

| The target                                   | Becomes                                                   |
| -------------------------------------------- | --------------------------------------------------------- |
| has nothing that the base rewrote            | a merge of the two, or the base if that has all of it     |
| has, and is Charter's own and unpushed       | the base, with the packets that it lacks replayed on top  |
| has, and others may have built on it         | a merge that takes the base for the rewritten commits too |
"""

from collections.abc import Sequence
from typing import NamedTuple

from charter.git.commits import Commit
from charter.git.repository import Git
from charter.git.rewrites import ahead_of, already_in, by_request, remember_squashes, replacing, replay
from charter.git.target import Target


class Combination(NamedTuple):
    """`commit` is None if there are `conflicts`. `source` is what a repair must merge into the target."""

    commit: str | None
    source: str
    conflicts: tuple[str, ...] = ()
    is_rebuilt: bool = False
    recognised: int = 0  # packets' commits that the base has under other ids
    dropped: tuple[Commit, ...] = ()  # an earlier base's commits, which were rewritten away
    strays: tuple[Commit, ...] = ()  # an earlier base's commits that stay


def combine(target: Target, tip: str, base: str, base_name: str, *, may_rebuild: bool) -> Combination:
    git = target.git
    if git.is_ancestor(tip, base):
        return Combination(base, base)
    ahead = ahead_of(git, tip, base)
    holders = already_in(git, base, tip, ahead)
    remember_squashes(git, by_request(holders))
    is_in = {each.id for each in holders}
    earlier = [each for each in ahead if not each.is_landing and len(each.parents) < 2 and each.id not in is_in]
    gone = target.rewritten_away(earlier, base_name) if earlier else set()
    strays = tuple(each for each in earlier if each.id not in gone)
    landed = [each for each in ahead if each.is_landing and each.id not in is_in]
    can_replay = not strays and not any(each.ends_repair for each in ahead)
    if (is_in or gone) and may_rebuild and can_replay and target.is_own() and (rebuilt := replay(git, landed, base)):
        return _noting(Combination(rebuilt, base, is_rebuilt=True), ahead, is_in, gone)
    replaced = _with_all_ancestors(ahead, is_in | gone)
    source = replacing(git, base, _heads(replaced)) if replaced else base
    names = {each.id for each in replaced}
    merged = _merge(git, tip, source, f"Merge {base[:12]} into {target.branch}")
    strays = tuple(each for each in earlier if each.id not in names)
    return _noting(merged._replace(strays=strays), ahead, is_in & names, gone & names)


def _noting(combination: Combination, ahead: Sequence[Commit], is_in: set[str], gone: set[str]) -> Combination:
    return combination._replace(
        recognised=sum(each.is_landing and each.id in is_in for each in ahead),
        dropped=tuple(each for each in ahead if each.id in gone),
    )


def _merge(git: Git, tip: str, source: str, message: str) -> Combination:
    if git.is_ancestor(source, tip):
        return Combination(tip, source)
    if git.is_ancestor(tip, source):
        return Combination(source, source)
    tree, conflicts = git.merge(tip, source)
    return Combination(None if conflicts else git.lasting_commit(tree, [tip, source], message), source, conflicts)


def _with_all_ancestors(ahead: Sequence[Commit], names: set[str]) -> list[Commit]:
    """To replace a commit replaces all that it builds on. So none may build on work that must stay."""
    staying: set[str] = set()
    for commit in ahead:
        is_plain_merge = len(commit.parents) > 1 and not commit.is_landing
        if not (commit.id in names or is_plain_merge) or not staying.isdisjoint(commit.parents):
            staying.add(commit.id)
    return [each for each in ahead if each.id in names and each.id not in staying]


def _heads(these: Sequence[Commit]) -> list[str]:
    parents = {parent for each in these for parent in each.parents}
    return [each.id for each in these if each.id not in parents]
