"""The approval rules along a release. They start as at its start, and change only where they allowed it."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from charter.audit.release.matching import OwnChange
from charter.audit.release.report import AuditedApproval, AuditedWork
from charter.events.errors import BadInput
from charter.events.packets import PacketApproved
from charter.events.requests import ApprovalTally
from charter.git.repository import Git
from charter.ledger.config import CONFIG_NAME
from charter.rules.names import printable
from charter.signing.approval_rules import Rulebook, Signature, changes_rules, is_met, read_rulebook
from charter.signing.involvement import Involved
from charter.signing.signatures import APPROVAL, AllowedSigners, BadEvidence, check_approval


class Approved(Struct, frozen=True):
    """`work` now has the key and the owner of each good signature."""

    work: tuple[AuditedWork, ...]
    tallies: list[ApprovalTally]
    unreadable_rules: str | None


class RulesInForce:
    def __init__(self, git: Git, start: str | None, other_signers: Sequence[AllowedSigners]) -> None:
        """`other_signers` only put names to keys. A rule counts none but its own."""
        self._git = git
        self._first = read_rulebook(git, start) if start else Rulebook((), {}, [CONFIG_NAME])
        self._after: dict[str, Rulebook] = {}
        self._other_signers = other_signers

    def apply(self, own: OwnChange, work: Sequence[AuditedWork]) -> Approved:
        """Call it for each commit, parents first."""
        book = self._after[own.commit.id] = self._before(own)
        signed = tuple(
            replace(each, approvals=tuple(self._checked(approval, each, book) for approval in each.approvals))
            for each in work
        )
        is_new_book = not book.files.isdisjoint(own.paths) and self._changes_rules(own)
        tallies = [
            book.tally(
                rule, covered, _signatures(each), [Involved(each.requester, "added")] if each and each.requester else []
            )
            for each, paths in _shares(own.paths, signed)
            for rule, covered in book.due(paths, changes_rules=is_new_book).items()
        ]
        if is_new_book and all(map(is_met, tallies)):
            try:
                new_book = read_rulebook(self._git, own.commit.tree)
                _ = new_book.signers  # parsed on first use, so a bad file raises here
            except BadInput as error:
                return Approved(signed, tallies, error.message)
            self._after[own.commit.id] = new_book
        return Approved(signed, tallies, None)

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

    def _checked(self, approval: AuditedApproval, work: AuditedWork, book: Rulebook) -> AuditedApproval:
        """Whatever a note says of its key is thrown away."""
        key = _good_key(approval, work) if approval.signature else None
        files = [*book.signers.values(), *self._other_signers] if key else []
        owners = (owner for signers in files for owner in signers.owners(key or "", APPROVAL, approval.ts))
        return replace(approval, key=key, owner=next(owners, None))


def _good_key(approval: AuditedApproval, work: AuditedWork) -> str | None:
    event = PacketApproved(
        seq=approval.seq,
        ts=approval.ts,
        packet=work.packet,
        subject=approval.subject,
        base_tree=approval.base_tree,
        tree=approval.tree,
        reason=approval.reason,
        statement=approval.statement,
        signature=approval.signature,
    )
    try:
        return check_approval(event, work.ledger, None)[1].key
    except BadEvidence:
        return None


def _signatures(work: AuditedWork | None) -> list[Signature]:
    return [Signature(each.key, each.ts) for each in (work.approvals if work else ()) if each.key and each.base_tree]


def _shares(paths: Sequence[str], work: Sequence[AuditedWork]) -> list[tuple[AuditedWork | None, Sequence[str]]]:
    """The commit's paths that each packet answers for. All answer for one that none of them had, as after a move."""
    if not work:
        return [(None, paths)]
    by_name = {printable(path): path for path in paths}
    strays = sorted(by_name.keys() - {path for each in work for path in each.paths})
    return [(each, [by_name[name] for name in (*each.paths, *strays) if name in by_name]) for each in work]
