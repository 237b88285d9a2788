"""What the next prompt says of work that was sent back."""

from charter.events.requests import CheckRun
from charter.harness.agent.prompt import fenced
from charter.ledger.core import Ledger
from charter.rules.evidence import Evidence
from charter.rules.findings import Objection

MAX_FEEDBACK_BYTES = 24_000  # of all failing output in one prompt


def store_feedback(ledger: Ledger, evidence: Evidence) -> str | None:
    """The blob's name, or None if nothing was objected to."""
    if not (objections := evidence.found(Objection)):
        return None
    failing = [check for check in evidence.checks if not check.passed]
    parts = ["\n".join(f"- {objection.sentence()}" for objection in objections)]
    parts += [objection.advice() for objection in objections]
    parts += [_output(ledger, check, MAX_FEEDBACK_BYTES // len(failing)) for check in failing]
    if evidence.review and evidence.review.summary:
        parts.append(f"The reviewer said:\n{fenced(evidence.review.summary)}")
    return ledger.put("\n\n".join(filter(None, parts)))


def _output(ledger: Ledger, check: CheckRun, limit_bytes: int) -> str:
    said = ledger.excerpt(check.output_blob, limit_bytes) or "(no output)"
    kind = check.type if check.required else f"optional {check.type}"
    return f"Output of the {kind} check `{check.command[:200]}`:\n{fenced(said)}"
