"""One packet's part in a trial of the merge train: alone on top of those ahead, or in a batch that shares one run."""

from charter.events.requests import CheckRan
from charter.git.snapshots import with_edits_to
from charter.harness.gates.order import decide
from charter.harness.gates.submission import Batch, Submission
from charter.harness.landing.traffic import Traffic
from charter.harness.landing.train import JobInLine, Overtaken, Train
from charter.harness.process.slots import one_of
from charter.harness.workspace.check_results import KnownRun, Tested
from charter.harness.workspace.checks import CheckPlace, PlannedCheck
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.rules.outcome import Land, Outcome
from charter.rules.train import Trial


def try_out(submission: Submission, rider: JobInLine, train: Train, trial: Trial, traffic: Traffic) -> Outcome | None:
    """None if the work conflicts with what lies beneath it. Raises Overtaken as soon as the trial no longer counts."""
    job, worktree, is_batch = submission.job, rider.worktree, len(trial.packets) > 1
    with job.also_guarded_by(lambda: train.require(trial)):
        ahead = train.tree_ahead(job, trial)
        tip = None if ahead else train.target.tip()
        base_tree = ahead or worktree.git.tree_of(tip or "")
        tree, conflicts = submission.combined_with(base_tree)
        if conflicts:
            train.report_conflict(trial, job.packet_id)
            return None
        train.stack(trial, job.packet_id, base_tree, tree)
        if not is_batch:
            submission.move_onto(base_tree, tip)
            decided = decide(submission)
        else:
            if job.packet_id == trial.packets[-1]:
                _check_batch(submission, train, trial, tree)
            batch = Batch(*train.shared(job, trial))
            with one_of(traffic.judging, job.guard):
                submission.move_onto(base_tree, tip, batch)
                decided = decide(submission)
        may_land = isinstance(decided, Land) and (decided.verdict.verified or not is_batch)
        rider.verdict = decided.verdict if isinstance(decided, Land) and may_land else None
        train.stack(trial, job.packet_id, base_tree, submission.evidence.tree)
        train.report(trial, job.packet_id, passed=may_land)
        submission.has_own_answers |= may_land
        return decided


def _check_batch(submission: Submission, train: Train, trial: Trial, tree: str) -> None:
    """Run every check of every packet once, on the last one's tree. A check that cannot run fails the batch."""
    riders = train.riders(trial)
    minutes = max(rider.worktree.packet.work.timeout_minutes for rider in riders)
    checks = {planned.check: planned for rider in riders for planned in rider.checks}
    submission.workspace.git.keep(tree)
    runs = {}
    try:
        place = submission.clean_place(tree)
        for check, planned in checks.items():
            runs[check] = _tries(submission, place, planned, tree, minutes)
            if check.required and not runs[check][-1].run.passed:
                return train.fail(trial)
    except (ReadsCheckout, SetupFailed):
        return train.fail(trial)
    if with_edits_to(place.git) not in (None, tree):  # a formatter's edits must go into the commit that they are for
        train.single_out(trial, trial.packets)
        raise Overtaken
    return train.share(trial, runs)


def _tries(submission: Submission, place: CheckPlace, planned: PlannedCheck, tree: str, minutes: float) -> list[Tested]:
    job, tries = submission.job, []
    known = KnownRun(job.ledger, tree, planned.check)
    with known.held(job.guard):
        for tested in place.tries(planned, minutes, job.step):
            job.record(CheckRan(**job.ids, tree=tree, purpose="batch", check=tested.run))
            tries.append(tested)
        known.put(tries[-1])
    return tries
