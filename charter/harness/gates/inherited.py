"""Edits in a packet's base that no check has vouched for. A held edit stays held, however it reaches the next one."""

from collections.abc import Iterator

from charter.git import repository
from charter.harness.gates.change import Change
from charter.harness.gates.submission import Submission
from charter.harness.workspace.unaccepted_edits import unaccepted_edits
from charter.projections.state import Selection, State


def with_inherited_edits(submission: Submission) -> tuple[Change, dict[str, str]]:
    """The work as a change from before those edits too, and the packet that made each path's."""
    if not (inherited := list(_inherited(submission))):
        return submission.change, {}
    workspace, change = submission.workspace, submission.change
    base = workspace.git.overlay(workspace.base_tree, ((edit.path, edit.old) for _, edit in inherited))
    return change.between(base, change.new.tree), {edit.path: packet for packet, edit in inherited}


def _inherited(submission: Submission) -> Iterator[tuple[str, repository.Change]]:
    """Latest first: what stopped packets left in the checkout, and what a divided packet's children did."""
    workspace, ledger = submission.workspace, submission.job.ledger
    if workspace.target is None:
        yield from unaccepted_edits(ledger, workspace.git, workspace.base_tree)

    def descendants(state: State) -> list[tuple[int, str, str, str]]:
        family = [submission.packet] if submission.packet.split else []
        for member in family:
            family += state.packets(Selection(parent=member.id))
        lasts = [(each, state.request(each.worked).recorded) for each in family[1:] if each.settled and each.worked]
        return [
            (last.seq, each.id, last.base_tree, last.tree) for each, last in lasts if last and not each.approved_tree
        ]

    for _, child, before, after in sorted(ledger.read(descendants), reverse=True):
        if workspace.target:
            workspace.target.obtain(before, after)
        if workspace.git.has_trees(before, after):  # else its edits never left another host's checkout
            yield from ((child, edit) for edit in workspace.git.changes(before, after))
