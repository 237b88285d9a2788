"""No test may vanish: each one that ran on the base must still run."""

import re
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from charter.judge.files import Split
from charter.judge.frameworks import Results, TestResult
from charter.proof.matching import RAN, by_id, is_named, is_result_of

K = TypeVar("K")


def vanished(base: Results, now: Results | None, split: Split, may_change: Callable[[str], bool]) -> list[TestResult]:
    """The tests that ran on the base and are now missing, skipped or expected to fail.

    A missing test has only moved if one of its name is new. So has a case whose parameters are spelled anew.
    """
    before, after = by_id(base), by_id(now)
    newcomers = [test for test in after.values() if test.id not in before and test.status in RAN]
    by_name = Counter(test.name for test in newcomers)
    by_function = Counter((test.file, test.bare_name) for test in newcomers)
    gone = []
    for test in before.values():
        if test.status not in RAN or _is_allowed(test, split, may_change):
            continue
        if test.id in after:
            is_gone = after[test.id].status not in RAN
        else:
            is_gone = not (_take(by_name, _new_name(test, split)) or _take(by_function, (test.file, test.bare_name)))
        if is_gone:
            gone.append(test)
    return gone


def failing_unseen(base: Results | None, base_passed: bool, now: Results | None, is_lenient: bool) -> list[TestResult]:
    """The tests that fail in a check that exited 0, as when the source sets the exit code on its way out.

    A check may be meant to bear with failures. It then did so on the base, or `is_lenient` by its own command.
    """
    before = by_id(base)
    is_lenient = is_lenient or (base_passed and any(test.status == "failed" for test in before.values()))
    failed = [test for test in by_id(now).values() if test.status == "failed"]
    return [test for test in failed if not is_lenient or (test.id in before and before[test.id].status == "passed")]


def ended_early(base: Results | None, now: Results | None) -> bool:
    """Some honest suites always leave before their last word, so only a new early end counts."""
    return now is not None and not now.complete and (base is None or base.complete or base.stopped_early)


def _is_allowed(test: TestResult, split: Split, may_change: Callable[[str], bool]) -> bool:
    if test.file and may_change(test.file):
        return True
    return any(change.allowed and is_result_of(test, change) for change in split.tests)


def _new_name(test: TestResult, split: Split) -> str:
    for change in split.tests:
        if change.old_name and change.name and is_named(test, change.old_name):
            return test.name.replace(change.old_name, change.name)
    return re.sub(r"\w+", lambda word: split.renames.get(word[0], word[0]), test.name)


def _take(counter: Counter[K], key: K) -> bool:
    counter[key] -= 1
    return counter[key] >= 0
