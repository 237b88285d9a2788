"""A target on a git remote, for a ledger that many hosts share.

The remote has these refs beside the branch:

| Ref                              | Is                                                                         |
| -------------------------------- | -------------------------------------------------------------------------- |
| `refs/charter/shared/OBJECT`     | a commit that holds a tree recorded in a worktree, or is that object       |
| `refs/charter/shared/archive`    | a commit whose parents are those of the refs that it has replaced          |
| `refs/charter/landings/COMMIT`   | the outcome of one landing: COMMIT if it landed, and otherwise it never can |

A worker may stall between recording its intent and pushing, for any length of time. So its push also creates the
landing's ref, atomically, and only if that does not exist. Recovery creates the same ref before it calls the landing
abandoned. The remote lets one of them win.
"""

import os
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import TypeVar

from charter.events import disk
from charter.events.errors import CharterError
from charter.git import kept, large_files
from charter.git.commits import Commit, commits_between
from charter.git.repository import Git, complaint
from charter.git.rewrites import former_tips, unreached
from charter.git.target import Target, Unmovable

T = TypeVar("T")
Lock = Callable[[], AbstractContextManager[bool]]

SHARED_REF = "refs/charter/shared"
SHARED_ARCHIVE = f"{SHARED_REF}/archive"
LANDINGS_REF = "refs/charter/landings"
FETCHED_REF = "refs/charter/fetched"  # unlike refs/remotes, it outlasts `git fetch --prune`
PATIENCE_SECONDS = 30
REFUSALS = 3  # two pushes at the same moment can make the remote refuse both

NO_STALL = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60")
_FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--refmap=",
)
_BRANCHES = ("ls-remote", "--heads", "--tags", "--")
_PUSH = ("push", "--porcelain", "--atomic", "--no-follow-tags", "--recurse-submodules=no")


class RemoteFailed(CharterError):
    """The git remote gave no answer, so a push may or may not have happened."""

    code = "git_remote_unreachable"


class RemoteTarget(Target):
    def __init__(self, git: Git, branch: str, remote: str, shared_lock: Lock, guard: Callable[[], None]) -> None:
        """`shared_lock` tries for the lock among all hosts. `guard` raises when waiting for the remote must stop."""
        super().__init__(git, branch)
        self.remote, self._shared_lock, self._guard = remote, shared_lock, guard
        self.tracking_ref = f"refs/remotes/{remote}/{branch}"

    def find_tip(self) -> str | None:
        def fetch() -> str | None:
            if (done := self._fetch(f"+{self.ref}:{self.tracking_ref}")).returncode == 0:
                return self.git.resolve(self.tracking_ref)
            if self._listed(self.ref, "--heads") is None:
                return None
            raise self._failed(done)

        return self._patiently(fetch)

    def wait_for_rebase(self) -> None:
        """A rebase here does not move the remote's branch."""

    @contextmanager
    def try_lock(self) -> Iterator[bool]:
        with super().try_lock() as here:
            if not here:
                yield False
                return
            with self._shared_lock() as everywhere:
                if not everywhere:
                    time.sleep(0.04)  # the caller asks again at once, and this question costs the server
                yield everywhere

    def is_own(self) -> bool:
        return False

    def rewritten_away(self, earlier: Collection[Commit], base: str) -> set[str]:
        """Another member's commits are never judged here, and nor is one that a branch on the remote still has."""
        me = os.environ.get("GIT_COMMITTER_EMAIL") or self.git.setting("user.email")
        mine = {each.id for each in earlier if each.committer == me}.intersection(former_tips(self.git, base))
        branches = kept.refs_under(self.git, f"refs/remotes/{self.remote}")
        return unreached(self.git, mine, [tip for name, tip in branches.items() if name != self.tracking_ref])

    def has_remote(self) -> bool:
        return not self.git.run("remote", "get-url", "--", self.remote, ok=None).returncode

    def may_follow(self, base: str) -> bool:
        """Only once the remote has it: a watcher must not publish each commit that its user makes."""
        commit, known = self.git.resolve(base), f"refs/remotes/{self.remote}"
        refs = self.git.text("for-each-ref", "--format=%(refname)", "--contains", commit, known) if commit else ""
        return bool(refs) and self.tracking_ref not in refs.split()

    def unpushed(self, revision: str) -> list[Commit]:
        """This clone's view of the remote's branches may be old, so the remote has the last word."""
        if not self.git.resolve(revision):
            return []
        self._require_remote()
        seen = f"--remotes={self.remote}"
        if not commits_between(self.git, [seen], [revision]):
            return []
        self.find_tip()
        listed = self._patiently(lambda: self._require(self.git.run(*NO_STALL, *_BRANCHES, self.remote, ok=None)))
        tips = self.git.objects.ids(line.split()[0].decode() for line in listed.stdout.splitlines())
        return commits_between(self.git, [seen, *tips], [revision])

    def share(self, name: str, commit: str) -> None:
        self._send_large_files(commit)
        refusal = self._refusal(lambda: self._patiently(lambda: self._push(f"+{commit}:{SHARED_REF}/{name}")))
        if refusal:
            message = f"The git remote {self.remote} refuses refs under refs/charter/: {refusal}."
            raise CharterError(message, "Let this worker push them. Its edits are kept.", code="git_remote_refused")

    def obtain(self, *objects: str) -> None:
        """What was never shared, such as a snapshot of someone's checkout, stays absent."""
        if not self._absent(objects):
            return
        self.find_tip()
        if absent := self._absent(objects):
            self._fetch_any(*(f"{SHARED_REF}/{name}" for name in absent))
        if absent := self._absent(objects):  # `gc` has archived them, or the branch has lost their landings
            self._fetch_any(*(f"{LANDINGS_REF}/{name}" for name in absent), SHARED_ARCHIVE)

    def _absent(self, objects: Collection[str]) -> list[str]:
        present = self.git.objects.ids(objects)
        return [name for name in objects if name not in present]

    def _fetch_any(self, *refs: str) -> None:
        """As patterns, since git fails on a plain name that the remote lacks."""
        self._patiently(lambda: self._require(self._fetch(*(f"+{ref}*:{ref}*" for ref in refs))))

    def advance(self, old: str | None, new: str) -> bool:
        """`new` descends from `old`, so the push is a fast-forward. The lease only makes it a compare-and-swap."""
        self._send_large_files(new)
        swap = (f"--force-with-lease={self.ref}:{old or ''}", f"{new}:{self.ref}")
        refusal = self._refusal(lambda: self._patiently(lambda: self._push(*swap)), lambda: self.find_tip() != old)
        if refusal and self.find_tip() == old:
            raise self._unmovable(refusal)
        return not refusal

    def land(self, old: str, commits: Sequence[str]) -> bool:
        """A batch's push creates a ref for each of its commits, so forestalling any one stops them all."""
        new, outcomes = commits[-1], {commit: f"{LANDINGS_REF}/{commit}" for commit in commits}
        leases = (f"--force-with-lease={self.ref}:{old}", *(f"--force-with-lease={ref}:" for ref in outcomes.values()))
        refspecs = (f"{new}:{self.ref}", *(f"{commit}:{ref}" for commit, ref in outcomes.items()))

        def beaten() -> bool:
            is_decided = (self._patiently(partial(self._listed, ref)) for ref in outcomes.values())
            return self.find_tip() != old or any(is_decided)

        self._send_large_files(new)
        try:
            refusal = self._refusal(lambda: self._push(*leases, *refspecs), beaten)
        except RemoteFailed:
            return self.forestall(old, new)
        if refusal and not beaten():
            raise self._unmovable(refusal)
        return not refusal

    def forestall(self, old: str, new: str) -> bool:
        outcome = f"{LANDINGS_REF}/{new}"

        def decide() -> bool:
            refusal = self._push(f"--force-with-lease={outcome}:", f"{marker}:{outcome}")
            if refusal and (winner := self._listed(outcome)) is None:
                raise RemoteFailed(f"The git remote {self.remote} refuses {outcome}: {refusal}.", "Let it be pushed.")
            return bool(refusal) and winner == new

        if (tip := self.find_tip()) and self.git.is_ancestor(new, tip):
            return True
        marker = tip or self.git.commit(self.git.text("mktree"))
        return self._patiently(decide)

    def take_in(self, base: str, *, only_if_new: bool = False) -> None:
        self._require_remote()
        super().take_in(base, only_if_new=only_if_new)

    def _require_remote(self) -> None:
        if not self.has_remote():
            raise CharterError(
                f"The ledger is shared, so code must travel through a git remote, and there is no {self.remote!r}.",
                "Add it with `git remote add`, name another as `remote` under [worktree], or use --in-place.",
                code="no_git_remote",
            )

    def bring_home(self) -> None:
        """For a ledger that stops being shared: keep every shared tree, and give the local branch what has landed."""
        self._require(self._fetch(f"+{SHARED_REF}/*:{SHARED_REF}/*"))
        kept.keep_trees(self.git, *self.git.text("for-each-ref", "--format=%(tree)", SHARED_REF).split())
        if tip := self.find_tip():
            Target(self.git, self.branch).take_in(tip)
        if self.git.resolve(SHARED_ARCHIVE):
            options = ("--no-commit-header", "--format=%T", SHARED_ARCHIVE, "--not", "--branches", "--remotes")
            kept.keep_trees(self.git, *self.git.text("rev-list", *options).split())

    def charters_refs(self) -> dict[str, str]:
        done = self._require(self.git.run("ls-remote", "--", self.remote, "refs/charter/*", ok=None))
        return {name: value for value, name in map(str.split, os.fsdecode(done.stdout).splitlines())}

    def tidy(self, *, drop: kept.Refs, archive: kept.Refs) -> None:
        """Delete refs on the remote. Its archive takes only commits that it already has, so nothing private leaks."""
        for some in kept.in_batches(archive):
            earlier = self._listed(SHARED_ARCHIVE)
            wanted = {**some, **({SHARED_ARCHIVE: earlier} if earlier else {})}
            absent = set(self._absent(wanted.values()))
            if names := [name for name, commit in wanted.items() if commit in absent]:
                self._require(self._fetch(*names))
            commit = kept.archive_of(self.git, some, earlier)
            self._delete(some, f"--force-with-lease={SHARED_ARCHIVE}:{earlier or ''}", f"{commit}:{SHARED_ARCHIVE}")
            self.git.run("update-ref", SHARED_ARCHIVE, commit)
        for some in kept.in_batches(drop):
            self._delete(some)

    def _delete(self, refs: kept.Refs, *more: str) -> None:
        leases = (f"--force-with-lease={name}:{value}" for name, value in refs.items())
        if refusal := self._push(*leases, *(f":{name}" for name in refs), *more):
            message = f"The git remote {self.remote} refuses to delete refs under refs/charter/: {refusal}."
            raise CharterError(message, "Let this host delete them, and run it again.", code="git_remote_refused")

    def _send_large_files(self, commit: str) -> None:
        """Before the commit itself, so that no other host finds a pointer without its content."""
        if large_files.in_use(self.git):
            self._patiently(lambda: self._require(large_files.upload(self.git, self.remote, commit)))

    def _fetch(self, *refspecs: str) -> subprocess.CompletedProcess[bytes]:
        with disk.Lock(self.git.common_dir / "charter-fetch.lock"):  # two at once would fight over one ref
            return self.git.run(*NO_STALL, *_FETCH, "--", self.remote, *refspecs, ok=None)

    def _listed(self, ref: str, *options: str) -> str | None:
        done = self._require(self.git.run(*NO_STALL, "ls-remote", *options, "--", self.remote, ref, ok=None))
        return dict(line.split("\t")[::-1] for line in os.fsdecode(done.stdout).splitlines()).get(ref)

    def _push(self, *words: str) -> str | None:
        """None if it was taken, or else why it certainly was not."""
        options, refspecs = [w for w in words if w.startswith("--")], [w for w in words if not w.startswith("--")]
        done = self.git.run(*NO_STALL, *_PUSH, *options, "--", self.remote, *refspecs, ok=None)
        if done.returncode == 0:
            return None
        verdicts = [line.rpartition("\t")[2] for line in done.stdout.decode(errors="replace").splitlines()]
        if refused := [each for each in verdicts if each.startswith(("[rejected]", "[remote rejected]"))]:
            return f"{refused[0]} {complaint(done)}"
        raise self._failed(done)

    def _refusal(self, push: Callable[[], str | None], is_final: Callable[[], bool] = bool) -> str | None:
        for attempt in range(1, REFUSALS + 1):
            if not (refusal := push()) or attempt == REFUSALS or is_final():
                break
            time.sleep(0.1 * attempt)
        return refusal

    def _patiently(self, action: Callable[[], T]) -> T:
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.1
        while True:
            try:
                return action()
            except RemoteFailed:
                if time.monotonic() > deadline:
                    raise
            self._guard()
            time.sleep(pause := min(2 * pause, 2))

    def _require(self, done: subprocess.CompletedProcess[bytes]) -> subprocess.CompletedProcess[bytes]:
        if done.returncode:
            raise self._failed(done)
        return done

    def _failed(self, done: subprocess.CompletedProcess[bytes]) -> RemoteFailed:
        hint = f"Check that `git fetch {self.remote}` and `git push {self.remote}` work here with no prompt."
        return RemoteFailed(f"The git remote {self.remote} cannot be used: {complaint(done)}", hint)

    def _unmovable(self, refusal: str) -> Unmovable:
        return Unmovable(f"{self.remote} refuses to move {self.branch}: {refusal}", "Let this worker push to it.")


class PullRequestBranch(RemoteTarget):
    """People may push to it too. A revision has it as its target, and so starts from all that they pushed."""

    def __init__(self, git: Git, branch: str, remote: str, guard: Callable[[], None], *, is_team: bool) -> None:
        super().__init__(git, branch, remote, lambda: nullcontext(True), guard)
        self.tracking_ref = f"{FETCHED_REF}/{branch}"
        self._is_team = is_team

    def tip(self) -> str:
        """If the remote is away, or a merge has deleted the branch, a revision goes on from what was last seen."""
        last_seen = self.git.resolve(self.tracking_ref)
        try:
            tip = self.find_tip() or last_seen
        except RemoteFailed:
            if last_seen is None:
                raise
            tip = last_seen
        if tip is None:
            raise Unmovable(f"{self.remote} no longer has {self.branch}.", "Restore it, or cancel the revision.")
        return tip

    def advance(self, old: str | None, new: str) -> bool:
        if has_moved := super().advance(old, new):
            self.git.run("update-ref", self.tracking_ref, new)
        return has_moved

    def share(self, name: str, commit: str) -> None:
        if self._is_team:
            super().share(name, commit)

    def obtain(self, *objects: str) -> None:
        if self._is_team:
            super().obtain(*objects)

    def add(self, commit: str) -> None:
        """Push `commit`, unless the branch has it. If people pushed first, a merge keeps their commits."""
        Target.take_in(self, commit)

    def fetch_base(self, branch: str) -> str:
        """The tip of another branch of the same remote, fetched as `git fetch` would."""
        return self._fetched(f"refs/heads/{branch}", f"refs/remotes/{self.remote}/{branch}")

    def fetch_merged_head(self, number: int) -> str:
        """What its pull request held when it was merged. Both kinds of forge keep that under this ref."""
        return self._fetched(f"refs/pull/{number}/head", f"{FETCHED_REF}/pull/{number}")

    def _fetched(self, ref: str, copy: str) -> str:
        self._require(self._fetch(f"+{ref}:{copy}"))
        return self.git.text("rev-parse", "--verify", copy)

    def remote_has(self, branch: str) -> bool:
        return self._listed(f"refs/heads/{branch}", "--heads") is not None

    def default_branch(self) -> str:
        done = self._require(self.git.run(*NO_STALL, "ls-remote", "--symref", "--", self.remote, "HEAD", ok=None))
        match done.stdout.decode(errors="replace").split():
            case ["ref:", ref, "HEAD", *_]:
                return ref.removeprefix("refs/heads/")
        raise Unmovable(f"{self.remote} has no default branch.", "Push one, or set `base` under [forge].")
