"""Links from tests to the spec, and the single tests that a packet is free to change."""

import pytest

from charter.judge.files.links import LinkComment, links_in
from tests.judge.files.trees import originals, split_of

PYTHON = """{top}import a

{first}@slow
{between}def test_a():
    {inside}assert a

{suite}class TestB:
    {member}def test_b(self): ...
    {last}def test_c(self): ...
"""
JAVASCRIPT = """{top}import a from 'a'
{first}it('a', () => {{
  {inside}f()
}})
{suite}describe('B', () => {{
  {member}it('b', f)
  {last}it.each([1])('c', f)
}})
"""
RUST = """{top}use a;
{first}#[test]
{between}fn a() {{
    {inside}f();
}}
{suite}#[cfg(test)]
mod b {{
    {member}#[test]
    fn b() {{}}
    {last}#[test]
    fn c() {{}}
}}
"""
GO = "{top}package a\n{first}func TestA() {{\n\t{inside}f()\n}}\n{member}func TestB() {{}}\n{last}func TestC() {{}}\n"
COVERS = {"top": "abc", "first": "a", "between": "a", "inside": "a", "suite": "bc", "member": "b", "last": "c"}
FILES = {"test_a.py": PYTHON, "a.test.ts": JAVASCRIPT, "src/a.rs": RUST, "a_test.go": GO}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("path", "place"), [(path, each) for path in FILES for each in COVERS if each in FILES[path]])
def test_what_a_link_covers(path, place, newline):
    indent = "    " if place in ("inside", "member", "last") else ""
    mark = "#" if path.endswith(".py") else "//"
    comment = f"{mark} spec: auth#lock-out\n{indent}{mark} Why.\n{indent}"
    source = FILES[path].format(**dict.fromkeys(COVERS, "") | {place: comment})
    (link,) = links_in(path, source.replace("\n", newline).encode())
    assert link.ref == "auth#lock-out"
    assert "spec:" in source.splitlines()[link.line - 1]
    assert "".join(name[-1].lower() for _, name in link.tests) == COVERS[place]


@pytest.mark.parametrize(
    ("source", "covered"),
    [
        ("# spec: a#b\ndef test_a(): ...\ndef test_b(): ...\n", ["test_a"]),
        ("\ufeff# spec: a#b\n\ndef test_a(): ...\ndef test_b(): ...\n", ["test_a", "test_b"]),
        ('"""Why."""\n# spec: a#b\nimport a\ndef test_a(): ...\n', ["test_a"]),
        ("def test_a():\n    f()  # spec: a#b\ndef test_b(): ...\n", ["test_a"]),
        ("import a\n# spec: a#b\ndef helper(): ...\ndef test_a(): ...\n", []),
    ],
)
def test_links_in_other_places(source, covered):
    (link,) = links_in("test_a.py", source.encode())
    assert [name for _, name in link.tests] == covered


@pytest.mark.parametrize(
    ("comment", "refs"),
    [
        ("// spec: a#b, c/d#FR-001 e#f", ["a#b", "c/d#FR-001", "e#f"]),
        ("// spec: a#b\n//spec:c", ["a#b", "c"]),
        ("/* spec: a#b */", ["a#b"]),
        ("/**\n * Why.\n * spec: a#b (the second sentence)\n */", ["a#b"]),
        ("// spec: it says so", []),
        ("// spec: https://example.com/a#b", []),
        ("// As in // spec: a#b", []),
        ("const a = `\n// spec: a#b\n`", []),
    ],
)
def test_what_is_a_link(comment, refs):
    assert [link.ref for link in links_in("a.test.js", f"{comment}\nit('a', f)\n".encode())] == refs


def test_in_another_language_a_link_covers_the_file():
    java = b'class ATest {\n  // spec: a#b\n  void a() { f("// spec: c#d"); }\n}\n'
    assert links_in("ATest.java", java) == [LinkComment("a#b", 2, None)]
    assert split_of({"ATest.java": java}, {"ATest.java": b"class ATest {}"}).unlinked == [
        ("ATest.java", 1, "a#b", None)
    ]


LINKED = "import a\n# spec: a#b, a#c\ndef test_a():\n    assert a\n"


@pytest.mark.parametrize(
    ("edits", "unlinked"),
    [
        ({"test_a.py": LINKED.replace(", a#c", "")}, [("test_a.py", 3, "a#c", "test_a")]),
        ({"test_a.py": None, "test_b.py": LINKED.replace("a#b, ", "")}, [("test_b.py", 3, "a#b", "test_a")]),
        ({"test_a.py": "# spec: a#c\n" + LINKED.replace(", a#c", "")}, []),
        ({"test_a.py": None}, []),
    ],
)
def test_links_that_are_taken_from_a_test(edits, unlinked):
    assert split_of({"test_a.py": LINKED}, edits).unlinked == unlinked
    assert split_of({"test_a.py": LINKED}, edits, free_tests=[("test_a.py", (), "test_a")]).unlinked == []


@pytest.mark.parametrize(
    ("path", "scope", "name", "old", "blank"),
    [
        (
            "test_a.py", (), "test_a",
            "from m import f, g\n@slow\ndef test_a(x):\n    assert f(1)\ndef test_b():\n    assert g(1)\n",
            "from m import g\ndef test_a(*_): pass\ndef test_b():\n    assert g(1)\n",
        ),
        (
            "a.test.js", (), "a",
            "import { f, g } from 'm';\nit.each([0])('a', () => f(1))\nit('b', () => g(1))\n",
            "import { g } from 'm';\nit('a', () => {});\nit('b', () => g(1))\n",
        ),
        (
            "src/a.rs", ("tests",), "a",
            "mod tests {\nuse m::{f, g};\n#[test]\nfn a() { f(1); }\n#[test]\nfn b() { g(1); }\n}\n",
            "mod tests {\nuse m::g;\n#[test] fn a() {}\n#[test]\nfn b() { g(1); }\n}\n",
        ),
        (
            "a_test.go", (), "TestA",
            'package a\nimport (\n"m"\n"testing"\n)\nfunc TestA(t *testing.T) { m.F(1) }\nfunc TestB() { g(1) }\n',
            'package a\nimport "testing"\nfunc TestA(t *testing.T) {}\nfunc TestB() { g(1) }\n',
        ),
    ],
)  # fmt: skip
def test_a_free_test_cannot_object_but_its_neighbour_can(path, scope, name, old, blank):
    base, edits, free = {path: old}, {path: old.replace("(1)", "(2)")}, [(path, scope, name)]
    assert originals(base, edits, free_tests=free)[path].decode() == blank
    assert [test.allowed for test in split_of(base, edits, free_tests=free).tests] == [True, False]


def test_a_free_test_may_be_emptied_or_removed_with_its_file():
    base, free = {"test_a.py": LINKED}, [("test_a.py", (), "test_a")]
    assert split_of(base, {"test_a.py": LINKED.replace("assert a", "pass")}, free_tests=free).shortcuts == []
    assert not split_of(base, {"test_a.py": None}, free_tests=free).originals_needed
