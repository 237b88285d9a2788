"""From a claim and the checks' results to a verdict. This is what DONE and `verified` mean."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from charter.events.packets import Verdict
from charter.events.requests import AgentReport, CheckRun, ReviewRecorded
from charter.events.work import Work

NEEDS_NO_FILES = ("report", "review", "plan", "decision")
MAX_LISTED_FILES = 200


class Evidence(Struct, kw_only=True):
    """What is known of one tree."""

    tree: str
    claim: AgentReport
    checks: Sequence[CheckRun] = ()  # the last run of each
    files: Sequence[str] = ()  # what the packet changed
    changed: bool  # by its agent or its children, and not only by a check
    review: ReviewRecorded | None = None
    doubt: str | None = None  # why passing checks prove nothing this time


def _key(criterion: str) -> str:
    return " ".join(criterion.casefold().split()).rstrip(".")


def _said(opinions: Mapping[str, bool | None], criterion: str) -> bool | None:
    return next((met for text, met in opinions.items() if _key(text) == _key(criterion)), None)


def proving(checks: Sequence[CheckRun], criterion: str) -> list[CheckRun]:
    return [check for check in checks if check.criterion and _key(check.criterion) == _key(criterion)]


def criteria(work: Work, evidence: Evidence) -> tuple[dict[str, bool | None], dict[str, str]]:
    """Whether each criterion is met, and who says so. Any "no" stands; a "yes" is credited to the best witness."""
    met: dict[str, bool | None] = {}
    confirmed_by = {}
    for criterion in work.success_criteria:
        votes: list[tuple[str, bool | None]] = [
            (f"check: {check.command[:200]}", check.passed) for check in proving(evidence.checks, criterion)
        ]
        if review := evidence.review:
            votes.append((f"reviewer: {review.agent}", _said(review.criteria_met, criterion)))
        votes.append(
            ("person" if evidence.claim.via == "manual" else "agent", _said(evidence.claim.criteria_met, criterion))
        )
        met[criterion] = None
        if cast := [(vote, who) for who, vote in votes if vote is not None]:
            met[criterion], confirmed_by[criterion] = min(cast, key=lambda each: each[0])
    return met, confirmed_by


def objections(work: Work, evidence: Evidence) -> list[str]:
    """Why this is not DONE. Empty if it is."""
    found = [
        f"`{check.command[:200]}` {'ran out of time' if check.exit_code is None else f'exited {check.exit_code}'}"
        for check in evidence.checks
        if check.required and not check.passed
    ]
    met, who = criteria(work, evidence)
    for criterion in work.success_criteria:
        failed_a_check = who.get(criterion, "").startswith("check") and found
        if met[criterion] is False and not failed_a_check:
            found.append(f"not met, says the {who[criterion]}: {criterion}")
    known = set(map(_key, work.success_criteria))
    for name, opinions in (("agent", evidence.claim), ("reviewer", evidence.review)):
        reworded = opinions.criteria_met.items() if opinions else ()
        found += [
            f"not met, says the {name}: {text}" for text, ok in reworded if ok is False and _key(text) not in known
        ]
    if work.expected_output.type in ("files", "pr") and not evidence.changed and evidence.claim.via != "manual":
        found.append(f"the packet asks for {work.expected_output.type} as its output, but no file changed")
    return found


def why_unverified(work: Work, evidence: Evidence) -> str | None:
    if evidence.doubt:
        return evidence.doubt
    if not any(check.required for check in evidence.checks):
        return "no required check ran"
    if not evidence.changed and work.expected_output.type not in NEEDS_NO_FILES:
        return "no file changed"
    return None


def verdict(work: Work, evidence: Evidence, status: str) -> Verdict:
    """`status` is done, failed or blocked."""
    met, confirmed_by = criteria(work, evidence)
    done = status == "done"
    reason = why_unverified(work, evidence) if done else None
    return Verdict(
        status="done" if done else "failed" if status == "failed" else "blocked",
        summary=evidence.claim.summary,
        text_blob=evidence.claim.text_blob,
        verified=done and reason is None,
        unverified_reason=reason,
        manual=evidence.claim.via == "manual",
        tree=evidence.tree,
        output_files=tuple(evidence.files[:MAX_LISTED_FILES]) or evidence.claim.output_files,
        criteria_met=met,
        confirmed_by=confirmed_by,
    )


def done_reason(result: Verdict) -> str:
    by_hand = "closed by hand; " if result.manual else ""
    old = f"; built on the old version of {', '.join(result.outdated_specs)}" if result.outdated_specs else ""
    return by_hand + ("its checks passed" if result.verified else f"unverified: {result.unverified_reason}") + old
