"""Hidden tests. They lie in the check tree only while they run, and the agent learns only their names."""

from collections.abc import Iterator, Mapping, Sequence

from charter.events.requests import CheckPurpose
from charter.git.contents import TreeFiles
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.judge.files import TestChange, split
from charter.judge.frameworks import Results, TestResult
from charter.packets.hidden import HiddenFile
from charter.proof.hidden import failing_names, names_not_run
from charter.proof.matching import is_result_of
from charter.rules.findings import Objection
from charter.rules.names import some_names


class HiddenTestsFail(Objection, frozen=True):
    command: str
    names: tuple[str, ...]

    def sentence(self) -> str:
        if self.names:
            return f"hidden tests fail: {some_names(self.names)}"
        return f"`{self.command[:200]}` fails once the hidden tests are added"

    def advice(self) -> str:
        listing = "".join(f"\n- {name}" for name in self.names[:50])
        return f"You cannot see the hidden tests. Make the code right for all that the instruction asks.{listing}"


class HiddenTestsNotRun(Objection, frozen=True):
    names: tuple[str, ...]

    def sentence(self) -> str:
        return f"hidden tests did not run: {some_names(self.names)}"


def hidden_tests(submission: Submission) -> Iterator[Objection]:
    if not submission.hidden:
        return
    submission.job.step("checking with the hidden tests")
    if submission.workspace.target and _adds_files(submission):
        submission.evidence.must_land = True  # even with no edit of its own, as when its children did the work
    tree, checks, tests = submission.evidence.tree, submission.required_checks(), hidden_changes(submission)
    submission.with_hidden = {planned.check: run_with_hidden(submission, planned, tree) for planned in checks}
    for check, tested in submission.with_hidden.items():
        names = failing_names(tested.results, tests)
        if names or not tested.run.passed or _ends_early(tested, submission.tested[check]):
            yield HiddenTestsFail(check.command, names)
            return
    results = [tested.results for tested in submission.with_hidden.values() if tested.results]
    opaque = " ".join(check.command for check, tested in submission.with_hidden.items() if not tested.results)
    if missing := names_not_run([each for each in tests if each.path not in opaque], results):
        yield HiddenTestsNotRun(missing)
    elif not checks:
        yield HiddenTestsNotRun(("no required check could run them",))
    else:
        yield from _under_the_original_settings(submission, tests)


def _adds_files(submission: Submission) -> bool:
    return any(file.content != submission.change.new.read(path) for path, file in submission.hidden.items())


def _ends_early(with_hidden: Tested, without: Tested) -> bool:
    if not (with_hidden.results and without.results):
        return False
    return without.results.complete and not with_hidden.results.complete


def _under_the_original_settings(submission: Submission, tests: Sequence[TestChange]) -> Iterator[Objection]:
    """A fixture or a test of the agent's could patch the code for the hidden tests too."""
    change = submission.change
    if submission.is_approved or not change.split.originals_needed:
        return
    for planned in submission.required_checks():
        results = submission.with_hidden[planned.check].results
        if results and (own := _results_of(tests, results)):
            tree = change.new_source_with_old_judges(but=change.new_judges_named_by(planned.check.command))
            again = run_with_hidden(submission, planned, tree, only=own, setup_from=change.new.tree)
            if names := failing_names(again.results, tests):
                yield HiddenTestsFail(planned.check.command, names)


def _results_of(tests: Sequence[TestChange], results: Results) -> list[TestResult]:
    return [test for test in results.tests if any(is_result_of(test, each) for each in tests)]


def run_with_hidden(
    submission: Submission,
    planned: PlannedCheck,
    tree: str,
    question: CheckPurpose = "hidden",
    *,
    only: Sequence[TestResult] = (),
    setup_from: str | None = None,
) -> Tested:
    with submission.clean_place(tree, setup_from=setup_from).with_hidden(submission.hidden) as place:
        tested = submission.run(place, planned, tree, question, only=only)
    submission.clean_place(tree, setup_from=setup_from)  # a report or a cache of the run may quote them
    return tested


def hidden_changes(submission: Submission) -> list[TestChange]:
    """The tests that the hidden files add to the base or alter in it."""
    base, files = submission.change.old, submission.hidden
    found = split(base, _WithHidden(base, files), list(files), (), (), (), str(submission.job.ledger.root))
    return [change for change in found.tests if change.kind != "removed"]


class _WithHidden:
    def __init__(self, under: TreeFiles, hidden: Mapping[str, HiddenFile]) -> None:
        self._under = under
        self._hidden = hidden

    def read(self, path: str) -> bytes | None:
        return self._hidden[path].content if path in self._hidden else self._under.read(path)

    def paths(self) -> Sequence[str]:
        return list({*self._under.paths(), *self._hidden})

    def contains(self, word: str) -> bool:
        return self._under.contains(word)
