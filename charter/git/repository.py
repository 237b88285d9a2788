"""Running git, and its objects: trees, commits and merges that need no checkout."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Literal, NamedTuple

from charter.events.errors import CharterError
from charter.git.objects import GitError, NoAnswer, Objects, not_started
from charter.location import Location
from charter.names import printable

COMMITS_REF = "refs/charter/commits"
TREES_REPOSITORY = "trees.git"  # inside the ledger, for a project that is not in git
MAX_REMEMBERED_DIFFS = 32

# A hook, or a caller that is itself a hook, must not redirect these commands.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.fsync=loose-object,reference",
    "core.fsyncMethod=batch",
    "core.filesRefLockTimeout=5000",
    "core.packedRefsTimeout=5000",
    "reftable.lockTimeout=5000",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_NOBODY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Charter"), ("EMAIL", "charter@localhost"))
}


class SigningFailed(CharterError):
    code = "commit_signing_failed"


class ChangedPath(NamedTuple):
    """One path that differs. Each side is its mode and object id, as `update-index --index-info` takes them."""

    status: str  # A, D, M or T
    path: str
    old: str
    new: str


def environment() -> dict[str, str]:
    """This process's environment, without what would point git at another repository."""
    return {name: value for name, value in os.environ.items() if name not in _REDIRECTS}


class Git:
    def __init__(self, git_dir: Path, work_tree: Path | None = None, env: Mapping[str, str] | None = None) -> None:
        self.git_dir, self.work_tree, self.env = git_dir, work_tree, dict(env or {})
        self._diffs: dict[tuple[str, ...], list[str]] = {}  # the latest
        self._typed_settings: dict[str, str] = {}  # as git spells a truth value or a path
        self._inherited = {**environment(), "GIT_TERMINAL_PROMPT": "0"}
        self.left_out: frozenset[str] = frozenset()  # untracked paths that no snapshot takes
        self.settings: Sequence[str] = ()
        self.own_index: Path | None = None
        self.users_exclusions: Path | None = None  # in place of the exclude files that git would find
        self.made_by_setup: Path | None = None  # patterns that nothing in the tree can undo

    @property
    def index(self) -> Path:
        return self.own_index or self.git_dir / "index"

    @property
    def _program(self) -> list[str]:
        settings = [word for setting in (*_SETTINGS, *self.settings) for word in ("-c", setting)]
        return ["git", *settings, f"--git-dir={self.git_dir.absolute()}"]

    @cached_property
    def objects(self) -> Objects:
        """Its process has no run's tag, since it outlasts a run that goes on under a new one."""
        for_git = {name: value for name, value in self.env.items() if name.startswith("GIT_")}
        return Objects(self._program, self._inherited | for_git)

    def run(
        self,
        *args: str | Path,
        stdin: bytes = b"",
        ok: Sequence[int] | None = (0,),
        env: Mapping[str, str] | None = None,
        stdout: int | IO[bytes] = subprocess.PIPE,
    ) -> subprocess.CompletedProcess[bytes]:
        """Raises GitError unless the exit status is in `ok`. With None, any will do."""
        index = {"GIT_INDEX_FILE": str(self.own_index)} if self.own_index else {}
        try:
            done = subprocess.run(
                [*self._program, *([f"--work-tree={self.work_tree}"] if self.work_tree else []), *args],
                cwd=self.work_tree or self.git_dir,
                env={**self._inherited, **self.env, **index, **(env or {})},
                input=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C must not stop it halfway
                check=False,
            )
        except FileNotFoundError as error:
            raise not_started(error) from None
        if ok is not None and done.returncode not in ok:
            name = next(word for word in map(str, args) if word[0] != "-" and "=" not in word)
            raise GitError(f"git {name} failed: {complaint(done)}", "`charter doctor` checks the set-up.")
        return done

    def text(self, *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.run(*args, stdin=stdin, env=env).stdout).rstrip("\n")

    def paths(self, *args: str | Path, env: Mapping[str, str] | None = None) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args, env=env).stdout).split("\0")[:-1]

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        name = f"{revision}^{{{kind}}}"
        with suppress(NoAnswer):
            return self.objects.ids([name]).get(name)
        return None

    def has_trees(self, *trees: str) -> bool:
        """With a shared ledger, trees recorded on another host may be absent."""
        return all(self.resolve(tree, "tree") for tree in trees)

    def tree_of(self, commit: str) -> str:
        if (tree := self.resolve(commit, "tree")) is None:
            raise GitError(f"git has no commit {commit}.", "`charter doctor` checks the set-up.")
        return tree

    def is_ancestor(self, commit: str, of: str) -> bool:
        is_same = commit == of and _OBJECT_ID.fullmatch(commit)
        return bool(is_same) or self.run("merge-base", "--is-ancestor", commit, of, ok=None).returncode == 0

    @cached_property
    def common_dir(self) -> Path:
        """The git directory that all worktrees share."""
        marker = self.git_dir / "commondir"
        return (self.git_dir / marker.read_text().strip()).resolve() if marker.exists() else self.git_dir

    @cached_property
    def _users_settings(self) -> dict[str, str]:
        """As they were when the first was asked for. git lists a section and a key in lower case, and the last wins."""
        entries = os.fsdecode(self.run("config", "--list", "-z", ok=None).stdout).split("\0")[:-1]
        return {name: value for name, _, value in (entry.partition("\n") for entry in entries)}

    def setting(self, name: str, kind: Literal["bool", "path"] | None = None) -> str | None:
        section, *subsection, key = name.split(".")
        value = self._users_settings.get(".".join([section.lower(), *subsection, key.lower()]))
        if value is None or kind is None:
            return value or None
        if name not in self._typed_settings:
            found = self.run("config", f"--type={kind}", "--get", name, ok=None)
            self._typed_settings[name] = os.fsdecode(found.stdout).rstrip("\n")
        return self._typed_settings[name] or None

    def is_on(self, name: str) -> bool:
        return self.setting(name, "bool") == "true"

    def on_folder(self, folder: Path) -> "Git":
        """The same repository, with another folder as its files."""
        other = Git(self.common_dir, folder, self.env)
        other._users_settings, other._typed_settings = self._users_settings, self._typed_settings
        return other

    @property
    def global_exclude_file(self) -> Path:
        named = self.setting("core.excludesFile", "path")
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return Path(named) if named else settings / "git/ignore"

    @cached_property
    def _identity(self) -> dict[str, str]:
        is_set = self.setting("user.name") and self.setting("user.email")
        return {} if is_set or self.run("var", "GIT_COMMITTER_IDENT", ok=None).returncode == 0 else _NOBODY

    def commit(
        self,
        tree: str,
        parents: Sequence[str] = (),
        message: str = "Charter's scratch commit",
        author: Mapping[str, str] | None = None,
    ) -> str:
        """A commit for Charter's own use, which is never signed. `author` has git's variables."""
        return self._commit(tree, parents, message, "--no-gpg-sign", author)

    def lasting_commit(
        self, tree: str, parents: Sequence[str], message: str, author: Mapping[str, str] | None = None
    ) -> str:
        """A commit for the user's history, signed if `git commit` would sign it."""
        if not self.is_on("commit.gpgSign"):
            return self.commit(tree, parents, message, author)
        try:
            return self._commit(tree, parents, message, "--gpg-sign", author)
        except GitError as error:
            raise SigningFailed(
                f"commit.gpgSign is on, but a commit cannot be signed: {error.message}",
                "Unlock your key, so that `git commit` signs with no prompt. Or use --in-place, which commits nothing.",
            ) from None

    def require_signing(self) -> None:
        if self.is_on("commit.gpgSign"):
            self.lasting_commit(self.text("mktree"), (), "Charter's trial of signing")

    def _commit(
        self, tree: str, parents: Sequence[str], message: str, signing: str, author: Mapping[str, str] | None = None
    ) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace") + b"\n"
        return self.text("commit-tree", signing, *options, tree, stdin=text, env={**self._identity, **(author or {})})

    def keep_commit(self, commit: str) -> None:
        self.run("update-ref", f"{COMMITS_REF}/{commit}", commit)

    def changes(self, before: str, after: str, *, matching: str | None = None) -> list[ChangedPath]:
        """With `matching`, only those that add or remove a line with that pattern."""
        arguments = ("-r", "-z", "--no-renames", *([f"-G{matching}"] if matching else []), before, after)
        if (fields := [] if before == after else self._diffs.get(arguments)) is None:
            fields = self.paths("diff-tree", *arguments)
            if _OBJECT_ID.fullmatch(before) and _OBJECT_ID.fullmatch(after):  # an id never changes its meaning
                self._diffs = dict([*self._diffs.items(), (arguments, fields)][-MAX_REMEMBERED_DIFFS:])
        found = []
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, old, new, status = header[1:].split()
            found.append(ChangedPath(status, path, f"{old_mode} {old}", f"{new_mode} {new}"))
        return found

    def changed_paths(self, before: str, after: str) -> list[str]:
        return [change.path for change in self.changes(before, after)]

    def write_diff(self, before: str, after: str, file: IO[bytes]) -> None:
        self.run("-c", "core.bigFileThreshold=8m", "diff-tree", "-p", "-M", before, after, stdout=file)

    @contextmanager
    def private_index(self) -> Iterator[dict[str, str]]:
        """The environment for an index of our own, which does not exist yet."""
        path = self.git_dir / f"charter-index-{os.urandom(6).hex()}"
        try:
            yield {"GIT_INDEX_FILE": str(path)}
        finally:
            path.unlink(missing_ok=True)

    def overlay(self, tree: str, entries: Iterable[tuple[str, str]]) -> str:
        """`tree` with each path set to one side of a `ChangedPath`."""
        if not (lines := "".join(f"{entry}\t{path}\0" for path, entry in entries)):
            return tree
        with self.private_index() as env:
            self.run("read-tree", tree, env=env)
            self.run("update-index", "--add", "--replace", "-z", "--index-info", stdin=os.fsencode(lines), env=env)
            return self.text("write-tree", env=env)

    def merge(self, ours: str, theirs: str) -> tuple[str, tuple[str, ...]]:
        """The merged tree of two commits, and the paths that conflict. Those hold conflict markers."""
        done = self.run("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs, ok=(0, 1))
        if not done.stdout:
            raise GitError(f"git merge-tree failed: {complaint(done)}")
        tree, *conflicts = filter(None, os.fsdecode(done.stdout).split("\0"))
        if done.returncode and not conflicts:  # git names no file for some conflicts between folders
            conflicts = ["."]
        return tree, tuple(map(printable, conflicts))

    def transplant(self, base: str, tree: str, onto: str) -> tuple[str, tuple[str, ...]]:
        """Apply the change from the tree `base` to `tree` to a third tree."""
        if onto == base or tree == base:
            return (tree if onto == base else onto), ()
        root = self.commit(base)
        return self.merge(self.commit(onto, [root]), self.commit(tree, [root]))

    def still_marked(self, tree: str, paths: Sequence[str]) -> tuple[str, ...]:
        """Those of `paths` that have conflict markers, or still have the name that git moved them aside to."""
        if not paths:
            return ()
        pattern = "^(<+|>+) [0-9a-f]{40}"  # of any length, since the attribute `conflict-marker-size` sets that
        found = self.run("--literal-pathspecs", "grep", "-lzE", "--no-color", pattern, tree, "--", *paths, ok=(0, 1))
        marked = [name.partition(":")[2] for name in found.stdout.decode(errors="replace").split("\0")[:-1]]
        aside = [path for path in paths if re.search("~[0-9a-f]{40,}$", path) and self.resolve_path(tree, path)]
        return tuple(dict.fromkeys(marked + aside))

    def resolve_path(self, tree: str, path: str) -> str | None:
        """The object at a path in a tree or commit."""
        return self.run("rev-parse", "--verify", "--quiet", f"{tree}:{path}", ok=None).stdout.decode().strip() or None


def nul_separated(lines: Iterable[str]) -> bytes:
    """The input of a command that is given `-z`."""
    return os.fsencode("".join(f"{line}\0" for line in lines))


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split())[:600]


def open_git(location: Location, env: Mapping[str, str] | None = None) -> Git:
    """The checkout's repository. Outside git, a bare one inside the ledger holds the recorded trees."""
    if location.git_dir:
        return Git(location.git_dir, location.root, env)
    store = location.directory / TREES_REPOSITORY
    if not (store / "HEAD").exists():
        store.mkdir(exist_ok=True)
        Git(store).run("init", "--quiet", "--bare", "--template=")
    return Git(store, location.root, env)
