"""A commit's account, from the ledger: its packets with their checks, proof and approvals."""

from collections.abc import Sequence

from charter.audit.release.history import History, Recorded
from charter.audit.release.matching import Match, Matcher, OwnChange, claimed_by
from charter.audit.release.report import Account, AuditedApproval, AuditedCheck, AuditedWork
from charter.events.packets import PacketApproved
from charter.git.patches import TreePair, is_same_change_but_for
from charter.git.repository import Git
from charter.ledger.core import Ledger
from charter.packets.hidden import read_hidden
from charter.projections.requests import last_runs
from charter.rules.names import printable
from charter.signing.approval_rules import requester_of


class Accountant:
    def __init__(self, ledger: Ledger, git: Git, history: History) -> None:
        self._ledger = ledger
        self._git = git
        self._history = history
        self._ledger_id = ledger.read(lambda state: state.ledger().id)

    def account(self, own: OwnChange, match: Match, matcher: Matcher) -> Account:
        packets = tuple(dict.fromkeys(each.packet for each in match.changes))
        if match.status == "outside":
            return Account(status="outside", differing_paths=_shown(own.paths) if own.commit.parents[1:] else ())
        if match.expected:
            claimed = claimed_by(own.commit)
            return Account(
                status="altered",
                packets=tuple(claimed),
                differing_paths=_shown([each.path for each in self._git.changes(match.expected, own.commit.tree)]),
                unknown_packets=tuple(packet for packet in claimed if packet not in packets),
            )
        if len(match.changes) == 1:
            return Account(status=match.status, packets=packets, work=(self.work(match.changes[0], own.paths),))
        work = tuple(self.work(each, list(matcher.patch_of(each).files)) for each in match.changes)
        return Account(status=match.status, packets=packets, work=work)

    def work(self, recorded: Recorded, paths: Sequence[str]) -> AuditedWork:
        verdict, tree = recorded.verdict, recorded.change.after
        checked_tree = (verdict.checked_tree if verdict else None) or tree
        runs = last_runs(self._history.checks[recorded.packet, checked_tree])
        mask = self._ledger.masker.mask_text
        checks = [
            AuditedCheck(command=mask(run.written or run.command), required=run.required, passed=run.passed)
            for run in {(run.command, run.cwd, run.required): run for run in runs}.values()
        ]
        lack = _why_unverified(recorded, checks)
        approvals = self._history.approvals(recorded.packet)
        return AuditedWork(
            ledger=self._ledger_id,
            packet=recorded.packet,
            request=recorded.request,
            kind=recorded.kind,
            requester=self._requester(recorded.packet),
            base_tree=recorded.change.before,
            tree=tree,
            checked_tree=checked_tree if checks else None,
            paths=_shown(paths),
            verified=lack is None,
            unverified_reason=lack,
            proof=verdict.proof if verdict else None,
            checks=tuple(checks),
            approvals=tuple(_approval(each) for each in approvals if self._is_of(each, recorded)),
            revises=self._history.revises.get(recorded.packet),
            rejected=recorded.rejected,
            kept=recorded.rejected and recorded.packet in self._history.kept,
            recheck_holds=recorded.recheck_holds,
        )

    def _requester(self, packet: str) -> str | None:
        return self._history.added_by.get(packet) or self._ledger.read(lambda state: requester_of(state, packet))

    def _is_of(self, approved: PacketApproved, recorded: Recorded) -> bool:
        """Hidden tests join the tree after it is approved. An approval from an older Charter names no base."""
        if not (approved.base_tree and approved.tree):
            return approved.tree == recorded.change.after
        blob = self._history.hidden_blobs.get(recorded.packet)
        hidden = read_hidden(self._ledger, blob) if blob and self._ledger.log.blobs.find(blob) else {}
        return is_same_change_but_for(self._git, TreePair(approved.base_tree, approved.tree), recorded.change, hidden)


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


def _approval(event: PacketApproved) -> AuditedApproval:
    return AuditedApproval(
        seq=event.seq,
        ts=event.ts,
        subject="tree" if event.subject == "tree" else "work",
        base_tree=event.base_tree,
        tree=event.tree,
        declared_by=(event.person and event.person.email) or event.actor,
        reason=event.reason if event.signature else "",
        statement=event.statement,
        signature=event.signature,
    )


def _shown(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(printable, paths))
