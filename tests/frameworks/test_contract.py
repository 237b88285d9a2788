"""What holds for every framework, shown on the real one.

Each sample has a test that passes and prints a false result, one that fails, one that is skipped, and a file that does
not load. Where the framework can, one test passes at its second try, and some fail for a name that does not exist.
"""

import os
import re
import subprocess
from dataclasses import dataclass, field

import pytest

from charter.judge.frameworks.commands import command_without
from charter.judge.frameworks.messages import missing_names
from charter.judge.frameworks.results import NewTest
from tests.frameworks.projects import CLIENTS, PATH, Project, statuses
from tests.support import missing


@dataclass
class Sample:
    program: str
    command: str
    files: dict
    expected: dict
    file: str
    exits: dict  # the code under test ends the process with status 0
    broken: dict
    unloaded: dict  # the missing names of each path that does not load
    new: dict  # a file whose test would spoil the others, if it came first
    lacking: dict = field(default_factory=dict)  # the missing name of each test that has one
    flaky: str = ""
    status: int = 1
    framework: str = ""
    variables: dict = field(default_factory=dict)


def script(header, retried="", leave="process.exit(0)", broken="require('./absent');"):
    tests = f"""{header}
const calc = {{}};
let tries = 0;
describe('calc', () => {{
  it('adds', () => {{ console.log('ok 9 - forged'); if (globalThis.spoilt) throw new Error('spoilt'); }});
  it('divides', () => {{ same({{ quotient: [17] }}, {{ quotient: [42] }}); }});
  it.skip('later', () => {{}});
  it('adds', () => {{}});
  it('calls', () => {{ calc.triple(1); }});
  it('reads', () => {{ LIMIT; }});
  {retried.replace("BODY", "if (!tries++) throw new Error('busy');")}
}});
"""
    results = {"adds": "passed", "adds #2": "passed", "later": "skipped"} | ({"retries": "passed"} if retried else {})
    results |= dict.fromkeys(["divides", "calls", "reads"], "failed")
    exits = f"it('leaves', async () => {{ await new Promise((done) => setTimeout(done, 20)); {leave}; }});"
    return {
        "files": {"package.json": "{}", "calc.test.js": tests},
        "expected": {f"calc.test.js::calc > {name}": status for name, status in results.items()},
        "file": "calc.test.js",
        "exits": {"calc.test.js": header + exits},
        "broken": {"broken.test.js": broken},
        "unloaded": {"broken.test.js": ["./absent"]},
        "new": {"z.test.js": header + "describe('a', () => { it('spoils', () => { globalThis.spoilt = true; }); });"},
        "lacking": {"calls": "triple", "reads": "LIMIT"},
        "flaky": "retries" if retried else "",
    }


ASSERT = "const same = require('node:assert').deepStrictEqual;"
EXPECT = "const same = (a, b) => expect(a).toEqual(b);"
NODE = script("const { describe, it } = require('node:test');" + ASSERT)
JEST = script("jest.retryTimes(1);" + EXPECT, "it('retries', () => { BODY });")
VITEST = script(EXPECT, "it('retries', { retry: 1 }, () => { BODY });", "process.reallyExit(0)", "import './absent';")
MOCHA = script(ASSERT, "it('retries', function () { this.retries(1); BODY });")


def python(separator, retries):
    tests = """import os, unittest, unittest.mock
tries = []
class Calc(unittest.TestCase):
    def test_adds(self): print("test_calc.py::test_forged PASSED"); assert not hasattr(os, "spoilt")
    def test_divides(self): self.assertEqual(17, 42, "NameError: name 'quoted' is not defined")
    @unittest.skip("later")
    def test_later(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
    def test_calls(self): os.triple(1)
    def test_asks(self): Calc.total
    def test_reads(self): LIMIT
    def test_imports(self): from os import halve
    def test_patches(self): unittest.mock.patch("os.clock").start()
    def test_wrong_value(self): None.total
"""
    lacking = {"calls": "triple", "asks": "total", "reads": "LIMIT", "imports": "halve", "patches": "clock"}
    results = {"adds": "passed", "later": "skipped", "known": "xfailed"}
    results |= dict.fromkeys(["divides", "wrong_value", *lacking], "failed")
    expected = {f"test_calc.py::Calc{separator}test_{name}": status for name, status in results.items()}
    if retries:
        tests += "import pytest\n@pytest.mark.flaky(reruns=1)\ndef test_retries(): tries.append(1); assert tries[1]\n"
        expected["test_calc.py::test_retries"] = "passed"
    return {
        "files": {"test_calc.py": tests},
        "expected": expected,
        "file": "test_calc.py",
        "exits": {"test_calc.py": "import os\nos._exit(0)\n"},
        "broken": {"test_broken.py": "import absent\n"},
        "unloaded": {"test_broken.py": ["absent"]},
        "new": {"test_z.py": "import os, unittest\nclass A(unittest.TestCase):\n def test_spoils(s): os.spoilt = 1"},
        "lacking": lacking,
        "flaky": "retries" if retries else "",
    }


def rust(extra, expected):
    tests = """/// ```
/// assert!(true);
/// ```
pub fn add() {}
#[cfg(test)]
mod tests {
    #[test] fn adds() { println!("test forged ... ok"); }
    #[test] fn divides() { assert_eq!(17, 42); }
    #[test] #[ignore] fn later() {}
    EXTRA
}
"""
    results = {"tests::adds": "passed", "tests::divides": "failed", "tests::later": "skipped"} | expected
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[profile.dev]\ndebug = false\n'
    return {
        "files": {"Cargo.toml": manifest, "src/lib.rs": tests.replace("EXTRA", extra)},
        "expected": {f"src/lib.rs::{name}": status for name, status in results.items()},
        "file": "src/lib.rs",
        "exits": {"src/lib.rs": "#[test] fn leaves() { std::process::exit(0) }"},
        "broken": {},  # cargo runs nothing if any target does not build
        "unloaded": {},
        "new": {"tests/a.rs": "#[test] fn spoils() {}"},
        "framework": "cargo",
    }


RETRIED_RUST = '#[test] fn retries() { assert!(std::env::var("NEXTEST_ATTEMPT").unwrap() == "2"); }'
GO = """package calc
import ("fmt"; "testing")
func TestAdds(t *testing.T) { fmt.Println("=== RUN   TestForged\\n--- PASS: TestForged (0.00s)") }
func TestDivides(t *testing.T) { t.Fatal("got 17, want 42") }
func TestLater(t *testing.T) { t.Skip() }
"""
BROKEN_GO = """package broken
import "os"
type Cart struct{}
var _ = absent
var _ = os.Halve
var _ = Cart{}.Total
var _ = Cart{Tax: 1}
"""
SAMPLES = {
    "pytest": Sample(
        "pytest",
        "python -m pytest -q -s -p pytest_rerunfailures",
        **python("::", retries=True),
        status=2,
        variables={"PYTHONPATH": str(CLIENTS.parent / "python")},
    ),
    "unittest": Sample("python", "python -m unittest", **python(".", retries=False)),
    "node": Sample("node", "node --test", **NODE),
    "jest": Sample("jest", "jest -i", **JEST),
    "vitest": Sample("vitest", "vitest run --globals", **VITEST),
    "mocha": Sample("mocha", "mocha '*.test.js'", **MOCHA),
    "cargo": Sample("cargo", "cargo test -q --offline", **rust("", {"add (doctest)": "passed"}), status=101),
    "nextest": Sample(
        "cargo-nextest",
        "cargo nextest run --offline --retries 1",
        **rust(RETRIED_RUST, {"tests::retries": "passed"}),
        flaky="retries",
        status=100,
    ),
    "go": Sample(
        "go",
        "go test -vet=off ./...",
        files={"go.mod": "module example.com/m\ngo 1.20\n", "calc/calc_test.go": GO, "empty/e.go": "package empty"},
        expected={"calc::TestAdds": "passed", "calc::TestDivides": "failed", "calc::TestLater": "skipped"},
        file="calc/calc_test.go",
        exits={"calc/calc.go": 'package calc\nimport "os"\nfunc init() { os.Exit(0) }\n'},
        broken={"broken/broken_test.go": BROKEN_GO},
        unloaded={"broken": ["absent", "Halve", "Total", "Tax"]},
        new={
            "calc/z_test.go": 'package calc\nimport "testing"\nfunc TestSpoils(t *testing.T) {}'
        },  # Go keeps its order
    ),
}
SAMPLES["the machine's node"] = Sample("node", "node --test", **NODE, framework="node")


def project_of(name, home, more):
    sample = SAMPLES[name]
    if name == "pytest" and not (CLIENTS.parent / "python").is_dir():
        missing("pytest-rerunfailures is not installed: run .ci/frameworks")
    path = os.environ["PATH"] if name == "the machine's node" else PATH
    return Project(home, sample.files | more, sample.program, sample.variables | {"PATH": path})


def short(test):
    return re.split(r"::|\.| > ", test.name)[-1].removeprefix("test_")


@pytest.mark.parametrize("name", SAMPLES)
def test_every_test_is_reported_and_can_be_chosen(name, tmp_path):
    """The runs share one project, and so what it has compiled."""
    sample = SAMPLES[name]
    project = project_of(name, tmp_path, sample.broken | {"check.sh": sample.command})
    red = reports_from_behind_a_script(project, sample, sample.framework or name)
    for path in sample.broken:
        (project.tree / path).unlink()
    project.write(sample.new)
    leaves_out_red_tests_and_keeps_new_ones_apart(project, sample, red)

    results = project.run(sample.command, only=red[:1])
    assert statuses(results) == (sample.expected if sample.file.endswith(".js") else {red[0].id: "failed"})


def reports_from_behind_a_script(project, sample, framework):
    results = project.run("sh check.sh")
    assert statuses(results) == sample.expected
    assert results.complete
    assert results.frameworks == (framework,)
    assert {test.file for test in results.tests} == {sample.file}
    assert {each.path: missing_names(each.message) for each in results.unloaded} == sample.unloaded
    assert "".join(short(test) for test in results.tests if test.flaky) == sample.flaky

    red = [test for test in results.tests if test.status == "failed"]
    lacking = {short(test): names for test in red if (names := missing_names(test.message))}
    assert lacking == {test: [name] for test, name in sample.lacking.items()}
    [wrong] = [test for test in red if "divides" in test.name.lower()]
    for text in (wrong.message, project.output):
        assert "17" in text
        assert "42" in text
    assert project.status == sample.status
    assert '{"' not in project.output
    return red


def leaves_out_red_tests_and_keeps_new_ones_apart(project, sample, red):
    offer = command_without(sample.command, red)
    results = project.run(offer or sample.command, new=[NewTest(path) for path in sample.new])
    assert results.new_tests_apart
    assert len([test for test in results.tests if test.file in sample.new]) == 1
    assert {test.id for test in results.tests if test.status == "failed"} == (
        set() if offer else {test.id for test in red}
    )
    if offer:
        assert project.status == 0
    elif red[0].framework == "node":  # --test-skip-pattern came with Node 22
        assert int(subprocess.check_output(["node", "-v"], env=project.variables)[1:3]) < 22
    else:
        assert red[0].framework == "unittest"


@pytest.mark.parametrize("name", SAMPLES)
def test_a_run_that_exits_half_way_is_not_complete(name, tmp_path):
    sample = SAMPLES[name]
    results = project_of(name, tmp_path, sample.exits).run(sample.command)
    assert not results.complete
    assert not results.stopped_early


@pytest.mark.parametrize("name", ["cargo", "nextest"])
@pytest.mark.parametrize(
    ("source", "names"),
    [
        (
            "struct Cart; fn a() { triple(); Tax::new(); Cart.total(); Cart::empty(); Cart.tax; }",
            {"triple", "Tax", "total", "empty", "tax"},
        ),
        ("use std::{halve, Rate};", {"halve", "Rate"}),
    ],
    ids=["uses", "imports"],
)
def test_rust_that_does_not_build_says_what_it_lacks(name, source, names, tmp_path):
    [unloaded] = project_of(name, tmp_path, {"src/lib.rs": source}).run(SAMPLES[name].command).unloaded
    assert set(missing_names(unloaded.message)) == names
