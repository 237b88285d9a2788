"""Comparing runs test by test: which tests vanished, which object, and which can prove a change. No I/O."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from posixpath import dirname
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from charter.events.packets import Proof
from charter.judge.files import Split, TestChange
from charter.judge.frameworks import Results, TestResult

# Which results belong to which tests in the source.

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


# No test may vanish: each one that ran on the base must still run.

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


def without_unstable(gone: Sequence[TestResult], one: Results, other: Results, now: Results | None) -> list[TestResult]:
    """`one` and `other` are two runs of the base. Tests whose ids differ between them count as a group, by file."""
    steady = by_id(one).keys() & by_id(other).keys()
    tests = now.tests if now else ()
    newcomers = Counter(test.file for test in tests if test.id not in steady and test.status in RAN)
    return [test for test in gone if test.id in steady or not _take(newcomers, test.file)]


def failing_unseen(base: Results | None, base_passed: bool, now: Results | None) -> list[TestResult]:
    """The tests that fail in a check that exited 0. A check may bear with failures, but only with those of the base."""
    borne = {test.id for test in by_id(base).values() if test.status == "failed" and base_passed}
    return [test for test in by_id(now).values() if test.status == "failed" and test.id not in borne]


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


# All that an agent may learn of hidden tests: their names as the source spells them, so with no parameters.


def failing_names(results: Results | None, hidden: Sequence[TestChange]) -> tuple[str, ...]:
    if results is None:
        return ()
    failed = [test for test in results.tests if test.status == "failed"]
    unloaded = {each.path for each in results.unloaded}
    return _names([each for each in hidden if each.path in unloaded or any(is_result_of(t, each) for t in failed)])


def names_not_run(hidden: Sequence[TestChange], runs: Sequence[Results]) -> tuple[str, ...]:
    """A test with several cases has not run if one of them was skipped."""
    tests = [test for results in runs for test in results.tests]

    def has_run(change: TestChange) -> bool:
        own = [test for test in tests if is_result_of(test, change)]
        return bool(own) and {test.id for test in own} == {test.id for test in own if test.status in RAN}

    return _names([change for change in hidden if change.name is not None and not has_run(change)])


def _names(changes: Sequence[TestChange]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(change.name or change.path for change in changes))


# Which tests can prove a change, and whose they are.


class Witness(Struct, frozen=True):
    """A test that passes with the change, and that may fail without it."""

    test: TestResult
    proof: Proof
    is_changed: bool = False  # its own text is new or altered
    needs_new_source: bool = False  # it sits on code that the old source lacks


def witnesses(
    now: Results,
    base: Results | None,
    own: Sequence[TestChange],
    hidden: Sequence[TestChange],
) -> Iterator[Witness]:
    """A test that passed on the base and has not changed cannot notice anything, unless its data has changed."""
    before = by_id(base)
    own = [change for change in own if change.kind in ("added", "altered")]
    files_with_results = {test.file for test in now.tests}
    data = [change for change in (*own, *hidden) if change.name is None and change.path not in files_with_results]
    for test in now.tests:
        if test.status != "passed":
            continue
        proof: Proof = "hidden_test"
        if not (changes := [change for change in hidden if is_result_of(test, change)]):
            proof = "own_test"
            changes = [change for change in own if is_result_of(test, change)]
        named = [change for change in changes if change.name is not None]
        was_red = before[test.id].status == "failed" if test.id in before else did_not_load(test, base)
        if was_red and not named and proof == "own_test" and not any(each.allowed for each in (*changes, *data)):
            yield Witness(test, "given_test")
        elif changes or test.id not in before or data:
            is_changed = bool(named) or (test.id not in before and bool(changes))
            yield Witness(test, proof, is_changed, any(not change.in_proof for change in named))


def without_others_tests(shared: Results, base: Results | None, own: Sequence[TestChange]) -> Results:
    """The results of a batch, less the tests that its other packets brought."""
    before = by_id(base)
    tests = [test for test in shared.tests if test.id in before or any(is_result_of(test, each) for each in own)]
    return replace(shared, tests=tuple(tests))


def failing_without(candidates: Sequence[Witness], old: Results | None) -> list[Witness]:
    results = by_id(old)
    return [each for each in candidates if _fails(each, results.get(each.test.id), old)]


def _fails(witness: Witness, result: TestResult | None, old: Results | None) -> bool:
    """Where its file does not even load on the old source, only a new or changed test counts."""
    if result:
        return result.status == "failed"
    if witness.needs_new_source:
        return True
    return did_not_load(witness.test, old) and (witness.is_changed or witness.proof == "given_test")


# What the base's own tests say of the new source.


def objecting_tests(originals: Results, base: Results | None, split: Split) -> list[str]:
    """The old tests that fail, do not load or no longer run. A test that the agent wrote cannot object.

    Nor can a file that it may change. That is in its new version, which may need helpers that the old judges lack.
    Nor can a test that its own thread added, unless that kept the others from running.
    """
    before = by_id(base)
    agents = [change for change in split.tests if change.allowed or change.kind == "added"]
    free = set(split.allowed_changes) & {change.path for change in split.tests}
    objecting = []
    for test in originals.tests:
        if test.file in free or (_is_free(test, split) and not originals.stopped_early):
            continue
        ran_before = test.id in before and before[test.id].status in RAN
        is_bad = test.status == "failed" or (ran_before and test.status not in RAN)
        if is_bad and (ran_before or not any(is_result_of(test, change) for change in agents)):
            objecting.append(test.id)
    objecting += [each.path for each in originals.unloaded if each.path not in free]
    if not objecting and ended_early(base, originals) and not originals.stopped_early:
        objecting.append("(the run ended before its tests were complete)")
    return objecting


def _is_free(test: TestResult, split: Split) -> bool:
    """An older test may have the same name in another class."""
    return any(
        change.is_free and is_result_of(test, change) and all(is_named(test, part) for part in change.scope)
        for change in split.tests
    )


def rewritten_tests(split: Split) -> list[TestChange]:
    """Tests that lost or changed a line, without a person's leave. Adding to a test cannot weaken it."""
    return [
        change
        for change in split.tests
        if change.name is not None and not change.allowed and (change.kind == "removed" or change.rewritten)
    ]
