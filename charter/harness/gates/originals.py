"""Tests cannot be edited into passing: the base's tests, settings and scripts must pass on the new source."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from charter.harness.gates.change import Change
from charter.harness.gates.inherited import vanished_earlier, with_inherited_edits
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import KnownRun, Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.judge.files import Split, TestChange
from charter.judge.frameworks import Results, command_for_files
from charter.proof.matching import is_result_of
from charter.proof.originals import objecting_tests, rewritten_tests
from charter.rules.findings import Hold
from charter.rules.names import some_names


class NeedsItsChanges(Hold, frozen=True):
    paths: tuple[str, ...]
    authors: tuple[str, ...]
    tests: tuple[str, ...]

    def sentence(self) -> str:
        whose, names = ", ".join(self.authors), some_names(self.paths)
        return f"the checks pass only with changes that {whose} made to protected files: {names}"

    def files_to_read(self) -> Sequence[str]:
        return self.paths

    def tests_concerned(self) -> Sequence[str]:
        return self.tests


class UncheckedTestsChanged(Hold, frozen=True):
    changes: tuple[TestChange, ...]

    def sentence(self) -> str:
        return f"it alters or removes tests that no check vouches for: {some_names(self.tests_concerned())}"

    def files_to_read(self) -> Sequence[str]:
        return list(dict.fromkeys(change.path for change in self.changes))

    def tests_concerned(self) -> Sequence[str]:
        return [f"{change.path}::{change.name}" if change.name else change.path for change in self.changes]


def originals(submission: Submission) -> Iterator[Hold]:
    submission.evidence.allowed_changes = submission.change.split.allowed_changes
    if submission.is_approved or not submission.required_checks():
        return
    change, authors = with_inherited_edits(submission)
    holds = list(_with_old_judges(submission, change, authors)) if change.split.originals_needed else []
    yield from holds or vanished_earlier(submission, change, authors)


def _with_old_judges(submission: Submission, change: Change, authors: dict[str, str]) -> Iterator[Hold]:
    submission.job.step("checking again with the original tests")
    runs = {planned: _run(submission, change, planned) for planned in submission.required_checks()}
    failed = {planned: tested for planned, tested in runs.items() if _objects(submission, change, planned, tested)}
    if failed:
        tests = [name for planned, tested in failed.items() for name in _objecting(submission, planned, tested)]
        paths = _to_blame(change.split, tests)
        yield NeedsItsChanges(paths, tuple(dict.fromkeys(authors.get(path, "it") for path in paths)), tuple(tests))
    elif unchecked := _not_vouched_for(submission, change, runs):
        yield UncheckedTestsChanged(tuple(unchecked))


def _run(submission: Submission, change: Change, planned: PlannedCheck) -> Tested:
    """Setup sees the new tree, since a new dependency is no tampering."""
    tree = change.new_source_with_old_judges(but=change.new_judges_named_by(planned.check.command))
    if tree == change.new.tree:
        return submission.tested[planned.check]
    if planned.check.type == "lint" and not _rules_changed(change.split):
        return submission.tested[planned.check]  # it would only find fault with how the old tests are written
    known = KnownRun(submission.job.ledger, tree, planned.check).get() if tree == change.old.tree else None
    if known and known.run.passed:
        return known  # only judges changed, so this is the base
    return submission.run(submission.clean_place(tree, setup_from=change.new.tree), planned, tree, "originals")


def _rules_changed(split: Split) -> bool:
    return bool(split.scripts_changed or split.settings_changed or split.protected_by_pattern)


def _objects(submission: Submission, change: Change, planned: PlannedCheck, tested: Tested) -> bool:
    """Where tests are reported, only one of them can object, or else the scripts and settings around them."""
    if _objecting(submission, planned, tested):
        return True
    if tested.run.passed:
        return False
    reports_tests = tested.results or submission.tested[planned.check].results
    if not reports_tests or tested.run.exit_code is None:
        return True
    had_no_tests = tested.results is not None and tested.results.complete and not tested.results.tests
    return _rules_changed(change.split) and not had_no_tests


def _objecting(submission: Submission, planned: PlannedCheck, tested: Tested) -> list[str]:
    if tested.results is None or tested is submission.tested[planned.check]:
        return []
    return objecting_tests(tested.results, submission.on_base(planned).results, submission.change.split)


def _to_blame(split: Split, tests: Sequence[str]) -> tuple[str, ...]:
    """The changed files that hold the objecting tests, or else all judges that it changed."""
    with_tests = [path for path in split.judges_changed if any(path in test for test in tests)]
    return tuple(with_tests or split.judges_changed)


def _not_vouched_for(submission: Submission, change: Change, runs: dict[PlannedCheck, Tested]) -> list[TestChange]:
    """Rewritten tests that no check ran. They get a run by a check's own framework, if that can be had."""
    own = submission.change.split.tests
    ran = [test for tested in runs.values() if tested.results for test in tested.results.tests]
    commands = " ".join(planned.check.command for planned in runs if not runs[planned].results)
    unchecked = [
        each
        for each in rewritten_tests(change.split)
        if each.path not in commands and not any(is_result_of(test, each) for test in ran)
    ]
    removed_by_another = [each for each in rewritten_tests(change.split) if each.kind == "removed" and each not in own]
    altered = [each for each in unchecked if each.kind == "altered"]
    passed = [
        test
        for results in _run_files(submission, change, runs, sorted({each.path for each in altered}))
        for test in results.tests
    ]
    vouched = [each for each in altered if {test.status for test in passed if is_result_of(test, each)} == {"passed"}]
    return [each for each in dict.fromkeys([*unchecked, *removed_by_another]) if each not in vouched]


def _run_files(
    submission: Submission, change: Change, runs: dict[PlannedCheck, Tested], files: Sequence[str]
) -> Iterator[Results]:
    for planned, tested in runs.items() if files else ():
        prefix = f"{planned.check.cwd.strip('/')}/" if planned.check.cwd else ""
        below = [file.removeprefix(prefix) for file in files if file.startswith(prefix)]
        if tested.results and below and (command := command_for_files(tested.results, planned.check.command, below)):
            tree = change.new_source_with_old_judges()
            other = planned._replace(check=replace(planned.check, command=command))
            place = submission.clean_place(tree, setup_from=change.new.tree)
            if results := submission.run(place, other, tree, "other_tests").results:
                yield results
