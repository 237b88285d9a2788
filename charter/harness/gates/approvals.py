"""Work on the paths of an approval rule waits until enough of the right keys have signed that very change."""

from collections.abc import Iterator

from charter.events.requests import ApprovalTally
from charter.harness.gates.submission import Submission
from charter.ledger.config import CONFIG_NAME
from charter.rules.findings import Hold
from charter.signing.approval_rules import (
    count_approvals,
    is_met,
    read_rulebook,
    shortfall,
)


class NeedsApprovals(Hold, frozen=True):
    unmet: tuple[ApprovalTally, ...]

    def sentence(self) -> str:
        return "; ".join(map(shortfall, self.unmet)) + ". Approve it with --sign-with KEY"


def approvals(submission: Submission) -> Iterator[NeedsApprovals]:
    """In a checkout, the base has edits that nobody committed, and an agent can move HEAD. So both have a say."""
    job, workspace = submission.job, submission.workspace
    git, target = workspace.git, workspace.target
    if job.ledger.config.approvals and not read_rulebook(git, workspace.base_tree).rules:
        job.run.warn_once(
            f"The approval rules in {CONFIG_NAME} do not apply until the work's base has them. Commit them."
        )
    counted = count_approvals(
        job.ledger,
        git,
        job.packet_id,
        job.request_id,
        workspace.base_tree,
        submission.evidence.tree,
        also_paths=submission.hidden,
        also_rules_of=None if target else git.resolve("HEAD", "tree"),
        obtain=target.obtain if target else lambda *trees: None,
    )
    if counted:
        job.record(counted)
        if unmet := tuple(each for each in counted.tallies if not is_met(each)):
            yield NeedsApprovals(unmet)
