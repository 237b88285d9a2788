"""Tests cannot be edited into passing: work that passed is checked again with the original protected files."""

from collections.abc import Iterator, Sequence

from charter.events.requests import CheckRan
from charter.events.work import Policy
from charter.git import worktrees
from charter.git.repository import Change, some_names
from charter.harness.context.job import Job
from charter.harness.gates.protected import tampered
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import Planned, run_checks
from charter.harness.workspace.scratch import scratch_tree
from charter.harness.workspace.unaccepted_edits import unaccepted_edits
from charter.ledger.config import CONFIG_NAME
from charter.projections.packets import PacketState
from charter.projections.requests import last_runs
from charter.projections.state import Selection, State


def why_approval_is_needed(
    job: Job, workspace: Workspace, own_tree: str, tree: str, checks: Sequence[Planned]
) -> str | None:
    """`tree` has passed `checks`. It is `own_tree`, or that combined with the target's tip."""
    packet, git = job.packet(), workspace.git
    if approved := packet.approved_tree:
        since = git.changes(approved, own_tree)
        if not _protected(job, packet, since) and not any(change.path == CONFIG_NAME for change in since):
            return None
    own = git.changes(workspace.base_tree, tree)
    if any(change.path == CONFIG_NAME for change in own):
        return f"it changes {CONFIG_NAME}"
    if not (required := [planned for planned in checks if planned[0].required]):
        return None
    authors = {change: other for other, change in _inherited(job, packet, workspace, tree)}
    if not (changes := _protected(job, packet, [*own, *authors])):
        return None
    job.step("checking again with the original tests")
    originals = git.overlay(tree, ((change.path, change.old) for change in changes))  # the earliest comes last
    git.keep(originals)
    # Setup sees the new tree, since a new dependency is no tampering.
    with scratch_tree(job.run, tree, job.guard, like=workspace) as scratch:
        assert scratch.work_tree
        worktrees.switch(scratch, scratch.commit(originals, [scratch.text("rev-parse", "HEAD")]))
        runs = list(run_checks(job.run, required, scratch.work_tree, job.guard, minutes=packet.work.timeout_minutes))
    job.record(*(CheckRan(**job.ids, tree=originals, purpose="originals", check=run) for run in runs))
    if all(run.passed for run in last_runs(runs)):
        return None
    whose = ", ".join(dict.fromkeys(authors.get(change, "it") for change in changes))
    names = some_names(list(dict.fromkeys(change.path for change in changes)))
    return f"the checks pass only with changes that {whose} made to protected files: {names}"


def _protected(job: Job, packet: PacketState, changes: Sequence[Change]) -> list[Change]:
    work, policy = packet.work, packet.policy or Policy()
    checks, patterns = (*work.checks(), *policy.checks), (*policy.protected, *work.protected)
    return tampered(changes, checks, patterns, str(job.ledger.root)) if changes else []


def _inherited(job: Job, packet: PacketState, workspace: Workspace, tree: str) -> Iterator[tuple[str, Change]]:
    """Changes in the base that these checks never judged, latest first: its children's, and leftovers."""
    if workspace.target is None:
        yield from unaccepted_edits(job.ledger, workspace.git, tree)

    def descendants(state: State) -> list[tuple[int, str, str, str]]:
        family = [packet] * packet.split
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
