import pytest

from tests.clients.offline import CLIENTS, Offline


@pytest.fixture(params=CLIENTS)
def client(request):
    """Each client in turn, unless a test's own parameter names some."""
    return request.param


@pytest.fixture
def project(client):
    with Offline(client) as project:
        yield project
