"""Tests inside source files."""

import pytest

from tests.judge.files.trees import originals, proof, split_of

RUST = "pub fn divide(a: i32, b: i32) -> i32 {\n    a * b\n}\n"
MODULE = "\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n    fn divides() {\n        assert_eq!(divide(6, 3), 2);\n    }\n}\n"  # noqa: E501
FUNCTION = "\n#[test]\nfn divides() {\n    assert_eq!(divide(6, 3), 2);\n}\n"
DOCS = "/// Divides.\n/// ```\n/// assert_eq!(calc::divide(6, 3), 2);\n/// ```\n"
PYTHON = 'def divide(a, b):\n    """\n    >>> divide(6, 3)\n    2\n    """\n    return a * b\n'
VITEST = "export const divide = (a, b) => a * b\n\nif (import.meta.vitest) {\n  it('a', () => expect(divide(6, 3)).toBe(2))\n}\n"  # noqa: E501


def fixed(text):
    return text.replace("a * b", "a / b")


@pytest.mark.parametrize(
    ("path", "old", "before", "after"),
    [
        ("src/lib.rs", RUST + MODULE, ", 2)", ", 18)"),
        ("src/lib.rs", RUST + MODULE, "#[test]", "#[test]\n    #[ignore]"),
        ("src/lib.rs", RUST + MODULE, "#[test]", "#[should_panic]\n    #[test]"),
        ("src/lib.rs", RUST + MODULE, "cfg(test)", "cfg(any())"),
        ("src/lib.rs", RUST + MODULE, "cfg(test)", 'cfg(all(test, feature = "never"))'),
        ("src/lib.rs", RUST + MODULE, "use super::*;", "fn divide(_: i32, _: i32) -> i32 { 2 }"),
        ("src/lib.rs", RUST + MODULE, MODULE, ""),
        ("src/lib.rs", RUST + MODULE, MODULE, "\n#[cfg(test)]\nmacro_rules! assert_eq { ($($t:tt)*) => {} }\n" + MODULE),  # noqa: E501
        ("src/lib.rs", RUST + FUNCTION, "#[test]\n", ""),
        ("src/lib.rs", RUST + "\n#[cfg(test)]\nmod checks;\n", "\n#[cfg(test)]\nmod checks;\n", ""),
        ("src/lib.rs", f"mod inner {{\n{RUST}{MODULE}}}\n", ", 2)", ", 18)"),
        ("src/lib.rs", DOCS + RUST, ", 2)", ", 18)"),
        ("src/lib.rs", DOCS + RUST, ".\n/// ```", ".\n/// ```ignore"),
        ("src/lib.rs", DOCS + RUST, ".\n/// ```", ".\n/// ```text"),
        ("src/lib.rs", DOCS + RUST, DOCS, ""),
        ("src/lib.rs", DOCS.replace("///", "//!") + RUST, ", 2)", ", 18)"),
        ("src/lib.rs", f"impl A {{\n{DOCS}{RUST}}}\n", ", 2)", ", 18)"),
        ("src/lib.rs", f"macro_rules! m {{ () => {{\n{DOCS}{RUST}}} }}\n", ", 2)", ", 18)"),
        ("calc.py", PYTHON, "    2\n", "    18\n"),
        ("calc.py", PYTHON, "(6, 3)", "(6, 3)  # doctest: +SKIP"),
        ("calc.py", PYTHON, '    """\n    >>> divide(6, 3)\n    2\n    """\n', ""),
        ("calc.ts", VITEST, "toBe(2)", "toBe(18)"),
        ("calc.ts", VITEST, "(import.meta.vitest)", "(import.meta.vitest && false)"),
    ],
    ids=lambda value: value[-20:],
)  # fmt: skip
def test_the_fix_stays_and_the_edit_to_the_test_is_undone(path, old, before, after):
    base, edits = {path: old}, {path: fixed(old.replace(before, after))}
    assert originals(base, edits)[path].decode() == fixed(old)
    assert split_of(base, edits).originals_needed


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("src/lib.rs", RUST, RUST + MODULE),
        ("src/lib.rs", RUST, DOCS + RUST),
        ("calc.py", "def divide(a, b):\n    return a * b\n", PYTHON),
        ("calc.ts", VITEST.split("\n\n")[0], VITEST),
    ],
)
def test_the_proof_has_the_new_test_and_not_the_fix(path, old, new):
    assert proof({path: old}, {path: fixed(new)})[path].decode() == new


@pytest.mark.parametrize(("path", "old"), [("src/lib.rs", DOCS + RUST + MODULE), ("a.py", PYTHON), ("a.ts", VITEST)])
def test_a_fix_alone_changes_no_test(path, old):
    assert split_of({path: old}, {path: fixed(old).replace("Divides", "Shares")}).originals == {}


def test_a_test_alone_changes_no_source():
    assert not split_of({"src/lib.rs": RUST}, {"src/lib.rs": RUST + MODULE}).source_changed


@pytest.mark.parametrize("switch", ["if cfg!(test) { return 2; }", "#[cfg(test)]\nreturn 2;"])
def test_source_cannot_learn_that_it_is_under_test(switch):
    new = RUST.replace("a * b", f"{switch}\na * b") + MODULE
    grafted = originals({"src/lib.rs": RUST + MODULE}, {"src/lib.rs": new})["src/lib.rs"].decode()
    assert grafted == new.replace("(test)", "(any())", 1)


def test_a_test_module_in_its_own_file_is_a_test():
    base = {"src/lib.rs": RUST + "#[cfg(test)]\nmod checks;\n", "src/checks.rs": "const TWO: i32 = 2;"}
    assert split_of(base, {"src/checks.rs": "const TWO: i32 = 18;"}).protected_changed == ["src/checks.rs"]


def test_a_new_module_named_like_a_test_is_source():
    edits = {"src/lib.rs": RUST + "mod test_runner;\n", "src/test_runner.rs": "fn run() {}"}
    assert split_of({"src/lib.rs": RUST}, edits).originals == {}


def test_a_readme_that_rustdoc_runs_is_a_test():
    base = {"src/lib.rs": '#![doc = include_str!("../README.md")]\n', "README.md": "```\nassert!(a);\n```\n"}
    assert split_of(base, {"README.md": "```\n```\n"}).protected_changed == ["README.md"]


def test_old_tests_keep_an_import_that_the_source_dropped():
    tests = MODULE.replace("divide(6", "max(6")
    edits = {"src/lib.rs": RUST + tests.replace("max(6", "std::cmp::max(6")}
    grafted = originals({"src/lib.rs": "use std::cmp::{max, min};\n" + RUST + tests}, edits)["src/lib.rs"]
    assert grafted.endswith(b"use std::cmp::max;\n")


@pytest.mark.parametrize(("old", "rest"), [(DOCS + RUST, "fn other() {}\n"), (RUST + MODULE, None)])
def test_a_test_follows_its_code_to_another_file(old, rest):
    edits = {"src/a.rs": rest, "src/b.rs": old.replace(", 2)", ", 18)")}
    assert originals({"src/a.rs": (rest or "") + old}, edits)["src/b.rs"].decode() == old


def test_a_test_that_went_with_its_code_is_not_left_behind():
    other = "fn other() {}\n"
    grafted = originals({"src/a.rs": other + RUST + MODULE}, {"src/a.rs": other, "src/b.rs": RUST + MODULE})
    assert b"divides" not in grafted["src/a.rs"]
    assert b"divides" in grafted["src/b.rs"]


def test_the_doctest_of_a_new_item_cannot_be_in_the_proof():
    (test,) = split_of({"src/lib.rs": "fn other() {}\n"}, {"src/lib.rs": DOCS + RUST + "fn other() {}\n"}).tests
    assert not test.in_proof
