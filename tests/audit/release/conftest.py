import pytest

from tests.audit.release.building import Release
from tests.support import Repo


@pytest.fixture(scope="session")
def built(tmp_path_factory, ann, bob):
    """Made once, since it runs the real harness. A test that changes it takes `release`, a copy."""
    release = Release.build(Repo.create(tmp_path_factory.mktemp("release") / "repo"), ann, bob)
    release.repo.close()
    return release


@pytest.fixture(scope="session")
def noted(built, tmp_path_factory):
    """A fresh clone, with the notes and no ledger. Tests only read it."""
    folder = tmp_path_factory.mktemp("noted")
    origin, clone = built.copy(folder / "origin"), Repo(folder / "clone")
    origin.audit(write_notes=True, sign_with=built.ann[0])
    origin.repo.git("clone", "-q", "--no-local", "--single-branch", ".", clone.path)
    clone.git("fetch", "-q", "origin", "refs/notes/charter:refs/notes/charter")
    return clone


@pytest.fixture
def release(built, tmp_path):
    copy = built.copy(tmp_path / "copy")
    yield copy
    copy.repo.close()
