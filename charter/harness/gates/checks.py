"""The packet's checks and the project's, on the recorded tree."""

from collections.abc import Iterator

from charter.events.requests import CheckRan, CheckRun
from charter.harness.gates.submission import Submission
from charter.harness.workspace.checks import run_checks
from charter.projections.requests import last_runs
from charter.rules.findings import Doubt, Finding, Objection
from charter.rules.names import some_names


class CheckFailed(Objection, frozen=True):
    check: CheckRun

    def sentence(self) -> str:
        ending = "ran out of time" if self.check.exit_code is None else f"exited {self.check.exit_code}"
        return f"`{self.check.command[:200]}` {ending}"


class FilesKeptChanging(Doubt, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"files kept changing while the checks ran: {some_names(self.paths)}"


def checks(submission: Submission) -> Iterator[Finding]:
    """If they change a recorded file, as a formatter does, that tree is recorded and checked once more."""
    evidence = submission.evidence
    if changed := _run(submission):
        submission.record(changed)
        if changed := _run(submission):
            yield FilesKeptChanging(
                tuple(each.path for each in submission.workspace.git.changes(evidence.tree, changed))
            )
    yield from (CheckFailed(check) for check in evidence.checks if check.required and not check.passed)


def _run(submission: Submission) -> str | None:
    """Returns the tree that the checks left, if that is another."""
    job, workspace, tree = submission.job, submission.workspace, submission.evidence.tree
    minutes = submission.packet.work.timeout_minutes
    runs = []
    for run in run_checks(job.run, submission.checks(), workspace.directory, job.guard, minutes, job.step):
        runs.append(run)
        job.record(CheckRan(**job.ids, tree=tree, purpose="verdict", check=run))
    submission.evidence.checks = last_runs(runs)
    after = workspace.after_checks(tree) if runs else tree
    return after if after != tree else None
