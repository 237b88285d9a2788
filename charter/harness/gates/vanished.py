"""No test may vanish, and no run may end before its results are complete, whatever the exit code."""

from collections.abc import Iterator
from contextlib import suppress

from charter.frameworks import TestResult
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import KnownRun, Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.proof.vanishing import ended_early, vanished
from charter.rules.findings import Objection
from charter.rules.names import some_names
from charter.rules.patterns import matcher

MAX_LISTED_TESTS = 50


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


def no_test_vanishes(submission: Submission) -> Iterator[Objection]:
    if submission.is_approved:
        return
    for planned in submission.required_checks():
        if (now := submission.tested[planned.check]).run.passed:
            with suppress(ReadsCheckout, SetupFailed):  # then nothing is known of the base
                yield from _compare(submission, planned, now)


def _compare(submission: Submission, planned: PlannedCheck, now: Tested) -> list[Objection]:
    known = KnownRun(submission.job.ledger, submission.checked_base, planned.check).get()
    if not now.results and not (known and known.results):
        return []  # a check that reports no tests costs no run on the base. The originals show an edited script.
    objections = _objections(submission, planned, submission.on_base(planned), now)
    if objections and known:  # an old run may have had something, such as a database, that is gone for both now
        return _objections(submission, planned, submission.on_base(planned, afresh=True), now)
    return objections


def _objections(submission: Submission, planned: PlannedCheck, base: Tested, now: Tested) -> list[Objection]:
    if ended_early(base.results, now.results):
        return [EndedEarly(planned.check.command)]
    work = submission.packet.work
    exempt = [each[1:] for each in (*submission.policy.protected, *work.protected) if each.startswith("!")]
    may_change = matcher([*work.may_change, *exempt])
    gone = vanished(base.results, now.results, submission.change.split, may_change) if base.results else []
    return [TestsVanished(tuple(gone))] if gone else []
