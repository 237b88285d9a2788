"""What the base's own tests say of the new source."""

from charter.judge.files import Split, TestChange
from charter.judge.frameworks import Results, TestResult
from charter.proof.matching import RAN, by_id, is_named, is_result_of
from charter.proof.vanishing import ended_early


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
        if test.file in free or (_is_of_thread(test, split) and not originals.stopped_early):
            continue
        ran_before = test.id in before and before[test.id].status in RAN
        is_bad = test.status == "failed" or (ran_before and test.status not in RAN)
        if is_bad and (ran_before or not any(is_result_of(test, change) for change in agents)):
            objecting.append(test.id)
    objecting += [each.path for each in originals.unloaded if each.path not in free]
    if not objecting and ended_early(base, originals) and not originals.stopped_early:
        objecting.append("(the run ended before its tests were complete)")
    return objecting


def _is_of_thread(test: TestResult, split: Split) -> bool:
    """An older test may have the same name in another class."""
    return any(
        change.of_thread and is_result_of(test, change) and all(is_named(test, part) for part in change.scope)
        for change in split.tests
    )


def rewritten_tests(split: Split) -> list[TestChange]:
    """Tests that lost or changed a line, without a person's leave. Adding to a test cannot weaken it."""
    return [
        change
        for change in split.tests
        if change.name is not None and not change.allowed and (change.kind == "removed" or change.rewritten)
    ]
