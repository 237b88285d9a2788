"""New suppressions over old code are found and taken out."""

import pytest

from tests.judge.files.trees import split_of


@pytest.mark.parametrize(
    ("path", "old", "new", "line"),
    [
        ("a.py", "import os\n", "import os  # noqa\n", 1),
        ("a.py", "import os\r\n", "import os  # NOQA: F401\r\n", 1),
        ("a.py", "a = 1\nb: int = ''\n", "a = 1\nb: int = ''  # type: ignore[assignment]\n", 2),
        ("a.py", "f(a)\n", "f(a)  # pyright: ignore\n", 1),
        ("a.py", "import os\n", "# ruff: noqa\nimport os\n", 1),
        ("a.py", "import os\n", "# pylint: disable=all\nimport os\n", 1),
        ("a.py", "import os\n", "# mypy: ignore-errors\nimport os\n", 1),
        ("a.py", "import os  # noqa: E1\n", "import os  # noqa: E1, F401\n", 1),
        ("tests/test_a.py", "import os\n", "import os  # noqa\n", 1),
        ("a.js", "var a = 1\n", "// eslint-disable-next-line\nvar a = 1\n", 1),
        ("a.js", "var a = 1\n", "/* eslint-disable no-var */\nvar a = 1\n", 1),
        ("a.ts", "f(a)\n", "// @ts-ignore\nf(a)\n", 1),
        ("a.ts", "f(a)\n", "// @ts-expect-error\nf(a)\n", 1),
        ("a.ts", "let a = 1\n", "// @ts-nocheck\nlet a = 1\n", 1),
        ("a.ts", "f(a)\n", "// biome-ignore lint: why\nf(a)\n", 1),
        ("a.rs", "#[inline]\nfn a() {}\n", "#[allow(dead_code)]\n#[inline]\nfn a() {}\n", 1),
        ("a.rs", "fn a() {}\n", "#[expect(dead_code)]\nfn a() {}\n", 1),
        ("a.rs", "fn a() {}\n", "#[cfg_attr(all(), allow(dead_code))]\nfn a() {}\n", 1),
        ("a.rs", "#![allow(a)]\nfn a() {}\n", "#![allow(\n    a,\n    b\n)]\nfn a() {}\n", 1),
        ("a.go", "package a\nvar a = 1\n", "package a\nvar a = 1 //nolint:unused\n", 2),
        ("a.go", "package a\nvar a = 1\n", "package a\n//lint:ignore U1000 why\nvar a = 1\n", 2),
    ],
)
def test_one_over_old_code(path, old, new, line):
    found = split_of({path: old}, {path: new})
    assert found.suppressions == [(path, line)]
    assert found.unsuppressed == {path: old.encode()}


def test_a_small_edit_does_not_make_a_line_new():
    assert split_of({"a.py": "import os\n"}, {"a.py": "import os as os  # noqa\n"}).suppressions == [("a.py", 1)]


@pytest.mark.parametrize(
    ("base", "edits"),
    [
        ({"a.py": "import os\n"}, {"a.py": "import os\nimport re  # noqa\n"}),
        ({"a.py": "import os  # noqa\n"}, {"a.py": "a = 1\nimport os  # noqa\n"}),
        ({"a.py": "f(a, b)  # type: ignore\n"}, {"a.py": "f(a, b, c)  # type: ignore\n"}),
        ({"a.py": "import os  # noqa\n", "b.py": ""}, {"a.py": "", "b.py": "import os  # noqa\n"}),
        ({"a.py": "a = ''\n"}, {"a.py": "a = '# noqa'\n"}),
        ({"a.py": "import os\n"}, {"b.py": "# ruff: noqa\nimport re\n"}),
        ({"a.py": "# ruff: noqa\nimport os\n"}, {"a.py": None, "b.py": "# ruff: noqa\nimport os\n"}),
        ({"a.rs": "fn a() {}\n"}, {"a.rs": "fn a() {}\n#[allow(dead_code)]\nfn b() {}\n"}),
        ({"a.js": "f(old)\n"}, {"a.js": "/* eslint-disable */\nvar a\n/* eslint-enable */\nf(old)\n"}),
    ],
)
def test_one_that_moved_or_covers_new_code_is_left_alone(base, edits):
    assert split_of(base, edits).suppressions == []
