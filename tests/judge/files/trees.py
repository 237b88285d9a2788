"""Trees of files in memory."""

import re

from charter.events.work import Check
from charter.judge.files.splitting import split

ADD = "def add(a, b):\n    return a + b\n"
TEST_ADD = "import calc\n\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
PYTHON = {"calc.py": ADD, "tests/test_add.py": TEST_ADD}
CARGO = '[package]\nname = "calc"\nversion = "0.1.0"\n'


class Tree:
    def __init__(self, files):
        self.files = {path: as_bytes(text) for path, text in files.items() if text is not None}

    def read(self, path):
        return self.files.get(path)

    def paths(self):
        return list(self.files)

    def contains(self, word):
        return any(re.search(rb"\b%b\b" % re.escape(word.encode()), data) for data in self.files.values())


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


def split_of(base, edits, command="python -m pytest", protected=(), may_change=(), free_tests=()):
    """In `edits`, None deletes a file."""
    checks = [Check(command=command)]
    return split(Tree(base), Tree(base | edits), list(edits), checks, protected, may_change, "/repo", free_tests)


def originals(base, edits, *arguments, **options):
    """The whole tree of the new source with the old tests and settings."""
    return Tree(base | edits | split_of(base, edits, *arguments, **options).originals).files


def proof(base, edits, *arguments, **options):
    """The whole tree of the old source with the new ones."""
    return Tree(base | split_of(base, edits, *arguments, **options).proof).files
