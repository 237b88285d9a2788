"""The gates, in order. To add one, write a function from a `Submission` to findings, and list it here."""

from collections.abc import Callable, Iterable

from charter.harness.gates.approvals import approvals
from charter.harness.gates.checks import checks
from charter.harness.gates.conflicts import conflicts
from charter.harness.gates.criteria import criteria, expected_output
from charter.harness.gates.hidden import hidden_tests
from charter.harness.gates.ignored_files import ignored_files
from charter.harness.gates.originals import originals
from charter.harness.gates.own_rules import own_rules
from charter.harness.gates.proof import proof
from charter.harness.gates.reviewer import reviewer
from charter.harness.gates.submission import Submission
from charter.harness.gates.suppressions import suppressions
from charter.harness.gates.unrecordable import unrecordable
from charter.harness.gates.unrunnable import if_checks_cannot_run
from charter.harness.gates.vanished import no_test_vanishes
from charter.rules.findings import Finding
from charter.rules.outcome import Outcome, outcome
from charter.specs.attach import outdated_pins

Gate = Callable[[Submission], Iterable[Finding]]

# Cheap gates come first. The gates of one line all run, so that their findings are heard together.
GATES: list[list[Gate]] = [
    [unrecordable],
    [conflicts],
    [checks, ignored_files, no_test_vanishes, criteria, expected_output],
    [hidden_tests],
    [proof, own_rules, originals, suppressions, approvals],
    [reviewer],
]
# These cost runs, and are about the packet alone. Once it has passed them, another base does not ask them again.
ASKED_ONCE = (proof, originals, suppressions)


def decide(submission: Submission) -> Outcome:
    evidence, job = submission.evidence, submission.job
    _run_gates(submission)
    evidence.outdated_specs = tuple(outdated_pins(job.ledger, job.request().planned.pins))
    return outcome(submission.packet, submission.policy, evidence)


def _run_gates(submission: Submission) -> None:
    """Add to the evidence, until something stands in the work's way or every gate has run."""
    evidence = submission.evidence
    with if_checks_cannot_run(submission):
        for line in GATES:
            if evidence.stands_in_the_way:
                return
            for gate in line:
                if not (submission.has_own_answers and gate in ASKED_ONCE):
                    for finding in gate(submission):
                        evidence.findings.append(finding)
