"""The tests that fail before any packet has run, and a form of their check that passes without them."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from charter.events.work import Check
from charter.harness.workspace.check_results import Tested
from charter.judge.frameworks import Status, TestResult, command_without

MAX_LEFT_OUT = 20
MAX_ROUNDS = 3  # a runner may stop at the first package that fails, and so name only some of the red tests


class Offer(NamedTuple):
    """A check that leaves the red tests out, and the run in which it passed."""

    check: Check
    tested: Tested


class RedTests(NamedTuple):
    ids: list[str]
    offer: Offer | None


def find_red_tests(check: Check, tested: Tested, run: Callable[[Check], Tested]) -> RedTests:
    """There is an offer only if they are few. When most tests fail, it is the environment that needs mending."""
    red: dict[str, TestResult] = {}
    for _ in range(MAX_ROUNDS):
        if tested.run.passed or not (failed := tests_that("failed", tested)):
            break
        red |= {test.id: test for test in failed}
        is_few = len(red) <= min(MAX_LEFT_OUT, len(tests_that("passed", tested)))
        if not is_few or not (command := command_without(check.command, list(red.values()), tested.results)):
            break
        narrowed = replace(check, command=command)
        tested = run(narrowed)
        if tested.run.passed:
            return RedTests(list(red), Offer(narrowed, tested))
    return RedTests(list(red), None)


def tests_that(status: Status, tested: Tested) -> list[TestResult]:
    return [test for test in tested.results.tests if test.status == status] if tested.results else []
