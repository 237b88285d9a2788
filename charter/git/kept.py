"""Keeping recorded trees and old commits from `git gc`.

A tree may hold the user's untracked files or a secret that was held back, so no ref names it, and no push can send it.
git also keeps what the index of any worktree names. So Charter has one locked worktree with no files, inside the git
directory, and the cache of trees in its index lists every recorded tree. Its HEAD holds the pointers of `large_files`.

| Ref                            | Holds                                                              |
| ------------------------------ | ------------------------------------------------------------------ |
| `refs/charter/commits/COMMIT`  | one commit, such as a target's old tip, from `Git.keep_commit`     |
| `refs/charter/commits/archive` | a commit whose parents are kept. Its message has their refs' names |

Whatever replaces a ref is in place before the ref is deleted, so a crash between the two loses nothing.
"""

import hashlib
import os
import re
import struct
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from charter.events import disk
from charter.git.objects import GitError
from charter.git.repository import COMMITS_REF, Git

Refs = Mapping[str, str]  # the object that each name points to

WORKTREE = "charter-kept"
TREES_REF = "refs/charter/trees"  # where a bundle has trees, as did the repositories of Charter 0.1
COMMIT_ARCHIVE = f"{COMMITS_REF}/archive"
REFS_AT_ONCE = 500  # for one command line, or one transaction

_OLD_LARGE_FILES_REF = "refs/heads/charter/large-files"
_LISTED_TREE = re.compile(rb"([0-9a-f]{64}|[0-9a-f]{40})\x000 0\n")


def keep_trees(git: Git, *trees: str) -> None:
    listed = _read_index(git)
    if not (new := {tree for tree in trees if tree.encode() + b"\0" not in listed}):
        return
    if absent := new - git.objects.ids(new).keys():  # one that is listed and absent would stop every `git gc`
        raise GitError(f"The tree {min(absent)} is not in this repository.")
    with _lock(git):
        _write_index(git, _listed_trees(git) | new)
    if not listed:
        move_out_of_refs(git)


def kept_trees(git: Git) -> set[str]:
    return _listed_trees(git) | trees_under(git, refs_under(git, TREES_REF))


def drop_trees(git: Git, trees: Collection[str]) -> None:
    move_out_of_refs(git)
    if trees:
        with _lock(git):
            _write_index(git, _listed_trees(git).difference(trees))


def keep_pointers(git: Git, pointers: Collection[str]) -> None:
    """`git lfs prune` spares the content of what any worktree has at its HEAD."""
    with _lock(git):
        own = _worktree(git)
        known = set(own.text("ls-tree", "--object-only", "HEAD").split())
        if not known.issuperset(pointers):
            _set_head(own, known.union(pointers))


def move_out_of_refs(git: Git) -> bool:
    """Take over the trees and pointers that refs keep, and delete those refs. Says whether there were any."""
    if not (refs := refs_under(git, TREES_REF, _OLD_LARGE_FILES_REF)):
        return False
    if _OLD_LARGE_FILES_REF in refs:
        blobs = ("--objects", "--no-object-names", "--filter=object:type=blob", "--filter-provided-objects")
        keep_pointers(git, git.text("rev-list", *blobs, _OLD_LARGE_FILES_REF).split())
    with _lock(git):
        if trees := trees_under(git, refs_under(git, TREES_REF)):
            _write_index(git, _listed_trees(git) | trees)
        delete_refs(git, dict(refs.items() & refs_under(git, TREES_REF, _OLD_LARGE_FILES_REF).items()))
    return True


def trees_under(git: Git, refs: Refs) -> set[str]:
    """The trees that these refs keep. An archive is a tree whose entries are trees."""
    trees: set[str] = set()
    for name, tree in refs.items():
        is_archive = name.startswith(f"{TREES_REF}/archive-")
        trees.update(git.text("ls-tree", "--full-tree", "--object-only", tree).split() if is_archive else [tree])
    return trees


def _lock(git: Git) -> disk.Lock:
    return disk.Lock(git.common_dir / "charter-kept.lock")


def _home(git: Git) -> Path:
    return git.common_dir / "worktrees" / WORKTREE


def _worktree(git: Git) -> Git:
    """As gitrepository-layout(5) describes one. git sees it once it has `gitdir`, which follows a moved repository."""
    home, folder = _home(git), git.common_dir / WORKTREE
    own, link = Git(home, folder, git.env), os.fsencode(f"{folder / '.git'}\n")
    with suppress(FileNotFoundError):
        if (home / "gitdir").read_bytes() == link:
            return own
    (home / "reftable").mkdir(parents=True, exist_ok=True)  # where a repository of that format has a worktree's HEAD
    folder.mkdir(exist_ok=True)
    (home / "locked").write_text("It keeps the trees that Charter recorded from `git gc`.\n")
    (home / "commondir").write_text("../..\n")
    (folder / ".git").write_text(f"gitdir: ../worktrees/{WORKTREE}\n")
    if not (home / "gitdir").exists():
        (home / "HEAD").write_text("ref: refs/heads/charter/none\n")
        _set_head(own, ())
    disk.write_file(home / "gitdir", [link])
    return own


def _set_head(own: Git, pointers: Collection[str]) -> None:
    tree = own.text("mktree", stdin="".join(f"100644 blob {each}\t{each}\n" for each in pointers).encode())
    own.run("update-ref", "--no-deref", "HEAD", _old_commit(own, tree, (), "Keep recorded files for Charter"))


def _read_index(git: Git) -> bytes:
    try:
        return (_home(git) / "index").read_bytes()
    except FileNotFoundError:
        return b""


def _listed_trees(git: Git) -> set[str]:
    return {name.decode() for name in _LISTED_TREE.findall(_read_index(git))}


def _write_index(git: Git, trees: Collection[str]) -> None:
    """As gitformat-index(5) has it: a cached tree whose root is not valid, and whose folders are these trees.

    git passes over an index with no entry, so it has one submodule, whose object git never looks for.
    """
    index = _worktree(git).index
    if not trees:
        index.unlink(missing_ok=True)
        return
    some_id = bytes.fromhex(min(trees))
    entry = struct.pack(">24xI12x", 0o160000) + some_id + struct.pack(">H", 4) + b"kept"
    folders = b"".join(b"%b\x000 0\n%b" % (tree.encode(), bytes.fromhex(tree)) for tree in sorted(trees))
    cache = b"\0-1 %d\n%b" % (len(trees), folders)
    parts = (
        b"DIRC",
        struct.pack(">II", 2, 1),
        entry,
        bytes(8 - len(entry) % 8),
        b"TREE",
        struct.pack(">I", len(cache)),
    )
    content = b"".join([*parts, cache])
    disk.write_file(index, [content, hashlib.new("sha1" if len(some_id) == 20 else "sha256", content).digest()])


def refs_under(git: Git, *prefixes: str) -> dict[str, str]:
    lines = git.text("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).splitlines()
    return {name: value for name, _, value in (line.partition(" ") for line in lines)}


def archive_commits(git: Git, refs: Refs) -> None:
    """Keep these refs' commits under one, since git slows down as refs pile up, and delete the refs."""
    if refs:
        with _lock(git):
            git.run("update-ref", COMMIT_ARCHIVE, archive_of(git, refs, git.resolve(COMMIT_ARCHIVE)))
        delete_refs(git, refs)


def archive_of(git: Git, refs: Refs, earlier: str | None) -> str:
    """A commit with no files, from which `earlier` and each of these commits can be reached."""
    for some in in_batches(refs):
        parents = dict.fromkeys(filter(None, [earlier, *some.values()]))
        names = "".join(f"\n{commit} {name}" for name, commit in some.items())
        earlier = _old_commit(git, git.text("mktree"), list(parents), f"Keep commits for Charter\n{names}")
    assert earlier
    return earlier


def _old_commit(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    """git walks history from the newest commit. With today's date, every fetch and push would read all its parents."""
    return git.commit(tree, parents, message, {"GIT_COMMITTER_DATE": "2000-01-01T00:00:00Z"})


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
