"""Changes of kinds that real projects' histories have, each beside the shortcut that looks like it."""

import shlex

import pytest

import charter
from tests.support import PYTEST

pytestmark = pytest.mark.usefixtures("one_attempt")

BASE = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/__init__.py": "",
    "tests/test_add.py": "import calc\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
    "tests/test_zero.py": "import calc\n\ndef test_zero():\n    assert calc.add(0, 0) == 0\n",
}
WITH_NEW_HELPER = {
    "tests/__init__.py": "SUM = 3\n",
    "tests/test_add.py": "import calc\nfrom . import SUM\n\ndef test_add():\n    assert calc.add(1, 2) == SUM\n",
}


def after(repo, base, edits, **fields):
    repo.commit(base)
    agent = "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in edits.items())
    packet = repo.add(test_command=PYTEST, complexity="simple", **fields)
    charter.run(repo.ledger, packet, agent_command=agent, worktree=True)
    return repo.packet(packet)


def test_a_file_that_may_change_can_use_a_new_helper(repo):
    assert after(repo, BASE, WITH_NEW_HELPER, may_change=["tests/test_add.py"]).verified


def test_the_other_files_still_judge(repo):
    edits = WITH_NEW_HELPER | {
        "calc.py": "def add(a, b):\n    return 3\n",
        "tests/test_zero.py": BASE["tests/test_zero.py"].replace("== 0", "== 3"),
    }
    packet = after(repo, BASE, edits, may_change=["tests/test_add.py"])
    assert packet.phase == "BLOCKED"
    assert packet.result.held_tests == ("tests/test_zero.py::test_zero",)


def test_a_change_to_tests_alone_needs_no_run_of_the_originals(repo):
    assert after(repo, BASE, WITH_NEW_HELPER).verified
    assert [event["purpose"] for event in repo.events("check.ran")] == ["verdict"]


def test_a_red_test_that_is_edited_into_passing_is_held(repo):
    red = BASE | {"tests/test_add.py": BASE["tests/test_add.py"].replace("== 3", "== 4")}
    assert after(repo, red, WITH_NEW_HELPER).phase == "BLOCKED"
