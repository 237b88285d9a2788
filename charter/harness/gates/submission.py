"""What a gate is given."""

from charter.events.requests import ReviewRecorded
from charter.events.work import Policy
from charter.harness.agent.runner_pool import RunnerPool
from charter.harness.context.job import Job
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import PlannedCheck, checks_for
from charter.rules.evidence import Evidence
from charter.rules.names import printable


class Submission:
    """An attempt's work, for as long as it is being judged. The packet is VERIFYING, and its tree is recorded."""

    def __init__(self, job: Job, workspace: Workspace, runners: RunnerPool, evidence: Evidence) -> None:
        self.job = job
        self.workspace = workspace
        self.runners = runners
        self.evidence = evidence
        self.packet = job.packet()
        self.policy = self.packet.policy or Policy()
        self.own_tree = evidence.tree  # as its agent left it, before other work is merged in
        self.review: ReviewRecorded | None = None  # asked for once, however often the target moves
        recorded = job.request().recorded
        assert recorded
        self._is_idle = recorded.idle or not recorded.files_changed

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
