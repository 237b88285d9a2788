import pytest

from charter.cli.app import run
from tests.audit.scenes import make_key


@pytest.fixture(scope="session")
def ann(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys"), "ann")


@pytest.fixture(scope="session")
def bob(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys"), "bob")


@pytest.fixture
def cli(repo, capfd, monkeypatch):
    """Run a command in this process, in `repo` unless told otherwise, and return all that it printed."""

    def call(*args, status=0, cwd=None):
        monkeypatch.chdir(cwd or repo.path)
        capfd.readouterr()
        found = run(list(map(str, args)))
        out, err = capfd.readouterr()
        assert found == status, out + err
        return out if "--json" in args else out + err

    return call
