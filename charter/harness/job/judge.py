"""From an attempt's first evidence to its end: gates, outcome, act."""

from charter.harness.agent.runner_pool import RunnerPool
from charter.harness.context.job import Job
from charter.harness.gates.order import run_gates
from charter.harness.gates.submission import Submission
from charter.harness.job.act import act
from charter.harness.landing.lock import LandingLock
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.station import Station
from charter.rules.evidence import Evidence
from charter.rules.outcome import Outcome, outcome
from charter.specs.attach import outdated_pins


def judge(job: Job, workspace: Workspace, station: Station, runners: RunnerPool, evidence: Evidence) -> Outcome:
    """If other work lands first, the gates run again on the combined tree."""
    submission = Submission(job, workspace, station, runners, evidence)
    with LandingLock(job.guard) as lock:
        while True:
            run_gates(submission)
            evidence.outdated_specs = tuple(outdated_pins(job.ledger, job.request().planned.pins))
            decided = outcome(submission.packet, submission.policy, evidence)
            if reached := act(submission, decided, lock):
                return reached
            evidence.forget_gates()
