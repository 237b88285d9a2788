"""Work on the paths of an approval rule waits until enough of the right keys have signed that very change."""

from collections.abc import Iterator
from contextlib import suppress

from charter.events.requests import ApprovalsCounted, ApprovalTally
from charter.git.patches import TreePair, is_same_change
from charter.harness.gates.submission import Submission
from charter.ledger.config import CONFIG_NAME
from charter.rules.findings import Hold
from charter.signing.approval_rules import (
    Rulebook,
    Signature,
    changes_rules,
    is_met,
    read_rulebook,
    requester_of,
    shortfall,
    standing_approvals,
)
from charter.signing.signatures import BadEvidence, check_approval


class NeedsApprovals(Hold, frozen=True):
    unmet: tuple[ApprovalTally, ...]

    def sentence(self) -> str:
        return "; ".join(map(shortfall, self.unmet)) + ". Approve it with --sign-with KEY"


def approvals(submission: Submission) -> Iterator[NeedsApprovals]:
    job, git = submission.job, submission.workspace.git
    if not (rulebooks := _rulebooks(submission)):
        return
    change = TreePair(submission.workspace.base_tree, submission.evidence.tree)
    paths = list(dict.fromkeys([*git.changed_paths(*change), *submission.hidden]))
    signatures = list(_signatures_on(submission, change))
    requester = job.ledger.read(lambda state: requester_of(state, job.packet_id))
    tallies = [
        book.tally(rule, covered, signatures, requester)
        for book in rulebooks
        for rule, covered in book.due(paths, changes_rules=_may_change_rules(submission, book)).items()
    ]
    if tallies:
        job.record(ApprovalsCounted(**job.ids, tree=change.after, requester=requester, tallies=tuple(tallies)))
    if unmet := tuple(each for each in tallies if not is_met(each)):
        yield NeedsApprovals(unmet)


def _may_change_rules(submission: Submission, book: Rulebook) -> bool:
    """Hidden tests land with the work, though they are not yet in its tree."""
    is_among_hidden = not book.files.isdisjoint(submission.hidden)
    return is_among_hidden or changes_rules(submission.workspace.git, book, submission.evidence.tree)


def _rulebooks(submission: Submission) -> list[Rulebook]:
    """In a checkout, the base has edits that nobody committed, and an agent can move HEAD. So both have a say."""
    workspace, run = submission.workspace, submission.job.run
    books = [read_rulebook(workspace.git, workspace.base_tree)]
    if workspace.target is None and (head := workspace.git.resolve("HEAD", "tree")):
        committed = read_rulebook(workspace.git, head)
        if not committed.says_the_same_as(books[0]):
            books.append(committed)
    if run.ledger.config.approvals and not books[0].rules:
        run.warn_once(f"The approval rules in {CONFIG_NAME} do not apply until the work's base has them. Commit them.")
    return [book for book in books if book.rules]


def _signatures_on(submission: Submission, change: TreePair) -> Iterator[Signature]:
    ledger, workspace = submission.job.ledger, submission.workspace
    ledger_id, places = ledger.read(lambda state: (state.ledger().id, state.places(submission.packet.id)))
    for event in standing_approvals(ledger.log.segments.events_at(places)):
        if event.signature and event.base_tree and event.tree:
            if workspace.target:
                workspace.target.obtain(event.base_tree, event.tree)
            if is_same_change(workspace.git, TreePair(event.base_tree, event.tree), change):
                with suppress(BadEvidence):  # it counts for nothing, and `verify` names it
                    yield Signature(check_approval(event, ledger_id, None)[1].key, event.ts)
