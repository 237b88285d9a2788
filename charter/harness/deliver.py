"""Where accepted work goes: onto a branch, out for review, or nowhere, since it is in the checkout already."""

import threading
from collections.abc import Callable
from contextlib import closing
from typing import Protocol

from charter.events.packets import RecordedVerdict
from charter.events.requests import BranchPublished
from charter.git.folders import share_repository
from charter.git.snapshots import snapshot
from charter.git.target import Target, Unmovable
from charter.harness.assessing import Assessment, Finished, assess, with_hidden_tests
from charter.harness.capacity import Capacity
from charter.harness.commit_message import packet_commit
from charter.harness.context import Job, Run
from charter.harness.landing import CannotLand, LandingTurn
from charter.harness.train import Train
from charter.harness.workspace import Edits
from charter.judge.checks import write_files
from charter.judge.slots import Slot
from charter.names import some_names, start_and_end
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.rules.outcome import Done, Land
from charter.rules.pull_requests import is_pull_request_branch, new_branch
from charter.rules.train import must_run_alone

PUBLISH_MINUTES = 10


class Delivery(Protocol):
    def take(self, work: Finished) -> Assessment | None:
        """Have the work judged as it would stand there. None if it was accepted and delivered, and is DONE."""


class InPlace:
    def take(self, work: Finished) -> Assessment | None:
        assessed = assess(work, work.edits)
        if isinstance(assessed.outcome, Done) and assessed.hidden_runs:
            work.job.act(assessed.outcome)
            self._write_hidden_tests(work)
            return None
        return assessed

    def _write_hidden_tests(self, work: Finished) -> None:
        """A file that differs from the last commit holds somebody's edit, and stays."""
        git, folder, hidden = work.workspace.git, work.workspace.directory, work.policy.hidden
        head = git.resolve("HEAD", "tree") or git.text("mktree")
        edited = set(git.changed_paths(head, snapshot(git)))
        edited |= {path for path in hidden if (folder / path).exists() and not git.resolve_path(head, path)}
        edited |= {path for path in hidden if (folder / path).resolve() != folder / path}  # behind a link
        write_files(folder, {path: file for path, file in hidden.items() if path not in edited})
        if kept := sorted(edited & set(hidden)):
            work.job.run.warn_once(
                f"The hidden tests of {work.packet.id} were not written over your edits to {some_names(kept)}."
            )


class ToBranch:
    """Through the merge train."""

    def __init__(self, target: Target, train: Train, capacity: Capacity, *, are_checks_scarce: bool) -> None:
        self._target, self._train, self._capacity, self._are_checks_scarce = target, train, capacity, are_checks_scarce

    def take(self, work: Finished) -> Assessment | None:
        if work.edits.conflicts:
            return assess(work, work.edits)
        if work.edits.tree == work.edits.base_tree:  # nothing will land, unless a check or a hidden test adds to it
            assessed = assess(work, _on_the_tip(work, self._target))
            if not isinstance(assessed.outcome, Land):
                return assessed
        while True:
            if (self._are_checks_scarce or work.has_exclusive_check) and self._capacity.make_room(work.packet.id):
                work.workspace.vacate()
            if isinstance(answer := self._train.submit(work), Assessment):
                return answer
            if answer == "landed":
                self._capacity.after_landing()
                return None
            # The merge that its agent gets is made only once it may start, so that it is not stale.
            self._capacity.after_conflict(work.job, alone=must_run_alone(work.packet))
            if must_run_alone(work.packet):
                self._train.reserve(work.job)
            if (edits := _on_the_tip(work, self._target)).conflicts:
                return assess(work, edits)


class ForReview:
    """As a branch, which goes to the publish command if there is one. With a forge, the run pushes it afterwards."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def take(self, work: Finished) -> Assessment | None:
        assessed = assess(work, work.edits if work.edits.conflicts else _on_the_tip(work, self._target))
        if not isinstance(assessed.outcome, Land):
            return assessed
        assessed = with_hidden_tests(work, assessed)
        assert isinstance(assessed.outcome, Land) and assessed.edits.base_commit
        try:
            with LandingTurn(work.job.run, self._target).taken(work.job.guard):
                published = self._publish(work.job, assessed.edits.base_commit, assessed.outcome.verdict)
                work.job.act(Done(assessed.outcome.verdict), after=published)
        except Unmovable as error:
            return assessed.with_finding(work, CannotLand(error.message, error.hint))
        return None

    def _publish(self, job: Job, parent: str, verdict: RecordedVerdict) -> BranchPublished:
        config, target, packet, place = job.ledger.config, self._target, job.packet(), job.request().workspace
        assert place and place.branch
        commit = packet_commit(job.ledger, target.git, packet, job.request_id, parent, verdict)
        target.git.run("update-ref", f"refs/heads/{place.branch}", commit)
        target.share(commit, commit)
        branch = place.branch
        if config.forge.kind:
            branch = target.branch if is_pull_request_branch(target.branch) else new_branch(packet)
        elif target.branch == config.worktree.target and not target.git.is_ancestor(parent, "HEAD"):
            job.run.warn_once(f"{branch} also holds the unmerged work on {target.branch}.")
        output_blob = (
            self._run_command(job, command, branch, commit, verdict) if (command := config.worktree.publish) else None
        )
        return BranchPublished(**job.ids, branch=branch, commit=commit, output_blob=output_blob)

    def _run_command(self, job: Job, command: str, branch: str, commit: str, verdict: RecordedVerdict) -> str:
        job.step("publishing")
        job.record()  # the fence, since a publication cannot be taken back
        variables = {
            "CHARTER_BRANCH": branch,
            "CHARTER_TARGET": self._target.branch,
            "CHARTER_PACKET_ID": job.packet_id,
            "CHARTER_TITLE": title_of(job.packet().work, verdict).replace("\0", ""),
            "CHARTER_SUMMARY": verdict.summary.replace("\0", ""),
        }
        with closing(Slot(job.run.machine, "check", job)) as slot:
            slot.tree.prepare(job.run.git.tree_of(commit), commit)
            share_repository(slot.tree.git, branch)
            site = slot.tree.site("publish")
            ended = job.run.machine.launcher.run_shell(command, site, variables, PUBLISH_MINUTES, job.guard)
        if ended.exit_code != 0:
            job.run.observer.warn(f"{job.packet_id}: {start_and_end(ended.output, 2000)}")
            raise Unmovable(f"the publish command exited {ended.exit_code}; blob {ended.output_blob} says why.")
        return ended.output_blob


class Deliveries:
    """What a run's jobs share on their way out: the room to work, and a train for each target."""

    def __init__(
        self, run: Run, jobs: int = 1, check_jobs: int | None = None, on_room: Callable[[], None] = lambda: None
    ) -> None:
        self.capacity = Capacity(jobs, on_room)
        self._run, self._check_jobs = run, check_jobs
        self._trains: dict[str, Train] = {}
        self._lock = threading.Lock()

    def to(self, target: Target | None, packet: PacketState) -> Delivery:
        if target is None:
            return InPlace()
        if packet.work.expected_output.type == "pr":
            return ForReview(target)
        with self._lock:
            if target.branch not in self._trains:
                self._trains[target.branch] = Train(self._run, target, self._check_jobs)
        return ToBranch(target, self._trains[target.branch], self.capacity, are_checks_scarce=bool(self._check_jobs))

    def forget(self, packet: str) -> None:
        """Its job is over."""
        for train in list(self._trains.values()):
            train.forget(packet)
        self.capacity.give_up(packet)

    def close(self) -> None:
        for train in self._trains.values():
            train.close()


def _on_the_tip(work: Finished, target: Target) -> Edits:
    tip = target.tip()
    return work.on_top_of(target.git.tree_of(tip), tip)
