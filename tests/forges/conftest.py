from contextlib import closing

import pytest

from charter.forges.registry import open_forge
from charter.ledger.config import ForgeSettings
from tests.forges.gitea_server import GiteaSite, running_gitea
from tests.forges.github_mock import GitHubSite
from tests.forges.openapi import Description


@pytest.fixture(autouse=True)
def no_token_of_the_user(monkeypatch):
    for name in ("GH_TOKEN", "GITHUB_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(scope="package")
def gitea_server():
    with running_gitea() as server:
        yield server


@pytest.fixture(scope="package")
def description():
    return Description()


@pytest.fixture(scope="package")
def shared_gitea(gitea_server):
    """One repository for all tests that open no pull request."""
    return GiteaSite(gitea_server)


@pytest.fixture
def gitea(gitea_server, monkeypatch):
    site = GiteaSite(gitea_server)
    monkeypatch.setenv("GITEA_TOKEN", site.token)
    return site


@pytest.fixture
def github(description, tmp_path, monkeypatch):
    site = GitHubSite(description, tmp_path / "github")
    monkeypatch.setenv("GITHUB_TOKEN", site.token)
    yield site
    site.stop()
    assert site.violations == []


@pytest.fixture
def site(github):
    """A module that is about both forges overrides this."""
    return github


@pytest.fixture
def forge(site):
    with closing(open_forge(ForgeSettings(**site.settings), site.remote_url)) as forge:
        yield forge
