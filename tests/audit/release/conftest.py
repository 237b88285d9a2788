import shutil

import pytest

from tests.audit.release.building import Release
from tests.support import Repo


@pytest.fixture(scope="session")
def built(tmp_path_factory, ann, bob):
    """Made once, since it runs the real harness. A test that changes it takes `release`, a copy."""
    release = Release.build(Repo.create(tmp_path_factory.mktemp("release") / "repo"), ann, bob)
    release.repo.close()
    return release


@pytest.fixture
def release(built, tmp_path):
    shutil.copytree(built.repo.path, tmp_path / "copy", symlinks=True)
    copy = Release(Repo(tmp_path / "copy"), built.ann, built.packets, built.commits)
    yield copy
    copy.repo.close()
