"""The branch that checked work lands on, and what it becomes when it takes in a base."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.git.commits import Commit
from charter.git.repository import Git, complaint
from charter.git.rewrites import (
    ahead_of,
    already_in,
    by_request,
    former_tips,
    remember_squashes,
    replacing,
    replay,
    unreached,
)
from charter.git.worktrees import MOVED_BY, checkout_of, fast_forward, finish_fast_forward, is_being_rebased


class Unmovable(CharterError):
    """The target cannot take a commit, and trying again will not help until a person acts."""

    code = "target_unmovable"


class Target:
    """A local branch. One on a git remote extends this."""

    def __init__(self, git: Git, branch: str, on_wait: Callable[[str], None] | None = None) -> None:
        """`on_wait` is told again and again why the branch must be waited for, and raises to stop the wait."""
        self.git, self.branch, self.ref = git, branch, f"refs/heads/{branch}"
        self._on_wait = on_wait

    def find_tip(self) -> str | None:
        return self.git.resolve(self.ref)

    def wait_for_rebase(self) -> None:
        while is_being_rebased(self.git, self.branch):
            if self._on_wait is None:
                raise Unmovable(f"{self.branch} is being rebased.", "Finish that rebase, or abort it.")
            self._on_wait(f"Waiting for your rebase of {self.branch} to be finished or aborted.")
            time.sleep(0.1)

    def tip(self) -> str:
        self.wait_for_rebase()
        if (tip := self.find_tip()) is None:
            raise Unmovable(f"The branch {self.branch} does not exist.", "Create it, or run with --into BRANCH.")
        return tip

    def contains(self, commit: str) -> bool:
        return (tip := self.find_tip()) is not None and self.git.is_ancestor(commit, tip)

    def try_lock(self) -> AbstractContextManager[bool]:
        """Try for the lock on landing. It only spares repeated checks: `advance` is safe without it."""
        return disk.Lock(self.git.common_dir / f"charter-landing-{self.branch.replace('/', '-')}.lock", wait=False)

    def is_own(self) -> bool:
        """Whether only Charter has ever moved it, and nobody has pushed it or has it checked out."""
        moves = self.git.text(
            "log", "--walk-reflogs", "--no-show-signature", "--format=%gs", self.ref, "--"
        ).splitlines()
        is_charters = bool(moves) and all(each.partition(":")[0] == MOVED_BY for each in moves)
        pushed = self.git.text("for-each-ref", f"refs/remotes/*/{self.branch}")
        is_pushed = pushed or self.git.setting(f"branch.{self.branch}.remote")
        return is_charters and not is_pushed and not checkout_of(self.git, self.branch)

    def rewritten_away(self, earlier: Collection[Commit], base: str) -> set[str]:
        """Those of an earlier base's commits that the user has given up, and not just left on another branch."""
        names = {each.id for each in earlier}
        gone = names - unreached(self.git, names, former_tips(self.git, base))
        if self.is_own():
            others = ("--exclude=charter/*", f"--exclude={self.branch}", "--branches", "--tags", "--remotes")
            gone |= unreached(self.git, names, self.git.text("rev-parse", *others).split())
        return gone

    def rebuild(self, old: str, new: str) -> bool:
        """`advance`, to a commit that need not descend from `old`. Only for a branch that `is_own`."""
        self.git.keep_commit(old)
        return self.advance(old, new)

    def may_follow(self, base: str) -> bool:
        """Whether a watcher should take in `base` again, as it is now."""
        return True

    def unpushed(self, revision: str) -> list[Commit]:
        """The person's commits that taking in `revision` would show to other people for the first time."""
        return []

    def share(self, name: str, commit: str) -> None:
        """Make a commit available wherever the ledger is, to whoever asks for `name`: its id, or its tree's."""

    def obtain(self, *objects: str) -> None:
        """Have here the trees and commits that another host recorded."""

    def advance(self, old: str | None, new: str) -> bool:
        """Compare and swap. False if the branch is no longer at `old`, or a rebase is about to move it."""
        if is_being_rebased(self.git, self.branch):
            return False
        if old and (checkout := checkout_of(self.git, self.branch)):
            finish_fast_forward(checkout)
            if self.find_tip() != old:
                return False
            done = fast_forward(checkout, old, new)
            hint = f"It is checked out in {checkout.work_tree}. Commit or move those edits."
        else:
            done = self.git.run("update-ref", "--create-reflog", "-m", MOVED_BY, self.ref, new, old or "", ok=None)
            is_taken = self.branch.startswith("charter/") and done.returncode and self.git.resolve("refs/heads/charter")
            hint = "Rename the branch `charter`: git cannot have it beside charter/*." if is_taken else "Mend that."
        if done.returncode and self.find_tip() == old:
            raise Unmovable(f"{self.branch} cannot move: {complaint(done)}", hint)
        return not done.returncode

    def land(self, old: str, commits: Sequence[str]) -> bool:
        """`advance` over commits whose landings are recorded as intents. It fails once one has been forestalled."""
        return self.advance(old, commits[-1])

    def forestall(self, old: str, new: str) -> bool:
        """Whether a dead run's landing happened. If not, it now never will: here, since its processes are ended."""
        if checkout := checkout_of(self.git, self.branch):
            finish_fast_forward(checkout)
        return self.contains(new)

    def take_in(self, base: str, *, only_if_new: bool = False) -> None:
        """Create the branch at the revision `base`, or merge `base` into it."""
        if self.git.run("check-ref-format", self.ref, ok=None).returncode or self.branch.startswith("-"):
            raise BadInput(f"{self.branch!r} cannot be the name of a branch.", "See `git help check-ref-format`.")
        if (commit := self.git.resolve(base)) is None:
            raise BadInput(f"{base!r} is not a commit.", "A worktree starts from one: commit first, or use --in-place.")
        while True:
            self.wait_for_rebase()
            tip = self.find_tip()
            if tip and (only_if_new or self.git.is_ancestor(commit, tip)):
                return
            if self.advance(tip, commit if not tip or self.git.is_ancestor(tip, commit) else self._merged(tip, commit)):
                return

    def _merged(self, tip: str, commit: str) -> str:
        tree, conflicts = self.git.merge(tip, commit)
        if conflicts:
            raise Unmovable(
                f"The base conflicts with {self.branch} in {', '.join(conflicts[:10])}.",
                f"Merge {self.branch} into it by hand, and resolve that.",
            )
        return self.git.lasting_commit(tree, [tip, commit], f"Merge {commit[:12]} into {self.branch}")


def upstream_of(git: Git, branch: str) -> str | None:
    """The one remote branch of this name, from which `git switch` would make it."""
    if git.resolve(f"refs/remotes/{branch}"):
        raise BadInput(f"{branch} is a remote's branch.", f"Name a local one, as in --into {branch.partition('/')[2]}.")
    found = git.text("for-each-ref", "--format=%(refname)", f"refs/remotes/*/{branch}").split()
    return found[0] if len(found) == 1 else None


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
    """What the target would become. This moves nothing.

    | The target                                   | Becomes                                                   |
    | -------------------------------------------- | --------------------------------------------------------- |
    | has nothing that the base rewrote            | a merge of the two, or the base if that has all of it     |
    | has, and is Charter's own and unpushed       | the base, with the packets that it lacks replayed on top  |
    | has, and others may have built on it         | a merge that takes the base for the rewritten commits too |
    """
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
