"""The branch of a pull request. It lives on the git remote, where people may push to it too."""

from collections.abc import Callable
from contextlib import nullcontext

from charter.git.remote_target import NO_STALL, RemoteFailed, RemoteTarget
from charter.git.repository import Git
from charter.git.target import Target, Unmovable

FETCHED_REF = "refs/charter/fetched"  # unlike refs/remotes, it outlasts `git fetch --prune`


class PullRequestBranch(RemoteTarget):
    """A revision has it as its target, and so starts from all that was pushed there."""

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
