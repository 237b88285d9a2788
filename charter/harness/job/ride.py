"""A job's ride on the merge train: it is tried on top of the packets ahead, until it lands or is sent back."""

from contextlib import suppress
from functools import partial

from charter.git.target import Unmovable
from charter.harness.context import Interrupted
from charter.harness.gates.submission import Submission
from charter.harness.job import reveal
from charter.harness.job.trial import try_out
from charter.harness.landing.land import CannotLand, Landing, land
from charter.harness.landing.traffic import Traffic
from charter.harness.landing.train import JobInLine, Landed, Overtaken, Train
from charter.harness.workspace.worktree import Worktree
from charter.rules import train as steps
from charter.rules.attempts import Fenced
from charter.rules.outcome import Outcome, outcome
from charter.rules.train import Car, Trial


def ride(submission: Submission, worktree: Worktree, traffic: Traffic) -> Landed | Outcome | None:
    """None if the work conflicts. An outcome is yet to be acted on."""
    job, train = submission.job, traffic.train_to(worktree.target)
    rider, decided = JobInLine(job, worktree, submission.checks()), None
    with train.riding(rider, _car_for(submission)):
        has_lent_seat = (traffic.check_jobs or rider.has_exclusive_check) and traffic.seats.lend(job.packet_id)
        while True:
            if has_lent_seat:
                worktree.vacate(submission.station)
            with suppress(Overtaken):
                match train.next_for(job):
                    case Trial() as trial:
                        _require_no_open_landing(submission)
                        decided = try_out(submission, rider, train, trial, traffic)
                    case steps.Land(trial):
                        decided = _land(submission, train, trial) or decided
                    case steps.SendBack():
                        worktree.stand_on(train.last_landed)
                        return decided
                    case Landed() as landed:
                        traffic.seats.after_landing()
                        return landed


def _car_for(submission: Submission) -> Car:
    """Work that cannot be verified is never batched, nor is work that has leave to remove tests."""
    may_share = bool(submission.required_checks()) and not submission.packet.work.may_change
    return Car(submission.packet.id, may_share, has_hidden_tests=bool(submission.hidden))


def _require_no_open_landing(submission: Submission) -> None:
    """The job at the front was cut short while it landed their batch. Recovery finds out how that ended."""
    if submission.job.packet().landing:
        raise Interrupted("it is not known whether its batch landed")


def _land(submission: Submission, train: Train, trial: Trial) -> Outcome | None:
    """For the job at the front. Returns an outcome only if the target refuses the work."""
    train.take_turn(submission.job)
    try:
        train.land(trial, partial(_move_target, submission, train))
    except Fenced as error:
        if error.packet == submission.packet.id:
            raise
        train.single_out(trial, [error.packet])  # another of the batch was cancelled, and is about to leave
    except Unmovable as error:
        train.fail(trial)
        submission.evidence.findings.append(CannotLand(error.message, error.hint))
        return outcome(submission.packet, submission.policy, submission.evidence)
    return None


def _move_target(submission: Submission, train: Train, riders: list[JobInLine]) -> str | None:
    tip = train.target.tip()
    if train.target.git.tree_of(tip) != submission.workspace.base_tree:
        return None
    if submission.hidden:
        riders[0].verdict = reveal.add_to_tree(submission)
    landings = [Landing(rider.job, rider.worktree, rider.verdict) for rider in riders if rider.verdict]
    return land(tip, landings)
