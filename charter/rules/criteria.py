"""Whether each success criterion is met, and who says so."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from charter.events.requests import CheckRun
from charter.events.work import Work
from charter.rules.evidence import Evidence


class Testimony(Struct, frozen=True):
    """One witness's word on one criterion. `name` is a check's command or a reviewer's role."""

    criterion: str
    met: bool
    witness: Literal["check", "reviewer", "agent", "person"]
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
    if evidence.review and (met := _said(evidence.review.criteria_met, criterion)) is not None:
        yield Testimony(criterion, met, "reviewer", evidence.review.agent)
    if (met := _said(evidence.report.criteria_met, criterion)) is not None:
        yield Testimony(criterion, met, "person" if evidence.by_hand else "agent")


def _said(opinions: Mapping[str, bool | None], criterion: str) -> bool | None:
    return next((met for text, met in opinions.items() if _key(text) == _key(criterion)), None)


def _key(criterion: str) -> str:
    return " ".join(criterion.casefold().split()).rstrip(".")
