"""What a gate is given."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from charter.events.requests import CheckPurpose, CheckRan, ReviewRecorded
from charter.events.work import Check, Policy
from charter.harness.agent.runner_pool import RunnerPool
from charter.harness.context import Job
from charter.harness.gates.change import Change
from charter.harness.gates.thread import tests_of_thread
from charter.harness.workspace.check_results import KnownRun, Tested
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import CheckPlace, PlannedCheck, checks_for, clean_place
from charter.harness.workspace.ignored_files import LentFiles, written_since
from charter.harness.workspace.station import Station
from charter.judge.frameworks import Results, TestResult
from charter.ledger.config import CONFIG_NAME
from charter.packets.hidden import HiddenFile, read_hidden
from charter.rules.evidence import Evidence
from charter.rules.names import printable


class Batch(NamedTuple):
    """Packets that share one run of their checks, on the last one's `tree`. All of them lie on `base_tree`."""

    base_tree: str
    tree: str
    runs: Mapping[Check, Sequence[Tested]]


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
        self.review: ReviewRecorded | None = None  # asked for once, however often the target moves
        self.checks_in_checkout = workspace.target is None and not job.ledger.config.worktree.setup
        self.tested: dict[Check, Tested] = {}  # each check's run for the verdict
        self.with_hidden: dict[Check, Tested] = {}  # and its run with the hidden tests, which is in no blob
        thread = tests_of_thread(job.ledger, workspace, self.packet, self.policy)
        self.change = Change(
            workspace.git,
            workspace.base_tree,
            evidence.tree,
            self.packet.work,
            self.policy,
            str(job.ledger.root),
            thread,
        )
        self.batch: Batch | None = None
        self.has_moved = False  # onto other work, since its agent left it
        self.has_own_answers = False  # it has passed the gates that are asked once
        self._own_change = workspace.base_tree, evidence.tree
        self._combined: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._is_untried = True
        request = job.request()
        assert request.recorded and request.workspace
        self.directory = request.workspace.directory  # where its agent worked
        self.started_at = self._first_start()
        self._is_idle = request.recorded.idle or not request.recorded.files_changed
        self.lent_files = self._users_ignored_files() if self.checks_in_checkout and self.checks() else None
        self.is_approved = self._is_approved()
        evidence.is_approved = evidence.by_hand or self.packet.approved_tree == evidence.tree
        if self.packet.work.hidden_blob:
            evidence.hidden_by_sandbox = bool(request.started and request.started.sandbox not in (None, "off"))

    def _first_start(self) -> float:
        """When an agent first worked on the packet. What was written before that is not its doing."""
        prepared = self.job.ledger.read(lambda state: [state.request(each).workspace for each in self.packet.requests])
        return datetime.fromisoformat(next(each.happened_at for each in prepared if each)).timestamp()

    def _users_ignored_files(self) -> LentFiles:
        """With no setup command, these are what a check tree runs on. This is asked before any check adds to them."""
        folder, paths = self.workspace.directory, self.workspace.ignored_files()
        return LentFiles(folder, tuple(paths), frozenset(written_since(folder, paths, self.started_at)))

    def _is_approved(self) -> bool:
        """Whether a person vouches for what the work does to its judges. Later edits to the source leave that so."""
        if self.evidence.by_hand:
            return True
        if not (approved := self.packet.approved_tree):
            return False
        since = self.change.between(approved, self.evidence.tree)
        specs = [pin.path for pin in self.job.request().planned.pins]
        touches_settings = not {CONFIG_NAME, *specs}.isdisjoint(since.paths)
        return not (touches_settings or since.split.judges_changed or since.split.suppressions)

    @cached_property
    def hidden(self) -> Mapping[str, HiddenFile]:
        blob = self.packet.work.hidden_blob
        return read_hidden(self.job.ledger, blob) if blob else {}

    def record(self, tree: str) -> None:
        """From here on, judge another tree: one merged with the target's tip, or one that a check changed."""
        workspace, evidence = self.workspace, self.evidence
        self.job.record(workspace.record(self.job.request_id, tree, idle=self._is_idle))
        self.change = self.change.between(workspace.base_tree, tree)
        evidence.tree = tree
        evidence.files = [printable(path) for path in self.change.paths]
        evidence.must_land = workspace.target is not None and tree != workspace.base_tree

    def combined_with(self, base_tree: str) -> tuple[str, tuple[str, ...]]:
        """The work as its agent left it, on top of another tree, and the paths that then conflict."""
        if base_tree not in self._combined:
            self._combined[base_tree] = self.workspace.git.transplant(*self._own_change, base_tree)
        return self._combined[base_tree]

    def move_onto(self, base_tree: str, commit: str | None, batch: Batch | None = None) -> None:
        """From here on, judge the work on top of that tree. With no commit, it is work that has yet to land."""
        workspace = self.workspace
        assert workspace.base_commit
        is_there = base_tree == workspace.base_tree and commit in (None, workspace.base_commit)
        is_recorded = is_there and self._is_untried
        self.batch, self.tested, self._is_untried = batch, {}, False
        self.evidence.forget_gates()
        if not is_recorded:
            ahead = "Work that is ahead in the merge train"
            workspace.base_commit = commit or workspace.git.commit(base_tree, [workspace.base_commit], ahead)
            tree, workspace.conflicts = self.combined_with(base_tree)
            workspace.base_tree, self.has_moved = base_tree, True
            self.record(tree)

    def catch_up(self) -> None:
        """Judge the work together with all that has landed."""
        assert self.workspace.target
        tip = self.workspace.target.tip()
        self.move_onto(self.workspace.git.tree_of(tip), tip)

    @property
    def checked_base(self) -> str:
        """The nearest tree beneath the work that has checks of its own. Inside a batch, none has."""
        return self.batch.base_tree if self.batch else self.workspace.base_tree

    def checks(self) -> list[PlannedCheck]:
        """Those that apply to this work. A divided packet answers for its children's files too."""
        files = None if self.packet.split else [*self.evidence.files, *self.hidden]
        return checks_for(self.packet.work, self.policy.checks, files)

    def required_checks(self) -> list[PlannedCheck]:
        return [planned for planned in self.checks() if planned.check.required]

    def clean_place(
        self, tree: str, *, setup_from: str | None = None, lent_files: LentFiles | None = None
    ) -> CheckPlace:
        parent = self.workspace.base_commit or self.workspace.git.resolve("HEAD")
        return clean_place(self.station, tree, parent, setup_from=setup_from, lent_files=lent_files or self.lent_files)

    def run(
        self,
        place: CheckPlace,
        planned: PlannedCheck,
        tree: str,
        purpose: CheckPurpose,
        *,
        only: Sequence[TestResult] = (),
        earlier: Results | None = None,
    ) -> Tested:
        """Each try goes into the log as it ends, and the last is returned. `earlier` is a run on the same tree."""
        minutes = self.packet.work.timeout_minutes
        for tested in place.tries(planned, minutes, self.job.step, only=only, earlier=earlier):
            self.job.record(CheckRan(**self.job.ids, tree=tree, check=tested.run, purpose=purpose))
        return tested

    def on_base(self, planned: PlannedCheck, *, afresh: bool = False) -> Tested:
        """A check's run on the files without this work. An earlier run serves, such as that of the last landing."""
        tree = self.checked_base
        known = KnownRun(self.job.ledger, tree, planned.check)
        with known.held(self.job.guard):
            if (tested := known.get()) is None or (afresh and not self.batch):
                self.job.step("checking the base")
                tested = self.run(self.clean_place(tree), planned, tree, "base", earlier=tested and tested.results)
                known.put(tested)
        return tested
