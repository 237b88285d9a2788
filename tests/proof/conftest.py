import pytest

import charter
import charter.rules.lifecycle


@pytest.fixture
def repo(repo):
    """Whatever a test does, the ledger that it leaves must pass an audit."""
    yield repo
    charter.verify(repo.ledger)


@pytest.fixture
def one_attempt(monkeypatch):
    """A scripted agent would only do the same again."""
    monkeypatch.setitem(charter.rules.lifecycle.MAX_ATTEMPTS, "simple", 1)
