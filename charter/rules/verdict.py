"""The result that is recorded for a packet. This is what `verified` means."""

from charter.events.packets import Verdict
from charter.events.requests import ReportStatus
from charter.events.work import Work
from charter.rules.criteria import decisive
from charter.rules.evidence import Evidence
from charter.rules.findings import Doubt

NEEDS_NO_FILES = ("report", "review", "plan", "decision")
MAX_LISTED_FILES = 200


def why_unverified(work: Work, evidence: Evidence) -> str | None:
    if doubts := evidence.found(Doubt):
        return doubts[0].sentence()
    if not any(check.required for check in evidence.checks):
        return "no required check ran"
    if not evidence.changed and work.expected_output.type not in NEEDS_NO_FILES:
        return "no file changed"
    return None


def verdict(work: Work, evidence: Evidence, status: ReportStatus) -> Verdict:
    done = status == "done"
    reason = why_unverified(work, evidence) if done else None
    testimony = list(decisive(work, evidence))
    return Verdict(
        status=status,
        summary=evidence.report.summary,
        text_blob=evidence.report.text_blob,
        verified=done and reason is None,
        unverified_reason=reason,
        manual=evidence.by_hand,
        tree=evidence.tree,
        output_files=tuple(evidence.files[:MAX_LISTED_FILES]) or evidence.report.output_files,
        criteria_met=dict.fromkeys(work.success_criteria) | {each.criterion: each.met for each in testimony},
        confirmed_by={each.criterion: each.who for each in testimony},
        outdated_specs=evidence.outdated_specs if done else (),
        checked_in=evidence.checked_in,
        sandbox=evidence.sandbox,
    )
