"""Whether new tests could have affected the old ones by running."""

import shlex

import pytest

from charter.judge.frameworks import records
from charter.judge.frameworks.results import NewTest
from tests.frameworks.projects import Project


def ran(name, file="t.py", **fields):
    return records.TestEnded(name, "passed", file, bare_name=name.partition("[")[0], **{"in_order": True} | fields)


NEW, NEWER = ("t.py", "new"), ("t.py", "newer", 2)
WATCHING, UNCHANGED = records.Watching(), records.Unchanged()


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
        ([ran("old", "lib.rs"), ran("new", "lib.rs")], [("a.rs", None), ("a.rs", "new")], False),
        ([WATCHING, ran("new"), UNCHANGED, ran("old")], [NEW], True),
        ([WATCHING, ran("new"), ran("old")], [NEW], False),
        ([ran("new[1]"), WATCHING, ran("new[2]"), UNCHANGED, ran("old")], [NEW], False),
        ([ran("old"), ran("new"), ran("newer")], [NEW, NEWER], True),
        ([ran("old"), ran("newer"), ran("new")], [NEW, NEWER], False),
        ([ran("old"), ran("newer"), ran("new")], [("t.py", None), NEWER], False),
        ([ran("old"), WATCHING, ran("newer"), UNCHANGED, ran("new")], [NEW, NEWER], True),
    ],
)
def test_new_tests_are_apart_only_when_that_is_sure(tests, new, apart, tmp_path):
    run = [records.Start("pytest"), *tests]
    new = [NewTest(*each) for each in new]
    assert records.join([[*run, records.End()]], tmp_path, new).new_tests_apart == apart
    assert not records.join([run], tmp_path, new).new_tests_apart


SOURCE = """import functools, logging
log, TABLE, DATA = logging.getLogger("calc"), {"rows": [{"rate": 1}]}, bytearray(1)
class Cart:
    def total(self, tax=0): return tax
CART = Cart()
def add(a, b): return a + b
def use(function): globals()["add"] = function
@functools.lru_cache
def cached(): return add(1, 1)
def counter():
    count = 0
    def step():
        nonlocal count
        count += 1
    return step
step = counter()
"""
IMPORTS = "import builtins, decimal, json, os, pathlib, random, sys, unittest\nfrom unittest import mock\nimport calc\n"
MARKS = [
    "calc.add = max",
    "calc.use(max)",
    "calc.TABLE['rows'][0]['rate'] = 2",
    "calc.DATA[0] = 1",
    "calc.CART.discount = 1",
    "calc.Cart.total = max",
    "calc.Cart.total.__defaults__ = (1,)",
    "calc.add.__code__ = (lambda a, b: 5).__code__",
    "calc.step()",
    "with mock.patch('calc.add'): calc.cached()",
    "mock.patch('calc.add').start()",
    "json.dumps = str",
    "builtins.spoilt = True",
    "unittest.TestCase.assertEqual = print",
    "decimal.getcontext().prec = 3",
    "random.seed(1)",
    "sys.modules['calc'] = json",
    "import colorsys",
    "sys.path.append('x')",
    "os.environ['SPOILT'] = '1'",
    "os.chdir('..')",
    "pathlib.Path('flag').touch()",
]
NO_MARKS = [
    "assert calc.add(1, 2) == 3; calc.log.warning('added')",
    "with mock.patch('calc.add'), mock.patch.dict(os.environ, A='1'): pass",
]
JUDGES_EACH = """
from charter_hooks.state import Fingerprint
def judge(line):
    decimal.getcontext(), mock.patch('calc.add').getter()
    before = Fingerprint(os.getcwd(), tuple)
    exec(line, dict(globals()))
    print(before.still_holds(), line, flush=True)
    os._exit(0)
for line in sys.argv[1:]:
    os.waitpid(os.fork() or judge(line), 0)
"""


def test_a_fingerprint_shows_what_a_test_leaves_behind(tmp_path):
    project = Project(tmp_path, {"calc.py": SOURCE, "each.py": IMPORTS + JUDGES_EACH})
    project.run(shlex.join(["python", "-B", "each.py", *MARKS, *NO_MARKS]) + " 2>/dev/null")
    expected = [f"{line in NO_MARKS} {line}" for line in (*MARKS, *NO_MARKS)]
    assert project.output.splitlines() == expected


def cases(new, more=""):
    old = "class B(unittest.TestCase):\n    def test_old(self): pass\n"
    return f"{IMPORTS}class A(unittest.TestCase):\n    def test_new(self): {new}\n{more}{old}"


SETS_UP = "    @classmethod\n    def setUpClass(cls): calc.add = max\n"
FIXTURES = """import calc, pytest
@pytest.fixture(scope="session")
def rows(): return []
def test_first(rows, tmp_path): pass
def test_new(rows, tmp_path, monkeypatch, capsys): (tmp_path / "a").touch(); monkeypatch.setattr(calc, "add", max); {}
def test_old(): pass
"""
OPAQUE = "import sqlite3\nDATABASE = sqlite3.connect(':memory:')\n"
SCRIPT = "it('test_new', () => {}); it('old', () => {});"


@pytest.mark.parametrize(
    ("command", "file", "text", "apart"),
    [
        ("pytest", "test_a.py", cases("self.assertEqual(calc.add(1, 1), 2)"), True),
        ("pytest", "test_a.py", FIXTURES.format("pass"), True),
        ("pytest", "test_a.py", FIXTURES.format("rows.append(1)"), False),
        ("pytest -p xdist.plugin -n 1", "test_a.py", cases("pass"), False),
        ("python -m unittest", "test_a.py", cases("self.assertEqual(calc.add(1, 1), 2)"), True),
        ("python -m unittest", "test_a.py", cases("pass", SETS_UP), False),
        ("python -m unittest", "test_a.py", OPAQUE + cases("pass"), False),
        ("mocha", "test/a.js", SCRIPT, False),
        ("jest -i", "a.test.js", SCRIPT, False),
    ],
    ids=["pytest", "fixtures", "shared-fixture", "xdist", "unittest", "set-up", "opaque", "mocha", "jest"],
)
def test_a_new_test_ahead_of_an_old_one(command, file, text, apart, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    project = Project(tmp_path, {file: text, "calc.py": SOURCE, "package.json": "{}"}, command.split()[0])
    results = project.run(command, {"PYTHONDONTWRITEBYTECODE": "1"}, new=[NewTest(file, "test_new")])
    assert project.status == 0
    assert results.new_tests_apart == apart


@pytest.mark.parametrize(
    ("command", "extra"), [("vitest run --globals --no-isolate", ""), ("mocha '*.js'", "beforeEach(() => {});")]
)
def test_a_new_file_that_shares_a_process_is_not_apart(command, extra, tmp_path):
    files = {"a.test.js": "it('old', () => {});", "b.test.js": f"{extra} it('new', () => {{}});"}
    results = Project(tmp_path, files, command.split()[0]).run(command, new=[NewTest("b.test.js")])
    assert [test.status for test in results.tests] == ["passed", "passed"]
    assert not results.new_tests_apart
