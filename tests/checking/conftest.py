import pytest

from tests.checking.projects import GREEN, Project


@pytest.fixture
def project(tmp_path):
    """A repository that has never seen Charter, on its branch main."""
    return Project.holding(tmp_path / "project", GREEN)


@pytest.fixture
def plain(tmp_path):
    """The same with a check that costs no Python: `value` must say good."""
    settings = '[[checks]]\ncommand = "grep -qx good value"\n[sandbox]\nmode = "off"\n'
    return Project.holding(tmp_path / "project", {"value": "good\n", "charter.toml": settings})
