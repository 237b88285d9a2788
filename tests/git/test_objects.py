"""One process answers every question about objects, however the repository changes meanwhile."""

import psutil
import pytest

from charter.git.objects import GitError
from charter.git.repository import Git


@pytest.fixture
def git(repo):
    return Git(repo.path / ".git", repo.path)


@pytest.mark.parametrize("upkeep", [("status",), ("pack-refs", "--all"), ("gc", "-q", "--prune=now")])
def test_it_sees_a_branch_move_and_go(repo, git, upkeep):
    for number in range(3):
        repo.commit({"file": f"{number}\n"})
        repo.git("branch", "--force", "other")
        repo.git(*upkeep)
        assert git.resolve("other") == repo.git("rev-parse", "HEAD")
        assert git.objects.read("other:file") == b"%d\n" % number
    repo.git("branch", "-D", "other")
    assert git.resolve("other") is None


@pytest.mark.parametrize("name", ["absent", "", "a 12", "main\ninfo main", "main\0", "@{upstream}", "main@{99}", "-h"])
def test_a_name_of_nothing_spoils_no_later_answer(repo, git, name):
    assert git.resolve(name) is None
    assert git.resolve("main") == repo.git("rev-parse", "main")


def test_a_missing_or_damaged_object_is_an_error(repo, git):
    blob = repo.git("rev-parse", "HEAD:README.md")
    path = repo.path / ".git/objects" / blob[:2] / blob[2:]
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[:-8])
    for name in ("0" * 39 + "1", blob):
        with pytest.raises(GitError):
            git.objects.read(name)


def test_its_process_ends_with_it(repo):
    before, git = set(psutil.Process().children()), Git(repo.path / ".git")
    assert "README.md" in git.changed_paths(git.tree_of("HEAD"), git.text("mktree"))
    [process] = set(psutil.Process().children()) - before
    del git
    assert not process.is_running()
