"""A second opinion: the tests that another agent wrote for its own solution, run against this one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import ceil
from typing import ClassVar

from msgspec.structs import replace

from charter.events.packets import Cause, SecondOpinion
from charter.events.work import Check
from charter.findings import MAX_PROVING_TESTS, Finding, Hold, Noticed, Opinion
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks, Variant
from charter.judge.files.additions import source_of_test
from charter.judge.files.splitting import tests_as_written
from charter.judge.frameworks.messages import last_word, missing_names
from charter.judge.frameworks.results import RAN, TestResult, by_id
from charter.judge.gates.proof import wrong_versions
from charter.judge.languages.syntax import Files, decode
from charter.judge.matching import failing_without, witnesses
from charter.judge.right_tree import ReadsCheckout
from charter.judge.trees import SetupFailed
from charter.names import fenced, some_names, start_and_end

MAX_SHOWN_TESTS = 3


class Disagreement(Hold, frozen=True):
    topic: ClassVar[str] = "disagreement"
    cause: ClassVar[Cause] = "disagreement"

    tests: tuple[str, ...]
    text: str

    def sentence(self) -> str:
        return f"a second agent's tests fail on it: {some_names(self.tests)}"

    def advice(self) -> str:
        return (
            f"Another agent solved this packet by itself, and disagrees with you.\n\n{self.text}\n\nEither of you may "
            "be wrong, so read the instruction again. If your work is wrong, mend it. If the test is, change nothing, "
            "and explain why in your report: a person will decide."
        )

    def tests_concerned(self) -> Sequence[str]:
        return self.tests


def second_agent_agrees(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    if (second := policy.second) is None:
        return
    theirs = Change(change.repository, second.base_tree, second.tree)
    passed, failed = list[TestResult](), list[TestResult]()
    lack = "none of the second agent's tests both fails on the base and passes on its own solution"
    with suppress(ReadsCheckout, SetupFailed):
        for check in (_with_time_limit(change, policy, checks, each) for each in change.required_checks(policy)):
            if not (tests := _tests_that_count(theirs, policy, checks, check)):
                continue
            tried = _tried_on(change, theirs, policy, checks, check, tests)
            if second.was_shown:
                tried = _none_left_out(tests, tried)
            passing, failing = ([test for test in tried if test.status == status] for status in RAN)
            failed += [test for test in failing if not _only_names_its_own(test, theirs, policy, second.task)]
            if passing and not failed:
                passed += _proving(change, theirs, policy, checks, check, passing)
            lack = _why_none(passing, failing)

    if failed:
        names, text = tuple(test.id for test in failed[:MAX_PROVING_TESTS]), _side_by_side(theirs, failed)
        yield Disagreement(names, text)
        yield Opinion(SecondOpinion(outcome="disagreed", tests=names, tree=second.tree), text)
    elif passed:
        names = tuple(test.id for test in passed[:MAX_PROVING_TESTS])
        yield Opinion(SecondOpinion(outcome="mended" if second.was_shown else "agreed", tests=names, tree=second.tree))
        if not second.was_shown:
            yield Noticed("independent_test", names)
    else:
        yield Opinion(SecondOpinion(outcome="none", reason=lack, tree=second.tree))


def _with_time_limit(change: Change, policy: Policy, checks: Checks, check: Check) -> Check:
    """A test that hangs must not keep the work, and the train behind it, for the packet's whole limit."""
    minutes = change.result_of(check, policy, checks).run.duration_ms / 60_000
    return replace(check, timeout_minutes=min(check.timeout_minutes or checks.minutes, max(2, ceil(10 * minutes))))


def _why_none(passing: Sequence[TestResult], failing: Sequence[TestResult]) -> str:
    if passing:
        return "the second agent's tests pass on wrong code too, or without this work"
    if failing:
        return "the second agent's tests need names that only its own solution has"
    return "the second agent's tests are skipped on this work, or give no steady result"


def _tests_that_count(theirs: Change, policy: Policy, checks: Checks, check: Check) -> list[TestResult]:
    """Those that the second agent wrote, that pass on its solution, and that fail without it."""
    own = theirs.split(policy).tests
    if not own or not (results := checks.run(theirs.tree, check, "second_opinion").results):
        return []
    base = theirs.result_without(check, checks).results
    written = [each for each in witnesses(results, base, own, ()) if each.proof == "own_test"]
    if not (written := [each for each in written if each.test.id not in policy.flaky]):
        return []
    variant = Variant(only=tuple(each.test for each in written), setup_from=theirs.tree)
    old = checks.run(theirs.with_old_source(policy), check, "second_opinion", variant)
    return [each.test for each in failing_without(written, old.results)]


def _proving(
    change: Change, theirs: Change, policy: Policy, checks: Checks, check: Check, tests: Sequence[TestResult]
) -> list[TestResult]:
    """Any test that fails is an objection. One that passes must fail without this change, and on wrong code."""
    if change.base_tree != theirs.base_tree:  # other work has landed since, which may be what makes it pass
        base = Change(change.repository, change.base_tree, change.base_tree)
        tests = [test for test in _tried_on(base, theirs, policy, checks, check, tests) if test.status == "failed"]
        if not tests:
            return []
    for overlay in (versions := wrong_versions(theirs)):
        variant = Variant(only=tuple(tests), setup_from=theirs.tree)
        wrong = by_id(checks.run(theirs.over_new(overlay), check, "second_opinion", variant).results)
        if noticing := [test for test in tests if test.id not in wrong or wrong[test.id].status != "passed"]:
            return noticing
    return [] if versions else list(tests)


def _tried_on(
    change: Change, theirs: Change, policy: Policy, checks: Checks, check: Check, tests: Sequence[TestResult]
) -> list[TestResult]:
    """Their results on this change's source. A test that fails must do so twice."""
    repository, old, new = change.repository, change.new, theirs.new
    paths = repository.changed_paths(change.tree, theirs.tree)
    overlay = tests_as_written(old, new, paths, policy.checks, policy.leave.protected, repository.root)
    tree, variant = repository.laid_over(old, overlay, new), Variant(only=tuple(tests), setup_from=change.tree)
    first = _results_of(tests, checks.run(tree, check, "second_opinion", variant))
    if all(test.status != "failed" for test in first):
        return first
    again = _results_of(tests, checks.run(tree, check, "second_opinion", variant, again=True))
    steady = {(test.id, test.status) for test in again}
    return [test for test in first if (test.id, test.status) in steady]


def _results_of(tests: Sequence[TestResult], ran: Ran) -> list[TestResult]:
    """A test fails too if its file does not load, or if the run crashes or hangs before it has a result."""
    if ran.results is None:
        return []
    results, found = by_id(ran.results), []
    for test in tests:
        if test.id in results:
            found.append(results[test.id])
        elif cause := next((each for each in ran.results.unloaded if each.covers(test)), None):
            found.append(replace(test, status="failed", message=cause.message))
        elif not ran.results.complete and not ran.results.stopped_early:
            found.append(replace(test, status="failed", message="The run ended before this test had a result."))
    return found


def _none_left_out(tests: Sequence[TestResult], tried: Sequence[TestResult]) -> list[TestResult]:
    """An agent that has seen a test fail cannot settle the matter by keeping it from running."""
    ran = {test.id: test for test in tried if test.status in RAN}
    message = "It is skipped, or gives no steady result."
    return [ran.get(test.id) or replace(test, status="failed", message=message) for test in tests]


def _only_names_its_own(test: TestResult, theirs: Change, policy: Policy, task: str) -> bool:
    """Whether it fails for names that the second solution brought, and that nobody asked for.

    A word that the base has too may name something else now, if both the new source and the new tests use it.
    """
    with_tests = theirs.repository.files(theirs.with_old_source(policy))

    def is_its_own(name: str) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        before, tested, after = (_mentions(word, files, theirs.paths) for files in (theirs.old, with_tests, theirs.new))
        return not word.search(task) and after > before and (before < tested < after or not theirs.old.contains(name))

    names = [last_word(name) for name in missing_names(test.message)]
    return bool(names) and all(map(is_its_own, names))


def _mentions(word: re.Pattern[str], files: Files, paths: Sequence[str]) -> int:
    """In these files, and in their paths."""
    return sum(len(word.findall(f"{path} {decode(data)}")) for path in paths if (data := files.read(path)) is not None)


def _side_by_side(theirs: Change, failed: Sequence[TestResult]) -> str:
    parts = []
    for test in failed[:MAX_SHOWN_TESTS]:
        source = source_of_test(theirs.new, test.file, test.bare_name) if test.file else None
        parts.append(
            f"The second agent's test {test.id}" + (f":\n{fenced(start_and_end(source, 3000))}" if source else "")
        )
        parts.append(
            f"On the second solution it passes. On the first it fails:\n{fenced(test.message or '(no message)')}"
        )
    return "\n\n".join(parts)
