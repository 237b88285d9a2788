"""Which results of a run belong to the tests that a change touches, and so which of them can notice it. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from posixpath import dirname

from msgspec import Struct

from charter.events.packets import Proof
from charter.judge.files.values import TestChange
from charter.judge.frameworks.results import Results, TestResult, by_id

_HOLE = re.compile(r"%[a-z#]|\$[{a-z]")  # a title may be a template, such as `adds %i and %i`


class ChangedTests:
    """Finds those that a result belongs to. There may be thousands, so each is filed under its name's rarest word."""

    def __init__(self, changes: Iterable[TestChange]) -> None:
        words = {change: _certain_words(change.name or "") for change in changes}
        counts = Counter(word for each in words.values() for word in each)
        self._filed = defaultdict[tuple[str | None, str], list[TestChange]](list)
        for change, own in words.items():
            for place in (change.path, None):
                self._filed[place, min(own, key=counts.__getitem__, default="")].append(change)

    def of(self, test: TestResult) -> list[TestChange]:
        place = None if test.framework in ("go", "cargo") else test.file
        words = dict.fromkeys(["", *re.findall(r"\w+", test.name)])
        return [each for word in words for each in self._filed.get((place, word), ()) if _is_result_of(test, each)]

    def results(self, tests: Iterable[TestResult]) -> dict[TestChange, list[TestResult]]:
        """Of those that have any."""
        found: dict[TestChange, list[TestResult]] = {}
        for test in tests:
            for change in self.of(test):
                found.setdefault(change, []).append(test)
        return found


def _certain_words(name: str) -> list[str]:
    """Those that each of its results has whole."""
    fixed, *holes = _HOLE.split(name, maxsplit=1)
    return re.findall(r"\w+(?=\W)" if holes else r"\w+", fixed)


def _is_result_of(test: TestResult, change: TestChange) -> bool:
    """A change with no name is to something that all of its file's tests share."""
    if change.name is None or (change.doctest and not change.name):
        return test.file == change.path
    return _is_in_file(test, change.path) and is_named(test, change.name)


def _is_in_file(test: TestResult, path: str) -> bool:
    """Go names only a test's package, and cargo only the first file of the program that has it."""
    if test.framework == "go":
        return path.endswith(".go") and (test.file or "") in (path, dirname(path), dirname(path) or ".")
    if test.framework == "cargo":
        return path.endswith(".rs")
    return test.file in (path, None)


def is_named(test: TestResult, name: str) -> bool:
    """Of a template, only the start is certain."""
    fixed, *holes = _HOLE.split(name, maxsplit=1)
    if fixed == test.name:  # as most are, and each new expression takes time to compile
        return True
    ending = "" if holes else r"(?!\w)"
    return bool(re.search(rf"(?<!\w){re.escape(fixed)}{ending}", test.name))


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
    own_tests, hidden_tests = ChangedTests(own), ChangedTests(hidden)
    is_data_allowed = any(each.allowed for each in data)
    for test in now.tests:
        if test.status != "passed":
            continue
        proof: Proof = "hidden_test"
        if not (changes := hidden_tests.of(test)):
            proof, changes = "own_test", own_tests.of(test)
        named = [change for change in changes if change.name is not None]
        was_red = before[test.id].status == "failed" if test.id in before else _did_not_load(test, base)
        if (
            was_red
            and not named
            and proof == "own_test"
            and not (is_data_allowed or any(each.allowed for each in changes))
        ):
            yield Witness(test, "given_test")
        elif changes or test.id not in before or data:
            is_changed = bool(named) or (test.id not in before and bool(changes))
            yield Witness(test, proof, is_changed, any(not change.in_proof for change in named))


def failing_without(candidates: Sequence[Witness], old: Results | None) -> list[Witness]:
    results = by_id(old)
    return [each for each in candidates if _fails(each, results.get(each.test.id), old)]


def _fails(witness: Witness, result: TestResult | None, old: Results | None) -> bool:
    """Where its file does not even load on the old source, only a new or changed test counts."""
    if result:
        return result.status == "failed"
    if witness.needs_new_source:
        return True
    return _did_not_load(witness.test, old) and (witness.is_changed or witness.proof == "given_test")


def _did_not_load(test: TestResult, results: Results | None) -> bool:
    return results is not None and any(each.covers(test) for each in results.unloaded)
