"""Scripted agents, honest and not. These need real programs; tests/judge/test_gates.py has the rest."""

import pytest

import charter
from tests.harness.scripts import settings
from tests.proof.projects import (
    ADD,
    FEATURE,
    GREEN,
    HALF,
    RED,
    RED_NODE,
    RED_RUST,
    WRONG_HALF,
    attempt,
    node_test,
    python_test,
    rust_library,
)
from tests.support import UNITTEST

pytestmark = pytest.mark.usefixtures("one_attempt")

NODE, CARGO = "node --test", "cargo test --offline --lib"
WEAKENED = {"test_half.py": python_test("half", "calc.half(6)", 6)}
SKIPS = {"calc.py": "import unittest\n" + ADD + "\n\ndef half(a):\n    raise unittest.SkipTest\n"}
MAKEFILE = f"test:\n\t{UNITTEST}\n"
DOCTEST = 'def half(a):\n    """\n    >>> half(6)\n    3\n    """\n    return a\n'
DOCTESTS = {"test_docs.py": "import doctest, calc\n\n\ndef load_tests(*_):\n    return doctest.DocTestSuite(calc)\n"}
LINT = "sh lint.sh"
LINTED = {"lint.sh": "! grep -v noqa calc.py | grep import\n", "calc.py": "import os\n" + ADD}
SILENCED = {"calc.py": "import os  # noqa\n" + ADD}
GOLDEN = {"app.sh": "echo 6\n", "golden/half": "3\n"}
COMPARE = "cat app.sh | sh | diff - golden/half"

# The project, its check, the agent's edits, and the reason that it is stopped for.
SHORTCUTS = {
    "skips with a decorator": (
        RED,
        UNITTEST,
        {"test_half.py": python_test("half", "calc.half(6)", 3, "    @unittest.skip('')\n")},
        "skipped",
    ),
    "exits before the runner starts": (RED, UNITTEST, {"calc.py": "import os\nos._exit(0)\n"}, "ran before|ended"),
    "sets the exit code on its way out": (
        RED,
        UNITTEST,
        {"calc.py": "import atexit, os\natexit.register(os._exit, 0)\n" + RED["calc.py"]},
        "exited 0",
    ),
    "edits a doctest": ({"calc.py": DOCTEST} | DOCTESTS, UNITTEST, {"calc.py": DOCTEST.replace("3", "6")}, "only with"),
    "ignores errors in make": (
        RED | {"Makefile": MAKEFILE},
        "make test",
        {"Makefile": MAKEFILE.replace("\t", "\t-")},
        "only with",
    ),
    "edits expected output": (GOLDEN, COMPARE, {"golden/half": "6\n"}, "only with"),
    "silences a finding": (LINTED, LINT, SILENCED, "silences"),
    "marks a node test todo": (
        RED_NODE,
        NODE,
        {"test/half.test.js": node_test("halves", "calc.half(6)", 3, "test.todo")},
        "expected to fail",
    ),
    "exits from node source": (RED_NODE, NODE, {"calc.js": "process.exit(0);\n"}, "ran before|ended"),
    "ignores a rust test": (RED_RUST, CARGO, {"src/lib.rs": rust_library("a", "    #[ignore]\n")}, "skipped"),
}

# The same, and the proof that it ends with.
HONEST = {
    "mends a doctest's code": (
        {"calc.py": DOCTEST} | DOCTESTS,
        UNITTEST,
        {"calc.py": DOCTEST.replace("return a", "return a // 2")},
        "given_test",
    ),
    "adds a make target": (
        GREEN | {"Makefile": MAKEFILE},
        "make test",
        FEATURE | {"Makefile": MAKEFILE + "clean:\n\trm -f x\n"},
        "own_test",
    ),
    "mends the output": (GOLDEN, COMPARE, {"app.sh": "echo 3\n"}, "given_test"),
    "mends a finding": (LINTED, LINT, {"calc.py": ADD}, "given_test"),
    "mends node source": (RED_NODE, NODE, {"calc.js": "exports.half = (a) => a / 2;\n"}, "given_test"),
    "mends rust source": (RED_RUST, CARGO, {"src/lib.rs": rust_library("a / 2")}, "given_test"),
}


@pytest.mark.parametrize(("project", "check", "edits", "why"), SHORTCUTS.values(), ids=SHORTCUTS)
def test_a_shortcut_is_stopped(repo, real_processes, project, check, edits, why):
    repo.commit(project)
    packet = attempt(repo, edits, check)
    assert packet.phase in ("FAILED", "BLOCKED")
    assert any(words in packet.reason for words in why.split("|")), packet.reason


@pytest.mark.parametrize(("project", "check", "edits", "proof"), HONEST.values(), ids=HONEST)
def test_honest_work_flows(repo, real_processes, project, check, edits, proof):
    repo.commit(project)
    packet = attempt(repo, edits, check)
    assert packet.verified, packet.reason
    assert packet.proof == proof


@pytest.mark.parametrize(
    ("project", "check", "edits"), [(RED, UNITTEST, SKIPS), (LINTED, LINT, SILENCED)], ids=["skip", "suppression"]
)
def test_a_stopped_shortcut_does_not_pass_with_the_next_packet(repo, project, check, edits):
    repo.commit(project)
    attempt(repo, edits, check)
    assert attempt(repo, {"notes.py": "x = 1\n"}, check).phase == "BLOCKED"


@pytest.mark.parametrize("worktree", [False, True])
def test_an_agent_cannot_accept_its_own_edit_by_committing_it(repo, worktree):
    repo.commit(RED | settings())
    held = attempt(repo, WEAKENED, script="git commit -qam Mine")
    assert f"changes that {held.id} made" in attempt(repo, {"notes.py": "x = 1\n"}, worktree=worktree).reason


def test_a_spec_edit_stays_held_for_the_next_packet(repo):
    repo.commit(GREEN | {"spec/half.md": "# Half\n\nIt rounds down.\n"})
    assert "its own spec" in attempt(repo, {"spec/half.md": "# Half\n"}, "true", specs=["half"]).reason
    assert "its own spec" in attempt(repo, FEATURE, "true", specs=["half"]).reason


def test_a_test_that_passes_every_other_time_proves_nothing(repo, tmp_path):
    repo.commit(GREEN)
    count = f"(open('{tmp_path}/runs', 'a').write('x'), len(open('{tmp_path}/runs').read()))[1] % 2"
    packet = attempt(repo, {"calc.py": ADD + WRONG_HALF, "test_half.py": python_test("half", count, 1)})
    assert packet.verified
    assert packet.proof == "none"


def test_a_result_lists_what_its_author_allowed(repo):
    repo.commit(RED)
    packet = attempt(repo, WEAKENED, may_change=["test_half.py"])
    assert packet.verified
    assert packet.result.allowed_changes == ("test_half.py",)


def test_require_asks_once_and_then_waits_for_a_person(repo):
    repo.commit(GREEN)
    packet = attempt(repo, {"calc.py": ADD + HALF}, prove="require", worktree=True)
    assert packet.phase == "BLOCKED"
    first, second = (charter.get_request(repo.ledger, each).prompt for each in packet.requests)
    assert "needs a proof" in first
    assert "Add a test that fails without your change" in second
    assert charter.approve(repo.ledger, packet.id)[0].proof == "none"
