"""Keeping many trees and commits under few refs, since git slows down as refs pile up.

| Ref                                | Holds                                                              |
| ---------------------------------- | ------------------------------------------------------------------ |
| `refs/charter/trees/TREE`          | one tree, from `Git.keep`                                          |
| `refs/charter/trees/archive-TREE`  | a tree whose entries are kept trees, each named by its id          |
| `refs/charter/commits/COMMIT`      | one commit, such as a target's old tip, from `Git.keep_commit`     |
| `refs/charter/commits/archive`     | a commit whose parents are kept. Its message has their refs' names |

An archive is in place before the refs that it replaces are deleted, so a crash between the two loses nothing.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

from charter.events import disk
from charter.git.repository import COMMITS_REF, TREES_REF, Git

Refs = Mapping[str, str]  # the object that each name points to

TREE_ARCHIVE = f"{TREES_REF}/archive-"
COMMIT_ARCHIVE = f"{COMMITS_REF}/archive"
MAX_SINGLE_TREES = 200  # more than this, and a run puts them in an archive
REFS_AT_ONCE = 500  # for one command line, or one transaction


def refs_under(git: Git, *prefixes: str) -> dict[str, str]:
    lines = git.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).splitlines()
    return {name: value for name, _, value in (line.partition(" ") for line in lines)}


def trees_under(git: Git, refs: Refs) -> set[str]:
    """The trees that these refs keep."""
    trees: set[str] = set()
    for name, tree in refs.items():
        trees.update(git.text("ls-tree", "--full-tree", "--object-only", tree).split() if is_archive(name) else [tree])
    return trees


def is_archive(name: str) -> bool:
    return name.startswith(TREE_ARCHIVE)


def archive_new_trees(git: Git) -> None:
    """What a run does as it goes. Earlier archives stay as they are, so this costs the same at any age."""
    with disk.Lock(git.common_dir / "charter-kept.lock"):
        singles = {name: tree for name, tree in refs_under(git, TREES_REF).items() if not is_archive(name)}
        if len(singles) > MAX_SINGLE_TREES:
            _replace(git, singles, set(singles.values()))


def archive_all_trees(git: Git, *, without: Collection[str] = ()) -> None:
    with disk.Lock(git.common_dir / "charter-kept.lock"):
        refs = refs_under(git, TREES_REF)
        _replace(git, refs, trees_under(git, refs).difference(without))


def _replace(git: Git, refs: Refs, trees: Collection[str]) -> None:
    name = None
    if trees:
        archive = git.text("mktree", stdin="".join(f"040000 tree {each}\t{each}\n" for each in trees).encode())
        git.run("update-ref", name := TREE_ARCHIVE + archive, archive)
    delete_refs(git, {old: tree for old, tree in refs.items() if old != name})


def archive_commits(git: Git, refs: Refs) -> None:
    """Keep these refs' commits, and delete the refs."""
    if refs:
        with disk.Lock(git.common_dir / "charter-kept.lock"):
            git.run("update-ref", COMMIT_ARCHIVE, archive_of(git, refs, git.resolve(COMMIT_ARCHIVE)))
        delete_refs(git, refs)


def archive_of(git: Git, refs: Refs, earlier: str | None) -> str:
    """A commit with no files, from which `earlier` and each of these commits can be reached."""
    # git walks history from the newest commit. With today's date, every fetch and push would read all of the parents.
    long_ago = Git(git.git_dir, git.work_tree, {**git.env, "GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z"})
    for some in in_batches(refs):
        parents = dict.fromkeys(filter(None, [earlier, *some.values()]))
        names = "".join(f"\n{commit} {name}" for name, commit in some.items())
        earlier = long_ago.commit(git.text("mktree"), list(parents), f"Keep commits for Charter\n{names}")
    assert earlier
    return earlier


def delete_refs(git: Git, refs: Refs) -> None:
    """Raises if one has moved meanwhile."""
    for some in in_batches(refs):
        lines = "".join(f"delete {name} {value}\n" for name, value in some.items())
        git.run("update-ref", "--no-deref", "--stdin", stdin=os.fsencode(lines))


def in_batches(refs: Refs) -> Iterable[Refs]:
    pairs = iter(refs.items())
    return iter(lambda: dict(islice(pairs, REFS_AT_ONCE)), {})


def loose_bytes(git: Git) -> int:
    """The disk space of the objects that are not packed yet."""
    counts = dict(line.split(": ", 1) for line in git.text("count-objects", "-v").splitlines())
    return int(counts["size"]) * 1024


def pack(git: Git) -> int:
    """Pack the loose objects that a ref reaches, and return the bytes that this freed. It removes no object."""

    def used() -> int:
        return loose_bytes(git) + sum(path.stat().st_size for path in git.common_dir.glob("objects/pack/pack-*"))

    before = used()
    git.run("repack", "-d", "-l", "-q", "--no-write-bitmap-index")
    return max(0, before - used())
