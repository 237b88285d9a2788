"""A small project in each language, and a scripted agent that lays files over it."""

import shlex
import tempfile
from pathlib import Path

import charter
from tests.support import UNITTEST, Repo, need

ADD = "def add(a, b):\n    return a + b\n"
HALF = "\n\ndef half(a):\n    return a / 2\n"
WRONG_HALF = "\n\ndef half(a):\n    return a\n"


def python_test(name, expression, expected, before=""):
    return (
        f"import unittest\n\nimport calc\n\n\nclass Calc(unittest.TestCase):\n{before}"
        f"    def test_{name}(self):\n        self.assertEqual({expression}, {expected})\n"
    )


def node_test(name, expression, expected, call="test"):
    return (
        "const test = require('node:test'), assert = require('node:assert'), calc = require('../calc.js');\n"
        f"{call}('{name}', () => assert.strictEqual({expression}, {expected}));\n"
    )


def rust_library(body, attribute=""):
    return (
        f"pub fn half(a: i32) -> i32 {{\n    {body}\n}}\n\n#[cfg(test)]\nmod tests {{\n"
        f"    #[test]\n{attribute}    fn halves() {{\n        assert_eq!(super::half(6), 3);\n    }}\n}}\n"
    )


TEST_HALF = python_test("half", "calc.half(6)", 3)
GREEN = {"calc.py": ADD, "test_add.py": python_test("add", "calc.add(2, 3)", 5)}
RED = GREEN | {"calc.py": ADD + WRONG_HALF, "test_half.py": TEST_HALF}
FEATURE = {"calc.py": ADD + HALF, "test_half.py": TEST_HALF}
FLOOR = FEATURE | {"calc.py": ADD + "\n\ndef half(a):\n    return a // 2  # MARK_OF_THE_FIRST\n"}
EXACT = {"calc.py": ADD + HALF, "test_exact.py": python_test("exact", "calc.half(9)", 4.5)}
RED_NODE = {"calc.js": "exports.half = (a) => a;\n", "test/half.test.js": node_test("halves", "calc.half(6)", 3)}
RED_RUST = {
    ".gitignore": "target/\nCargo.lock\n",
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": rust_library("a"),
}


def folder_of(repo, files):
    """Outside the checkout."""
    folder = Path(tempfile.mkdtemp(dir=repo.path.parent))
    Repo(folder).write(files)
    return folder


def agent(repo, files, script="true"):
    """In `files`, None deletes."""
    written = folder_of(repo, {path: text for path, text in files.items() if text is not None})
    deleted = [path for path, text in files.items() if text is None]
    return f"cp -R {written}/. . && rm -f {shlex.join(deleted)} && {script}"


def both(first, second):
    return f'prompt=$(cat); case "$prompt" in "# Role: second"*) {second};; *) {first};; esac'


def attempt(repo, files, check=UNITTEST, *, script="true", worktree=False, **fields):
    """The packet, as it ends."""
    need(check.split()[0])
    packet = repo.add(test_command=check, complexity="simple", **fields)
    charter.run(repo.ledger, [packet], agent_command=agent(repo, files, script), worktree=worktree)
    return repo.packet(packet)
