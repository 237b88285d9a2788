"""No test may vanish: each one that ran on the base must still run."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from charter.events.work import Check
from charter.findings import Finding, Hold, Place
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks
from charter.judge.comparing import is_result_of, vanished, without_unstable
from charter.judge.files.roles import is_test_file
from charter.judge.frameworks.results import TestResult
from charter.judge.gates.results import files_of, listed, on_the_base
from charter.judge.languages import language_of
from charter.judge.right_tree import is_plain
from charter.names import matcher, some_names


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
    gone = _vanished(change, policy, checks)
    if policy.is_approved:  # a person saw its edits to tests, but source that came later may skip another
        gone = [test for test in gone if not any(is_result_of(test, each) for each in change.split(policy).tests)]
    if gone:
        yield TestsVanished(tuple(gone))
    elif policy.is_approved or not change.trusted_tree:
        return
    elif gone := _vanished(change.with_inherited, policy, checks, now=change):
        yield VanishedEarlier(tuple(test.id for test in gone), tuple(dict.fromkeys(change.authors.values())))


def _vanished(change: Change, policy: Policy, checks: Checks, now: Change | None = None) -> list[TestResult]:
    """`now` is the change whose runs count, if that is another."""
    exempt = [each[1:] for each in policy.leave.protected if each.startswith("!")]
    may_change, gone = matcher([*policy.leave.may_change, *exempt]), list[TestResult]()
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
            gone += without_unstable(missing, first.results, again, results)
    return list({test.id: test for test in gone}.values())


def _may_run_tests(change: Change, checks: Checks, check: Check) -> bool:
    """Source that exits while it is imported can end a run before its framework has said a word."""
    if known := checks.known(change.checked_base, check):
        return known.results is not None
    if check.type != "test" or is_plain(check.command):
        return False
    return any(language_of(path) and is_test_file(path) for path in change.old.paths())
