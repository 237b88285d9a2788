"""What the next prompt says of work that was sent back. It leads with the failing tests."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from charter.events.requests import CheckRun
from charter.harness.gates.submission import Submission
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.judge.frameworks import TestResult
from charter.ledger.core import Ledger
from charter.proof.matching import by_id
from charter.rules.findings import Objection
from charter.rules.names import fenced

MAX_FEEDBACK_BYTES = 24_000  # of all failing output in one prompt
MAX_LISTED_TESTS = 30

# An excerpt may end in the middle of one.
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]?|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-Z])?")


def store_feedback(submission: Submission, objections: Sequence[Objection]) -> str:
    ledger, evidence = submission.job.ledger, submission.evidence
    failing = [check for check in evidence.checks if not check.passed]
    parts = [*_failing_tests(submission), "\n".join(f"- {objection.sentence()}" for objection in objections)]
    parts += [objection.advice() for objection in objections]
    parts += [_output(ledger, check, MAX_FEEDBACK_BYTES // len(failing)) for check in failing]
    if evidence.review and evidence.review.summary:
        parts.append(f"The reviewer said:\n{fenced(evidence.review.summary)}")
    return ledger.put(_TERMINAL_CODES.sub("", "\n\n".join(filter(None, parts))))


def _failing_tests(submission: Submission) -> Iterator[str]:
    flaky = set(submission.job.ledger.read(lambda state: state.ledger().flaky_tests))
    groups: dict[str, list[TestResult]] = {}
    for planned in submission.required_checks():
        tested = submission.tested.get(planned.check)
        if not (tested and tested.results and not tested.run.passed):
            continue
        before = {}
        with suppress(ReadsCheckout, SetupFailed):
            before = by_id(submission.on_base(planned).results)
        for test in tested.results.tests:
            if test.status == "failed":
                groups.setdefault(_heading(test, before.get(test.id), flaky), []).append(test)
    for heading, tests in sorted(groups.items(), reverse=True):
        lines = [f"- {test.id}: {' '.join(test.message.split())[:200]}".rstrip(": ") for test in tests]
        more = [f"- and {len(lines) - MAX_LISTED_TESTS} more"] if len(lines) > MAX_LISTED_TESTS else []
        yield "\n".join([heading, *lines[:MAX_LISTED_TESTS], *more])


def _heading(test: TestResult, on_base: TestResult | None, flaky: set[str]) -> str:
    if test.id in flaky:
        return "Known flaky (these have both passed and failed on one tree):"
    if on_base is None:
        return "New tests that fail:"
    if on_base.status == "failed":
        return "Already failing before your work:"
    return "You broke these tests, which passed before your work:"


def _output(ledger: Ledger, check: CheckRun, limit_bytes: int) -> str:
    said = ledger.excerpt(check.output_blob, limit_bytes) or "(no output)"
    kind = check.type if check.required else f"optional {check.type}"
    return f"Output of the {kind} check `{(check.written or check.command)[:200]}`:\n{fenced(said)}"
