"""The result that is recorded for a packet. This is what `verified` means."""

from collections.abc import Iterable

from charter.events.packets import Verdict
from charter.events.requests import ReportStatus
from charter.events.work import NEEDS_NO_FILES, Work
from charter.rules.criteria import decisive
from charter.rules.evidence import Evidence
from charter.rules.findings import Doubt, Hold
from charter.rules.names import printable
from charter.rules.proof import NoProof, Proven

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
    proof = evidence.proof if reason is None else NoProof("unverified")
    holds = evidence.found(Hold)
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
        checked_tree=evidence.checked_tree,
        checked_in=evidence.checked_in,
        sandbox=evidence.sandbox,
        proof=(proof.proof if isinstance(proof, Proven) else "none") if done else None,
        proof_reason=proof.sentence() if done else None,
        proving_tests=proof.tests if done and isinstance(proof, Proven) else (),
        allowed_changes=_listed(evidence.allowed_changes),
        held_files=_listed(path for hold in holds for path in hold.files_to_read()),
        held_tests=_listed(test for hold in holds for test in hold.tests_concerned()),
        hidden_by_sandbox=evidence.hidden_by_sandbox,
        denied=evidence.denied,
    )


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(printable(name)[:500] for name in list(dict.fromkeys(names))[:MAX_LISTED_FILES])
