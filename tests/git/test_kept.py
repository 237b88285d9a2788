"""Recorded trees outlive git's own clearing up, and leave with no push."""

import pytest

from charter.git import kept
from charter.git.objects import GitError
from charter.git.repository import open_git
from charter.git.snapshots import snapshot
from tests.support import Repo


def private_tree(repo, name):
    repo.write({f"folder/{name}": name})
    tree = snapshot(open_git(repo.ledger.location))
    (repo.path / "folder" / name).unlink()
    return tree


def clear_up(repo):
    repo.git("worktree", "prune", "--expire=now")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--aggressive", "--prune=now")
    repo.git("fsck", "--strict")


def assert_kept_and_never_pushed(repo, tmp_path):
    git = open_git(repo.ledger.location)
    first, second, dropped = (private_tree(repo, f"private-{number}") for number in range(3))
    kept.keep_trees(git, first), kept.keep_trees(git, second, dropped, first)
    kept.drop_trees(git, [dropped])
    repo.git("-C", git.common_dir / kept.WORKTREE, "status")  # as an editor that lists worktrees would
    clear_up(repo)
    assert kept.kept_trees(git) == {first, second} and not git.has_trees(dropped)
    assert [repo.git("show", f"{first}:folder/private-0"), repo.git("show", f"{second}:folder/private-1")]
    repo.git("init", "--bare", f"--object-format={repo.git('rev-parse', '--show-object-format')}", tmp_path / "remote")
    repo.git("push", "--mirror", tmp_path / "remote")
    assert "private" not in Repo(tmp_path / "remote").git("rev-list", "--all", "--objects")
    assert "private" not in repo.git("rev-list", "--all", "--objects")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_snapshot_is_kept_and_never_pushed(tmp_path, monkeypatch, object_format):
    monkeypatch.setenv("GIT_DEFAULT_HASH", object_format)
    repo = Repo.create(tmp_path / "repo")
    assert_kept_and_never_pushed(repo, tmp_path)
    repo.close()


def test_the_refs_of_an_earlier_charter_go_at_the_first_write(repo):
    git = open_git(repo.ledger.location)
    single, archived, new = (private_tree(repo, name) for name in "abc")
    archive = git.text("mktree", stdin=f"040000 tree {archived}\t{archived}\n".encode())
    repo.git("update-ref", f"refs/charter/trees/{single}", single)
    repo.git("update-ref", f"refs/charter/trees/archive-{archive}", archive)
    assert kept.kept_trees(git) == {single, archived}

    kept.keep_trees(git, new)
    clear_up(repo)

    assert repo.git("for-each-ref", "refs/charter") == "" and git.has_trees(single, archived, new)


def test_trees_stay_kept_in_a_repository_that_was_moved(repo, tmp_path):
    kept.keep_trees(open_git(repo.ledger.location), first := private_tree(repo, "a"))
    repo.close()
    repo.path = repo.path.rename(tmp_path / "moved")
    clear_up(repo)
    kept.keep_trees(git := open_git(repo.ledger.location), private_tree(repo, "b"))
    assert git.has_trees(first) and str(repo.path / ".git" / kept.WORKTREE) in repo.git("worktree", "list")


def test_an_absent_tree_is_refused_since_it_would_stop_gits_gc(repo):
    with pytest.raises(GitError, match="not in this repository"):
        kept.keep_trees(open_git(repo.ledger.location), "1" * 40)
