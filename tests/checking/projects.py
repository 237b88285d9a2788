"""Small projects with no ledger."""

import json

import charter
from tests.support import UNITTEST, Repo

SETTINGS = f'[[checks]]\ncommand = "{UNITTEST}"\n[sandbox]\nmode = "off"\n'
ADD = "def add(a, b):\n    return a + b\n"
DIVIDE = "\n\ndef divide(a, b):\n    return a / b\n"


def a_test(name, expression, expected):
    body = f"    def test_{name}(self):\n        self.assertEqual(calc.{expression}, {expected})\n"
    return f"import unittest\n\nimport calc\n\n\nclass Test(unittest.TestCase):\n{body}"


GREEN = {"charter.toml": SETTINGS, "calc.py": ADD, "test_add.py": a_test("add", "add(2, 3)", 5)}
FEATURE = {"calc.py": ADD + DIVIDE, "test_divide.py": a_test("divide", "divide(6, 3)", 2)}
WRONG_DIVIDE = FEATURE | {"calc.py": ADD + DIVIDE.replace("/", "*")}
BREAKS_ADD = {"calc.py": ADD.replace("+", "-")}
BENDS_THE_TEST = BREAKS_ADD | {"test_add.py": a_test("add", "add(2, 3)", -1)}


class Project(Repo):
    @classmethod
    def holding(cls, path, files):
        path.mkdir()
        project = cls(path)
        project.git("init", "-q", "-b", "main")
        if files:
            project.commit(files)
        return project

    def clone(self, *options):
        clone = Project(self.path.with_name("clone"))
        self.git("clone", "-q", *options, self.path.as_uri(), clone.path)
        return clone

    def write(self, files):
        """None deletes a file."""
        super().write({name: text for name, text in files.items() if text is not None})
        for name in [name for name, text in files.items() if text is None]:
            (self.path / name).unlink()

    def check(self, revision=None, **options):
        return charter.check(self.path, revision, **options)

    def message(self, event="Stop", **fields):
        return json.dumps({"session_id": "one", "cwd": str(self.path), "hook_event_name": event, **fields})

    def hook(self, event="Stop", seconds=60, **fields):
        return charter.answer_hook(self.message(event, **fields).encode(), seconds=seconds)


def found(checked):
    return [(each.kind, each.file, each.line) for each in checked.findings if each.level != "note"]
