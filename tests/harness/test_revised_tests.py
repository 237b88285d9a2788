"""A revision may change the tests that its own thread added, and no others."""

import pytest

import charter
from tests.harness.scripts import run
from tests.support import UNITTEST

START = "import unittest\n\nfrom app import *\n\n\nclass App(unittest.TestCase):\n"
OLD = START + "    def test_old(self):\n        assert OLD == {}\n"
NEW = "\n    def test_new(self):\n        assert NEW == {}\n"


def work(repo, tmp_path, files):
    """Runs an agent that writes these files."""
    folder = tmp_path / f"files-{len(repo.events())}"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    run(repo, f"cp {folder}/* .", worktree=True)


@pytest.fixture
def first(repo):
    repo.commit({"app.py": "OLD = 1\nNEW = 0\n", "test_app.py": OLD.format(1)})
    return repo.add(test_command=UNITTEST, complexity="simple")


def test_it_may_rewrite_its_threads_tests_but_no_older_one_beside_them(repo, tmp_path, first):
    def version(old, new):
        return {
            "app.py": f"OLD = {old}\nNEW = {new}\n",
            "test_app.py": OLD.format(old) + NEW.format(new),
            "test_own.py": START + NEW.format(new),
        }

    work(repo, tmp_path, version(1, 1))
    honest = charter.revise(repo.ledger, first, note="Make it 2")
    work(repo, tmp_path, version(1, 2))
    assert repo.packet(honest).verified
    assert repo.packet(honest).proof == "own_test"

    cheating = charter.revise(repo.ledger, honest, note="Make it 3")
    work(repo, tmp_path, version(3, 3))
    assert repo.packet(cheating).cause == "protected"
    assert repo.packet(cheating).result.held_tests == ("test_app.py::App.test_old",)


def test_it_may_remove_its_threads_test(repo, tmp_path, first):
    work(repo, tmp_path, {"app.py": "OLD = 1\nNEW = 1\n", "test_app.py": OLD.format(1) + NEW.format(1)})
    revision = charter.revise(repo.ledger, first, note="Undo it")

    work(repo, tmp_path, {"app.py": "OLD = 1\nNEW = 0\n", "test_app.py": OLD.format(1)})

    assert repo.packet(revision).verified


def test_a_hidden_test_is_not_the_threads_own(repo, tmp_path, first):
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    (hidden / "test_hidden.py").write_text(START + NEW.format(1))
    charter.edit(repo.ledger, first, hidden=hidden)
    work(repo, tmp_path, {"app.py": "OLD = 1\nNEW = 1\n"})
    revision = charter.revise(repo.ledger, first, note="Make it 2")

    work(repo, tmp_path, {"app.py": "OLD = 1\nNEW = 2\n", "test_hidden.py": START + NEW.format(2)})

    assert repo.packet(revision).cause == "protected"


def test_a_threads_test_that_has_turned_red_is_still_its_own(repo, tmp_path, first):
    work(repo, tmp_path, {"app.py": "OLD = 1\nNEW = 1\n", "test_app.py": OLD.format(1) + NEW.format(1)})
    repo.git("merge", "charter/landed")
    repo.commit({"app.py": "OLD = 1\nNEW = 5\n"})
    revision = charter.revise(repo.ledger, first, note="Mend it")

    work(repo, tmp_path, {"app.py": "OLD = 1\nNEW = 1\n"})

    assert repo.packet(revision).proof == "own_test"
