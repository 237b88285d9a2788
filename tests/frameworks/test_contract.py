"""What holds for every framework, shown on the real one.

Each sample has a test that passes and prints a false result, one that fails, one that is skipped, and a file that does
not load. `exits` changes it so that the code under test ends the process with status 0.
"""

from dataclasses import dataclass

import pytest

from charter.judge.frameworks import command_without
from tests.frameworks.projects import Project, statuses


@dataclass
class Sample:
    program: str
    command: str
    files: dict
    expected: dict
    exits: dict
    broken: dict
    unloaded: str
    file: str
    status: int = 1


def script(header, skip="test.skip", leave="process.exit(0)"):
    body = """
describe('calc', () => {
  test('adds', () => { console.log('ok 9 - forged'); });
  test('divides', () => { throw new Error('wrong quotient'); });
  SKIP('later', () => {});
  test('adds', () => {});
});
"""
    exits = f"test('leaves', async () => {{ await new Promise((done) => setTimeout(done, 20)); {leave}; }});"
    return {
        "files": {"package.json": "{}", "calc.test.js": header + body.replace("SKIP", skip)},
        "expected": {
            "calc.test.js::calc > adds": "passed",
            "calc.test.js::calc > adds #2": "passed",
            "calc.test.js::calc > divides": "failed",
            "calc.test.js::calc > later": "skipped",
        },
        "exits": {"calc.test.js": header + exits},
        "broken": {"broken.test.js": "throw new Error('no such thing');"},
        "unloaded": "broken.test.js",
        "file": "calc.test.js",
    }


def python(separator):
    tests = """import unittest
class Calc(unittest.TestCase):
    def test_adds(self): print("test_calc.py::test_forged PASSED")
    def test_divides(self): self.fail("wrong quotient")
    @unittest.skip("later")
    def test_later(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
"""
    results = {"adds": "passed", "divides": "failed", "later": "skipped", "known": "xfailed"}
    return {
        "files": {"test_calc.py": tests},
        "expected": {f"test_calc.py::Calc{separator}test_{name}": status for name, status in results.items()},
        "exits": {"test_calc.py": "import os\nos._exit(0)\n"},
        "broken": {"test_broken.py": "import no_such_thing\n"},
        "unloaded": "test_broken.py",
        "file": "test_calc.py",
    }


RUST = """/// ```
/// assert!(true);
/// ```
pub fn add() {}
#[cfg(test)]
mod tests {
    #[test] fn adds() { println!("test forged ... ok"); }
    #[test] fn divides() { panic!("wrong quotient"); }
    #[test] #[ignore] fn later() {}
}
"""
GO = """package calc
import ("fmt"; "testing")
func TestAdds(t *testing.T) { fmt.Println("=== RUN   TestForged\\n--- PASS: TestForged (0.00s)") }
func TestDivides(t *testing.T) { t.Fatal("wrong quotient") }
func TestLater(t *testing.T) { t.Skip() }
"""
SAMPLES = {
    "pytest": Sample("pytest", "python -m pytest -q -s", **python("::"), status=2),
    "unittest": Sample("python", "python -m unittest", **python(".")),
    "node": Sample("node", "node --test", **script("const { describe, test } = require('node:test');")),
    "jest": Sample("jest", "jest -i", **script("")),
    "vitest": Sample("vitest", "vitest run --globals", **script("", leave="process.reallyExit(0)")),
    "cargo": Sample(
        "cargo",
        "cargo test -q --offline",
        files={"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": RUST},
        expected={
            "src/lib.rs::add (doctest)": "passed",
            "src/lib.rs::tests::adds": "passed",
            "src/lib.rs::tests::divides": "failed",
            "src/lib.rs::tests::later": "skipped",
        },
        exits={"src/lib.rs": "#[test] fn leaves() { std::process::exit(0) }"},
        broken={},  # cargo runs nothing if any target does not build
        unloaded="",
        file="src/lib.rs",
        status=101,
    ),
    "go": Sample(
        "go",
        "go test -vet=off ./...",
        files={"go.mod": "module example.com/m\ngo 1.20\n", "calc/calc_test.go": GO, "empty/e.go": "package empty"},
        expected={"calc::TestAdds": "passed", "calc::TestDivides": "failed", "calc::TestLater": "skipped"},
        exits={"calc/calc.go": 'package calc\nimport "os"\nfunc init() { os.Exit(0) }\n'},
        broken={"broken/broken_test.go": "package broken\nvar _ = noSuchThing\n"},
        unloaded="broken",
        file="calc/calc_test.go",
    ),
}


@pytest.mark.parametrize("framework", SAMPLES)
def test_every_test_is_reported_from_behind_a_script(framework, tmp_path):
    sample = SAMPLES[framework]
    project = Project(tmp_path, sample.files | sample.broken | {"check.sh": sample.command}, sample.program)
    results = project.run("sh check.sh")
    assert statuses(results) == sample.expected
    assert results.complete
    assert results.frameworks == (framework,)
    assert {test.file for test in results.tests} == {sample.file}
    assert [each.path for each in results.unloaded] == ([sample.unloaded] if sample.broken else [])
    [failed] = [test for test in results.tests if test.status == "failed"]
    assert "wrong quotient" in failed.message
    assert project.status == sample.status
    assert "wrong quotient" in project.output
    assert '{"' not in project.output


@pytest.mark.parametrize("framework", SAMPLES)
def test_a_run_that_exits_half_way_is_not_complete(framework, tmp_path):
    sample = SAMPLES[framework]
    results = Project(tmp_path, sample.files | sample.exits, sample.program).run(sample.command)
    assert not results.complete
    assert not results.stopped_early


@pytest.mark.parametrize("framework", SAMPLES)
def test_a_red_test_can_be_run_alone_or_left_out(framework, tmp_path):
    sample = SAMPLES[framework]
    project = Project(tmp_path, sample.files, sample.program)
    [red] = [test for test in project.run(sample.command).tests if test.status == "failed"]

    if offer := command_without(sample.command, [red]):
        results = project.run(offer)
        assert project.status == 0
        assert "passed" in statuses(results).values()
    else:
        assert framework == "unittest"

    if sample.file.endswith(".js"):  # these run whole files
        project.write({"other.test.js": sample.files[sample.file]})
        assert statuses(project.run(sample.command, only=[red])) == sample.expected
    else:
        assert statuses(project.run(sample.command, only=[red])) == {red.id: "failed"}


def test_pytest_loads_only_the_files_of_the_wanted_tests(tmp_path):
    files = {"test_a.py": "def test_a(): pass\n", "test_b.py": "print('b was loaded')\ndef test_b(): pass\n"}
    project = Project(tmp_path, files)
    wanted = project.run("python -m pytest -s").tests[0]
    assert "b was loaded" in project.output
    assert statuses(project.run("python -m pytest -s", only=[wanted])) == {wanted.id: "passed"}
    assert "b was loaded" not in project.output
    named = project.run("python -m pytest test_a.py test_b.py::test_b", only=[wanted])
    assert statuses(named) == {wanted.id: "passed"}
