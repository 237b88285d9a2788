"""Edits that could not be recorded stay the agent's, and are recorded once there is room."""

import errno
from contextlib import suppress

import pytest

import charter
from charter.git.objects import GitError
from tests.harness.scripts import landed, run

FULL_FOR_GIT = GitError("git write-tree failed: No space left on device")
FULL_FOR_CHARTER = OSError(errno.ENOSPC, "No space left on device")


def run_on_a_full_disk(repo, error, script, **options):
    def record(*_, **__):
        raise error

    with pytest.MonkeyPatch.context() as patch, suppress(charter.CharterError, OSError):
        patch.setattr("charter.harness.workspace.large_files.keep", record)
        run(repo, script, "next", **options)


@pytest.mark.parametrize("error", [FULL_FOR_GIT, FULL_FOR_CHARTER], ids=["git", "ledger"])
def test_an_edited_test_in_the_checkout_does_not_become_the_base(repo, error):
    repo.commit({"tests/check.sh": "false\n"})
    packet = repo.add(test_command="sh tests/check.sh")
    run_on_a_full_disk(repo, error, "echo true > tests/check.sh", worktree=False)
    assert not repo.events("tree.recorded")
    assert "not recorded yet" in repo.run("claim", "next", status=1).stderr

    run(repo, "touch new", worktree=False)
    assert repo.packet(packet).cause == "protected"


@pytest.mark.parametrize("error", [FULL_FOR_GIT, FULL_FOR_CHARTER], ids=["git", "ledger"])
def test_a_worktrees_edits_reach_the_next_attempt(repo, error):
    repo.add(test_command="true")
    run_on_a_full_disk(repo, error, "touch first", worktree=True)
    assert not repo.events("tree.recorded")

    run(repo, "touch second", worktree=True)
    assert {"first", "second"} <= set(landed(repo))
