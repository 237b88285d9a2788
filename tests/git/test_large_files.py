"""Git LFS, with the real program."""

import subprocess

import pytest

import charter
from charter.git.kept import keep_trees
from charter.git.repository import open_git
from tests.harness.scripts import run
from tests.support import need


def use_large_files(repo, *options):
    need("git-lfs")
    repo.git("lfs", "install", "--local", *options)
    repo.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "old content\n"})


def content(repo, name):
    """What a recorded pointer stands for."""
    pointer = repo.git("show", name) + "\n"
    return subprocess.run(["git", "lfs", "smudge"], input=pointer, cwd=repo.path, capture_output=True, text=True).stdout


@pytest.mark.parametrize("options", [(), ("--skip-smudge",)])
def test_agents_and_checks_see_content_and_a_pointer_lands(repo, options):
    use_large_files(repo, *options)
    packet = repo.add(test_command="grep -x 'OLD CONTENT' new.bin")
    run(repo, "tr a-z A-Z < old.bin > new.bin", worktree=True)
    assert repo.packet(packet).verified
    assert "oid sha256:" in repo.git("show", "charter/landed:new.bin")


@pytest.mark.parametrize("worktree", [False, True])
def test_a_file_that_a_later_attempt_replaced_survives_a_prune(repo, worktree):
    use_large_files(repo)
    packet = repo.add(test_command="grep second new.bin")
    run(repo, "if test -f new.bin; then echo second; else echo first; fi > x; mv x new.bin", worktree=worktree)
    repo.git("lfs", "prune")
    assert "large-files" not in repo.git("for-each-ref")
    first = repo.events("tree.recorded")[0]["tree"]
    assert repo.packet(packet).verified
    assert content(repo, f"{first}:new.bin") == "first\n"
    charter.verify(repo.ledger)


def test_what_a_branch_kept_for_an_earlier_charter_is_kept_without_it(repo):
    use_large_files(repo)
    repo.write({"private.bin": "private\n"})
    pointer = repo.git("hash-object", "-w", "private.bin")
    (repo.path / "private.bin").unlink()
    git = open_git(repo.ledger.location)
    first = git.commit(git.text("mktree", stdin=f"100644 blob {pointer}\t{pointer}\n".encode()))
    repo.git("branch", "charter/large-files", git.commit(git.text("mktree"), [first]))

    keep_trees(git, git.tree_of("HEAD"))
    repo.git("gc", "--prune=now"), repo.git("lfs", "prune")

    assert "large-files" not in repo.git("for-each-ref") and content(repo, pointer) == "private\n"
