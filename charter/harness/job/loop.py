"""A claimed packet's whole job.

prepare a workspace -> run the agent -> record its tree -> gates -> outcome -> act
                             ^                                         |
                             '------------------ Fix ------------------'
"""

from contextlib import closing, suppress

from charter.events.errors import CharterError
from charter.git.repository import GitError
from charter.git.target import Target
from charter.harness.agent.runner_pool import RunnerPool
from charter.harness.context import Interrupted, Job
from charter.harness.gates.submission import Submission
from charter.harness.job.attempt import Crashed, OnStart, attempt
from charter.harness.job.judge import judge
from charter.harness.job.start import needs_agent, open_workspace, resume
from charter.harness.landing.traffic import Traffic
from charter.harness.workspace.station import open_station
from charter.rules.attempts import Fenced
from charter.rules.outcome import Fix


def _loop(job: Job, runners: RunnerPool, traffic: Traffic, target: Target | None, on_start: OnStart) -> None:
    with open_station(job.run, job.guard) as station, closing(open_workspace(job, station, target)) as workspace:
        if needs_agent(job.packet()):
            evidence = attempt(job, workspace, station, runners, on_start)
        else:
            evidence = resume(job, workspace)
        while isinstance(judge(Submission(job, workspace, station, runners, evidence), traffic), Fix):
            traffic.seats.take_back(job)
            _require_runner(job, runners)
            workspace.next_attempt(job.packet())
            evidence = attempt(job, workspace, station, runners, on_start)


def work_on(job: Job, runners: RunnerPool, traffic: Traffic, target: Target | None, on_start: OnStart = None) -> None:
    """With a target, in a worktree that lands there. Whatever cuts the job short, its packet is queued again."""
    try:
        with suppress(Fenced):
            try:
                _loop(job, runners, traffic, target, on_start)
            except Fenced:
                raise
            except Interrupted as error:
                if error.code == "lease_lost":
                    raise
                job.requeue(error.message, crashed=isinstance(error, Crashed))
            except GitError as error:  # most often something that the agent left, such as an unreadable file
                job.run.observer.warn(f"{job.packet_id}: {error.message} `charter doctor` lists unrecorded edits.")
                job.requeue(error.message, crashed=True)
            except CharterError as error:
                job.run.halt(error)
                job.requeue(error.message.partition("\n")[0])  # a command's output stays out of the events
            except KeyboardInterrupt:
                job.requeue("the run was interrupted")
                raise
    finally:
        traffic.leave(job.packet_id)
        job.run.observer.finished(job.packet_id)


def _require_runner(job: Job, runners: RunnerPool) -> None:
    """Another attempt starts only if a new packet could."""
    job.run.guard()
    work = job.packet().work
    runner = runners.assigner.assign(work.agent, work.complexity).name
    if reason := runners.stop_reason():
        raise Interrupted(reason.message)
    if runners.pauses.until(runner):
        raise Interrupted(f"the runner {runner!r} is paused")
