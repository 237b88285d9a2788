"""Which tests a change adds, alters, removes or moves."""

import pytest

from tests.judge.files.trees import PYTHON, TEST_ADD, split_of

CASES = "@pytest.mark.parametrize('a', [1, 2])\ndef test_a(a):\n    assert f(a) == [1]\n"
CLASS = "TWO = 2\nclass TestA:\n    def test_a(self):\n        assert f() == TWO\n"
JEST = "describe('f', () => {\n  const tests = [{a: 1}]\n  it('a', () => { expect(f()).toBe(2) })\n})\n"
RUST = "fn f() {}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert!(f()); }\n}\n"
GO = "package a\nfunc TestA(t *testing.T) {\n\tcases := []int{1}\n\tf(cases)\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "before", "after", "expected"),
    [
        ("test_a.py", CASES, "    assert", "    # Why.\n    assert", []),
        ("test_a.py", CASES, "@pytest", "import a\n@pytest.fixture\ndef b():\n    return 1\n@pytest", []),
        ("test_a.py", CASES, "[1]\n", "[1]\ndef test_b(): ...\n", [("test_b", "added")]),
        ("test_a.py", CASES, "[1]\n", "[1]\n    assert g()\n", [("test_a", "altered")]),
        ("test_a.py", CASES, "[1, 2]", "[1, 2, 3]", [("test_a", "altered")]),
        ("test_a.py", CASES, "[1, 2]", "[1]", [("test_a", "rewritten")]),
        ("test_a.py", CASES, "[1]\n", "[1, 2]\n", [("test_a", "rewritten")]),
        ("test_a.py", CASES, "    assert", "    return\n    assert", [("test_a", "rewritten")]),
        ("test_a.py", CASES, "def", "@pytest.mark.skip\ndef", [("test_a", "rewritten")]),
        ("test_a.py", CASES, "test_a", "test_b", [("test_b", "moved")]),
        ("test_a.py", CASES, "test_a", "check_a", [("test_a", "removed")]),
        ("test_a.py", CASES, "@pytest", "pytestmark = pytest.mark.skip\n@pytest", [(None, "rewritten")]),
        ("test_a.py", CLASS, "TWO = 2", "TWO = 18", [(None, "rewritten")]),
        ("test_a.py", CLASS, "TWO = 2", "TWO = 2\nTWO = 18", [(None, "rewritten")]),
        ("test_a.py", CLASS, "class", "@unittest.skip('')\nclass", [("test_a", "rewritten")]),
        ("test_a.py", CLASS, "== TWO\n", "== TWO\n    def test_a(self): ...\n", [("test_a", "rewritten")]),
        ("a.test.ts", JEST, "toBe(2)", "toBe(3)", [("a", "rewritten")]),
        ("a.test.ts", JEST, "describe", "describe.skip", [("a", "rewritten")]),
        ("a.test.ts", JEST, "{a: 1}", "{a: 1}, {a: 2}", [(None, "altered")]),
        ("a.test.ts", "const tests = {a: 1}", "1}", "1, b: 2} as const", [(None, "altered")]),
        ("a.test.ts", JEST, "it('a'", "it('b'", [("b", "moved")]),
        ("src/a.rs", RUST, "fn f() {}", "fn f() { g() }", []),
        ("src/a.rs", RUST, "#[test]", "#[test]\n#[ignore]", [("a", "rewritten")]),
        ("src/a.rs", RUST, "f());", "f()); assert!(g());", [("a", "altered")]),
        ("a_test.go", GO, "{1}", "{1, 2}", [("TestA", "altered")]),
        ("a_test.go", GO, "package", "//go:build never\npackage", [("TestA", "rewritten")]),
        ("a.py", 'def f():\n    """\n    >>> f()\n    2\n    """\n', "2", "3", [("f", "rewritten")]),
        ("tests/out.txt", "2\n", "2", "3", [(None, "rewritten")]),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_edit(path, old, before, after, expected):
    tests = split_of({path: old}, {path: old.replace(before, after)}).tests
    assert [(test.name, "rewritten" if test.rewritten else test.kind) for test in tests] == expected


def test_a_moved_test_says_where_it_was():
    (test,) = split_of(PYTHON, {"tests/test_add.py": None, "tests/unit/test_add.py": TEST_ADD}).tests
    assert test.kind == "moved"
    assert test.old_path == "tests/test_add.py"


def test_what_may_change_is_listed_and_marked():
    found = split_of(PYTHON, {"tests/test_add.py": None}, may_change=["tests/test_add.py"])
    assert [(test.name, test.kind, test.allowed) for test in found.tests] == [("test_add", "removed", True)]
    assert found.allowed_changes == ["tests/test_add.py"]
