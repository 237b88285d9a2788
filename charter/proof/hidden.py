"""All that an agent may learn of hidden tests: their names as the source spells them, so with no parameters."""

from collections.abc import Sequence

from charter.judge.files import TestChange
from charter.judge.frameworks import Results
from charter.proof.matching import RAN, is_result_of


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
