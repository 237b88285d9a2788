"""Tests cannot be edited into passing: work that passed is checked again with the original protected files."""

from collections.abc import Iterator, Sequence

from charter.events.work import Policy
from charter.git.repository import Change
from charter.harness.context.job import Job
from charter.harness.gates.submission import Submission
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.protected import tampered
from charter.harness.workspace.unaccepted_edits import unaccepted_edits
from charter.ledger.config import CONFIG_NAME
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules.findings import Hold
from charter.rules.names import some_names


class SettingsChanged(Hold, frozen=True):
    def sentence(self) -> str:
        return f"it changes {CONFIG_NAME}"


class NeedsProtectedChanges(Hold, frozen=True):
    paths: tuple[str, ...]
    authors: tuple[str, ...]

    def sentence(self) -> str:
        whose, names = ", ".join(self.authors), some_names(self.paths)
        return f"the checks pass only with changes that {whose} made to protected files: {names}"


def originals(submission: Submission) -> Iterator[Hold]:
    job, packet, workspace, tree = submission.job, submission.packet, submission.workspace, submission.evidence.tree
    if submission.evidence.by_hand or _is_approved(submission):
        return
    own = workspace.git.changes(workspace.base_tree, tree)
    if any(change.path == CONFIG_NAME for change in own):
        yield SettingsChanged()
        return
    if not (required := submission.required_checks()):
        return
    authors = {change: other for other, change in _inherited(job, packet, workspace, tree)}
    changes = _protected(job, packet, [*own, *authors])
    if changes and not _passes_without(submission, changes, required):
        paths = dict.fromkeys(change.path for change in changes)
        yield NeedsProtectedChanges(tuple(paths), tuple(dict.fromkeys(authors.get(each, "it") for each in changes)))


def _is_approved(submission: Submission) -> bool:
    if not (approved := submission.packet.approved_tree):
        return False
    since = submission.workspace.git.changes(approved, submission.own_tree)
    return not _protected(submission.job, submission.packet, since) and all(each.path != CONFIG_NAME for each in since)


def _passes_without(submission: Submission, changes: Sequence[Change], checks: Sequence[PlannedCheck]) -> bool:
    job, git, tree = submission.job, submission.workspace.git, submission.evidence.tree
    job.step("checking again with the original tests")
    restored = git.overlay(tree, ((change.path, change.old) for change in changes))  # the earliest comes last
    git.keep(restored)
    # Setup sees the new tree, since a new dependency is no tampering.
    runs = submission.run_checks(submission.clean_place(restored, setup_from=tree), checks, restored, "originals")
    return all(run.passed for run in runs)


def _protected(job: Job, packet: PacketState, changes: Sequence[Change]) -> list[Change]:
    work, policy = packet.work, packet.policy or Policy()
    checks, patterns = (*work.checks(), *policy.checks), (*policy.protected, *work.protected)
    return tampered(changes, checks, patterns, str(job.ledger.root)) if changes else []


def _inherited(job: Job, packet: PacketState, workspace: Workspace, tree: str) -> Iterator[tuple[str, Change]]:
    """Changes in the base that these checks never judged, latest first: its children's, and stopped packets'."""
    if workspace.target is None:
        yield from unaccepted_edits(job.ledger, workspace.git, tree)

    def descendants(state: State) -> list[tuple[int, str, str, str]]:
        family = [packet] if packet.split else []
        for member in family:
            family += state.packets(Selection(parent=member.id))
        lasts = [(each, state.request(each.worked).recorded) for each in family[1:] if each.settled and each.worked]
        return [
            (last.seq, each.id, last.base_tree, last.tree) for each, last in lasts if last and not each.approved_tree
        ]

    for _, child, before, after in sorted(job.ledger.read(descendants), reverse=True):
        if workspace.target:
            workspace.target.obtain(before, after)
        if workspace.git.has_trees(before, after):  # else its edits never left another host's checkout
            yield from ((child, change) for change in workspace.git.changes(before, after))
