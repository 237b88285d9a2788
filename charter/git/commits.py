"""Reading history as it is stored, whatever the user's settings and replacement refs say."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import Struct

from charter.diffs import unquoted
from charter.events.errors import BadInput
from charter.git.repository import Git

_MARKS = re.compile(r"^\s*Charter-Request: (\S+)\n\s*Charter-Ledger: (.+)$", re.MULTILINE)
_REPLACES = re.compile(r"^Charter-Replaces: ([0-9a-f]{40,64})$", re.MULTILINE)


class Commit(Struct, kw_only=True, frozen=True, gc=False):
    id: str
    tree: str
    parents: tuple[str, ...]
    author: str
    committer: str  # the address
    committed: int  # in seconds since 1970, by its committer's own word
    message: str

    @property
    def subject(self) -> str:
        return self.message.lstrip().partition("\n")[0]

    @property
    def label(self) -> str:
        return f"{self.id[:7]} {self.subject}"

    @property
    def marks(self) -> set[tuple[str, str]]:
        """The request and ledger position, which tell one landing from every other. A rebase or a squash keeps them."""
        return set(_MARKS.findall(self.message))

    @property
    def is_landing(self) -> bool:
        """It is the commit of a packet's work, or of its revert."""
        return "\nCharter-Packet: " in self.message

    @property
    def ends_repair(self) -> bool:
        """It is the merge that says: the commit before me holds a base's changes beside its own."""
        return "\nCharter-Repair: " in self.message

    @property
    def is_charters(self) -> bool:
        """It is a landing, or a merge by which a target took in a base."""
        is_merge = len(self.parents) > 1 and re.fullmatch(r"Merge [0-9a-f]{12} into \S+", self.subject)
        return self.is_landing or bool(is_merge or self.replaces)

    @property
    def replaces(self) -> list[str]:
        """Those of its parents that a base rewrote. Their changes no longer count."""
        return [name for name in _REPLACES.findall(self.message) if name in self.parents]


class Range(Struct, frozen=True):
    """What `end` has and `start` lacks, parents first. With no start, all of its history."""

    start: str | None
    end: str
    commits: list[Commit]


@contextmanager
def scratch_view(repository: Path) -> Iterator[Git]:
    """The repository with no checkout. What trial merges write is thrown away, so it may be read-only."""
    with TemporaryDirectory(prefix="charter-objects-") as scratch:
        (Path(scratch) / "info").mkdir()
        (Path(scratch) / "info" / "alternates").write_bytes(os.fsencode(Git(repository).common_dir / "objects"))
        variables = {
            "GIT_OBJECT_DIRECTORY": scratch,
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_GRAFT_FILE": f"{scratch}/none",
        }
        git = Git(repository, env=variables)
        git.settings = ("core.fsync=none", f"core.attributesFile={os.devnull}", "merge.renormalize=false")
        yield git


def read_range(git: Git, revisions: str) -> Range:
    first, dots, last = revisions.strip().partition("..")
    if last.startswith(".") or not (first or last):
        raise BadInput(f"{revisions!r} is not a range of commits.", "As in: charter audit v1.0..v1.1")
    start = _commit_named(git, first or "HEAD") if dots else None
    end = _commit_named(git, (last or "HEAD") if dots else first)
    commits = commits_between(git, [start] if start else [], [end])
    if not commits and start != end:
        raise BadInput(f"{revisions} has no commits, since its end comes before its start.", "Put the older one first.")
    shallow = git.common_dir / "shallow"
    if shallow.exists() and not set(shallow.read_text().split()).isdisjoint(each.id for each in commits):
        raise BadInput(f"This clone is shallow, and lacks part of {revisions}.", "Run `git fetch --unshallow`.")
    return Range(start, end, commits)


def commits_between(git: Git, starts: Sequence[str], ends: Sequence[str]) -> list[Commit]:
    """What `ends` have and `starts` lack, parents first."""
    ids = git.text("rev-list", "--topo-order", "--reverse", *ends, "--not", *starts, "--").split()
    return read_commits(git, ids) if ids else []


def read_commits(git: Git, ids: Sequence[str]) -> list[Commit]:
    return [_parsed(name, text.decode(errors="replace")) for name, text in git.objects.contents(ids).items()]


def trees_of(git: Git, commits: Sequence[str]) -> dict[str, str]:
    """The tree of each of these commits that the repository has."""
    found = git.objects.ids(f"{commit}^{{tree}}" for commit in commits)
    return {name.removesuffix("^{tree}"): tree for name, tree in found.items()}


def merged_by_git(git: Git, parents: Sequence[str]) -> str:
    """The tree that git makes of these parents unaided. Where they conflict, it has markers."""
    ours = parents[0]
    for theirs in parents[1:]:
        merge = ("merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories", ours, theirs)
        tree = git.run(*merge, ok=(0, 1)).stdout.split()[0].decode()
        if theirs != parents[-1]:
            ours = git.commit(tree, [ours, theirs])
    return tree


def _commit_named(git: Git, name: str) -> str:
    if not (commit := git.resolve(name)):
        raise BadInput(f"There is no commit {name!r} in this repository.", "Check the name, or run `git fetch --tags`.")
    return commit


def _parsed(name: str, text: str) -> Commit:
    head, _, message = text.partition("\n\n")
    fields = [line.partition(" ")[::2] for line in head.split("\n")]
    first = dict(reversed(fields))
    seconds = first.get("committer", "").rpartition("> ")[2].partition(" ")[0]
    parents = []
    for field, value in fields[1:]:  # git takes only those that directly follow the tree
        if field != "parent":
            break
        parents.append(value)
    return Commit(
        id=name,
        tree=first["tree"],
        parents=tuple(parents),
        author=first.get("author", "").rsplit(" ", 2)[0],
        committer=first.get("committer", "").partition("<")[2].partition(">")[0],
        committed=int(seconds) if seconds.isdecimal() else 0,
        message=message,
    )


class Blamed(NamedTuple):
    """Where that commit has the line. `offset` counts lines from 0."""

    commit: str
    path: bytes
    offset: int


def blame_lines(git: Git, path: str, first: int, last: int) -> dict[int, Blamed]:
    """The commit that last changed each committed line, by its number. `blame.ignoreRevsFile` hides none."""
    options = ("--line-porcelain", "--no-ignore-revs-file", "--no-textconv", f"-L{first},{last}")
    done = git.run("blame", *options, "--", path, ok=None)
    found: dict[int, Blamed] = {}
    heading: list[str] = []
    for line in done.stdout.split(b"\n") if done.returncode == 0 else ():  # it fails on an untracked file
        if not heading:
            heading = line.decode().split()
        elif line.startswith(b"filename ") and heading[0].strip("0"):
            commit, original, final = heading[:3]
            found[int(final)] = Blamed(commit, unquoted(line.removeprefix(b"filename ")), int(original) - 1)
        elif line.startswith(b"\t"):  # the line's own text ends its entry
            heading = []
    return found


def read_notes(git: Git, ref: str, commits: Iterable[str]) -> dict[str, bytes]:
    """The note of each of these commits that has one."""
    listed = (line.split() for line in git.text("notes", f"--ref={ref}", "list").splitlines())
    blob_of = {commit: blob for blob, commit in listed}
    wanted = {commit: blob_of[commit] for commit in commits if commit in blob_of}
    texts = git.objects.contents(wanted.values())
    return {commit: texts[blob] for commit, blob in wanted.items()}


def write_notes(git: Git, ref: str, parent: str | None, notes: Mapping[str, bytes], message: str) -> None:
    """One commit on `parent`. git refuses it if the ref has moved on from there."""

    def data(content: bytes) -> bytes:
        return b"data %d\n%b\n" % (len(content), content)

    stream = [f"commit {ref}\ncommitter Charter <charter@localhost> now\n".encode(), data(message.encode())]
    if parent:
        stream.append(f"from {parent}\n".encode())
    stream += [f"N inline {commit}\n".encode() + data(note) for commit, note in notes.items()]
    git.run("fast-import", "--quiet", "--done", "--date-format=now", stdin=b"".join([*stream, b"done\n"]))
