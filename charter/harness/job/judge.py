"""From an attempt's first evidence to its end: gates, outcome, act. Work for a target does that on the merge train."""

from charter.harness.gates.order import decide
from charter.harness.gates.submission import Submission
from charter.harness.job.act import act
from charter.harness.job.ride import ride
from charter.harness.landing.traffic import Traffic
from charter.harness.landing.train import Landed
from charter.harness.workspace.worktree import Worktree
from charter.rules.outcome import Done, Land, Outcome
from charter.rules.pace import must_run_alone


def judge(submission: Submission, traffic: Traffic) -> Outcome:
    """Returns the outcome that was recorded."""
    workspace, evidence = submission.workspace, submission.evidence
    if evidence.stands_in_the_way or workspace.conflicts or not isinstance(workspace, Worktree):
        return act(submission, decide(submission))
    is_published = submission.packet.work.expected_output.type == "pr"
    if is_published or not evidence.must_land:
        submission.catch_up()
        decided = decide(submission)
        if is_published or not isinstance(decided, Land):  # or else a check has written files, which must land
            return act(submission, decided)
    while (reached := ride(submission, workspace, traffic)) is None:
        _make_way(submission, workspace, traffic)
        submission.catch_up()
        if workspace.conflicts:
            return act(submission, decide(submission))
    return Done(reached.verdict) if isinstance(reached, Landed) else act(submission, reached)


def _make_way(submission: Submission, worktree: Worktree, traffic: Traffic) -> None:
    """After a conflict. The merge that its agent gets is made only once it may start, so that it is not stale."""
    alone = must_run_alone(submission.packet)
    traffic.seats.after_conflict(submission.job, alone=alone)
    if alone:
        traffic.train_to(worktree.target).take_turn_when_empty(submission.job)
