"""What is wrong with each commit, given its account. The same rules judge an account from a ledger or a note."""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from charter.audit.release.matching import OwnChange
from charter.audit.release.report import (
    Account,
    AppliedRule,
    AppliedRules,
    AuditedApproval,
    AuditedCommit,
    AuditedWork,
    Breach,
    Source,
)
from charter.events.errors import BadInput
from charter.events.ledger import CommitApproved
from charter.events.packets import PacketApproved, Proof
from charter.events.requests import ApprovalTally
from charter.git.commits import Commit
from charter.git.repository import Git
from charter.location import CONFIG_NAME
from charter.names import printable, some_names
from charter.signing.approval_rules import (
    Involved,
    Rulebook,
    Signature,
    changes_rules,
    is_met,
    own_part,
    read_rulebook,
    shortfall,
)
from charter.signing.signatures import APPROVAL, AllowedSigners, BadEvidence, check_approval

MAX_DIFFERENCE_CHARS = 20_000
_LAST_SECOND = 253_402_300_799  # of the year 9999. A commit may claim any time.
_ADDRESS = re.compile(r"<([^<>\n]+)>")
_CO_AUTHOR = re.compile(r"^Co-authored-by:.*$", re.MULTILINE | re.IGNORECASE)


class Case(Struct):
    """What is known of one commit. `expected` is the tree that it should have had."""

    own: OwnChange
    account: Account
    source: Source | None = None
    expected: str | None = None
    note_signer: str | None = None
    bad_note: str | None = None
    is_land_checked: bool = False  # the ledger has runs of `land` on its tree


class Approved(Struct, frozen=True):
    """The account's approvals, now checked. `is_exception` is whether a person's commit was approved as it is."""

    work: tuple[AuditedWork, ...]
    approvals: tuple[AuditedApproval, ...]
    tallies: list[ApprovalTally]
    is_exception: bool
    unreadable_rules: str | None = None


def judge_commits(
    git: Git, cases: Sequence[Case], rules: "RulesInForce", *, allow_outside: bool
) -> Iterator[AuditedCommit]:
    """`cases` come parents first."""
    committers = _committers(git, [case.own.commit.id for case in cases])
    for case, mended in zip(cases, _mended_later(cases), strict=True):
        commit, account = case.own.commit, case.account
        landed_at, landed_by = _landed(commit, account, committers[commit.id])
        approved = rules.apply(case.own, account, _authors(commit, account, committers[commit.id]), landed_at)
        found = list(_breaches(case, approved, mended, allow_outside=allow_outside))
        yield AuditedCommit(
            commit=commit.id,
            status=account.status,
            packets=account.packets,
            problems=[sentence for _, sentence in found],
            breaches=[breach for breach, _ in found],
            subject=commit.subject,
            author=commit.author,
            landed_at=landed_at,
            landed_by=landed_by,
            remark=_remark(case, approved),
            tree_checked=_is_tree_checked(case),
            proof=_weakest([each.proof for each in account.work if each.kind == "work"]),
            work=approved.work,
            approvals=approved.approvals,
            pull_requests=account.pull_requests,
            checked=account.checked,
            rules=approved.tallies,
            differing_paths=account.differing_paths,
            difference=_difference(git, case),
            source=case.source,
            note_signer=case.note_signer,
        )


def _breaches(
    case: Case, approved: Approved, mended: Container[str], *, allow_outside: bool
) -> Iterator[tuple[Breach, str]]:
    """`mended` has the packets that the same range goes on to revert or revise."""
    account = case.account
    if case.bad_note:
        yield "bad_evidence", f"Its note cannot be trusted: {case.bad_note}."
    if account.status == "altered" and not approved.is_exception:
        yield "altered", _how_altered(account)
    if account.status == "outside" and not (allow_outside or approved.is_exception):
        extra = f"This merge has changes of its own, to {some_names(account.differing_paths)}."
        yield "outside", extra if account.differing_paths else "No packet accounts for this commit."
    for work in approved.work:
        if work.kind == "work":
            yield from _unsound(work, is_mended=work.packet in mended)
    for approval in (*(each for work in approved.work for each in work.approvals), *approved.approvals):
        if approval.signature and not approval.key:
            yield "bad_evidence", f"The approval at seq {approval.seq} has a bad signature."
    for tally in approved.tallies:
        if not is_met(tally):
            sentence = shortfall(tally)
            yield "approvals", f"{sentence[0].upper()}{sentence[1:]}."
    if approved.unreadable_rules:
        yield "rules", f"Its approval rules cannot be read, so the earlier ones stay: {approved.unreadable_rules}"


def _how_altered(account: Account) -> str:
    if account.unknown_packets:
        return f"It claims {some_names(account.unknown_packets)}, for which there is no recorded change."
    if not account.differing_paths:
        return f"It claims {some_names(account.packets)}, but does not bring that change."
    return f"It claims {some_names(account.packets)}, but differs in {some_names(account.differing_paths)}."


def _unsound(work: AuditedWork, *, is_mended: bool) -> Iterator[tuple[Breach, str]]:
    if not work.verified:
        yield "unverified", f"{work.packet} is unverified: {work.unverified_reason}."
    if work.rejected and not (is_mended or work.kept):
        yield "rejected", f"{work.packet} was rejected or cancelled, and this range does not revert or revise it."
    if work.recheck_holds is False and not is_mended:
        yield "recheck_failed", f"The checks of {work.packet} failed when they were run again."


def _mended_later(cases: Sequence[Case]) -> list[set[str]]:
    """For each commit, those of its packets that it or a later commit reverts or revises."""
    reverted: set[str] = set()
    revised: set[str | None] = set()
    found = []
    for case in reversed(cases):
        own: set[str] = set()
        for work in reversed(case.account.work):
            if work.kind == "revert":
                reverted.add(work.packet)
            elif work.packet in reverted:
                reverted.remove(work.packet)  # one revert takes out one copy
                own.add(work.packet)
            else:
                if work.packet in revised:
                    own.add(work.packet)
                revised.add(work.revises)
        found.append(own)
    return found[::-1]


class RulesInForce:
    """The approval rules along a release. They start as at its start, and change only where they allowed it."""

    def __init__(self, git: Git, start: str | None, other_signers: Sequence[AllowedSigners]) -> None:
        """`other_signers` put names to keys. They approve an exception only where there is no rule at all."""
        self._git = git
        self._first = read_rulebook(git, start) if start else Rulebook((), {}, [CONFIG_NAME])
        self._after: dict[str, Rulebook] = {}
        self._other_signers = other_signers
        self.applied = [_applied(None, self._first)]

    def apply(self, own: OwnChange, account: Account, authors: Sequence[Involved], landed_at: str | None) -> Approved:
        """Call it for each commit, parents first. `authors` cannot approve the commit itself."""
        book = self._after[own.commit.id] = self._before(own)
        signers = [*book.signers.values(), *self._other_signers]

        work = with_approvals_checked(account.work, signers, landed_at)
        approvals = tuple(_checked(each, own.commit, authors, signers, late=True) for each in account.approvals)
        is_plain_merge = account.status in ("exact", "equivalent") and not work
        paths = [] if is_plain_merge else own.paths
        shares = [(_signatures(each.approvals), each.people, its) for each, its in _shares(paths, work)]
        is_new_book = not book.files.isdisjoint(paths) and self._changes_rules(own)
        tallies = [
            book.tally(rule, covered, signatures, involved)
            for signatures, involved, its_paths in shares or [(_signatures(approvals), tuple(authors), paths)]
            for rule, covered in book.due(its_paths, changes_rules=is_new_book).items()
        ]
        are_met = all(map(is_met, tallies))
        has_approver = any(
            file.owners(each.key, APPROVAL, each.ts)
            for each in approvals
            if each.key and not each.own_work
            for file in book.signers.values() or self._other_signers
        )
        approved = Approved(work, approvals, tallies, is_exception=has_approver and are_met)
        if is_new_book and are_met:
            try:
                new_book = read_rulebook(self._git, own.commit.tree)
                self.applied.append(_applied(own.commit.id, new_book))
            except BadInput as error:
                return replace(approved, unreadable_rules=error.message)
            self._after[own.commit.id] = new_book
        return approved

    def _before(self, own: OwnChange) -> Rulebook:
        """Where a merge's parents have different rules, those that it kept go on."""
        books = [self._after.get(parent, self._first) for parent in own.commit.parents] or [self._first]
        if all(book is books[0] for book in books):
            return books[0]
        kept = (book for book in books if not changes_rules(self._git, book, own.trees.before))
        if book := next(kept, None):
            return book
        with suppress(BadInput):  # both sides changed them, and each did so lawfully
            is_lawful = (not changes_rules(self._git, *each) for each in zip(books, own.commit.parents, strict=True))
            if all(is_lawful):
                return read_rulebook(self._git, own.trees.before)
        return books[0]

    def _changes_rules(self, own: OwnChange) -> bool:
        try:
            return changes_rules(self._git, read_rulebook(self._git, own.trees.before), own.trees.after)
        except BadInput:
            return True


def _applied(after: str | None, book: Rulebook) -> AppliedRules:
    """It reads the signers files, and so raises for a bad one."""
    rules = [
        AppliedRule(
            paths=rule.paths, count=rule.count, signers=rule.signers, people=book.signers[rule.signers].people(APPROVAL)
        )
        for rule in book.rules
    ]
    return AppliedRules(after=after, rules=rules)


def with_approvals_checked(
    work: Sequence[AuditedWork], signers: Sequence[AllowedSigners], landed_at: str | None
) -> tuple[AuditedWork, ...]:
    def checked(approval: AuditedApproval, of: AuditedWork) -> AuditedApproval:
        return _checked(approval, of, of.people, signers, late=landed_at is not None and approval.ts > landed_at)

    return tuple(replace(w, approvals=tuple(checked(each, w) for each in w.approvals)) for w in work)


def _checked(
    approval: AuditedApproval,
    of: AuditedWork | Commit,
    involved: Sequence[Involved],
    signers: Sequence[AllowedSigners],
    *,
    late: bool,
) -> AuditedApproval:
    """Where no listed key says who approved, their own word decides whether it is their own work."""
    key = _good_key(approval, of) if approval.signature else None
    names = [name for each in signers for name in each.owners(key, APPROVAL, approval.ts)] if key else []
    own_work = own_part(names or [approval.declared_by], involved) is not None
    return replace(approval, key=key, owner=names[0] if names else None, late=late, own_work=own_work)


def _good_key(approval: AuditedApproval, of: AuditedWork | Commit) -> str | None:
    """The key, if it signed an approval of this packet or this commit."""
    event: PacketApproved | CommitApproved
    if isinstance(of, AuditedWork):
        if approval.subject == "commit":
            return None
        event = PacketApproved(
            packet=of.packet,
            subject=approval.subject,
            base_tree=approval.base_tree,
            tree=approval.tree,
            reason=approval.reason,
            statement=approval.statement,
            signature=approval.signature,
        )
    else:
        event = CommitApproved(
            commit=of.id,
            base_tree=approval.base_tree or "",
            tree=of.tree,
            reason=approval.reason,
            statement=approval.statement or "",
            signature=approval.signature or "",
        )
    event.seq, event.ts = approval.seq, approval.ts
    try:
        return check_approval(event, of.ledger if isinstance(of, AuditedWork) else approval.ledger or "", None)[1].key
    except BadEvidence:
        return None


def _signatures(approvals: Sequence[AuditedApproval]) -> list[Signature]:
    return [Signature(each.key, each.ts) for each in approvals if each.key and each.base_tree]


def _shares(paths: Sequence[str], work: Sequence[AuditedWork]) -> list[tuple[AuditedWork, list[str]]]:
    """The commit's paths that each packet answers for. All answer for one that none of them had, as after a move."""
    by_name = {printable(path): path for path in paths}
    strays = sorted(by_name.keys() - {path for each in work for path in each.paths})
    return [(each, [by_name[name] for name in (*each.paths, *strays) if name in by_name]) for each in work]


def _committers(git: Git, commits: Sequence[str]) -> dict[str, str]:
    listing = ("rev-list", "--no-walk", "--stdin", "--no-commit-header", "--format=%H %cn <%ce>")
    lines = git.run(*listing, stdin="\n".join(commits).encode()).stdout.split(b"\n")[:-1] if commits else []
    return dict(line.decode(errors="replace").partition(" ")[::2] for line in lines)


def _authors(commit: Commit, account: Account, committer: str) -> list[Involved]:
    """Amending a packet's commit keeps its author, so there the committer is one too."""
    named = [commit.author, *_CO_AUTHOR.findall(commit.message), committer if account.status == "altered" else ""]
    return [*(Involved(address, "wrote") for address in _ADDRESS.findall("\n".join(named))), *account.involved]


def time_of_landing(commit: Commit, account: Account) -> str | None:
    return _landed(commit, account, "")[0]


def _landed(commit: Commit, account: Account, committer: str) -> tuple[str | None, str | None]:
    """When and by whom. git's time has no fraction, so as text it comes after every time within its second."""
    if account.status == "exact" and account.work:
        if account.pull_requests:
            pulled = account.pull_requests[-1]
            return (pulled.ts, pulled.merged_by) if pulled.state == "merged" else (None, None)
        if landing := account.work[0].landing:
            return landing.ts, landing.by
    return f"{datetime.fromtimestamp(min(commit.committed, _LAST_SECOND), UTC):%Y-%m-%dT%H:%M:%S}Z", committer


def _remark(case: Case, approved: Approved) -> str | None:
    commit, account, is_checked = case.own.commit, case.account, _is_tree_checked(case)
    if account.status in ("altered", "outside"):
        return "It is an exception, which was approved after the fact." if approved.is_exception else None
    if not account.work:
        how = "This very tree was checked" if is_checked else "This audit saw no check of this tree"
        return f"A merge with no change of its own. {how}."
    sentences = [f"It reverts {each.packet}." for each in account.work if each.kind == "revert"]
    sentences += [f"It revises {each.revises}." for each in account.work if each.revises and each.kind == "work"]
    sentences += [f"{each.packet} was rejected, and a person kept it." for each in account.work if each.kept]
    if account.status == "equivalent":
        how = "this very tree was checked" if is_checked else "this tree was not itself checked"
        sentences.append(f"It has the same change as the recorded work, and {how}.")
    elif len(commit.parents) > 1:
        sentences.append(f"It ends the merge whose files {account.packets[0]} brought together.")
    elif account.work[0].tree != commit.tree:
        where = "this very tree" if is_checked else "the original, not on this tree"
        sentences.append(f"It is Charter's copy for another branch. These checks ran on {where}.")
    elif account.work[0].checked_tree is None:
        sentences.append("No check ran on this tree.")
    for each in account.work:
        if each.is_batched and each.checked_tree != commit.tree:
            last = (each.checked_tree or "")[:12]
            sentences.append(f"{each.packet} landed in a batch, of which only the last tree, {last}, was checked.")
    return " ".join(sentences) or None


def _is_tree_checked(case: Case) -> bool:
    account, tree = case.account, case.own.commit.tree
    is_for_work = any(each.checked_tree == tree for each in account.work)
    return is_for_work or case.is_land_checked or bool(account.checked and account.checked.checks)


def _weakest(proofs: Sequence[Proof | None]) -> Proof | None:
    strongest_first = [*get_args(Proof), None]
    return max(proofs, key=strongest_first.index, default=None)


def _difference(git: Git, case: Case) -> str | None:
    own, account = case.own, case.account
    is_merge_with_more = account.status == "outside" and len(own.commit.parents) > 1
    if not (expected := own.trees.before if is_merge_with_more else case.expected):
        return None
    text = git.run("diff-tree", "-r", "-p", expected, own.commit.tree).stdout.decode(errors="replace")
    return text if len(text) <= MAX_DIFFERENCE_CHARS else text[:MAX_DIFFERENCE_CHARS] + "\n[The rest is left out.]\n"
