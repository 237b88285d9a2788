"""The gates, in order. To add one, write a function from a `Submission` to findings, and list it here."""

from collections.abc import Callable, Iterable

from charter.harness.gates.checks import checks
from charter.harness.gates.conflicts import conflicts
from charter.harness.gates.criteria import criteria, expected_output
from charter.harness.gates.originals import originals
from charter.harness.gates.reviewer import reviewer
from charter.harness.gates.submission import Submission
from charter.rules.findings import Finding

Gate = Callable[[Submission], Iterable[Finding]]

# Cheap gates come first. The gates of one line all run, so that the agent hears their objections together.
GATES: list[list[Gate]] = [
    [conflicts],
    [checks, criteria, expected_output],
    [originals],
    [reviewer],
]


def run_gates(submission: Submission) -> None:
    """Add to the evidence, until something stands in the work's way or every gate has run."""
    evidence = submission.evidence
    for line in GATES:
        if evidence.stands_in_the_way:
            return
        for gate in line:
            evidence.findings.extend(gate(submission))
