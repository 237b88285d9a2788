"""`audit_release`: account for every commit in a range, from the ledger and from signed notes."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec import Struct
from msgspec.structs import replace

from charter.audit.release.accounts import Accountant
from charter.audit.release.approvals import Approved, RulesInForce
from charter.audit.release.history import History
from charter.audit.release.matching import Matcher, OwnChange, claimed_by, own_changes
from charter.audit.release.report import Account, AuditedCommit, AuditedWork, Breach, ReleaseAudit, Source, Status
from charter.audit.sentences import counted
from charter.events.errors import BadInput, CharterError
from charter.events.packets import Proof
from charter.git import commits
from charter.git.commits import Commit, Range, read_range, scratch_view
from charter.git.repository import Git
from charter.ledger.core import Ledger, has_ledger, open_ledger
from charter.ledger.location import locate_named
from charter.rules.names import some_names
from charter.signing.approval_rules import is_met, read_signers, shortfall
from charter.signing.checkpoints import configured_key
from charter.signing.signatures import AllowedSigners, signers_file

if TYPE_CHECKING:
    from charter.audit.release.statements import Notary

# What is wrong with a commit, and what else a reader should know of it. No I/O.


def breaches(
    account: Account, approved: Approved, mended: Container[str], *, allow_outside: bool
) -> Iterator[tuple[Breach, str]]:
    """`mended` has the packets that the same range goes on to revert or revise."""
    if account.status == "altered":
        yield "altered", _how_altered(account)
    if account.status == "outside" and not allow_outside:
        extra = f"This merge has changes of its own, to {some_names(account.differing_paths)}."
        yield "outside", extra if account.differing_paths else "No packet accounts for this commit."
    for work in approved.work:
        if work.kind == "work":
            yield from _unsound(work, is_mended=work.packet in mended)
        for approval in work.approvals:
            if approval.signature and not approval.key:
                yield "bad_evidence", f"The approval of {work.packet} at seq {approval.seq} has a bad signature."
    for tally in approved.tallies:
        if not is_met(tally):
            sentence = shortfall(tally)
            yield "approvals", f"{sentence[0].upper()}{sentence[1:]}."
    if approved.unreadable_rules:
        yield "rules", f"Its approval rules cannot be read, so the earlier ones stay: {approved.unreadable_rules}"


def remark(commit: Commit, account: Account) -> str | None:
    if account.status in ("altered", "outside"):
        return None
    if not account.work:
        return "A merge with no change of its own. This tree was not itself checked."
    sentences = [f"It reverts {each.packet}." for each in account.work if each.kind == "revert"]
    sentences += [f"It revises {each.revises}." for each in account.work if each.revises and each.kind == "work"]
    sentences += [f"{each.packet} was rejected, and a person kept it." for each in account.work if each.kept]
    if account.status == "equivalent":
        is_checked = is_tree_checked(commit, account)
        how = "this very tree was checked" if is_checked else "this tree was not itself checked"
        sentences.append(f"It has the same change as the recorded work, and {how}.")
    elif len(commit.parents) > 1:
        sentences.append(f"It ends the merge whose files {account.packets[0]} brought together.")
    elif account.work[0].tree != commit.tree:
        sentences.append("It is Charter's copy for another branch. These checks ran on the original, not on this tree.")
    elif account.work[0].checked_tree is None:
        sentences.append("No check ran on this tree.")
    for each in account.work:
        if each.is_batched:
            last = (each.checked_tree or "")[:12]
            sentences.append(f"{each.packet} landed in a batch, of which only the last tree, {last}, was checked.")
    return " ".join(sentences) or None


def is_tree_checked(commit: Commit, account: Account) -> bool:
    return any(each.checked_tree == commit.tree for each in account.work)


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


NOTES_REF = "refs/notes/charter"
MAX_DIFFERENCE_CHARS = 20_000


class _Finding(Struct):
    """What is known of one commit so far. `expected` is the tree that it should have had."""

    own: OwnChange
    account: Account
    source: Source | None = None
    expected: str | None = None
    note_signer: str | None = None
    bad_note: str | None = None


def audit_release(
    where: Ledger | Path | str,
    revisions: str,
    *,
    allowed_signers: Path | str | None = None,
    allow_outside: bool = False,
    write_notes: bool = False,
    sign_with: Path | str | None = None,
) -> ReleaseAudit:
    """Account for each commit of a range such as `v1.0..v1.1`. `where` is a ledger, or the path of a clone.

    A clone with no ledger is audited from its notes, which `allowed_signers` must have signed. By default those are
    the signers at the range's start. `write_notes` stores such notes, signed by `sign_with` or the configured key.
    """
    location = where.location if isinstance(where, Ledger) else locate_named(where)
    if location.git_dir is None:
        raise BadInput(f"{location.root} is not in a git repository.", "Run the audit in a clone.")
    if sign_with and not write_notes:
        raise BadInput("--sign-with signs notes, and none are being written.", "Add --write-notes.")
    with ExitStack() as stack:
        ledger = where if isinstance(where, Ledger) else None
        if ledger is None and has_ledger(location.root):
            ledger = stack.enter_context(open_ledger(location.root))
        git = stack.enter_context(scratch_view(location.git_dir))
        span = read_range(git, revisions)
        notary = _notary(ledger, sign_with) if write_notes else None
        signers = _signers(git, span, signers_file(allowed_signers))
        changes = own_changes(git, span.commits)
        findings = _from_ledger(ledger, git, changes) if ledger else _without_ledger(git, changes, signers)
        _consult_notes(git, findings, signers)
        commits = list(_judged(git, findings, RulesInForce(git, span.start, signers), allow_outside))
        counts = Counter(each.status for each in commits)
        return ReleaseAudit(
            ok=not any(each.problems for each in commits),
            range=revisions,
            start=span.start,
            end=span.end,
            ledger=ledger.read(lambda state: state.ledger().id) if ledger else None,
            counts={status: counts[status] for status in get_args(Status)},
            commits=commits,
            notes_written=_write_notes(Git(location.git_dir), notary, findings) if notary else 0,
            not_proved=list(_not_proved(git, span, commits, with_ledger=ledger is not None)),
        )


def _signers(git: Git, span: Range, given: Path | None) -> list[AllowedSigners]:
    if given:
        return [AllowedSigners.read(given)]
    return read_signers(git, span.start) if span.start else []


def _from_ledger(ledger: Ledger, git: Git, changes: Sequence[OwnChange]) -> list[_Finding]:
    history = History.read(ledger, git)
    matcher, accountant = Matcher(git, history, changes), Accountant(ledger, git, history)
    matches = ((own, matcher.match(own)) for own in changes)
    return [_Finding(own, accountant.account(own, match, matcher), "ledger", match.expected) for own, match in matches]


def _without_ledger(git: Git, changes: Sequence[OwnChange], signers: Sequence[AllowedSigners]) -> list[_Finding]:
    """What git alone shows."""
    if not git.resolve(NOTES_REF):
        raise CharterError(
            f"There is no ledger here, and no {NOTES_REF}.",
            f"A clone does not bring notes. Run `git fetch origin {NOTES_REF}:{NOTES_REF}`.",
            code="no_ledger",
        )
    if not signers:
        raise BadInput("Notes count only if a known key signed them.", "Name the keys with --allowed-signers FILE.")

    def account(own: OwnChange) -> Account:
        if own.commit.parents[1:] and not own.paths:
            return Account(status="equivalent")
        if claimed := tuple(claimed_by(own.commit)):
            return Account(status="altered", packets=claimed, unknown_packets=claimed)
        return Account(status="outside")

    return [_Finding(own, account(own)) for own in changes]


def _consult_notes(git: Git, findings: Sequence[_Finding], signers: Sequence[AllowedSigners]) -> None:
    """Beside a ledger, a note speaks only for work that the ledger does not know, such as a colleague's."""
    open_cases = {each.own.commit.id: each for each in findings if not each.account.work}
    if not (signers and (found := commits.read_notes(git, NOTES_REF, open_cases))):
        return
    from charter.audit.release.statements import Vouched, read_note

    for commit, note in found.items():
        finding, said = open_cases[commit], read_note(note, commit, signers)
        if isinstance(said, Vouched):
            if finding.source is None or said.account.work:
                finding.account, finding.source, finding.note_signer = said.account, "note", said.signer
                finding.expected = None
        elif finding.source is None:
            finding.bad_note = said.reason


def _judged(
    git: Git, findings: Sequence[_Finding], rules: RulesInForce, allow_outside: bool
) -> Iterator[AuditedCommit]:
    for finding, mended in zip(findings, _mended_later(findings), strict=True):
        commit, account = finding.own.commit, finding.account
        is_plain_merge = account.status in ("exact", "equivalent") and not account.work
        approved = rules.apply(replace(finding.own, paths=[]) if is_plain_merge else finding.own, account.work)
        found = list(breaches(account, approved, mended, allow_outside=allow_outside))
        if finding.bad_note:
            found.insert(0, ("bad_evidence", f"Its note cannot be trusted: {finding.bad_note}."))
        proofs = [each.proof for each in account.work if each.kind == "work"]
        yield AuditedCommit(
            commit=commit.id,
            status=account.status,
            packets=account.packets,
            problems=[sentence for _, sentence in found],
            breaches=[breach for breach, _ in found],
            subject=commit.subject,
            author=commit.author,
            remark=remark(commit, account),
            tree_checked=is_tree_checked(commit, account),
            proof=_weakest(proofs),
            work=approved.work,
            rules=approved.tallies,
            differing_paths=account.differing_paths,
            difference=_difference(git, finding),
            source=finding.source,
            note_signer=finding.note_signer,
        )


def _weakest(proofs: Sequence[Proof | None]) -> Proof | None:
    strongest_first = [*get_args(Proof), None]
    return max(proofs, key=strongest_first.index, default=None)


def _mended_later(findings: Sequence[_Finding]) -> list[set[str]]:
    """For each commit, those of its packets that it or a later commit reverts or revises."""
    reverted: set[str] = set()
    revised: set[str | None] = set()
    found = []
    for finding in reversed(findings):
        own: set[str] = set()
        for work in reversed(finding.account.work):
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


def _difference(git: Git, finding: _Finding) -> str | None:
    own, account = finding.own, finding.account
    is_merge_with_more = account.status == "outside" and len(own.commit.parents) > 1
    if not (expected := own.trees.before if is_merge_with_more else finding.expected):
        return None
    text = git.run("diff-tree", "-r", "-p", expected, own.commit.tree).stdout.decode(errors="replace")
    return text if len(text) <= MAX_DIFFERENCE_CHARS else text[:MAX_DIFFERENCE_CHARS] + "\n[The rest is left out.]\n"


def _notary(ledger: Ledger | None, key: Path | str | None) -> "Notary":
    from charter.audit.release.statements import Notary
    from charter.signing.envelopes import SigningKey

    if ledger is None:
        raise CharterError("Notes are written from a ledger, and there is none here.", code="no_ledger")
    if not (key := key or configured_key(ledger)):
        raise BadInput("Notes must be signed.", "Give --sign-with KEY, or set [checkpoints] key in charter.toml.")
    return Notary(ledger, SigningKey(key))


def _write_notes(git: Git, notary: "Notary", findings: Sequence[_Finding]) -> int:
    own = {each.own.commit.id: each for each in findings if each.source == "ledger"}
    parent, earlier = git.resolve(NOTES_REF), commits.read_notes(git, NOTES_REF, own)
    written = {
        commit: notary.others_lines(earlier.get(commit, b"")) + notary.line(commit, each.own.commit.tree, each.account)
        for commit, each in own.items()
    }
    if written:
        commits.write_notes(git, NOTES_REF, parent, written, f"Account for {counted(len(written), 'commit')}")
    return len(written)


def _not_proved(git: Git, span: Range, commits: Sequence[AuditedCommit], *, with_ledger: bool) -> Iterator[str]:
    if any(each.work for each in commits):
        yield "Who asked for the work. Each requester's name is self-declared."
    if any(approval.key for each in commits for work in each.work for approval in work.approvals):
        yield "When each approval was signed. A key counts as at that time, which is self-declared."
    if with_ledger:
        yield "That the ledger was not cut or rewritten. `charter verify` checks that."
    if any(each.source == "note" for each in commits):
        yield "What the ledger holds. A note is its signer's word on the checks, and on which change was approved."
        yield "What happened after a note was written, such as a rejection or a failed recheck."
    if unseen := sum(each.source is None for each in commits):
        yield f"Whether Charter made {counted(unseen, 'commit')} with no trusted note."
    if span.start and not git.is_ancestor(span.start, span.end):
        yield "That the end has all of the start. The two are on different branches."
