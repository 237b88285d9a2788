"""No test may vanish: each one that ran on the base must still run."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, TypeVar

from msgspec.structs import replace

from charter.events.work import Check
from charter.findings import Finding, Hold, Place
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks
from charter.judge.files.roles import Patterns, is_test_file
from charter.judge.files.values import Split, TestChange
from charter.judge.frameworks.results import RAN, Results, TestResult, by_id
from charter.judge.gates.results import files_of, listed, on_the_base
from charter.judge.languages import language_of
from charter.judge.matching import ChangedTests
from charter.judge.right_tree import is_plain
from charter.names import some_names

K = TypeVar("K")


class TestsVanished(Hold, frozen=True):
    __test__ = False  # pytest would take this class for a test
    topic: ClassVar[str] = "tests"

    tests: tuple[TestResult, ...]

    def sentence(self) -> str:
        return (
            f"tests that ran before are now missing, skipped or expected to fail: {some_names(self.tests_concerned())}"
        )

    def advice(self) -> str:
        return f"Every test that ran before your work must still run:\n{listed(self.tests)}"

    def way_out(self) -> str:
        return "If the instruction needs them to go, report done with `--changed-tests 'why'`. A person will decide."

    def places(self) -> Sequence[Place]:
        return files_of(self.tests)

    def tests_concerned(self) -> Sequence[str]:
        return [test.id for test in self.tests]


class VanishedEarlier(Hold, frozen=True):
    tests: tuple[str, ...]
    authors: tuple[str, ...]

    def sentence(self) -> str:
        return f"tests no longer run since the edits of {some_names(self.authors)}: {some_names(self.tests)}"

    def tests_concerned(self) -> Sequence[str]:
        return self.tests


def no_test_vanishes(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    """Source that skips a test may be in the base too, among edits that nobody has accepted."""
    gone = [test for test in _vanished(change, policy, checks) if test.id not in policy.leave.may_vanish]
    if policy.approval:  # a person saw its edits to tests, but source that came later may skip another
        edited = ChangedTests(change.split(policy).tests if gone else ())
        gone = [test for test in gone if not edited.of(test)]
    if gone:
        yield TestsVanished(tuple(gone))
    elif policy.approval or not change.trusted_tree:
        return
    elif gone := _vanished(change.with_inherited, policy, checks, now=change):
        yield VanishedEarlier(tuple(test.id for test in gone), tuple(dict.fromkeys(change.authors.values())))


def _vanished(change: Change, policy: Policy, checks: Checks, now: Change | None = None) -> list[TestResult]:
    """`now` is the change whose runs count, if that is another."""
    exempt = [each[1:] for each in policy.leave.protected if each.startswith("!")]
    may_change, gone = Patterns([*policy.leave.may_change, *exempt]).last_match, list[TestResult]()
    for check in change.required_checks(policy):
        results = (now or change).result_of(check, policy, checks).results
        if not results and not _may_run_tests(change, checks, check):
            continue
        first = on_the_base(change, checks, check)
        if not (first and first.results and vanished(first.results, results, change.split(policy), may_change)):
            continue
        # A test's name may vary from run to run, or the base may have had a database that is gone for both now.
        if again := change.result_without(check, checks, again=True).results:
            missing = vanished(again, results, change.split(policy), may_change)
            gone += _without_unstable(missing, first.results, again, results)
    return list({test.id: test for test in gone}.values())


def _may_run_tests(change: Change, checks: Checks, check: Check) -> bool:
    """Source that exits while it is imported can end a run before its framework has said a word."""
    if known := checks.known(change.checked_base, check):
        return known.results is not None
    if check.type != "test" or is_plain(check.command):
        return False
    return any(language_of(path) and is_test_file(path) for path in change.old.paths())


def vanished(base: Results, now: Results | None, split: Split, may_change: Callable[[str], object]) -> list[TestResult]:
    """The tests that ran on the base and are now missing, skipped or expected to fail.

    A missing test has only moved if one of its name is new. So has a case whose parameters are spelled anew.
    Names are compared with the code's renames made in both, since a title may follow a rename or stay as it was.
    """

    def renamed(name: str) -> str:
        return re.sub(r"\w+", lambda word: split.renames.get(word[0], word[0]), name)

    before, after = by_id(base), by_id(now)
    newcomers = [test for test in after.values() if test.id not in before and test.status in RAN]
    by_name = Counter(renamed(test.name) for test in newcomers)
    by_function = Counter((test.file, test.bare_name) for test in newcomers)
    allowed = ChangedTests(change for change in split.tests if change.allowed)
    new_names = {
        TestChange(path="", name=each.old_name, kind="moved"): each.name
        for each in reversed(split.tests)
        if each.old_name and each.name
    }
    moved = ChangedTests(new_names)

    def new_name(test: TestResult) -> str:
        for old in moved.of(replace(test, file=None, framework="")):  # in any file, since it may be inherited
            return test.name.replace(old.name or "", new_names[old])
        return test.name

    gone = []
    for test in before.values():
        if test.status not in RAN or (test.file and may_change(test.file)) or allowed.of(test):
            continue
        if test.id in after:
            is_gone = after[test.id].status not in RAN
        else:
            is_gone = not (_take(by_name, renamed(new_name(test))) or _take(by_function, (test.file, test.bare_name)))
        if is_gone:
            gone.append(test)
    return gone


def _without_unstable(
    gone: Sequence[TestResult], one: Results, other: Results, now: Results | None
) -> list[TestResult]:
    """`one` and `other` are two runs of the base. Tests whose ids differ between them count as a group, by file."""
    steady = by_id(one).keys() & by_id(other).keys()
    tests = now.tests if now else ()
    newcomers = Counter(test.file for test in tests if test.id not in steady and test.status in RAN)
    return [test for test in gone if test.id in steady or not _take(newcomers, test.file)]


def _take(counter: Counter[K], key: K) -> bool:
    counter[key] -= 1
    return counter[key] >= 0
