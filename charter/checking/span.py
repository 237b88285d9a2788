"""Which change is meant: from a merge base to a commit, or to the checkout as it is."""

import os
from contextlib import suppress

from msgspec import Struct

from charter.checking.store import Store
from charter.events.errors import BadInput
from charter.git.repository import Git
from charter.git.snapshots import snapshot

_USUAL_BRANCHES = ("main", "master", "trunk")
_SHALLOW = (
    "This clone is shallow. Run `git fetch --unshallow`, and fetch the base's branch. "
    "In GitHub Actions, give the checkout `fetch-depth: 0`."
)


class Span(Struct, frozen=True):
    base_name: str
    base_commit: str | None  # None before the first commit
    base_tree: str
    tree: str
    commit: str | None  # if one has that very tree
    notes: tuple[str, ...] = ()


def find_span(git: Store, revision: str | None, base: str | None) -> Span:
    tip = _commit(git, revision) if revision else git.resolve("HEAD")
    tree = git.tree_of(tip) if revision and tip else snapshot(git)
    if tip is None:
        note = "There is no commit yet, so every file counts as new."
        return Span("nothing", None, git.empty_tree, tree, None, (note,))
    commit = tip if git.tree_of(tip) == tree else None
    names = [base] if base else _default_bases(git, tip if revision else None)
    if names and (found := _merge_base(git, tip if revision else _once_committed(git, tip, tree), names)):
        return Span(names[0], found, git.tree_of(found), tree, commit)

    problem = f"{revision or 'HEAD'} and {names[0]} share no commit" if names else "There is no default branch"
    if base or commit:  # "no change" would pass every pull request in a CI job that fetched only its last commit
        hint = _SHALLOW if _is_shallow(git) else "Name the base, as in `--base HEAD~1`."
        raise BadInput(f"{problem} here.", hint, code="no_base")
    note = f"{problem} here, so only uncommitted edits count. `--base` names another base."
    return Span("HEAD", tip, git.tree_of(tip), tree, None, (note,))


def _once_committed(git: Store, head: str, tree: str) -> str:
    """A commit with the history that the checkout's next will have. In a merge, that includes what is being merged."""
    with suppress(FileNotFoundError):
        merged = (git.git_dir / "MERGE_HEAD").read_text(encoding="ascii", errors="replace").split()
        return git.commit(tree, [head, *filter(None, map(git.resolve, merged))])
    return head


def _merge_base(git: Git, tip: str, names: list[str]) -> str:
    """With a branch and its remote twin, git answers with the later of the two merge bases."""
    return git.run("merge-base", tip, *(_commit(git, name) for name in names), ok=(0, 1)).stdout.decode().strip()


def _default_bases(git: Git, named: str | None) -> list[str]:
    """The default branch, here and on its remote. On that branch, its upstream, or else HEAD."""
    heads = git.text("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD").splitlines()
    heads.sort(key=lambda line: not line.startswith("refs/remotes/origin/"))
    remotes = [line.split()[-1].removeprefix("refs/remotes/") for line in heads[:1]]
    remotes += [f"origin/{name}" for name in (*_USUAL_BRANCHES, git.setting("init.defaultBranch")) if name]
    for remote in remotes:
        branch = remote.partition("/")[2]
        refs = {f"refs/heads/{branch}": branch, f"refs/remotes/{remote}": remote}
        if not (there := git.objects.ids(refs)):
            continue
        local = f"refs/heads/{branch}"
        if git.is_ancestor(named, local) if named else _current_branch(git) == local:
            upstream = git.run("rev-parse", "--abbrev-ref", f"{branch}@{{upstream}}", ok=None)
            if upstream.returncode == 0:
                return [os.fsdecode(upstream.stdout).strip()]
            return [refs[list(there)[-1]] if named else "HEAD"]
        return [refs[ref] for ref in there]
    return []


def _current_branch(git: Git) -> str:
    return git.run("symbolic-ref", "--quiet", "HEAD", ok=None).stdout.decode(errors="replace").strip()


def _commit(git: Git, name: str) -> str:
    if commit := git.resolve(name):
        return commit
    hint = _SHALLOW if _is_shallow(git) else "Check the name, or fetch it."
    raise BadInput(f"There is no commit {name!r} here.", hint, code="no_commit")


def _is_shallow(git: Git) -> bool:
    return git.text("rev-parse", "--is-shallow-repository") == "true"
