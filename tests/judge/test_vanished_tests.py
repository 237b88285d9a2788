"""A rename may reach the titles of tests, and hides no test that is gone."""

import pytest

from charter.judge.change import Change, Policy
from charter.judge.frameworks.results import Results, TestResult
from charter.judge.gates.vanished_tests import vanished
from tests.judge.fakes import PLAIN, FakeRepository


def project(function, group, *titles):
    tests = "".join(f"  test('{title}', () => assert.ok({function}({len(title)}, 2)));\n" for title in titles)
    return {
        "calc.js": f"export const {function} = (a, b) => a + b;\n",
        "calc.test.js": f"import {{ {function} }} from './calc.js';\ndescribe('{group}', () => {{\n{tests}}});\n",
    }


def results(_function, group, *titles, status="passed"):
    names = [f"{group} > {title}" for title in titles]
    return Results(tuple(TestResult(f"calc.test.js::{name}", status, "calc.test.js", name, name) for name in names))


BEFORE = ("add", "add", "sums", "add is exact")


@pytest.mark.parametrize(
    ("after", "status", "gone"),
    [
        (("plus", "plus", "sums", "plus is exact"), "passed", []),
        (("plus", "plus", "sums", "add is exact"), "passed", []),
        (("plus", "add", "sums", "plus is exact"), "passed", []),
        (("plus", "plus", "sums"), "passed", ["add > add is exact"]),
        (("plus", "plus", "sums", "is easy"), "passed", ["add > add is exact"]),
        (("plus", "plus", "sums", "plus is exact"), "skipped", ["add > sums", "add > add is exact"]),
    ],
)
def test_a_title_may_follow_a_rename_in_the_code(after, status, gone):
    repository = FakeRepository()
    change = Change(repository, repository.tree(project(*BEFORE)), repository.tree(project(*after)))
    split = change.split(Policy(checks=(PLAIN,)))
    found = vanished(results(*BEFORE), results(*after, status=status), split, lambda path: False)
    assert [test.name for test in found] == gone
