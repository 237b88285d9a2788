"""The tests that fail before any packet has run, and a form of their check that passes without them."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from charter.events.work import Check
from charter.judge.answers import Ran
from charter.judge.frameworks.commands import command_without
from charter.judge.frameworks.results import TestResult

MAX_LEFT_OUT = 20
MAX_ROUNDS = 3  # a runner may stop at the first package that fails, and so name only some of the red tests


class RedTests(NamedTuple):
    ids: list[str]
    offer: Ran | None  # the passing run of a check that leaves them out


def find_red_tests(ran: Ran, run: Callable[[Check], Ran]) -> RedTests:
    """There is an offer only if they are few. When most tests fail, it is the environment that needs mending."""
    check = ran.check
    red: dict[str, TestResult] = {}
    for _ in range(MAX_ROUNDS):
        if ran.run.passed or not (failed := ran.tests_that("failed")):
            break
        red |= {test.id: test for test in failed}
        is_few = len(red) <= min(MAX_LEFT_OUT, len(ran.tests_that("passed")))
        if not is_few or not (command := command_without(check.command, list(red.values()), ran.results)):
            break
        ran = run(replace(check, command=command))
        if ran.run.passed:
            return RedTests(list(red), ran)
    return RedTests(list(red), None)
