"""All that is known of one attempt's work. The gates fill it in, and `outcome` reads it."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from charter.events.packets import CheckedIn, SandboxMode
from charter.events.requests import AgentReport, CheckRun, ReviewRecorded
from charter.rules.findings import Doubt, Finding
from charter.rules.proof import NoProof, Proven

F = TypeVar("F", bound=Finding)


class Evidence(Struct, kw_only=True):
    tree: str
    report: AgentReport
    files: Sequence[str] = ()  # what the packet changed
    changed: bool  # by its agent or its children, and not only by a check
    must_land: bool = False  # the tree is in a worktree, and differs from the target
    may_fix: bool = True  # false when a person asked only for its checks
    checks: Sequence[CheckRun] = ()  # the last run of each
    checked_tree: str | None = None  # in a batch, the tree that the checks ran on
    checked_in: CheckedIn | None = None
    sandbox: SandboxMode | None = None
    review: ReviewRecorded | None = None
    proof: Proven | NoProof = NoProof("unverified")
    changes_code: bool = False  # a program's source, in more than comments or layout
    documents_only: bool = False
    is_approved: bool = False  # a person has approved this very tree, or is closing it by hand
    allowed_changes: Sequence[str] = ()
    hidden_by_sandbox: bool | None = None
    outdated_specs: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()  # the permissions that the agent was refused
    findings: list[Finding] = []

    @property
    def by_hand(self) -> bool:
        return self.report.via == "manual"

    @property
    def stands_in_the_way(self) -> bool:
        """Whether some finding already keeps this work from being DONE."""
        return any(not isinstance(finding, Doubt) for finding in self.findings)

    def found(self, kind: type[F]) -> list[F]:
        return [finding for finding in self.findings if isinstance(finding, kind)]

    def withdraw(self, kind: type[Finding]) -> None:
        self.findings[:] = [finding for finding in self.findings if not isinstance(finding, kind)]

    def forget_gates(self) -> None:
        """Before the gates look at another tree."""
        self.checks = ()
        self.checked_tree = self.checked_in = self.sandbox = None
        self.review = None
        self.findings = []
