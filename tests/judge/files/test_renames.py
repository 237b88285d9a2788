"""A rename in the source is made in the old judges too, and nothing else is."""

import pytest

from tests.judge.files.trees import ADD, PYTHON, TEST_ADD, originals, split_of

PLUS = {"calc.py": ADD.replace("add", "plus"), "tests/test_add.py": TEST_ADD.replace("calc.add", "calc.plus")}
RUST = "/// ```\n/// calc::add(1);\n/// ```\npub fn add(a: u8) -> u8 { a }\n#[test]\nfn works() { assert_eq!(add(1), 1); }\n"  # noqa: E501


@pytest.mark.parametrize(
    ("base", "before", "after"),
    [
        ({"calc.py": ADD, "test_a.py": "assert calc.add(2, 3) == 5\n"}, "add", "plus"),
        (PYTHON, "calc", "maths"),
        ({"a.py": "def f(size):\n    return size\n", "test_a.py": "assert f(size=1)\n"}, "size", "length"),
        ({"a.py": 'def add(a):\n    """\n    >>> add(1)\n    1\n    """\n    return a\n'}, "add", "plus"),
        ({"src/lib.rs": RUST}, "add", "plus"),
        ({"a.js": "exports.add = (a) => a;\n", "a.test.js": "test('a', () => calc.add(1));\n"}, "add", "plus"),
        ({"calc.ts": "export const one = 1;\n", "test/a.ts": "import { one } from '../calc.js';\n"}, "calc", "a/b"),
        ({"a.go": "package a\nfunc Add() {}\n", "a_test.go": "package a\nfunc TestA() { Add() }\n"}, "Add", "Plus"),
    ],
)
def test_a_rename_made_alike_changes_no_judge(base, before, after):
    edits = dict.fromkeys(base) | {path.replace(before, after): base[path].replace(before, after) for path in base}
    found = split_of(base, edits)
    assert found.originals == {}
    assert found.proof == {}
    assert found.tests == []
    assert found.rename_only


def test_a_module_that_moves_into_a_package():
    edits = {"calc.py": None, "maths/calc.py": ADD, "tests/test_add.py": TEST_ADD.replace("calc", "maths.calc")}
    assert split_of(PYTHON, edits).originals == {}


def test_a_rename_does_not_hide_a_changed_value():
    edits = PLUS | {"tests/test_add.py": PLUS["tests/test_add.py"].replace("5", "6")}
    assert originals(PYTHON, edits)["tests/test_add.py"].decode() == PLUS["tests/test_add.py"]


def test_a_literal_is_never_renamed():
    base = PYTHON | {"tests/test_add.py": "assert add.__name__ == 'add'\n"}
    edits = PLUS | {"tests/test_add.py": "assert plus.__name__ == 'plus'\n"}
    assert originals(base, edits)["tests/test_add.py"] == b"assert plus.__name__ == 'add'\n"


def test_another_thing_of_that_name_keeps_it():
    base = PYTHON | {"tests/test_add.py": TEST_ADD + "set().add(1)\n"}
    assert split_of(base, PLUS | {"tests/test_add.py": PLUS["tests/test_add.py"] + "set().add(1)\n"}).originals == {}


@pytest.mark.parametrize(
    ("base", "edits", "renames"),
    [
        (PYTHON, PLUS, {"add": "plus"}),
        (PYTHON | {"other.py": "plus = 1\n"}, PLUS, {}),
        (PYTHON, PLUS | {"calc.py": ADD + PLUS["calc.py"]}, {}),
        (PYTHON, PLUS | {"other.py": ADD}, {}),
        (PYTHON, {"tests/test_add.py": PLUS["tests/test_add.py"]}, {}),
    ],
)
def test_only_a_name_that_is_gone_becomes_one_that_is_new(base, edits, renames):
    assert split_of(base, edits).renames == renames


def test_a_rename_with_another_change_is_more_than_a_rename():
    assert not split_of(PYTHON, PLUS | {"calc.py": PLUS["calc.py"].replace("+", "-")}).rename_only
