"""Edits in a packet's base that no check has vouched for. A held edit stays held, however it reaches the next one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from charter.git import repository
from charter.harness.gates.change import Change
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.harness.workspace.unaccepted_edits import unaccepted_edits
from charter.projections.state import Selection, State
from charter.proof.vanishing import vanished
from charter.rules.findings import Hold
from charter.rules.names import matcher, some_names


class VanishedEarlier(Hold, frozen=True):
    tests: tuple[str, ...]
    authors: tuple[str, ...]

    def sentence(self) -> str:
        return f"tests no longer run since the edits of {some_names(self.authors)}: {some_names(self.tests)}"

    def tests_concerned(self) -> Sequence[str]:
        return self.tests


def with_inherited_edits(submission: Submission) -> tuple[Change, dict[str, str]]:
    """The work as a change from before those edits too, and the packet that made each path's."""
    if not (inherited := list(_inherited(submission))):
        return submission.change, {}
    workspace, change = submission.workspace, submission.change
    base = workspace.git.overlay(workspace.base_tree, ((edit.path, edit.old) for _, edit in inherited))
    return change.between(base, change.new.tree), {edit.path: packet for packet, edit in inherited}


def before_change(submission: Submission, change: Change, planned: PlannedCheck) -> Tested:
    """A check's run on the old side of a change that `with_inherited_edits` gave."""
    if change is submission.change:
        return submission.on_base(planned)
    return submission.run(submission.clean_place(change.old.tree), planned, change.old.tree, "base")


def vanished_earlier(submission: Submission, change: Change, authors: dict[str, str]) -> Iterator[Hold]:
    """Source that skips a test or ends the run is in the base too, so comparing with the base does not show it."""
    may_change, gone = matcher(submission.packet.work.may_change), []
    for planned in submission.required_checks() if authors else ():
        with suppress(ReadsCheckout, SetupFailed):
            if before := before_change(submission, change, planned).results:
                gone += vanished(before, submission.tested[planned.check].results, change.split, may_change)
    if gone:
        yield VanishedEarlier(tuple(test.id for test in gone), tuple(dict.fromkeys(authors.values())))


def _inherited(submission: Submission) -> Iterator[tuple[str, repository.Change]]:
    """Latest first: what stopped packets left in the checkout, and what a divided packet's children did."""
    workspace, ledger = submission.workspace, submission.job.ledger
    if workspace.target is None:
        yield from unaccepted_edits(ledger, workspace.git, workspace.base_tree)
    else:
        yield from unaccepted_edits(ledger, submission.job.run.git, workspace.base_tree, only_committed=True)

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
