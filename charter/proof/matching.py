"""Which results belong to which tests in the source."""

import re
from collections.abc import Iterable
from posixpath import dirname

from charter.judge.files import TestChange
from charter.judge.frameworks import Results, TestResult

RAN = ("passed", "failed")


def is_in_file(test: TestResult, path: str) -> bool:
    """Go names only a test's package, and cargo only the first file of the program that has it."""
    if test.framework == "go":
        return path.endswith(".go") and (test.file or "") in (path, dirname(path), dirname(path) or ".")
    if test.framework == "cargo":
        return path.endswith(".rs")
    return test.file in (path, None)


def is_result_of(test: TestResult, change: TestChange) -> bool:
    """A change with no name is to something that all of its file's tests share."""
    if change.name is None or (change.doctest and not change.name):
        return test.file == change.path
    return is_in_file(test, change.path) and is_named(test, change.name)


def is_named(test: TestResult, name: str) -> bool:
    """A title may be a template, such as `adds %i and %i`, of which only the start is certain."""
    fixed, *holes = re.split(r"%[a-z#]|\$[{a-z]", name, maxsplit=1)
    ending = "" if holes else r"(?!\w)"
    return bool(re.search(rf"(?<!\w){re.escape(fixed)}{ending}", test.name))


def by_id(results: Results | None) -> dict[str, TestResult]:
    return {test.id: test for test in results.tests} if results else {}


def did_not_load(test: TestResult, results: Results | None) -> bool:
    return results is not None and any(each.covers(test) for each in results.unloaded)


def flaky(one: Results | None, other: Results | None) -> list[str]:
    """The tests that passed in one run and failed in the other."""
    before = by_id(one)
    tests: Iterable[TestResult] = other.tests if other else ()
    return [test.id for test in tests if test.id in before and {test.status, before[test.id].status} == set(RAN)]
