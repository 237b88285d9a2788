"""The packet's checks and the project's, on the recorded tree."""

from collections.abc import Iterator

from msgspec.structs import replace

from charter.events.requests import CheckRan, CheckRun
from charter.git.snapshots import with_edits_to
from charter.harness.gates.submission import Batch, Submission
from charter.harness.workspace.check_results import KnownRun, Tested
from charter.harness.workspace.checks import CheckPlace, PlannedCheck, place_in_checkout
from charter.rules.findings import Doubt, Finding, Objection
from charter.rules.names import some_names


class CheckFailed(Objection, frozen=True):
    check: CheckRun

    def sentence(self) -> str:
        ending = "ran out of time" if self.check.exit_code is None else f"exited {self.check.exit_code}"
        return f"`{(self.check.written or self.check.command)[:200]}` {ending}"


class FilesKeptChanging(Doubt, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"files kept changing while the checks ran: {some_names(self.paths)}"


def checks(submission: Submission) -> Iterator[Finding]:
    """If they change a recorded file, as a formatter does, that tree is recorded and checked once more."""
    evidence = submission.evidence
    if not submission.checks():
        return
    if submission.batch:
        _take_shared_runs(submission, submission.batch)
    elif changed := _run(submission):
        if not submission.checks_in_checkout:
            submission.workspace.adopt(evidence.tree, changed)
        submission.record(changed)
        if changed := _run(submission):
            yield FilesKeptChanging(tuple(submission.workspace.git.changed_paths(evidence.tree, changed)))
    yield from (CheckFailed(check) for check in evidence.checks if check.required and not check.passed)


def _take_shared_runs(submission: Submission, batch: Batch) -> None:
    """Its record gets a copy of each, so that its receipt stands alone."""
    job, evidence = submission.job, submission.evidence
    tries = {}
    for check, origin in submission.checks():
        tries[check] = [Tested(replace(run, origin=origin), results) for run, results in batch.runs[check]]
    runs = [tested.run for each in tries.values() for tested in each]
    job.record(
        *(CheckRan(**job.ids, tree=batch.tree, for_tree=evidence.tree, purpose="verdict", check=run) for run in runs)
    )
    submission.tested = {check: each[-1] for check, each in tries.items()}
    evidence.checks = [tested.run for tested in submission.tested.values()]
    evidence.checked_in, evidence.sandbox, evidence.checked_tree = "clean_tree", job.run.launcher.sandbox, batch.tree


def _run(submission: Submission) -> str | None:
    """Returns the tree that the checks left, if that is another."""
    evidence, workspace = submission.evidence, submission.workspace
    place = _place(submission)
    evidence.checked_in = "checkout" if submission.checks_in_checkout else "clean_tree"
    evidence.sandbox = submission.job.run.launcher.sandbox
    submission.tested = {planned.check: _run_one(submission, place, planned) for planned in submission.checks()}
    evidence.checks = [tested.run for tested in submission.tested.values()]
    after = workspace.after_checks(evidence.tree) if submission.checks_in_checkout else with_edits_to(place.git)
    return after if after not in (None, evidence.tree) else None


def _run_one(submission: Submission, place: CheckPlace, planned: PlannedCheck) -> Tested:
    """This tree may be the next packet's base, so its run is remembered."""
    tree = submission.evidence.tree
    known = KnownRun(submission.job.ledger, tree, planned.check)
    with known.held(submission.job.guard):
        earlier = known.get()
        tested = submission.run(place, planned, tree, "verdict", earlier=earlier and earlier.results)
        known.put(tested)
    return tested


def _place(submission: Submission) -> CheckPlace:
    if submission.checks_in_checkout:
        return place_in_checkout(submission.station, submission.workspace.git)
    return submission.clean_place(submission.evidence.tree)
