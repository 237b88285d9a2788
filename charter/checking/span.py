"""Which change is meant: from a merge base to a commit, or to the checkout as it is."""

from msgspec import Struct

from charter.checking.store import Store
from charter.events.errors import BadInput
from charter.git.repository import Git, resolved
from charter.git.snapshots import snapshot

_USUAL_BRANCHES = ("main", "master", "trunk")
_FETCH_ALL = "Run `git fetch --unshallow`. In GitHub Actions, give the checkout `fetch-depth: 0`."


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
    commit, notes = tip if git.tree_of(tip) == tree else None, []
    names = [base] if base else _default_bases(git, tip if revision else None)
    if not names:
        if commit:  # "no change" would pass every pull request in a CI job that fetched only its last commit
            hint = _FETCH_ALL if _is_shallow(git) else "Name the base, as in `--base HEAD~1`."
            raise BadInput("There is no default branch here to compare with.", hint, code="no_base")
        names = ["HEAD"]
        notes.append("There is no default branch, so only uncommitted edits count. `--base` names another base.")
    # With a branch and its remote twin, git answers with the later of the two merge bases.
    found = git.run("merge-base", tip, *(_commit(git, name) for name in names), ok=(0, 1)).stdout.decode().strip()
    if not found:
        shallow = " in this shallow clone" if _is_shallow(git) else ""
        hint = _FETCH_ALL if shallow else "Name another base with `--base`."
        raise BadInput(f"{revision or 'HEAD'} and {names[0]} share no commit{shallow}.", hint, code="no_base")
    return Span(names[0], found, git.tree_of(found), tree, commit, tuple(notes))


def _default_bases(git: Git, named: str | None) -> list[str]:
    """The default branch, here and on its remote. On that branch, its upstream, or else HEAD."""
    heads = git.text("for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD").splitlines()
    heads.sort(key=lambda line: not line.startswith("refs/remotes/origin/"))
    remotes = [line.split()[-1].removeprefix("refs/remotes/") for line in heads[:1]]
    remotes += [f"origin/{name}" for name in (*_USUAL_BRANCHES, git.setting("init.defaultBranch")) if name]
    for remote in remotes:
        branch = remote.partition("/")[2]
        refs = {f"refs/heads/{branch}": branch, f"refs/remotes/{remote}": remote}
        if not (there := resolved(git, refs)):
            continue
        local = f"refs/heads/{branch}"
        if git.is_ancestor(named, local) if named else _current_branch(git) == local:
            upstream = git.run("rev-parse", "--abbrev-ref", f"{branch}@{{upstream}}", ok=None)
            return [upstream.stdout.decode().strip() if upstream.returncode == 0 else branch if named else "HEAD"]
        return [refs[ref] for ref in there]
    return []


def _current_branch(git: Git) -> str:
    return git.run("symbolic-ref", "--quiet", "HEAD", ok=None).stdout.decode(errors="replace").strip()


def _commit(git: Git, name: str) -> str:
    if commit := git.resolve(name):
        return commit
    hint = f"This clone is shallow. {_FETCH_ALL}" if _is_shallow(git) else "Check the name, or fetch it."
    raise BadInput(f"There is no commit {name!r} here.", hint, code="no_commit")


def _is_shallow(git: Git) -> bool:
    return git.text("rev-parse", "--is-shallow-repository") == "true"
