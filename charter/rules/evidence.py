"""All that is known of one attempt's work, and the result that is recorded from it. This is what `verified` means."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from charter.events.packets import RecordedVerdict, SandboxMode
from charter.events.requests import AgentReport, CheckRun, ReportStatus, ReviewRecorded
from charter.events.work import NEEDS_NO_FILES, Work
from charter.findings import (
    Doubt,
    ExitCodeOnly,
    Finding,
    Hold,
    Linked,
    NoProof,
    Noticed,
    Opinion,
    Uncovered,
    of_kind,
    strongest,
)
from charter.names import printable, some_names

MAX_LISTED_FILES = 200
T = TypeVar("T")


class Evidence(Struct, kw_only=True, frozen=True):
    tree: str
    report: AgentReport
    findings: tuple[Finding, ...] = ()
    files: Sequence[str] = ()  # what the packet changed
    changed: bool  # by its agent or its children, and not only by a check
    must_land: bool = False  # the tree is in a worktree, and differs from the target
    may_fix: bool = True  # false when a person asked only for its checks
    checks: Sequence[CheckRun] = ()  # the last run of each
    checked_tree: str | None = None  # in a batch, the tree that the checks ran on
    sandbox: SandboxMode | None = None
    review: ReviewRecorded | None = None
    criteria_tests: dict[str, tuple[str, ...]] = {}  # those that its agent named, if they ran and passed
    changes_code: bool = False  # a program's source, in more than comments or layout
    documents_only: bool = False
    is_approved: bool = False  # a person has approved this very tree, or is closing it by hand
    allowed_changes: Sequence[str] = ()
    hidden_by_sandbox: bool | None = None
    outdated_specs: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()  # the permissions that the agent was refused

    @property
    def by_hand(self) -> bool:
        return self.report.via == "manual"


def why_unverified(work: Work, evidence: Evidence) -> str | None:
    if doubts := of_kind(Doubt, evidence.findings):
        return doubts[0].sentence()
    if not any(check.required for check in evidence.checks):
        return "no required check ran"
    if not evidence.changed and work.expected_output.type not in NEEDS_NO_FILES:
        return "no file changed"
    return None


def recorded_verdict(work: Work, evidence: Evidence, status: ReportStatus) -> RecordedVerdict:
    done = status == "done"
    reason = why_unverified(work, evidence) if done else None
    testimony = list(decisive(work, evidence))
    proof = strongest(evidence.findings) if reason is None else NoProof("unverified")
    holds = of_kind(Hold, evidence.findings)
    return RecordedVerdict(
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
        checked_in="clean_tree" if evidence.checks else None,
        sandbox=evidence.sandbox,
        proof=(proof.proof if isinstance(proof, Noticed) else "none") if done else None,
        proof_reason=proof.sentence() if done else None,
        proving_tests=proof.tests if done and isinstance(proof, Noticed) else (),
        allowed_changes=_listed(evidence.allowed_changes),
        held_files=_listed(place.path for hold in holds for place in hold.places()),
        held_tests=_listed(test for hold in holds for test in hold.tests_concerned()),
        hidden_by_sandbox=evidence.hidden_by_sandbox,
        denied=evidence.denied,
        criteria_tests={
            text: tests for text in work.success_criteria if (tests := _said(evidence.criteria_tests, text))
        },
        exit_code_only=_listed(each.command for each in of_kind(ExitCodeOnly, evidence.findings)),
        uncovered_files=_listed(path for each in of_kind(Uncovered, evidence.findings) for path in each.paths),
        requirements=tuple(each.requirement for each in of_kind(Linked, evidence.findings)),
        title=evidence.report.title,
        same_behaviour=evidence.report.same_behaviour,
        changed_tests=evidence.report.changed_tests,
        second_opinion=next((each.opinion for each in of_kind(Opinion, evidence.findings)), None),
    )


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(printable(name)[:500] for name in list(dict.fromkeys(names))[:MAX_LISTED_FILES])


class Testimony(Struct, frozen=True):
    """One witness's word on one criterion. `name` is a check's command, some tests, or a reviewer's role."""

    criterion: str
    met: bool
    witness: Literal["check", "test", "reviewer", "agent", "person"]
    name: str = ""

    @property
    def who(self) -> str:
        return f"{self.witness}: {self.name}" if self.name else self.witness


def checks_of(criterion: str, checks: Sequence[CheckRun]) -> list[CheckRun]:
    return [check for check in checks if check.criterion and _key(check.criterion) == _key(criterion)]


def decisive(work: Work, evidence: Evidence) -> Iterator[Testimony]:
    """For each criterion that anyone spoke of. Any "no" stands, and a "yes" is credited to the best witness."""
    for criterion in work.success_criteria:
        if said := list(_all_on(criterion, evidence)):
            yield next((each for each in said if not each.met), said[0])


def reworded_denials(work: Work, evidence: Evidence) -> Iterator[Testimony]:
    """A "no" counts even when its words match none of the packet's criteria."""
    known = set(map(_key, work.success_criteria))
    for text, met in evidence.report.criteria_met.items():
        if met is False and _key(text) not in known:
            yield Testimony(text, False, "agent")
    for text, met in evidence.review.criteria_met.items() if evidence.review else ():
        if met is False and _key(text) not in known:
            yield Testimony(text, False, "reviewer")


def _all_on(criterion: str, evidence: Evidence) -> Iterator[Testimony]:
    """The best witness comes first."""
    for check in checks_of(criterion, evidence.checks):
        yield Testimony(criterion, check.passed, "check", check.command[:200])
    if tests := _said(evidence.criteria_tests, criterion):
        yield Testimony(criterion, True, "test", some_names(tests)[:200])
    if evidence.review and (met := _said(evidence.review.criteria_met, criterion)) is not None:
        yield Testimony(criterion, met, "reviewer", evidence.review.agent)
    if (met := _said(evidence.report.criteria_met, criterion)) is not None:
        yield Testimony(criterion, met, "person" if evidence.by_hand else "agent")


def _said(opinions: Mapping[str, T], criterion: str) -> T | None:
    return next((met for text, met in opinions.items() if _key(text) == _key(criterion)), None)


def _key(criterion: str) -> str:
    return " ".join(criterion.casefold().split()).rstrip(".")
