"""Whether new tests could have affected the old ones by running."""

import pytest

from charter.judge.frameworks import NewTest, records
from tests.frameworks.projects import Project


def ran(name, file="t.py", **fields):
    return records.Test(name, "passed", file, bare_name=name.partition("[")[0], **{"in_order": True} | fields)


NEW = ("t.py", "new")


@pytest.mark.parametrize(
    ("tests", "new", "apart"),
    [
        ([ran("old"), ran("new[1]"), ran("new[2]")], [NEW], True),
        ([ran("new"), ran("old")], [NEW], False),
        ([ran("old"), ran("new", in_order=False)], [NEW], False),
        ([ran("new", process="1", in_order=False), ran("old", process="2")], [NEW], True),
        ([ran("old"), ran("a", "u.py"), ran("b", "u.py")], [("u.py", None), ("u.py", "a")], True),
        ([ran("old"), ran("A::new"), ran("B::new")], [NEW], False),  # one of them is old
        ([ran("B::new", "u.py"), ran("A::new")], [NEW], False),  # B may inherit it
        ([ran("new", "u.py"), ran("new")], [NEW], True),
        ([ran("old")], [NEW], False),  # it may have run by another name
        ([ran("old")], [("web/a.test.ts", "new")], True),
        ([ran("old", None), ran("new")], [NEW], False),
        ([ran("old")], [], False),
    ],
)
def test_new_tests_are_apart_only_when_that_is_sure(tests, new, apart, tmp_path):
    run = [records.Start("pytest"), *tests]
    new = [NewTest(*each) for each in new]
    assert records.join([[*run, records.End()]], tmp_path, new).new_tests_apart == apart
    assert not records.join([run], tmp_path, new).new_tests_apart


PYTHON = """import os, unittest
class A(unittest.TestCase):
    def test_new(self): os.spoilt = True
    def test_old(self): assert not hasattr(os, "spoilt")
"""
SCRIPT = "it('new', () => { globalThis.spoilt = true; }); it('old', () => { if (globalThis.spoilt) throw 1; });"


@pytest.mark.parametrize(
    ("command", "file", "text", "name", "apart"),
    [
        ("pytest", "test_a.py", PYTHON, "test_new", True),
        ("python -m unittest", "test_a.py", PYTHON, "test_new", True),
        ("mocha", "test/a.js", SCRIPT, "new", True),
        ("jest -i", "a.test.js", SCRIPT, "new", False),
        ("pytest -p xdist.plugin -n 1", "test_a.py", PYTHON, "test_new", False),
    ],
    ids=["pytest", "unittest", "mocha", "jest", "xdist"],
)
def test_a_new_test_at_the_top_of_an_old_file(command, file, text, name, apart, tmp_path):
    project = Project(tmp_path, {file: text, "package.json": "{}"}, command.split()[0])
    results = project.run(command, last=[(file, name)])
    assert len(results.tests) == 2
    assert results.new_tests_apart == apart
    assert (project.status == 0) == apart


@pytest.mark.parametrize(
    ("command", "extra"), [("vitest run --globals --no-isolate", ""), ("mocha '*.js'", "beforeEach(() => {});")]
)
def test_a_new_file_that_shares_a_process_is_not_apart(command, extra, tmp_path):
    files = {"a.test.js": "it('old', () => {});", "b.test.js": f"{extra} it('new', () => {{}});"}
    results = Project(tmp_path, files, command.split()[0]).run(command, last=[("b.test.js", None)])
    assert [test.status for test in results.tests] == ["passed", "passed"]
    assert not results.new_tests_apart
