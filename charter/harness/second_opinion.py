"""A second opinion: the role `second` solves a packet by itself, so that its tests can judge the first solution."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress

from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.packets import SecondOpinion
from charter.events.requests import SecondAttempted, Usage
from charter.findings import Finding, Opinion
from charter.git.objects import GitError
from charter.git.snapshots import snapshot
from charter.harness.capacity import Capacity
from charter.harness.context import Interrupted, Job
from charter.harness.execution import Consultation
from charter.harness.prompt import second_prompt
from charter.harness.roles import SECOND
from charter.harness.runners import RunnerPool, paused
from charter.harness.workspace import Edits, Workspace, tree_recorded
from charter.harness.worktree import agents_site, keep_ignored_files, keep_side_branches
from charter.judge.change import Change, Second
from charter.judge.files.additions import new_signatures
from charter.judge.files.roles import is_document, is_test_file
from charter.judge.gates.shortcuts import new_secrets
from charter.judge.ignored import ignored_in
from charter.judge.languages import language_of
from charter.judge.slots import Slot
from charter.judge.trees import PreparedTree
from charter.ledger.core import Ledger, whole_work
from charter.projections.packets import PacketState
from charter.rules.attempts import all_checks


class SecondAgent:
    """It works beside the first agent if a job is free, and otherwise after it. It never holds up the first's work."""

    def __init__(self, job: Job, runners: RunnerPool, capacity: Capacity | None = None) -> None:
        self._job, self._runners, self._capacity = job, runners, capacity
        self._thread: threading.Thread | None = None
        self._is_unwanted = False

    def start_beside(self, edits: Edits) -> None:
        name = f"{self._job.packet_id}-{SECOND}"
        if self._thread is None and self._is_due() and self._capacity and self._capacity.take_if_free(name):
            job = _SecondJob(self._job, lambda: self._is_unwanted)
            self._thread = threading.Thread(target=self._work_beside, args=(job, edits, name), name=name)
            self._thread.start()

    def _work_beside(self, job: Job, edits: Edits, name: str) -> None:
        assert self._capacity
        try:
            with suppress(CharterError):  # the first agent's job meets the same, or else `finish` tries again
                _solve(job, self._runners, edits, ())
        finally:
            self._capacity.give_up(name)

    def finish(self, edits: Edits) -> None:
        """`edits` is the first agent's work. Work that changes no code needs no second opinion."""
        if not self._is_due() or (report := self._job.request().report) is None or report.via == "manual":
            return
        change = Change(self._job.run.repository, edits.base_tree, edits.tree)
        if not any(language_of(path) or not is_document(path) for path in change.paths if not is_test_file(path)):
            return
        while self._thread and self._thread.is_alive():
            self._job.guard()
            self._thread.join(0.1)
        if self._is_due():
            _solve(self._job, self._runners, edits, new_signatures(change.old, change.new, change.paths))

    def close(self) -> None:
        self._is_unwanted = True
        if self._thread:
            self._thread.join()

    def _is_due(self) -> bool:
        packet = self._job.packet()
        return packet.wants_second and packet.second is None and packet.settled_opinion is None


class _SecondJob(Job):
    """It stays with the request that it began under, and stops once the packet has gone on without it."""

    def __init__(self, job: Job, is_unwanted: Callable[[], bool]) -> None:
        super().__init__(job.run, job.packet_id, job.request_id)
        self._is_unwanted = is_unwanted

    def guard(self) -> None:
        super().guard()
        if self._is_unwanted():
            raise Interrupted("the packet needs no second opinion now")


def _solve(job: Job, runners: RunnerPool, first: Edits, signatures: Sequence[str]) -> None:
    """Whatever goes wrong with the second agent is recorded as the reason that there is no opinion."""
    packet, ledger, git = job.packet(), job.ledger, job.run.git
    nothing = ledger.put("")
    attempted = SecondAttempted(
        **job.ids,
        agent=SECOND,
        runner="",
        base_tree=first.base_tree,
        prompt_blob=nothing,
        output_blob=nothing,
        duration_ms=0,
        usage=Usage(),
        actor=SECOND,
    )
    try:
        assignment = runners.assigner.assign(SECOND, packet.work.complexity, own_runner_first=True)
        attempted.runner = assignment.name
        assignment.require_usable()
        if reason := runners.stop_reason() or ((until := runners.pauses.until(assignment.name)) and paused(until)):
            raise reason
    except CharterError as error:
        attempted.summary = error.message.partition("\n")[0][:500]
        job.record(attempted)
        return

    def warn(text: str) -> None:
        job.run.observer.warn(f"{job.packet_id}, second opinion: {text}")

    with closing(Slot(job.run.machine, "agent", job)) as slot:
        slot.tree.prepare(first.base_tree, base := first.base_commit or git.commit(first.base_tree))
        started = time.time()
        attempted.prompt_blob = ledger.put(second_prompt(ledger, packet, job.request_id, slot.tree.folder, signatures))
        job.step("a second agent is working")
        answer = Consultation(job, assignment, SECOND, attempted.prompt_blob)
        execution, checks = answer.execution, all_checks(packet)
        try:
            answer.run(agents_site(git, slot.tree), packet.work.timeout_minutes, [each.command for each in checks])
            attempted.summary = _why_unusable(answer) or (answer.result.summary[:2000] if answer.result else "")
            if not _why_unusable(answer):
                _keep_solution(job, attempted, slot.tree)
                name, ignored = (
                    f"{job.request_id}-{SECOND}",
                    ignored_in(slot.tree.git, job.run.machine.setup.build_caches),
                )
                keep_side_branches(job, slot.tree.git, name, base, warn)
                keep_ignored_files(job, slot.tree.folder, ignored, name, started, warn)
        except CharterError:
            attempted.summary, attempted.interrupted = "it was stopped", True
            raise
        finally:
            runners.budget.charge(assignment.name, execution.usage)
            attempted.output_blob, attempted.duration_ms = answer.output_blob or nothing, execution.duration_ms
            attempted.model, attempted.usage = execution.model and execution.model[:200], execution.usage
            job.preserve(attempted)


def _why_unusable(answer: Consultation) -> str | None:
    execution = answer.execution
    if answer.result:
        return None if answer.result.status == "done" else f"the second agent reported {answer.result.status}"
    if fault := execution.outcome.fault:
        return f"the second agent's runner failed: {fault.message[:300]}"
    if execution.ending == "time-out":
        return "the second agent ran out of time"
    return None if execution.exit_code == 0 else f"the second agent exited {execution.exit_code}"


def _keep_solution(job: Job, attempted: SecondAttempted, folder: PreparedTree) -> None:
    try:
        edits = Edits(base_tree=attempted.base_tree, tree=snapshot(folder.git, nested=True))
    except GitError:
        attempted.summary = "the second agent's files could not be recorded"
        return
    if edits.tree == edits.base_tree:
        attempted.summary = "the second agent changed nothing"
        return
    recorded = tree_recorded(job.ledger, job.run.git, job.packet_id, job.request_id, edits)
    attempted.tree, attempted.diff_blob = recorded.tree, recorded.diff_blob
    if (place := job.request().workspace) and place.target and place.base_commit:
        change = Change(job.run.repository, edits.base_tree, edits.tree)
        if job.ledger.log.remote and not new_secrets(change, job.ledger.masker.secrets_in):
            job.run.target(place.target).share(edits.tree, job.run.git.commit(edits.tree, [place.base_commit]))


def second_for(job: Job, packet: PacketState, workspace: Workspace) -> Second | None:
    """The solution whose tests are to judge the packet's work. A person's decision on it stands."""
    attempted = packet.second
    if not (packet.wants_second and attempted and attempted.tree) or packet.settled_opinion:
        return None
    workspace.obtain(attempted.base_tree, attempted.tree)
    if not workspace.git.has_trees(attempted.base_tree, attempted.tree):
        return None
    work = whole_work(job.ledger, packet)
    specs = [job.ledger.text(pin.text_blob) for pin in job.request().planned.pins]
    task = "\n".join([work.instruction, work.context.notes, *work.success_criteria, *specs])
    return Second(
        base_tree=attempted.base_tree, tree=attempted.tree, task=task, was_shown="disagreement" in packet.asked
    )


def lack_of_second(packet: PacketState) -> Iterator[Opinion]:
    """What the result says if the judge gives no opinion."""
    if packet.settled_opinion:
        yield Opinion(packet.settled_opinion)
    elif packet.wants_second:
        if packet.second is None:
            reason = "the work changes no code"
        else:
            reason = "the checks could not try its tests" if packet.second.tree else packet.second.summary
        yield Opinion(SecondOpinion(outcome="none", reason=reason))


def stored_opinion(ledger: Ledger, finding: Finding) -> Finding:
    if isinstance(finding, Opinion) and finding.text:
        return Opinion(replace(finding.opinion, text_blob=ledger.put(finding.text)))
    return finding
