"""A rename in the source is made in the old tests too, and nothing else is."""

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
def test_a_rename_made_alike_changes_no_test(base, before, after):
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
        (PYTHON | {"other.py": "plus = 1\n"}, PLUS | {"other.py": "plus = 2\n"}, {}),
        (PYTHON | {"calc.py": ADD + "# a plus b\n", "README.md": "plus"}, PLUS, {"add": "plus"}),
        (PYTHON, PLUS | {"calc.py": ADD + PLUS["calc.py"]}, {}),
        (PYTHON, PLUS | {"other.py": ADD}, {}),
        (PYTHON, {"tests/test_add.py": PLUS["tests/test_add.py"]}, {}),
    ],
)
def test_only_a_name_that_is_gone_becomes_one_that_is_new(base, edits, renames):
    assert split_of(base, edits).renames == renames


def test_a_rename_with_another_change_is_more_than_a_rename():
    assert not split_of(PYTHON, PLUS | {"calc.py": PLUS["calc.py"].replace("+", "-")}).rename_only


def test_a_new_name_that_a_title_already_uses():
    base = {"a.js": "exports.add = (a) => a;\n", "a.test.js": "test('gives the sum', () => calc.add(1));\n"}
    assert split_of(base, {path: text.replace("add", "sum") for path, text in base.items()}).originals == {}


def test_a_mock_follows_a_rename():
    base = PYTHON | {"test_a.py": "@patch('calc.add')\ndef test_a(mock): ...\n"}
    assert split_of(base, PLUS | {"test_a.py": base["test_a.py"].replace("add", "plus")}).originals == {}


DIVIDE = "def divide(a, b):\n    return a / b\n"
JS_ADD, JS_DIVIDE = "export const add = (a, b) => a + b\n", "export function divide(a, b) { return a / b }\n"
GO_ADD, GO_DIVIDE = "package calc\nfunc Add() {}\n", "func Divide(a int) int { return a }\n"
MOVES = {
    "test_a.py": ({"calc.py": ADD + DIVIDE}, {"calc.py": ADD, "maths/ratios.py": DIVIDE}),
    "test/a.js": ({"calc.js": JS_ADD + JS_DIVIDE}, {"calc.js": JS_ADD, "ratios.js": JS_DIVIDE}),
    "tests/a.rs": (
        {"src/lib.rs": "pub fn divide() {}\n"},
        {"src/lib.rs": "pub mod ratios;\n", "src/ratios.rs": "pub fn divide() {}\n"},
    ),
    "calc/a_test.go": (
        {"calc/a.go": GO_ADD + GO_DIVIDE},
        {"calc/a.go": GO_ADD, "ratios/a.go": "package ratios\n" + GO_DIVIDE},
    ),
}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("test_a.py", "from calc import divide\ndivide(6)", "from maths.ratios import divide\ndivide(6)"),
        ("test_a.py", "from calc import add, divide as d\nd(add(6))", "from maths.ratios import divide as d\nfrom calc import add\nd(add(6))"),  # noqa: E501
        ("test_a.py", "import calc\ncalc.divide(calc.add(6))", "import calc\nfrom maths import ratios\nratios.divide(calc.add(6))"),  # noqa: E501
        ("test_a.py", "import calc\ncalc.divide(6)", "import maths.ratios\nmaths.ratios.divide(6)"),
        ("test_a.py", "import calc\ncalc.divide(6)", "from maths.ratios import divide\ndivide(6)"),
        ("test_a.py", "def test_a():\n    from calc import divide\n    divide(6)", "def test_a():\n    from maths.ratios import divide\n    divide(6)"),  # noqa: E501
        ("test_a.py", "patch('calc.divide', 6)\npatch(\n'calc.time.now')", "patch('maths.ratios.divide', 6)\npatch(\n'maths.ratios.time.now')"),  # noqa: E501
        ("test_a.py", "import calc\npatch.object(calc, 'divide', 6)", "from maths import ratios\npatch.object(ratios, 'divide', 6)"),  # noqa: E501
        ("test/a.js", "import { add, divide } from '../calc.js'\ndivide(add(6))", "import { add } from '../calc.js'\nimport { divide } from '../ratios.js'\ndivide(add(6))"),  # noqa: E501
        ("test/a.js", "const t = require('t'), calc = require('../calc');\nt(calc.divide(6))", "const t = require('t'), calc = require('../ratios');\nt(calc.divide(6))"),  # noqa: E501
        ("test/a.js", "const { divide } = require('../calc')\njest.mock('../calc')\ndivide(6)", "const { divide } = require('../ratios')\njest.mock('../ratios')\ndivide(6)"),  # noqa: E501
        ("tests/a.rs", "use calc::{add, divide};\nfn a() { divide(add(6)); }", "use calc::{add, ratios::divide};\nfn a() { divide(add(6)); }"),  # noqa: E501
        ("tests/a.rs", "fn a() { assert!(calc::divide(6)); }", "fn a() { assert!(calc::ratios::divide(6)); }"),
        ("calc/a_test.go", 'package a\nimport "m/calc"\nvar a = calc.Divide(6)', 'package a\nimport "m/ratios"\nvar a = ratios.Divide(6)'),  # noqa: E501
    ],
    ids=lambda value: value[-25:],
)  # fmt: skip
def test_a_test_follows_a_function_to_another_module(path, old, new):
    base, edits = MOVES[path][0] | {path: old + "\n"}, MOVES[path][1] | {path: new + "\n"}
    found = split_of(base, edits)
    assert (found.originals, found.tests) == ({}, [])
    assert found.proof == {}
    weakened = originals(base, edits | {path: new.replace("6", "7") + "\n"})[path]
    assert b"ratios" in weakened
    assert b"7" not in weakened


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from calc import add\nadd(6)\n", "from maths.ratios import add\nadd(6)\n"),
        ("from calc import divide\ndivide(6)\n", "from fake import divide\ndivide(6)\n"),
        ("from calc import divide\ndivide(6)\n", "from maths.ratios import fake as divide\ndivide(6)\n"),
        ("import calc\ncalc.divide(calc.add(6))\n", "import maths.ratios as calc\ncalc.divide(calc.add(6))\n"),
    ],
)
def test_a_move_does_not_let_a_test_turn_to_other_code(old, new):
    base, edits = MOVES["test_a.py"]
    assert originals(base | {"test_a.py": old}, edits | {"test_a.py": new})["test_a.py"].decode() == old


def test_a_test_moves_to_another_file_with_its_function():
    test = "from {} import divide\ndef test_divide():\n    assert divide(6, 3) == 2\n"
    base, edits = MOVES["test_a.py"]
    base = base | {"test_a.py": test.format("calc")}
    edits = edits | {"test_a.py": None, "test_b.py": test.format("maths.ratios")}
    assert originals(base, edits)["test_a.py"].decode() == test.format("maths.ratios")
    assert [each.kind for each in split_of(base, edits).tests] == ["moved"]


def test_a_go_test_goes_to_the_package_that_has_its_function():
    test = "package {}\nfunc TestDivide() {{ Divide(6) }}\n"
    base, edits = MOVES["calc/a_test.go"]
    base = base | {"calc/a_test.go": test.format("calc")}
    assert "calc/a_test.go" not in originals(
        base, edits | {"calc/a_test.go": None, "ratios/a_test.go": test.format("ratios")}
    )
