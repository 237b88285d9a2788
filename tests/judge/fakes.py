"""A repository in a dictionary, and checks that run a tiny Python project's tests in this process."""

import builtins
import hashlib
import re
import types
import unittest
from functools import cached_property
from importlib.util import find_spec
from inspect import iscoroutinefunction, isgeneratorfunction

from charter.events.requests import CheckRun
from charter.events.work import Check
from charter.git.contents import TreeEntry
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import WHOLE
from charter.judge.frameworks.results import Results, TestResult, Unloaded
from charter.judge.judging import judge
from charter.judge.trees import Listener, Setup

PLAIN = Check(command="pytest")
MASKED = Check(command="pytest | cat")


class Files:
    def __init__(self, tree, contents):
        self.tree, self.contents = tree, contents

    @cached_property
    def entries(self):
        return {path: TreeEntry("100644", hashlib.sha1(data).hexdigest()) for path, data in self.contents.items()}

    def read(self, path):
        return self.contents.get(path)

    def paths(self):
        return list(self.contents)

    def load(self, paths):
        pass

    def contains(self, word):
        return any(re.search(rb"\b%s\b" % re.escape(word.encode()), data) for data in self.contents.values())


class FakeRepository:
    root = "/project"

    def __init__(self):
        self.trees = {}

    def tree(self, files):
        """In `files`, None deletes."""
        contents = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
        contents = {path: data for path, data in sorted(contents.items()) if data is not None}
        name = hashlib.sha1(repr(contents).encode()).hexdigest()
        return self.trees.setdefault(name, Files(name, contents)).tree

    def files(self, tree):
        return self.trees[tree]

    def changed_paths(self, before, after):
        old, new = self.trees[before].contents, self.trees[after].contents
        return sorted(path for path in {*old, *new} if old.get(path) != new.get(path))

    def laid_over(self, under, overlay, other):
        return self.tree({**under.contents, **overlay})

    def holds(self, tree, text):
        return any(text in data for data in self.trees[tree].contents.values())


class FakeChecks:
    """`SystemExit` ends a run early with the exit code 0, and a command with a pipe always exits 0."""

    setup, minutes, listener = Setup(), 60, Listener()

    def __init__(self, repository, passes=None):
        """With `passes`, a check reports no tests, and that function of the files gives its exit code."""
        self.repository, self.passes, self.answers, self.purposes = repository, passes, {}, []

    def run(self, tree, check, purpose, variant=WHOLE, *, again=False, new=()):
        if again or (tree, check, variant) not in self.answers:
            self.purposes.append(purpose)
            files = self.repository.files(tree).contents | {path: file.content for path, file in variant.hidden}
            results = results_of(files, {test.id for test in variant.only})
            passed = "|" in check.command or all_passed(results)
            if self.passes:
                results, passed = None, self.passes(files)
            facts = {"origin": "charter.toml", "duration_ms": 0, "output_blob": "", "exit_code": 0 if passed else 1}
            run = CheckRun(type=check.type, command=check.command, required=check.required, passed=passed, **facts)
            self.answers[tree, check, variant] = Ran(check, run, results)
        return self.answers[tree, check, variant]

    def known(self, tree, check):
        return self.answers.get((tree, check, WHOLE))


class NeedsProcess(BaseException):
    """The project reaches beyond its own files, or has tests of a kind that only a real framework runs."""


def results_of(files, only):
    """Each `test_*.py` is run as pytest would run its functions, or unittest its classes."""
    modules, tests, unloaded = {}, [], []

    def load(path):
        module = modules[path] = types.ModuleType(path.removesuffix(".py"))
        module.__builtins__ = vars(builtins) | {"__import__": find, "open": refuse}
        try:
            exec(compile(files[path], path, "exec"), vars(module))
        except Exception:
            del modules[path]
            raise
        return module

    def find(name, *more):
        if (path := f"{name}.py") in files:
            return modules.get(path) or load(path)
        return __import__(name, *more) if name == "unittest" or not find_spec(name.partition(".")[0]) else refuse()

    def refuse(*_):
        raise NeedsProcess

    try:
        found = []
        for path in sorted(path for path in files if re.fullmatch(r"test_.*\.py", path)):
            try:
                found += [(path, name, test) for name, test in tests_in(modules.get(path) or load(path))]
            except Exception as error:
                unloaded.append(Unloaded(path, f"{type(error).__name__}: {error}"))
        for path, name, test in found:
            if not only or f"{path}::{name}" in only:
                tests.append(TestResult(f"{path}::{name}", *outcome_of(test, path, name)))
    except SystemExit:
        return Results(tuple(tests), complete=False)
    return Results(tuple(tests), unloaded=tuple(unloaded))


def tests_in(module):
    for name, value in vars(module).items():
        if isinstance(value, type) and issubclass(value, unittest.TestCase):
            for method in unittest.defaultTestLoader.getTestCaseNames(value):
                yield f"{name}.{method}", value(method).debug
        elif name.startswith("Test") or iscoroutinefunction(value) or isgeneratorfunction(value):
            raise NeedsProcess
        elif name.startswith("test_"):
            yield name, value


def outcome_of(test, path, name):
    try:
        test()
    except unittest.SkipTest:
        return "skipped", path, name, name
    except Exception as error:
        return "failed", path, name, name, f"{type(error).__name__}: {error}"
    return "passed", path, name, name


def all_passed(results):
    return not (results.unloaded or any(test.status == "failed" for test in results.tests))


def judged(base, edits, *, second=None, passes=None, **policy):
    """The verdict, and the purpose of each run that it cost. `second` makes a `Second` from two trees."""
    repository = FakeRepository()
    change = Change(repository, repository.tree(base), repository.tree(base | edits))
    if second:
        policy["second"] = second(change.base_tree, lambda files: repository.tree(base | files))
    checks = FakeChecks(repository, passes)
    return judge(change, Policy(**{"checks": (PLAIN,)} | policy), checks), checks.purposes
