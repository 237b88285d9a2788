"""Which tests can prove a change, and whose they are."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from charter.events.packets import Proof
from charter.judge.files import TestChange
from charter.judge.frameworks import Results, TestResult
from charter.proof.matching import by_id, did_not_load, is_result_of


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
