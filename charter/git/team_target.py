"""A team's target over the weeks: its members rewrite their commits, and `gc` tidies the remote's refs.

`refs/charter/shared/archive` is a commit whose parents are those of the refs that it has replaced.
"""

import os
from collections.abc import Collection

from charter.events.errors import CharterError
from charter.git import kept
from charter.git.remote_target import LANDINGS_REF, SHARED_REF, RemoteTarget
from charter.git.rewrites import Commit, former_tips, unreached

SHARED_ARCHIVE = f"{SHARED_REF}/archive"


class TeamTarget(RemoteTarget):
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

    def obtain(self, *objects: str) -> None:
        """Also what `gc` has archived, and landed commits that the branch has lost."""
        super().obtain(*objects)
        if names := [f"{LANDINGS_REF}/{name}" for name in self._absent(objects)]:
            patterns = [f"+{name}*:{name}*" for name in (*names, SHARED_ARCHIVE)]
            self._patiently(lambda: self._require(self._fetch(*patterns)))

    def bring_home(self) -> None:
        super().bring_home()
        if self.git.resolve(SHARED_ARCHIVE):
            options = ("--no-commit-header", "--format=%T", SHARED_ARCHIVE, "--not", "--branches", "--remotes")
            self.git.keep(*self.git.text("rev-list", *options).split())

    def charters_refs(self) -> dict[str, str]:
        done = self._require(self.git.run("ls-remote", "--", self.remote, "refs/charter/*", ok=None))
        return {name: value for value, name in map(str.split, os.fsdecode(done.stdout).splitlines())}

    def tidy(self, *, drop: kept.Refs, archive: kept.Refs) -> None:
        """Delete refs on the remote. Its archive takes only commits that it already has, so nothing private leaks."""
        for some in kept.in_batches(archive):
            earlier = self._listed(SHARED_ARCHIVE)
            wanted = {**some, **({SHARED_ARCHIVE: earlier} if earlier else {})}
            absent = set(self._absent(tuple(wanted.values())))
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
