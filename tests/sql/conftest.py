import subprocess

import pytest

from charter.analysis import cache
from charter.cli.app import run
from charter.events import log
from tests.sql.known import tell as tell_known
from tests.sql.story import tell
from tests.support import Repo


@pytest.fixture(scope="session")
def story(tmp_path_factory, private_environment):
    """The repository of tests/sql/story.py. Tests only read it."""
    repo = Repo.create(tmp_path_factory.mktemp("story") / "repo")
    tell(repo.ledger)
    yield repo
    repo.close()


@pytest.fixture(scope="session")
def known(tmp_path_factory, private_environment):
    """The same for tests/sql/known.py."""
    repo = Repo.create(tmp_path_factory.mktemp("known") / "repo")
    tell_known(repo.ledger)
    yield repo
    repo.close()


@pytest.fixture
def cli(story, monkeypatch, capsys):
    """Runs `charter` in this process, on the story unless told another repository."""

    def call(*args, status=0, repo=story):
        monkeypatch.chdir(repo.path)
        found = run([str(arg) for arg in args])
        stdout, stderr = capsys.readouterr()
        assert found == status, stdout + stderr
        return subprocess.CompletedProcess(args, found, stdout, stderr)

    return call


@pytest.fixture
def small_segments(monkeypatch):
    """So that a short log has closed segments, parts of the open one, and a tail."""
    monkeypatch.setattr(log, "SEGMENT_BYTES", 60_000)
    monkeypatch.setattr(cache, "TAIL_BYTES", 5_000)
