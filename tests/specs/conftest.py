import pytest

from tests.specs.support import AUTH, BILLING
from tests.support import Repo


@pytest.fixture
def project(tmp_path):
    """A ledger with no git and no spec, for tests that run no packet."""
    project = Repo.create(tmp_path / "project", git=False)
    yield project
    project.close()


@pytest.fixture
def shop(repo):
    """A repository with two documents that were never synced."""
    repo.write({"spec/auth.md": AUTH, "spec/billing.md": BILLING})
    return repo
