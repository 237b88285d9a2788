import os

import pytest

from tests.audit import conftest
from tests.postgres.hosts import Team
from tests.postgres.servers import Proxy, Server, programs
from tests.support import missing


@pytest.fixture(scope="session")
def server():
    """One for all tests, each with a ledger of its own. A test that stops it starts it again."""
    if programs() is None:
        missing("PostgreSQL's server is not installed")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PG")]:
            patch.delenv(name)
        patch.setenv("PGPASSFILE", "/nonexistent/pgpass")
        with Server(fsync="off") as server:
            yield server


cli = conftest.cli


@pytest.fixture
def url(server):
    return server.new_ledger()


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        yield proxy


@pytest.fixture
def team(tmp_path, url):
    with Team(tmp_path, url) as team:
        yield team
