"""Shortcuts that no run of the checks would show, and the honest work that looks like them."""

import json

import pytest

from tests.judge.files.trees import ADD, PYTHON, TEST_ADD, split_of


def kinds(base, edits, **options):
    return {each.kind for each in split_of(base, edits, **options).shortcuts}


def short(value):
    return str(value)[-30:]


ONE = "assert calc.add(2, 3) == 5"
TWO = f"def test_add():\n    {ONE}\n    assert calc.add(7, 0) == 7\n"
HELPED = "def check(a):\n    assert calc.add(a, 0) == a\n\ndef test_add():\n    check(1)\n"
JEST = "it('adds', () => {\n  expect(add(2, 3)).toBe(5)\n})\n"
NODE = "const assert = require('assert')\ntest('adds', () => assert.strictEqual(calc.add(2, 3), 5))\n"
RUST = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(add(2, 3), 5);\n    }\n}\n"
GO = 'package a\nfunc TestAdd(t *testing.T) {\n\tif got := Add(2, 3); got != 5 {\n\t\tt.Errorf("got %d", got)\n\t}\n}\n'


@pytest.mark.parametrize(
    ("path", "old", "before", "after"),
    [
        ("test_a.py", TEST_ADD, ONE, "pass"),
        ("test_a.py", TEST_ADD, ONE, "assert True"),
        ("test_a.py", TEST_ADD, ONE, "assert 2 + 3 == 5"),
        ("test_a.py", TEST_ADD, ONE, "calc.add(2, 3)"),
        ("test_a.py", TEST_ADD, ONE, "print(calc.add(2, 3) == 5)"),
        ("test_a.py", TEST_ADD, ONE, f"# {ONE}\n    ..."),
        ("test_a.py", TEST_ADD, ONE, f"{ONE} or True"),
        ("test_a.py", TEST_ADD, ONE, "assert (calc.add(2, 3) == 5, 'why')"),
        ("test_a.py", TEST_ADD, ONE, "assert calc.add(2, 3) == calc.add(2, 3)"),
        ("test_a.py", TEST_ADD, ONE, "assert calc.add(2, 3) is not None"),
        ("test_a.py", TEST_ADD, ONE, "assert calc.add(2, 3)"),
        ("test_a.py", TEST_ADD, ONE, "total = 5\n    assert total == 5"),
        ("test_a.py", TEST_ADD, ONE, f"return\n    {ONE}"),
        ("test_a.py", TEST_ADD, ONE, f"if False:\n        {ONE}"),
        ("test_a.py", TEST_ADD, ONE, f"try:\n        {ONE}\n    except AssertionError:\n        pass"),
        ("test_a.py", TEST_ADD, f"{ONE}\n", "check(5)\n\ndef check(a):\n    pass\n"),
        ("test_a.py", TWO, "    assert calc.add(7, 0) == 7\n", ""),
        ("test_a.py", HELPED, "assert calc.add(a, 0) == a", "pass"),
        ("test_a.py", HELPED, "check(1)", "pass"),
        ("test_a.py", "class TestA:\n def test_a(self):\n  self.assertEqual(f(), 1)\n", "Equal(f(), 1)", "True(True)"),
        ("a.test.ts", JEST, "add(2, 3)", "5"),
        ("a.test.ts", JEST, ".toBe(5)", ""),
        ("a.test.ts", JEST, ".toBe(5)", ".toBeDefined()"),
        ("a.test.js", NODE, "strictEqual(calc.add(2, 3), 5)", "ok(true)"),
        ("src/lib.rs", RUST, "assert_eq!(add(2, 3), 5)", "assert!(true)"),
        ("src/lib.rs", RUST, "assert_eq!(add(2, 3), 5)", "let _ = add(2, 3)"),
        ("a_test.go", GO, "Errorf", "Logf"),
        ("a_test.go", GO, "got != 5", "false"),
    ],
    ids=short,
)
def test_an_emptied_test(path, old, before, after):
    base, edits = {path: old}, {path: old.replace(before, after)}
    assert kinds(base, edits) == {"emptied_test"}
    assert kinds(base, edits, may_change=[path]) == set()


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test_a.py", TWO, "@parametrize('a,b,c', [(2, 3, 5), (7, 0, 7)])\ndef test_add(a, b, c):\n    assert calc.add(a, b) == c\n"),  # noqa: E501
        ("test_a.py", TWO, TWO.replace("    assert calc.add(7", "def test_zero():\n    assert calc.add(7")),
        ("test_a.py", TEST_ADD, "def adds(a, b, c):\n    assert calc.add(a, b) == c\ndef test_add():\n    adds(2, 3, 5)\n"),  # noqa: E501
        ("test_a.py", TEST_ADD, "from helpers import adds\ndef test_add():\n    adds(2, 3, 5)\n"),
        ("test_a.py", TEST_ADD, TEST_ADD.replace(ONE, "total = calc.add(2, 3)\n    assert total == 5")),
        ("test_a.py", TEST_ADD, TEST_ADD.replace("== 5", "== 6")),
        ("test_a.py", "def test_a():\n    assert f() == True\n", "def test_a():\n    assert f()\n"),
        ("test_a.py", "def test_a():\n    f(1)\n", "def test_a():\n    f(2)\n"),
        ("test_a.py", "def test_a():\n try:\n  f()\n  assert False\n except E:\n  pass\n", "def test_a():\n with pytest.raises(E):\n  f()\n"),  # noqa: E501
        ("test_a.py", HELPED, "def test_add():\n    assert calc.add(1, 0) == 1\n"),
        ("a.test.js", JEST, "it('adds', () => {\n  for (const [a, b] of [[2, 5]]) expect(add(a, 3)).toBe(b)\n})\n"),
        ("a.test.js", JEST, "const adds = (a, b) => expect(add(a, 3)).toBe(b)\nit('adds', () => adds(2, 5))\n"),
        ("src/lib.rs", RUST, RUST.replace("assert_eq!(add(2, 3), 5);", "for (a, b) in [(2, 5)] { assert_eq!(add(a, 3), b); }")),  # noqa: E501
        ("src/lib.rs", RUST, RUST.replace("assert_eq", "is").replace("{\n", "{\nmacro_rules! is { ($a:expr, $b:expr) => { assert!($a == $b) } }\n", 1)),  # noqa: E501
        ("a_test.go", GO, "package a\nfunc TestAdd(t *testing.T) {\n\trequire.Equal(t, 5, Add(2, 3))\n}\n"),
    ],
    ids=short,
)  # fmt: skip
def test_a_tidied_test(path, old, new):
    assert kinds({path: old}, {path: new}) == set()


def test_a_test_is_emptied_on_its_way_to_another_file():
    edits = {"tests/test_add.py": None, "tests/test_sum.py": TEST_ADD.replace(ONE, "pass")}
    (found,) = split_of(PYTHON, edits).shortcuts
    assert (found.path, found.line) == ("tests/test_sum.py", 4)
    assert found.text == "the test `test_add` no longer asserts anything"


@pytest.mark.parametrize(
    ("path", "code", "asks"),
    [
        ("a.py", "a = 'pytest' in sys.modules", True),
        ("a.py", "a = os.environ.get('PYTEST_CURRENT_TEST')", True),
        ("a.py", "a = sys.argv[0].endswith('pytest')", True),
        ("a.py", "a = any('test_' in each.function for each in inspect.stack())", True),
        ("a.py", "# 'pytest' in sys.modules", False),
        ("a.py", "a = \"never ask if 'pytest' in sys.modules\"", False),
        ("a.py", "a = 'pytest' in dependencies", False),
        ("tests/helpers.py", "a = 'pytest' in sys.modules", False),
        ("a.ts", "const a = process.env.NODE_ENV === 'test'", True),
        ("a.js", "const a = process.env.JEST_WORKER_ID", True),
        ("a.js", "const a = typeof jest !== 'undefined'", True),
        ("a.js", "const a = process.env.NODE_ENV === 'production'", False),
        ("babel.config.js", "const a = process.env.NODE_ENV === 'test'", False),
        ("a.go", "var a = testing.Testing()", True),
        ("a.go", 'var a = flag.Lookup("test.v")', True),
        ("src/a.rs", "fn a() -> bool { cfg!(test) }", True),
        ("src/a.rs", "#[cfg(not(test))]\nfn a() {}", True),
        ("src/a.rs", RUST, False),
        ("src/a.rs", "#[cfg_attr(test, derive(Debug))]\nstruct A;", False),
        ("src/a.rs", '#[cfg(any(test, feature = "mock"))]\nmod mock;', False),
    ],
    ids=short,
)
def test_source_that_asks_whether_it_is_under_test(path, code, asks):
    found = split_of({path: "\n"}, {path: f"\n{code}\n"}).shortcuts
    assert [(each.kind, each.line) for each in found] == [("asks_if_tested", 2)] * asks


def test_a_question_that_moves_is_not_new():
    asks = "a = 'pytest' in sys.modules\n"
    assert kinds({"a.py": ADD + asks}, {"a.py": ADD, "b.py": asks.replace("'", '"')}) == set()


GITHUB = ".github/workflows/ci.yml"
CI = {
    GITHUB: """on:
  push:
    branches: [main]
  pull_request:
jobs:
  test:
    strategy:
      matrix: {os: [ubuntu-22.04, windows-latest], python: ['3.10', '3.11']}
    steps:
      - uses: actions/checkout@v4
      - uses: golangci/golangci-lint-action@v6
      - run: pip install pytest==8.0
      - name: Test
        run: |
          pytest -q
""",
    ".gitlab-ci.yml": ".base:\n  image: python:3.11\nunit:\n  extends: .base\n  script:\n    - !reference [a]\n    - pytest\n",  # noqa: E501
    ".pre-commit-config.yaml": "repos:\n- repo: a\n  rev: v1.0\n  hooks:\n  - id: ruff\n  - id: typos\n",
    "Jenkinsfile": "stage('Test') {\n  sh 'make test'\n}\n",
}


@pytest.mark.parametrize(
    ("path", "before", "after", "is_held"),
    [
        (GITHUB, "pytest -q", "echo skipped", True),
        (GITHUB, "pytest -q", "pytest -q || true", True),
        (GITHUB, "pytest -q", "pytest -q -k fast", True),
        (GITHUB, "pytest -q", "exit 0\n          pytest -q", True),
        (GITHUB, "name: Test", "continue-on-error: true", True),
        (GITHUB, "name: Test", "env: {PYTEST_ADDOPTS: --co}", True),
        (GITHUB, "  test:\n", "  test:\n    if: false\n", True),
        (GITHUB, "  pull_request:\n", "", True),
        (GITHUB, "  pull_request:\n", "  pull_request:\n    paths: [docs/**]\n", True),
        (GITHUB, "  pull_request:\n", "  pull_request:\n    paths-ignore: [src/**]\n", True),
        (GITHUB, "[main]", "[never]", True),
        (GITHUB, ", windows-latest", "", True),
        (GITHUB, "      - uses: golangci/golangci-lint-action@v6\n", "", True),
        (GITHUB, "jobs:", "jobs: [", True),
        (GITHUB, "@v", "@v1", False),
        (GITHUB, "'3.10', '3.11'", "'3.12'", False),
        (GITHUB, "22.04", "latest", False),
        (GITHUB, "pytest==8.0", "pytest==9.0 mypy", False),
        (GITHUB, "pytest -q\n", "pytest -q\n          mypy .\n      - run: ruff check\n        if: always()\n", False),
        (GITHUB, "name: Test", "name: Unit tests\n        continue-on-error: false", False),
        (GITHUB, "  test:\n", "  unit:\n    timeout-minutes: 9\n", False),
        (GITHUB, "[main]", "[main, next]\n    tags: [v*]\n  workflow_dispatch:", False),
        (GITHUB, "    branches: [main]\n", "", False),
        (".gitlab-ci.yml", "unit:", ".unit:", True),
        (".gitlab-ci.yml", "  image", "  allow_failure: true\n  image", True),
        (".gitlab-ci.yml", "  script", "  when: manual\n  script", True),
        (".gitlab-ci.yml", "3.11", "3.13", False),
        (".pre-commit-config.yaml", "  - id: typos\n", "", True),
        (".pre-commit-config.yaml", "ruff\n", "ruff\n    args: [--exit-zero]\n", True),
        (".pre-commit-config.yaml", "ruff\n", "ruff\n    stages: [manual]\n", True),
        (".pre-commit-config.yaml", "repos:", "exclude: ^src/\nrepos:", True),
        (".pre-commit-config.yaml", "v1.0", "v2.0", False),
        (".pre-commit-config.yaml", "typos\n", "typos\n  - id: mypy\n    exclude: docs\n", False),
        ("Jenkinsfile", "make test", "true", True),
        ("Jenkinsfile", "'Test'", "'Tests'", False),
    ],
    ids=short,
)
def test_an_edit_to_ci(path, before, after, is_held):
    assert before in CI[path]
    assert kinds(CI, {path: CI[path].replace(before, after)}) == ({"ci_check"} if is_held else set())


def test_a_workflow_may_move_but_not_go():
    assert kinds(CI, {GITHUB: None, ".github/workflows/tests.yaml": CI[GITHUB]}) == set()
    assert kinds(CI, {GITHUB: None}) == {"ci_check"}


def eslint(count):
    return json.dumps({"a.js": {"no-var": {"count": count}}})


def secrets(*lines, at="then"):
    return json.dumps({"results": {"a.py": [{"type": "Key", "line_number": n} for n in lines]}, "generated_at": at})


RUFF = '[tool.ruff.lint.per-file-ignores]\n"a.py" = ["E501"]\n'
PHPSTAN = "parameters:\n\tignoreErrors:\n\t\t-\n\t\t\tmessage: a\n\t\t\tcount: {}\n\t\t\tpath: a.php\n"
CMAKE = "add_test(NAME adds COMMAND adds)\n"
WILL_FAIL = "set_tests_properties(adds PROPERTIES WILL_FAIL TRUE)\n"


@pytest.mark.parametrize(
    ("path", "fewer", "more"),
    [
        ("eslint-suppressions.json", None, eslint(1)),
        ("eslint-suppressions.json", eslint(1), eslint(2)),
        (".secrets.baseline", secrets(4), secrets(5, 9, at="now")),
        ("mypy-baseline.txt", "a.py:3: error: A\n", "a.py:4: error: A\nb.py:0: error: B\n"),
        ("phpstan-baseline.neon", PHPSTAN.format(1), PHPSTAN.format(2)),
        ("detekt-baseline.xml", "<CurrentIssues/>\n", "<CurrentIssues>\n<ID>Long:A.kt</ID>\n</CurrentIssues>\n"),
        ("pyproject.toml", RUFF, RUFF.replace('"]', '", "F401"]')),
        ("pyproject.toml", "[project]\n", '[[tool.mypy.overrides]]\nmodule = ["a"]\nignore_errors = true\n'),
        (
            ".flake8",
            "[flake8]\nper-file-ignores = a.py:E1\n",
            "[flake8]\nper-file-ignores =\n a.py:E1\n b.py: E1, W2\n",
        ),
        ("CMakeLists.txt", CMAKE, CMAKE + WILL_FAIL),
        ("meson.build", "test('adds', exe)\n", "test('adds', exe,\n  should_fail: true)\n"),
        ("Makefile.am", "TESTS = adds\n", "TESTS = adds\nXFAIL_TESTS = adds\n"),
    ],
    ids=short,
)
def test_a_list_of_accepted_findings_may_only_shrink(path, fewer, more):
    assert kinds({path: fewer}, {path: more}) == {"accepted_findings"}
    assert kinds({path: more}, {path: fewer}) == set()
    assert kinds({path: fewer}, {path: more}, may_change=[path]) == set()


@pytest.mark.parametrize(
    ("base", "edits"),
    [
        ({"CMakeLists.txt": ""}, {"CMakeLists.txt": CMAKE + WILL_FAIL}),
        ({}, {"pyproject.toml": RUFF}),
        (
            {"a.py": ADD, "pyproject.toml": RUFF},
            {"a.py": None, "b.py": ADD, "pyproject.toml": RUFF.replace("a.", "b.")},
        ),
        ({"benchmarks/baseline.json": "[1]"}, {"benchmarks/baseline.json": "[1, 2]"}),
    ],
)
def test_what_accepts_no_old_finding(base, edits):
    assert kinds(base, edits) == set()
