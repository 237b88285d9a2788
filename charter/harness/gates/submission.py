"""What a gate is given."""

from collections.abc import Sequence
from datetime import datetime

from charter.events.requests import CheckPurpose, CheckQuestion, CheckRan, CheckRun, ReviewRecorded
from charter.events.work import Policy
from charter.harness.agent.runner_pool import RunnerPool
from charter.harness.context.job import Job
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import CheckPlace, PlannedCheck, checks_for, clean_place
from charter.harness.workspace.ignored_files import Loan, written_since
from charter.harness.workspace.station import Station
from charter.projections.requests import last_runs
from charter.rules.evidence import Evidence
from charter.rules.names import printable


class Submission:
    """An attempt's work, for as long as it is being judged. The packet is VERIFYING, and its tree is recorded."""

    def __init__(
        self, job: Job, workspace: Workspace, station: Station, runners: RunnerPool, evidence: Evidence
    ) -> None:
        self.job = job
        self.workspace = workspace
        self.station = station
        self.runners = runners
        self.evidence = evidence
        self.packet = job.packet()
        self.policy = self.packet.policy or Policy()
        self.own_tree = evidence.tree  # as its agent left it, before other work is merged in
        self.review: ReviewRecorded | None = None  # asked for once, however often the target moves
        self.checks_in_checkout = workspace.target is None and not job.ledger.config.worktree.setup
        request = job.request()
        assert request.recorded and request.workspace
        self.directory = request.workspace.directory  # where its agent worked
        self.started_at = self._first_start()
        self._is_idle = request.recorded.idle or not request.recorded.files_changed
        self.loan = self._users_ignored_files() if self.checks_in_checkout and self.checks() else None

    def _first_start(self) -> float:
        """When an agent first worked on the packet. What was written before that is not its doing."""
        prepared = self.job.ledger.read(lambda state: [state.request(each).workspace for each in self.packet.requests])
        return datetime.fromisoformat(next(each.ts for each in prepared if each)).timestamp()

    def _users_ignored_files(self) -> Loan:
        """With no setup command, these are what a check tree runs on. This is asked before any check adds to them."""
        folder, paths = self.workspace.directory, self.workspace.ignored_files()
        return Loan(folder, tuple(paths), frozenset(written_since(folder, paths, self.started_at)))

    def record(self, tree: str) -> None:
        """From here on, judge another tree: one merged with the target's tip, or one that a check changed."""
        workspace, evidence = self.workspace, self.evidence
        self.job.record(workspace.record(self.job.request_id, tree, idle=self._is_idle))
        evidence.tree = tree
        evidence.files = [printable(change.path) for change in workspace.git.changes(workspace.base_tree, tree)]
        evidence.must_land = workspace.target is not None and tree != workspace.base_tree

    def checks(self) -> list[PlannedCheck]:
        """Those that apply to this work. A divided packet answers for its children's files too."""
        return checks_for(self.packet.work, self.policy.checks, None if self.packet.split else self.evidence.files)

    def required_checks(self) -> list[PlannedCheck]:
        return [planned for planned in self.checks() if planned.check.required]

    def clean_place(self, tree: str, *, setup_from: str | None = None, loan: Loan | None = None) -> CheckPlace:
        parent = self.workspace.base_commit or self.workspace.git.resolve("HEAD")
        return clean_place(self.station, tree, parent, setup_from=setup_from, loan=loan or self.loan)

    def run_checks(
        self,
        place: CheckPlace,
        checks: Sequence[PlannedCheck],
        tree: str,
        purpose: CheckPurpose,
        question: CheckQuestion | None = None,
    ) -> list[CheckRun]:
        """Each run goes into the log as it ends. Returns the one that counts for each check."""
        runs = []
        for run in place.run(checks, self.packet.work.timeout_minutes, self.job.step):
            self.job.record(CheckRan(**self.job.ids, tree=tree, purpose=purpose, question=question, check=run))
            runs.append(run)
        return last_runs(runs)
