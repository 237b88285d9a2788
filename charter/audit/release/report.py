"""What a release audit finds. `Account` and its parts go into notes too, so they hold no prompt and no output."""

from typing import Literal

from msgspec import Struct

from charter.events.packets import Proof
from charter.events.requests import ApprovalTally

Status = Literal["exact", "equivalent", "altered", "outside"]
Kind = Literal["work", "revert"]
Source = Literal["ledger", "note"]
Breach = Literal["altered", "outside", "unverified", "rejected", "recheck_failed", "approvals", "rules", "bad_evidence"]


class AuditedCheck(Struct, kw_only=True, frozen=True):
    command: str
    required: bool
    passed: bool


class AuditedApproval(Struct, kw_only=True, frozen=True):
    """An approval of this very change. `key` is set once its signature is found good, and `owner` if it is known."""

    seq: int
    ts: str
    subject: Literal["tree", "work"]
    base_tree: str | None
    tree: str | None
    declared_by: str
    reason: str = ""  # only if it is signed, since the signature covers it
    statement: str | None = None
    signature: str | None = None
    key: str | None = None
    owner: str | None = None

    @property
    def by(self) -> str:
        if self.key:
            return f"{self.owner}, with the key {self.key}" if self.owner else f"the key {self.key}"
        return f"{self.declared_by} ({'a bad signature' if self.signature else 'unsigned'})"


class AuditedWork(Struct, kw_only=True, frozen=True):
    """One packet's part in a commit. `checks` ran on `checked_tree`, which in a batch is later than `tree`."""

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


class AuditedCommit(Struct, kw_only=True, frozen=True):
    """`problems` has a sentence for each of `breaches`. `proof` is the weakest among its packets."""

    commit: str
    status: Status
    packets: tuple[str, ...]
    problems: list[str]
    breaches: list[Breach]
    subject: str
    author: str
    remark: str | None
    tree_checked: bool
    proof: Proof | None
    work: tuple[AuditedWork, ...]
    rules: list[ApprovalTally]
    differing_paths: tuple[str, ...]
    difference: str | None
    source: Source | None
    note_signer: str | None

    @property
    def checks(self) -> list[AuditedCheck]:
        return list(dict.fromkeys(check for work in self.work for check in work.checks))

    @property
    def approvers(self) -> list[str]:
        return list(dict.fromkeys(approval.by for work in self.work for approval in work.approvals))

    @property
    def requesters(self) -> list[str]:
        return list(dict.fromkeys(work.requester for work in self.work if work.requester))


class ReleaseAudit(Struct, kw_only=True, frozen=True):
    """The commits come oldest first. `ledger` is null for an audit from notes alone."""

    ok: bool
    range: str
    start: str | None
    end: str
    ledger: str | None
    counts: dict[Status, int]
    commits: list[AuditedCommit]
    notes_written: int
    not_proved: list[str]
