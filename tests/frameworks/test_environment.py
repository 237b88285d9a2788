"""Collecting works beside a check's own settings, and changes nothing that the check can tell."""

import os
import sys

import pytest

from charter.events.errors import BadInput
from charter.judge.frameworks.collector import Collector
from charter.judge.frameworks.commands import command_for_files
from charter.judge.frameworks.results import TestResult
from tests.frameworks.projects import PATH, Project, statuses

ADD = {"test_add.py": "def test_add(): pass\n"}
ADD_PASSED = {"test_add.py::test_add": "passed"}


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'PYTHONPATH=src PYTEST_ADDOPTS=-q pytest -p no:junitxml -p no:cacheprovider'",
        f"PYTHONPATH=src {sys.executable} -m pytest --junitxml=own.xml && test -s own.xml",
        "python -I -m pytest",
    ],
)
def test_pytest_reports_beside_the_checks_own_settings(command, tmp_path):
    project = Project(tmp_path, ADD)
    assert statuses(project.run(command)) == ADD_PASSED
    assert project.status == 0


def test_both_calls_count_and_the_worst_status_wins(tmp_path):
    moody = "import os\ndef test_moody(): assert 'RED' not in os.environ\ndef test_next(): pass\n"
    project = Project(tmp_path, ADD | {"test_moody.py": moody})
    results = project.run("RED=1 pytest -x test_moody.py; pytest -k 'not next'")
    assert statuses(results) == ADD_PASSED | {"test_moody.py::test_moody": "failed"}
    assert not results.complete
    assert results.stopped_early


def test_a_run_that_a_test_starts_is_not_counted(tmp_path):
    outer = """import subprocess
def test_outer():
    assert subprocess.call("pytest test_add.py && node --test", shell=True) == 0
"""
    project = Project(
        tmp_path, ADD | {"test_outer.py": outer, "a.test.js": "require('node:test')('a', () => {})"}, "node"
    )
    assert statuses(project.run("pytest test_outer.py")) == {"test_outer.py::test_outer": "passed"}


def test_a_check_may_run_inside_another(tmp_path):
    project = Project(tmp_path, ADD | {"a.test.js": "require('node:test')('a', () => {})"}, "node")
    outer = Collector("pytest", project.tree, project.tree, tmp_path / "outer")
    results = project.run("pytest && node --test", outer.environment(os.environ | {"PATH": PATH}))
    assert statuses(results) == ADD_PASSED | {"a.test.js::a": "passed"}
    assert outer.results(tmp_path / "output") is None


def test_a_package_script_may_set_its_own_node_options(tmp_path):
    files = {
        "package.json": '{"scripts": {"test": "NODE_OPTIONS=--no-warnings node --test --test-reporter=dot"}}',
        "a.test.js": """require('node:test')('outer', () => {
            require('child_process').execFileSync('node', ['inner.js']); })""",
        "inner.js": "require('node:test')('inner', () => {})",
        "b.test.mjs": "import { absent } from 'node:fs';",
        "test/helper.js": "",
    }
    results = Project(tmp_path, files, "npm").run("npm test")
    assert statuses(results) == {"a.test.js::outer": "passed"}
    assert [each.path for each in results.unloaded] == ["b.test.mjs"]
    assert results.complete


def test_an_existing_sitecustomize_still_runs_and_no_tests_give_no_results(tmp_path):
    project = Project(tmp_path, {"site/sitecustomize.py": "print('mine')"})
    assert project.run("python -c 'import unittest; exit(7)'", {"PYTHONPATH": "site"}) is None
    assert project.output == "mine\n"
    assert project.status == 7


def test_an_id_has_no_folder_and_a_bare_name_no_parameters(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("id")  # pytest numbers a parameter that is long
    source = "import pytest\n@pytest.mark.parametrize('path', [__file__])\ndef test_path(path): pass\n"
    [test] = Project(tmp_path, {"tests/test_a.py": source}).run("cd tests && pytest").tests
    assert test.id == "tests/test_a.py::test_path[tests/test_a.py]"
    assert test.bare_name == "test_path"


def test_a_class_that_cannot_be_set_up_fails_its_tests(tmp_path):
    source = """import unittest
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no server")
    def test_a(self): pass
class B(unittest.TestCase):
    def test_b(self):
        for number in (0, 1):
            with self.subTest(number): self.assertTrue(number)
"""
    results = Project(tmp_path, {"test_a.py": source}).run("python -m unittest")
    assert statuses(results) == {"test_a.py::A.test_a": "failed", "test_a.py::B.test_b": "failed"}


def test_files_that_the_check_does_not_name_can_be_run(tmp_path):
    project = Project(tmp_path, ADD | {"test_other.py": "def test_other(): pass\n"})
    command = "python -m pytest -q test_other.py -k other"
    results = project.run(command)
    assert statuses(project.run(command_for_files(results, command, ["test_add.py"]))) == ADD_PASSED


def test_a_folder_that_cannot_go_on_the_path_is_refused(tmp_path):
    with pytest.raises(BadInput, match="PATH"):
        Collector("true", tmp_path, tmp_path, tmp_path / "a:b")


def test_pytest_loads_only_the_files_of_the_wanted_tests(tmp_path):
    project = Project(tmp_path, ADD | {"test_b.py": "print('b was loaded')\ndef test_b(): pass\n"})
    wanted = TestResult("", "passed", "test_add.py", "", framework="pytest", selector="test_add.py::test_add")
    assert statuses(project.run("python -m pytest -s", only=[wanted])) == ADD_PASSED
    assert "b was loaded" not in project.output
    assert statuses(project.run("python -m pytest test_add.py test_b.py::test_b", only=[wanted])) == ADD_PASSED


def test_nodes_junit_ids_have_their_suites(tmp_path):
    source = """const { describe, it } = require('node:test');
    for (const name of ['add', 'sub']) describe(name, () => describe('small', () => { it('works', () => {}); }));"""
    command = "node --test --test-reporter=junit --test-reporter-destination=a.xml"
    results = Project(tmp_path, {"a.test.js": source}, "node").run(command, report="a.xml")
    assert [test.id.partition("::")[2] for test in results.tests] == ["add > small > works", "sub > small > works"]


MOCHA = {
    "test/a.js": """describe('db', () => {
        before(() => { throw new Error('no server'); }); it('reads', () => {}); it('writes', () => {}); });""",
    "test/b.js": "describe('b', () => { it('one', () => {}); it('two', () => {}); });",
}
B_PASSED = {"test/b.js::b > one": "passed", "test/b.js::b > two": "passed"}
A_FAILED = {"test/a.js::db > reads": "failed", "test/a.js::db > writes": "failed"}


@pytest.mark.parametrize(
    ("flags", "files", "expected", "complete"),
    [
        ("--no-warnings", {}, A_FAILED | B_PASSED, True),  # Mocha starts itself again for a flag of Node's
        ("--bail", {}, A_FAILED, False),
        ("--parallel --jobs 2", {"test/a.js": ""}, B_PASSED, True),
        ("--no-forbid-only", {"test/c.js": "it.only('alone', () => {});"}, {"test/c.js::alone": "passed"}, True),
        ("", {"test/a.js": "describe('open', () => { absent(); });"}, {}, False),
    ],
)
def test_mocha_reports_beside_the_checks_own_settings(flags, files, expected, complete, tmp_path):
    results = Project(tmp_path, MOCHA | files, "mocha").run(f"mocha {flags}")
    assert statuses(results) == expected
    assert (results.complete, results.stopped_early) == (complete, not complete)


def test_nextest_still_writes_the_projects_own_report(tmp_path):
    files = {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/main.rs": "fn main() {}\n#[test] fn a() { panic!() }\n#[test] fn b() {}",
        ".config/nextest.toml": '[profile.ci]\nfail-fast = true\n[profile.ci.junit]\npath = "own.xml"\n',
    }
    project = Project(tmp_path, files, "cargo-nextest")
    results = project.run("cargo nextest run --offline -P ci -j 1")
    assert statuses(results) == {"src/main.rs::a": "failed"}
    assert results.stopped_early
    assert (project.tree / "target/nextest/ci/own.xml").is_file()
