import pytest

import charter


@pytest.fixture
def repo(repo):
    """Whatever a test does, the ledger that it leaves must pass an audit."""
    yield repo
    charter.verify(repo.ledger)
