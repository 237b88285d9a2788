"""`audit_release` accounts for every commit in a range, from the ledger and from signed notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from charter.audit.release.accounts import Accountant
from charter.audit.release.breaches import Case, RulesInForce, judge_commits
from charter.audit.release.history import ChangeHistory
from charter.audit.release.matching import Matcher, OwnChange, claimed_by, own_changes
from charter.audit.release.report import Account, AuditedCommit, ReleaseAudit, Status, VerifiedLedger
from charter.audit.verification import Audit, anchor_limits, verify
from charter.events.envelope import timestamp
from charter.events.errors import BadInput, CharterError
from charter.events.ledger import CommitApproved
from charter.git import commits
from charter.git.commits import Range, read_commits, read_range, scratch_view
from charter.git.repository import Git
from charter.ledger.copies import update_safety_copy
from charter.ledger.core import Ledger, has_ledger, open_ledger, short_text
from charter.ledger.moments import Moment, is_seq, parse_time
from charter.location import Location, locate_named
from charter.names import counted, some_names
from charter.signing.approval_rules import read_signers, with_key_owner
from charter.signing.checkpoints import configured_key, leave_checkpoint
from charter.signing.signatures import AllowedSigners, signed_approval, signers_file
from charter.version import __version__

if TYPE_CHECKING:
    from charter.audit.release.statements import Notary

NOTES_REF = "refs/notes/charter"


def audit_release(
    where: Ledger | Path | str,
    revisions: str,
    *,
    since: Moment | None = None,
    until: Moment | None = None,
    allowed_signers: Path | str | None = None,
    allow_outside: bool = False,
    write_notes: bool = False,
    sign_with: Path | str | None = None,
) -> ReleaseAudit:
    """Account for each commit of a range such as `v1.0..v1.1`. `where` is a ledger, or the path of a clone.

    With `since` or `until`, `revisions` is a branch, and the range is what it gained in that period.

    The ledger is verified first, and a damaged one raises as in `verify`. A clone with no ledger is audited from its
    notes, which `allowed_signers` must have signed. By default those are the signers at the range's start.
    `write_notes` stores such notes, signed by `sign_with` or the configured key.
    """
    location = where.location if isinstance(where, Ledger) else locate_named(where)
    git_dir = _git_dir(location)
    if sign_with and not write_notes:
        raise BadInput("--sign-with signs notes, and none are being written.", "Add --write-notes.")
    with ExitStack() as stack:
        ledger = where if isinstance(where, Ledger) else None
        if ledger is None and has_ledger(location.root):
            ledger = stack.enter_context(open_ledger(location.root))
        git = stack.enter_context(scratch_view(git_dir))
        first, last = _time_of(since, ledger), _time_of(until, ledger)
        span = read_range(git, _period(git, revisions, first, last) if first or last else revisions)
        notary = _notary(ledger, sign_with) if write_notes else None
        signers = _signers(git, span.start, signers_file(allowed_signers))
        verified = verify(ledger) if ledger else None
        cases, rules = _cases(ledger, git, span, signers), RulesInForce(git, span.start, signers)
        audited = list(judge_commits(git, cases, rules, allow_outside=allow_outside))
        counts = Counter(each.status for each in audited)
        return ReleaseAudit(
            ok=not any(each.problems for each in audited),
            range=revisions,
            start=span.start,
            end=span.end,
            since=first,
            until=last,
            ts=timestamp(),
            version=__version__,
            allow_outside=allow_outside,
            allowed_signers=str(allowed_signers) if allowed_signers else None,
            rules=rules.applied,
            ledger=verified.ledger if verified else None,
            verified=_summary(verified) if verified else None,
            counts={status: counts[status] for status in get_args(Status)},
            commits=audited,
            notes_written=_write_notes(Git(git_dir), notary, cases, audited) if notary else 0,
            not_proved=list(_not_proved(git, span, audited, verified, is_period=bool(first or last))),
        )


def approve_commit(ledger: Ledger, rev: str, *, reason: str, sign_with: Path | str | None) -> AuditedCommit:
    """Sign an approval of a commit that no packet made, and return the commit as an audit now finds it.

    Its `problems` say what it still lacks. Nobody's approval counts for a commit that they wrote.
    """
    ledger.require_writable()
    if not sign_with or not reason.strip():
        raise BadInput("A commit's approval must be signed, and say why.", "Give --reason TEXT and --sign-with KEY.")
    with scratch_view(_git_dir(ledger.location)) as git:
        if not (name := git.resolve(rev)):
            raise BadInput(f"There is no commit {rev!r} in this repository.", "Name one commit, or fetch it first.")
        [commit] = read_commits(git, [name])
        parent = commit.parents[0] if commit.parents else None
        signers = _signers(git, parent, None)

        def audited() -> AuditedCommit:
            cases = _cases(ledger, git, Range(parent, commit.id, [commit]), signers)
            return next(judge_commits(git, cases, RulesInForce(git, parent, signers), allow_outside=False))

        if (before := audited()).status in ("exact", "equivalent"):
            if not before.packets:
                raise BadInput(
                    f"{name[:12]} is a merge with no change of its own.", "Approve the commits that it brings."
                )
            hint = f"Sign that off with `charter approve {' '.join(before.packets)} --sign-with KEY`."
            raise BadInput(f"{name[:12]} is the work of {some_names(before.packets)}.", hint)
        approval = CommitApproved(
            commit=commit.id,
            base_tree=git.tree_of(parent) if parent else git.text("mktree"),
            tree=commit.tree,
            reason=short_text(ledger, reason)[0],
            statement="",
            signature="",
        )
        approval = with_key_owner(ledger, signed_approval(ledger, approval, sign_with))
        ledger.transact(lambda state: [approval])
        update_safety_copy(ledger)
        leave_checkpoint(ledger)
        return audited()


def _git_dir(location: Location) -> Path:
    if location.git_dir is None:
        raise BadInput(f"{location.root} is not in a git repository.", "Run this in a clone.")
    return location.git_dir


def _time_of(moment: Moment | None, ledger: Ledger | None) -> str | None:
    if moment is None:
        return None
    if ledger and (isinstance(moment, int) or is_seq(str(moment))):
        return ledger.position(moment).ts or None
    return parse_time(moment if isinstance(moment, datetime) else str(moment))


def _period(git: Git, branch: str, since: str | None, until: str | None) -> str:
    """The range from the branch's first commit in the period to its last. No date can hide a commit in between."""
    if ".." in branch:
        raise BadInput("--since and --until take a branch, and not a range.", "As in: charter audit main --since 30d")
    if since and until and until < since:
        raise BadInput("The period ends before it starts.", "Swap --since and --until.")
    if not (tip := git.resolve(branch)):
        raise BadInput(f"There is no branch {branch!r} in this repository.", "Check the name, or fetch it first.")
    line = [each.split() for each in git.text("rev-list", "--first-parent", "--timestamp", tip, "--").splitlines()]
    start, end = (datetime.fromisoformat(each).timestamp() if each else None for each in (since, until))
    line = list(dropwhile(lambda each: end is not None and int(each[0]) >= end, line))  # the newest comes first
    if not line:
        raise BadInput(f"{branch} has no commit before the period ends.", "Check --until.")
    within = [index for index, (seconds, _) in enumerate(line) if start is None or int(seconds) >= int(start)]
    before = line[within[-1] + 1 :] if within else line
    return f"{before[0][1]}..{line[0][1]}" if before else line[0][1]


def _signers(git: Git, start: str | None, given: Path | None) -> list[AllowedSigners]:
    if given:
        return [AllowedSigners.read(given)]
    return read_signers(git, start) if start else []


def _cases(ledger: Ledger | None, git: Git, span: Range, signers: Sequence[AllowedSigners]) -> list[Case]:
    changes = own_changes(git, span.commits)
    cases = _from_ledger(ledger, git, changes) if ledger else _without_ledger(git, changes, signers)
    _consult_notes(git, cases, signers)
    return cases


def _from_ledger(ledger: Ledger, git: Git, changes: Sequence[OwnChange]) -> list[Case]:
    history = ChangeHistory.read(ledger, git)
    matcher, accountant = Matcher(git, history, changes), Accountant(ledger, git, history)

    def case_of(own: OwnChange) -> Case:
        match, is_checked = matcher.match(own), own.commit.tree in history.land_checks
        return Case(own, accountant.account(own, match, matcher), "ledger", match.expected, is_land_checked=is_checked)

    return list(map(case_of, changes))


def _without_ledger(git: Git, changes: Sequence[OwnChange], signers: Sequence[AllowedSigners]) -> list[Case]:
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

    return [Case(own, account(own)) for own in changes]


def _consult_notes(git: Git, cases: Sequence[Case], signers: Sequence[AllowedSigners]) -> None:
    """Beside a ledger, a note speaks only of what the ledger does not know, such as a colleague's work."""
    open_cases = {each.own.commit.id: each for each in cases if not each.account.work}
    if not (signers and (found := commits.read_notes(git, NOTES_REF, open_cases))):
        return
    from charter.audit.release.statements import Vouched, read_note

    for commit, note in found.items():
        case, said = open_cases[commit], read_note(note, commit, signers)
        if isinstance(said, Vouched):
            if case.source is None or said.account.work:
                case.account, case.source, case.note_signer = said.account, "note", said.signer
                case.expected, case.is_land_checked = None, False
            else:
                case.account = case.account.with_approvals_of(said.account)
        elif case.source is None:
            case.bad_note = said.reason


def _notary(ledger: Ledger | None, key: Path | str | None) -> "Notary":
    from charter.audit.release.statements import Notary
    from charter.signing.envelopes import SigningKey

    if ledger is None:
        raise CharterError("Notes are written from a ledger, and there is none here.", code="no_ledger")
    if not (key := key or configured_key(ledger)):
        raise BadInput("Notes must be signed.", "Give --sign-with KEY, or set [checkpoints] key in charter.toml.")
    return Notary(ledger, SigningKey(key))


def _write_notes(git: Git, notary: "Notary", cases: Sequence[Case], audited: Sequence[AuditedCommit]) -> int:
    own = {
        found.commit: replace(case, account=replace(case.account, work=found.work, approvals=found.approvals))
        for case, found in zip(cases, audited, strict=True)
        if case.source == "ledger"
    }
    parent, earlier = git.resolve(NOTES_REF), commits.read_notes(git, NOTES_REF, own)
    written = {
        commit: notary.others_lines(earlier.get(commit, b"")) + notary.line(commit, each.own.commit.tree, each.account)
        for commit, each in own.items()
    }
    if written:
        commits.write_notes(git, NOTES_REF, parent, written, f"Account for {counted(len(written), 'commit')}")
    return len(written)


def _summary(verified: Audit) -> VerifiedLedger:
    return VerifiedLedger(
        seq=verified.seq,
        hash=verified.hash,
        anchored_seq=verified.anchored_seq,
        anchor=verified.anchor.label if verified.anchor else None,
        gaps=verified.gaps,
    )


def _not_proved(
    git: Git, span: Range, audited: Sequence[AuditedCommit], verified: Audit | None, *, is_period: bool
) -> Iterator[str]:
    if any(each.work or each.approvals for each in audited):
        yield "Who asked for the work or wrote it. An author's or a requester's name is self-declared."
    if any(approval.key for each in audited for approval in each.all_approvals):
        yield "When each approval was signed. A key counts as at that time, which is self-declared."
    if any(each.pull_requests for each in audited):
        yield "Who approved or merged a pull request. That is the forge's word, and counts toward no rule."
    if is_period:
        yield "That a commit's date is true. None is missed if each range starts where the last one ended."
    if verified:
        yield from anchor_limits(verified.seq, verified.anchor)
    if any(each.source == "note" for each in audited):
        yield "What the ledger holds. A note is its signer's word on the checks, and on which change was approved."
        yield "What happened after a note was written, such as a rejection or a failed recheck."
    if old := sum(any(work.asked_at is None for work in each.work) for each in audited):
        yield f"Who edited or claimed the work of {counted(old, 'commit')}, whose notes name only the requester."
    if unseen := sum(each.source is None for each in audited):
        yield f"Whether Charter made {counted(unseen, 'commit')} with no trusted note."
    if span.start and not git.is_ancestor(span.start, span.end):
        yield "That the end has all of the start. The two are on different branches."
