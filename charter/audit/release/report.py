"""What a release audit finds. `Account` and its parts go into notes too, so they hold no prompt and no output."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.packets import Proof
from charter.events.requests import ApprovalTally, ForgeState
from charter.signing.approval_rules import Involved

Status = Literal["exact", "equivalent", "altered", "outside"]
Kind = Literal["work", "revert"]
Source = Literal["ledger", "note"]
Breach = Literal["altered", "outside", "unverified", "rejected", "recheck_failed", "approvals", "rules", "bad_evidence"]


class AuditedCheck(Struct, kw_only=True, frozen=True):
    command: str
    required: bool
    passed: bool


class AuditedApproval(Struct, kw_only=True, frozen=True):
    """An approval of this very change. The audit works out the last four fields itself, whatever a note says."""

    seq: int
    ts: str
    subject: Literal["tree", "work", "commit"]
    base_tree: str | None
    tree: str | None
    declared_by: str
    reason: str = ""  # only if it is signed, since the signature covers it
    statement: str | None = None
    signature: str | None = None
    ledger: str | None = None  # for a commit's approval. A packet's is in that packet's ledger.
    key: str | None = None  # if its signature is good
    owner: str | None = None
    late: bool = False
    own_work: bool = False

    @property
    def marks(self) -> list[str]:
        """All that makes it less than a known person's signature on another's work, before it landed."""
        marks = {
            "unsigned": not self.signature,
            "a bad signature": self.signature and not self.key,
            "an unlisted key": self.key and not self.owner,
            "own work": self.own_work,
            "late, after the fact" if self.subject == "commit" else "late": self.late,
        }
        return [mark for mark, applies in marks.items() if applies]

    @property
    def by(self) -> str:
        name = self.owner or (f"the key {self.key}" if self.key else self.declared_by)
        return f"{name} ({', '.join(self.marks)})" if self.marks else name


class Writer(Struct, kw_only=True, frozen=True):
    """A role that worked on a change. `runner` is `claim` or `manual` for work that was handed in."""

    agent: str
    runner: str
    model: str | None


class Landing(Struct, kw_only=True, frozen=True):
    """`by` is the person whose command moved the branch, or else the actor."""

    ts: str
    by: str
    branch: str


class AuditedPullRequest(Struct, kw_only=True, frozen=True):
    """The forge's word, as Charter last heard it at `ts`."""

    url: str
    state: ForgeState
    approved_by: tuple[str, ...]
    merged_by: str | None
    ts: str


class CheckedChange(Struct, kw_only=True, frozen=True):
    """What `charter check` said of a commit's tree. `findings` are their kinds."""

    seq: int
    ts: str
    by: str
    base_tree: str
    outcome: Literal["pass", "fix", "hold"]
    verified: bool
    proof: Proof
    findings: tuple[str, ...]
    checks: tuple[AuditedCheck, ...]


class AuditedWork(Struct, kw_only=True, frozen=True):
    """One packet's part in a commit. `checks` ran on `checked_tree`: `tree`, a batch's last, or what `land` made."""

    ledger: str
    packet: str
    request: str
    kind: Kind
    requester: str | None  # self-declared
    base_tree: str
    tree: str
    checked_tree: str | None
    paths: tuple[str, ...]
    verified: bool
    unverified_reason: str | None
    proof: Proof | None
    checks: tuple[AuditedCheck, ...]
    approvals: tuple[AuditedApproval, ...]
    revises: str | None = None
    rejected: bool = False
    kept: bool = False  # a person rejected it, and chose to leave its commit
    recheck_holds: bool | None = None
    asked_at: str | None = None  # null in a note that is older than this field and those below
    involved: tuple[Involved, ...] = ()
    references: tuple[str, ...] = ()
    written_by: tuple[Writer, ...] = ()
    landing: Landing | None = None

    @property
    def people(self) -> tuple[Involved, ...]:
        """Those whose own work it is."""
        return self.involved or ((Involved(self.requester, "added"),) if self.requester else ())

    @property
    def is_batched(self) -> bool:
        return self.checked_tree not in (None, self.tree)


class Account(Struct, kw_only=True, frozen=True):
    """What a commit is, before any rule is applied. An altered one has the packets that it claims, and no work."""

    status: Status
    packets: tuple[str, ...] = ()
    work: tuple[AuditedWork, ...] = ()
    differing_paths: tuple[str, ...] = ()  # from the claimed work, or from what git makes of a merge's parents
    unknown_packets: tuple[str, ...] = ()  # claimed, with no recorded change to compare
    involved: tuple[Involved, ...] = ()  # in the packets that an altered commit claims
    approvals: tuple[AuditedApproval, ...] = ()  # of the commit itself
    pull_requests: tuple[AuditedPullRequest, ...] = ()
    checked: CheckedChange | None = None

    def with_approvals_of(self, *others: "Account") -> "Account":
        """Each approver may have recorded theirs in a ledger of their own."""
        found = {each.signature: each for account in (*others, self) for each in account.approvals}
        return replace(self, approvals=tuple(sorted(found.values(), key=lambda each: each.ts)))


class AuditedCommit(Struct, kw_only=True, frozen=True):
    """`problems` has a sentence for each of `breaches`. `proof` is the weakest among its packets.

    `landed_at` and `landed_by` are the ledger's word for a commit that Charter landed, and git's for any other.
    """

    commit: str
    status: Status
    packets: tuple[str, ...]
    problems: list[str]
    breaches: list[Breach]
    subject: str
    author: str
    landed_at: str | None
    landed_by: str | None
    remark: str | None
    tree_checked: bool
    proof: Proof | None
    work: tuple[AuditedWork, ...]
    approvals: tuple[AuditedApproval, ...]
    pull_requests: tuple[AuditedPullRequest, ...]
    checked: CheckedChange | None
    rules: list[ApprovalTally]
    differing_paths: tuple[str, ...]
    difference: str | None
    source: Source | None
    note_signer: str | None

    @property
    def checks(self) -> list[AuditedCheck]:
        own = self.checked.checks if self.checked else ()
        return list(dict.fromkeys([*own, *(check for work in self.work for check in work.checks)]))

    @property
    def all_approvals(self) -> list[AuditedApproval]:
        return [*(approval for work in self.work for approval in work.approvals), *self.approvals]

    @property
    def approvers(self) -> list[str]:
        return list(dict.fromkeys(approval.by for approval in self.all_approvals))

    @property
    def requesters(self) -> list[str]:
        return list(dict.fromkeys(each.name for work in self.work for each in work.people if each.is_requester))


class AppliedRule(Struct, kw_only=True, frozen=True):
    """`people` are those whose keys `signers` lists for approvals."""

    paths: tuple[str, ...]
    count: int
    signers: str
    people: list[str]


class AppliedRules(Struct, kw_only=True, frozen=True):
    """The rules that the commit `after` put in force. With null, those at the range's start."""

    after: str | None
    rules: list[AppliedRule]


class VerifiedLedger(Struct, kw_only=True, frozen=True):
    """What `verify` found of the ledger, just before the audit read it."""

    seq: int
    hash: str
    anchored_seq: int
    anchor: str | None
    gaps: list[str]


class ReleaseAudit(Struct, kw_only=True, frozen=True):
    """The commits come oldest first. `ledger` and `verified` are null for an audit from notes alone."""

    ok: bool
    range: str
    start: str | None
    end: str
    since: str | None
    until: str | None
    ts: str
    version: str
    allow_outside: bool
    allowed_signers: str | None
    rules: list[AppliedRules]
    ledger: str | None
    verified: VerifiedLedger | None
    counts: dict[Status, int]
    commits: list[AuditedCommit]
    notes_written: int
    not_proved: list[str]
