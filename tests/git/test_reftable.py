"""Repositories that keep their refs in the reftable format, which needs git 2.45."""

import os
from pathlib import Path
from threading import Timer

import pytest

from charter.git.repository import open_git
from tests.git.test_kept import assert_kept_and_never_pushed
from tests.harness.scripts import run, settings
from tests.support import Repo, missing

NEW_GIT = Path(__file__).parents[2] / ".clients/git/bin"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    if not NEW_GIT.exists():
        missing("a new git is not installed: run `.ci/frameworks`")
    monkeypatch.setenv("PATH", f"{NEW_GIT}:{os.environ['PATH']}")
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    repo = Repo.create(tmp_path / "repo")
    monkeypatch.delenv("GIT_DEFAULT_REF_FORMAT")
    yield repo
    repo.close()


def test_work_lands_and_is_published(repo):
    repo.commit(settings(publish="git show $CHARTER_BRANCH:$CHARTER_PACKET_ID"))
    packets = [
        repo.add(test_command="git show main:README.md", expected_output={"type": kind}) for kind in ("files", "pr")
    ]
    run(repo, "touch $CHARTER_PACKET_ID; git add -A; git commit -m Mine", jobs=2)
    assert [repo.packet(each).verified for each in packets] == [True, True]


def test_charter_waits_for_the_lock_longer_than_git_would(repo):
    commit, lock = repo.git("rev-parse", "HEAD"), repo.path / ".git/reftable/tables.list.lock"
    lock.touch()
    Timer(0.3, lock.unlink).start()
    open_git(repo.ledger.location).keep_commit(commit)
    assert repo.git("rev-parse", f"refs/charter/commits/{commit}") == commit


def test_a_snapshot_is_kept_and_never_pushed(repo, tmp_path):
    assert_kept_and_never_pushed(repo, tmp_path)
