"""A second opinion: the tests that another agent wrote for its own solution, run against this one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from charter.events.packets import Cause, SecondOpinion
from charter.events.work import Check
from charter.findings import MAX_PROVING_TESTS, Finding, Hold, Noticed, Opinion
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy, Second
from charter.judge.checks import Checks, Variant
from charter.judge.comparing import Witness, by_id, failing_without, witnesses
from charter.judge.files.additions import source_of_test
from charter.judge.files.roles import is_test_file
from charter.judge.frameworks.messages import missing_names
from charter.judge.frameworks.results import TestResult
from charter.judge.gates.proof import wrong_versions
from charter.judge.right_tree import ReadsCheckout
from charter.judge.trees import SetupFailed
from charter.rules.names import fenced, some_names, start_and_end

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
    passed, failed, counted = list[str](), list[TestResult](), 0
    with suppress(ReadsCheckout, SetupFailed):
        for check in change.required_checks(policy):
            tests = _tests_that_count(theirs, policy, checks, check)
            counted += len(tests)
            for test in _tried_on(change, second, policy, checks, check, tests):
                if test.status == "passed":
                    passed.append(test.id)
                elif test.status == "failed" and not _only_names_its_own(test, change, theirs, second.task):
                    failed.append(test)

    if failed:
        names, text = tuple(test.id for test in failed[:MAX_PROVING_TESTS]), _side_by_side(theirs, failed)
        yield Disagreement(names, text)
        yield Opinion(SecondOpinion(outcome="disagreed", tests=names, tree=second.tree), text)
    elif passed:
        names = tuple(passed[:MAX_PROVING_TESTS])
        yield Opinion(SecondOpinion(outcome="mended" if second.was_shown else "agreed", tests=names, tree=second.tree))
        if not second.was_shown:
            yield Noticed("independent_test", names)
    else:
        reason = (
            "the second agent's tests need names that only its own solution has"
            if counted
            else "none of the second agent's tests both fails on the base and passes on its own solution"
        )
        yield Opinion(SecondOpinion(outcome="none", reason=reason, tree=second.tree))


def _tests_that_count(theirs: Change, policy: Policy, checks: Checks, check: Check) -> list[Witness]:
    """Those that the second agent wrote, that pass on its solution, and that fail without it or on wrong code."""
    own = theirs.split(policy).tests
    if not own or not (results := checks.run(theirs.tree, check, "second_opinion").results):
        return []
    base = theirs.result_without(check, checks).results
    written = [each for each in witnesses(results, base, own, ()) if each.proof == "own_test"]
    if not (written := [each for each in written if each.test.id not in policy.flaky]):
        return []
    variant = Variant(only=tuple(each.test for each in written), setup_from=theirs.tree)
    old = checks.run(theirs.with_old_source(policy), check, "second_opinion", variant)
    failing = unseen = failing_without(written, old.results)
    for overlay in wrong_versions(theirs):
        if unseen:
            wrong = by_id(checks.run(theirs.over_new(overlay), check, "second_opinion", variant).results)
            unseen = [each for each in unseen if each.test.id in wrong and wrong[each.test.id].status == "passed"]
    weak = unseen if any(wrong_versions(theirs)) else []
    return [each for each in failing if each not in weak]


def _tried_on(
    change: Change, second: Second, policy: Policy, checks: Checks, check: Check, tests: Sequence[Witness]
) -> Iterator[TestResult]:
    """Their results on this change's source. A test fails if its file does not load, and must fail twice."""
    if not tests:
        return
    tree = Change(change.repository, change.tree, second.tree).with_old_source(policy)
    variant = Variant(only=tuple(each.test for each in tests), setup_from=change.tree)
    first = _results_of(tests, checks.run(tree, check, "second_opinion", variant))
    if any(test.status == "failed" for test in first):
        again = _results_of(tests, checks.run(tree, check, "second_opinion", variant, again=True))
        steady = {(test.id, test.status) for test in again}
        first = [test for test in first if (test.id, test.status) in steady]
    yield from first


def _results_of(tests: Sequence[Witness], ran: Ran) -> list[TestResult]:
    results, unloaded = by_id(ran.results), ran.results.unloaded if ran.results else ()
    found = []
    for test in (each.test for each in tests):
        if test.id in results:
            found.append(results[test.id])
        elif cause := next((each for each in unloaded if each.covers(test)), None):
            found.append(replace(test, status="failed", message=cause.message))
    return found


def _only_names_its_own(test: TestResult, change: Change, theirs: Change, task: str) -> bool:
    """Whether it fails for a name that the second solution brought, and that nobody asked for."""
    names = [name.rpartition(".")[2] for name in missing_names(test.message)]
    return bool(names) and all(
        not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", task) and not _stays(name, change, theirs) for name in names
    )


def _stays(name: str, change: Change, theirs: Change) -> bool:
    """A name that the base had and the second solution's own source never mentions is the project's."""
    theirs.new.load(theirs.paths)
    sources = (theirs.new.read(path) or b"" for path in theirs.paths if not is_test_file(path))
    is_its_own = name in " ".join(theirs.paths) or any(name.encode() in source for source in sources)
    return not is_its_own and theirs.old.contains(name)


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
