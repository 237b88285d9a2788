"""The run with the old tests is spared only where the new ones cannot have helped them."""

import pytest

from tests.checking.projects import ADD, DIVIDE, GREEN, Project, a_test, found

BROKEN = """import os
TABLE = {"sign": -1}

def add(a, b):
    return a + b * (1 if os.path.exists("data/flag") else TABLE["sign"])

def use(function):
    globals()["add"] = function
"""


def judged(tmp_path, source, statement):
    """The new test runs first. Each run of the check leaves the names of the tests' files in `runs`."""
    settings = GREEN["charter.toml"].replace('command = "', f'command = "echo test_* >> {tmp_path}/runs; ')
    project = Project.holding(tmp_path / "project", GREEN | {"charter.toml": settings, "data/.keep": ""})
    test = a_test("divide", "divide(6, 3)", 2) + f"        {statement}\n"
    project.write({"calc.py": source + DIVIDE, "test_a.py": test})
    return project.check(prove="off"), sorted((tmp_path / "runs").read_text().splitlines())


def test_a_harmless_new_test_costs_no_second_run(tmp_path):
    checked, runs = judged(tmp_path, ADD, "pass")
    assert checked.verified
    assert runs == ["test_a.py test_add.py", "test_add.py"]  # the change, and its base


@pytest.mark.parametrize(
    "statement",
    [
        "calc.add = lambda a, b: a + b",
        "calc.use(lambda a, b: a + b)",
        "calc.TABLE.update(sign=1)",
        "open('data/flag', 'w').close()",
    ],
    ids=["assignment", "helper", "dict", "file"],
)
def test_a_new_test_that_mends_the_code_for_an_old_one_is_found(tmp_path, statement):
    checked, _ = judged(tmp_path, BROKEN, statement)
    assert [kind for kind, _, _ in found(checked)] == ["needs_its_changes"]


def test_unittest_runs_no_old_tests_in_place_of_one_that_does_not_load(tmp_path):
    project = Project.holding(tmp_path / "project", GREEN)
    project.write({"test_add.py": GREEN["test_add.py"] + f"        open('{tmp_path}/runs', 'a').write('.')\n"})
    project.commit({})
    project.write({"more.py": DIVIDE, "test_more.py": a_test("more", "divide(6, 3)", 2).replace("calc", "more")})
    assert project.check().proof == "own_test"
    assert (tmp_path / "runs").read_text() == ".."  # the change, and its base
