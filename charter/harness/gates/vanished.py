"""No test may vanish, and no run may end before its results are complete, whatever the exit code."""

import re
from collections.abc import Iterator
from contextlib import suppress

from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import KnownRun, Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout, is_plain
from charter.judge.files import is_test_file
from charter.judge.frameworks import TestResult
from charter.judge.languages import language_of
from charter.proof.vanishing import ended_early, failing_unseen, vanished
from charter.rules.findings import Objection
from charter.rules.names import matcher, some_names

MAX_LISTED_TESTS = 50

_DROPS_AN_EXIT_CODE = re.compile(r"[|;\n]|(^|\s)!\s")


class TestsVanished(Objection, frozen=True):
    __test__ = False  # pytest would take this class for a test

    tests: tuple[TestResult, ...]

    def sentence(self) -> str:
        names = some_names([test.id for test in self.tests])
        return f"tests that ran before are now missing, skipped or expected to fail: {names}"

    def advice(self) -> str:
        listing = "\n".join(f"- {test.id}" for test in self.tests[:MAX_LISTED_TESTS])
        return (
            f"Every test that ran before your work must still run:\n{listing}\n\nIf the instruction needs one of them "
            "to go, report that you are blocked: a person can allow it with `--may-change`."
        )


class EndedEarly(Objection, frozen=True):
    command: str

    def sentence(self) -> str:
        return f"`{self.command[:200]}` ended before its tests were complete"


class FailedUnseen(Objection, frozen=True):
    command: str
    tests: tuple[TestResult, ...]

    def sentence(self) -> str:
        return f"`{self.command[:200]}` exited 0, but tests failed: {some_names([test.id for test in self.tests])}"


def no_test_vanishes(submission: Submission) -> Iterator[Objection]:
    if submission.is_approved:
        return
    for planned in submission.required_checks():
        if (now := submission.tested[planned.check]).run.passed:
            with suppress(ReadsCheckout, SetupFailed):  # then nothing is known of the base
                yield from _compare(submission, planned, now)


def _compare(submission: Submission, planned: PlannedCheck, now: Tested) -> list[Objection]:
    known = KnownRun(submission.job.ledger, submission.checked_base, planned.check).get()
    if not now.results and not (known.results if known else _may_run_tests(submission, planned)):
        return []  # such a check costs no run on the base. The originals show an edited script.
    objections = _objections(submission, planned, submission.on_base(planned), now)
    if objections and known:  # an old run may have had something, such as a database, that is gone for both now
        return _objections(submission, planned, submission.on_base(planned, afresh=True), now)
    return objections


def _may_run_tests(submission: Submission, planned: PlannedCheck) -> bool:
    """Source that exits while it is imported can end a run before its framework has said a word."""
    if planned.check.type != "test" or is_plain(planned.check.command):
        return False
    return any(language_of(path) and is_test_file(path) for path in submission.change.old.paths())


def _objections(submission: Submission, planned: PlannedCheck, base: Tested, now: Tested) -> list[Objection]:
    if ended_early(base.results, now.results):
        return [EndedEarly(planned.check.command)]
    work = submission.packet.work
    exempt = [each[1:] for each in (*submission.policy.protected, *work.protected) if each.startswith("!")]
    may_change = matcher([*work.may_change, *exempt])
    gone = vanished(base.results, now.results, submission.change.split, may_change) if base.results else []
    return [TestsVanished(tuple(gone))] if gone else _failed_unseen(submission, planned, base, now)


def _failed_unseen(submission: Submission, planned: PlannedCheck, base: Tested, now: Tested) -> list[Objection]:
    command, split = planned.check.command, submission.change.split
    if split.scripts_changed:
        return []  # the run with the original scripts asks the same, and a person may accept the answer
    failed = failing_unseen(base.results, base.run.passed, now.results, bool(_DROPS_AN_EXIT_CODE.search(command)))
    flaky = submission.job.ledger.read(lambda state: state.ledger().flaky_tests) if failed else []
    failed = [test for test in failed if test.id not in flaky]
    return [FailedUnseen(command, tuple(failed))] if failed else []
