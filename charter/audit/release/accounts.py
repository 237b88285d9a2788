"""A commit's account, from the ledger: who asked, who wrote it, what was checked, and who approved."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from charter.audit.release.history import ChangeHistory, Recorded
from charter.audit.release.matching import Match, Matcher, OwnChange, claimed_by
from charter.audit.release.report import (
    Account,
    AuditedApproval,
    AuditedCheck,
    AuditedPullRequest,
    AuditedWork,
    CheckedChange,
    Status,
    Writer,
)
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import Event
from charter.events.ledger import CommitApproved
from charter.git.patches import TreePair, is_same_change_but_for
from charter.git.repository import Git
from charter.ledger.core import Ledger
from charter.names import printable
from charter.packets.hidden import read_hidden
from charter.projections.requests import last_runs
from charter.signing.approval_rules import involved_in, standing_approvals


class Accountant:
    def __init__(self, ledger: Ledger, git: Git, history: ChangeHistory) -> None:
        self._ledger = ledger
        self._git = git
        self._history = history
        self._ledger_id = ledger.ledger_id()

    def account(self, own: OwnChange, match: Match, matcher: Matcher) -> Account:
        if match.status in ("altered", "outside"):
            return self._account_of_no_work(own, match)
        is_alone = len(match.changes) == 1
        parts = {each: own.paths if is_alone else list(matcher.patch_of(each).files) for each in match.changes}
        account = self.account_of_work(match.status, own.commit.id, parts)
        return replace(account, work=tuple(self._as_checked_on(own.commit.tree, each) for each in account.work))

    def _as_checked_on(self, tree: str, work: AuditedWork) -> AuditedWork:
        """What `land` ran on a commit's own tree says more of it than what ran on another."""
        runs = self._history.land_checks.get(tree)
        return (
            replace(work, checked_tree=tree, checks=self._checks(runs)) if runs and work.checked_tree != tree else work
        )

    def account_of_work(self, status: Status, commit: str | None, parts: dict[Recorded, list[str]]) -> Account:
        """`parts` are the recorded changes that the commit consists of, each with its paths."""
        return Account(
            status=status,
            packets=tuple(dict.fromkeys(each.packet for each in parts)),
            work=tuple(self._work(each, paths, commit) for each, paths in parts.items()),
            pull_requests=self._pull_requests(commit, parts),
        )

    def _account_of_no_work(self, own: OwnChange, match: Match) -> Account:
        commit = own.commit
        account = Account(
            status=match.status,
            differing_paths=_shown(own.paths) if commit.parents[1:] else (),
            approvals=tuple(map(self._approval, self._history.approvals.get(commit.id, ()))),
            pull_requests=self._pull_requests(commit.id, ()),
            checked=self._checked_change(own),
        )
        if not match.expected:
            return account
        claimed, known = claimed_by(commit), dict.fromkeys(each.packet for each in match.changes)
        return replace(
            account,
            packets=tuple(claimed),
            differing_paths=_shown([each.path for each in self._git.changes(match.expected, commit.tree)]),
            unknown_packets=tuple(packet for packet in claimed if packet not in known),
            involved=tuple(each for packet in known for each in involved_in(packet, self._ledger.events_of)),
        )

    def _work(self, recorded: Recorded, paths: Sequence[str], commit: str | None) -> AuditedWork:
        verdict, tree = recorded.verdict, recorded.change.after
        checked_tree = (verdict.checked_tree if verdict else None) or tree
        checks = self._checks(self._history.checks[recorded.packet, checked_tree])
        lack = _why_unverified(recorded, checks)
        events = self._ledger.events_of(recorded.packet)

        def until_judged(packet: str) -> list[Event]:
            told = events if packet == recorded.packet else self._ledger.events_of(packet)
            return [event for event in told if event.seq <= recorded.judged_seq]

        created, past = events[0], until_judged(recorded.packet)
        assert isinstance(created, p.PacketCreated)
        asked = [event.work for event in past if isinstance(event, p.PacketCreated | p.PacketEdited)][-1]
        source = [f"{created.source.tool} {created.source.id}"] if created.source else []
        involved = involved_in(recorded.packet, until_judged)
        approvals = [each for each in standing_approvals(events) if self._is_of(each, recorded, asked.hidden_blob)]
        return AuditedWork(
            ledger=self._ledger_id,
            packet=recorded.packet,
            request=recorded.request,
            kind=recorded.kind,
            requester=next((each.name for each in involved if each.part == "added"), None),
            base_tree=recorded.change.before,
            tree=tree,
            checked_tree=checked_tree if checks else None,
            paths=_shown(paths),
            verified=lack is None,
            unverified_reason=lack,
            proof=verdict.proof if verdict else None,
            checks=checks,
            approvals=tuple(map(self._approval, approvals)),
            revises=created.revises,
            rejected=recorded.rejected,
            kept=recorded.rejected and any(isinstance(event, p.PacketKept) for event in events),
            recheck_holds=recorded.recheck_holds,
            asked_at=created.happened_at,
            involved=tuple(involved),
            references=(*source, *asked.context.references),
            written_by=writers(past) if recorded.kind == "work" else (),
            landing=self._history.landings.get(commit or "", recorded.landing),
        )

    def _checks(self, runs: Sequence[r.CheckRun]) -> tuple[AuditedCheck, ...]:
        mask = self._ledger.masker.mask_text
        return tuple(
            AuditedCheck(command=mask(run.written or run.command), required=run.required, passed=run.passed)
            for run in {(run.command, run.cwd, run.required): run for run in last_runs(runs)}.values()
        )

    def _is_of(self, approved: p.PacketApproved, recorded: Recorded, hidden_blob: str | None) -> bool:
        """Hidden tests join the tree after it is approved. An approval from an older Charter names no base."""
        if not (approved.base_tree and approved.tree):
            return approved.tree == recorded.change.after
        is_stored = hidden_blob and self._ledger.log.blobs.find(hidden_blob)
        hidden = read_hidden(self._ledger, hidden_blob) if hidden_blob and is_stored else {}
        return is_same_change_but_for(self._git, TreePair(approved.base_tree, approved.tree), recorded.change, hidden)

    def _approval(self, event: p.PacketApproved | CommitApproved) -> AuditedApproval:
        approval = AuditedApproval(
            seq=event.seq,
            ts=event.ts,
            subject="work",
            base_tree=event.base_tree,
            tree=event.tree,
            declared_by=event.declared_by,
            reason=event.reason if event.signature else "",
            statement=event.statement,
            signature=event.signature,
        )
        if isinstance(event, CommitApproved):
            return replace(approval, subject="commit", ledger=self._ledger_id)
        return replace(approval, subject="tree") if event.subject == "tree" else approval

    def _pull_requests(self, commit: str | None, changes: Iterable[Recorded]) -> tuple[AuditedPullRequest, ...]:
        seen = filter(None, [self._history.merges.get(commit or ""), *(each.pull_request for each in changes)])
        latest = {event.url: event for event in sorted(seen, key=lambda event: event.seq)}
        return tuple(
            AuditedPullRequest(
                url=each.url,
                state=each.state,
                approved_by=each.approved_by,
                merged_by=each.merged_by,
                ts=each.happened_at,
            )
            for each in latest.values()
        )

    def _checked_change(self, own: OwnChange) -> CheckedChange | None:
        """The latest verdict on this very change, or else the latest on its tree."""
        verdicts = self._history.verdicts.get(own.commit.tree)
        if not verdicts:
            return None
        event = max(verdicts, key=lambda each: (each.base_tree == own.trees.before, each.seq))
        return CheckedChange(
            seq=event.seq,
            ts=event.happened_at,
            by=event.client or event.declared_by,
            base_tree=event.base_tree,
            outcome=event.outcome,
            verified=event.verified,
            proof=event.proof,
            findings=tuple(dict.fromkeys(finding.kind for finding in event.findings)),
            checks=self._checks(event.checks),
        )


def writers(events: Iterable[Event]) -> tuple[Writer, ...]:
    """Whose edits a packet has after these events: a later attempt builds on an earlier one, unless it starts anew."""
    agent = ""
    found: dict[str, Writer] = {}  # by request
    seconds: dict[str | None, Writer] = {}  # by the tree of their solution
    for event in events:
        match event:
            case r.RequestPlanned():
                agent = event.agent
            case r.RequestStarted():
                found[event.request] = Writer(agent=agent, runner=event.runner, model=event.model)
            case r.RequestExited(model=str(model)) if event.request in found:
                found[event.request] = replace(found[event.request], model=model)
            case r.SecondAttempted():
                seconds[event.tree] = Writer(agent=event.agent, runner=event.runner, model=event.model)
            case p.PacketApproved(second=True) if seconds:
                found = {"second": seconds.get(event.tree) or [*seconds.values()][-1]}
            case p.PhaseChanged(phase="PENDING", keep=False):
                found = {}
    return tuple(dict.fromkeys(found.values()))


def _why_unverified(recorded: Recorded, checks: Sequence[AuditedCheck]) -> str | None:
    """The verdict's word is not enough: the log must have the checks too."""
    required, verdict = [check for check in checks if check.required], recorded.verdict
    if not all(check.passed for check in required):
        return "a required check failed"
    if recorded.kind == "work":
        if verdict is None or verdict.status != "done":
            return "Charter never accepted this change"
        if not verdict.verified:
            return verdict.unverified_reason or "its result is not verified"
    return None if required else "no required check ran"


def _shown(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(printable, paths))
