"""Landing: append the intent, move the branch by compare-and-swap, append the outcome."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from charter.events.envelope import Event
from charter.events.packets import Verdict
from charter.events.requests import BranchPublished, LandingAbandoned, LandingFinished, LandingStarted
from charter.git.target import Target, Unmovable
from charter.harness.context.job import Job
from charter.harness.context.run import ACTOR, Run
from charter.harness.process.launcher import run_shell
from charter.harness.workspace.worktree import Worktree
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts
from charter.rules.verdict import done_reason

PUBLISH_MINUTES = 10


@contextmanager
def turn(target: Target, guard: Callable[[], None]) -> Iterator[bool]:
    while True:
        with target.turn() as taken:
            if taken:
                yield True
                return
        guard()
        time.sleep(0.01)


def land(job: Job, worktree: Worktree, verdict: Verdict) -> bool:
    """False if the target has moved since the checks, which must then run again."""
    assert verdict.tree
    if worktree.target.tip() != worktree.base_commit:
        return False
    intent = LandingStarted(
        **job.ids,
        target=worktree.target.branch,
        old_commit=worktree.base_commit,
        commit=worktree.commit(job.request_id, verdict.tree),  # made anew, so that its ledger head covers the checks
        run=job.run.id,
        verdict=verdict,
    )
    job.record(intent)
    if landed := carry_out(job.run, intent):
        worktree.git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", ok=None)
    return landed


def carry_out(run: Run, intent: LandingStarted) -> bool:
    """Move the target as a recorded intent says, and record what came of it."""
    try:
        moved = run.target(intent.target).land(intent.old_commit, intent.commit)
    except Unmovable as error:
        settle(run, intent, moved=False, reason=error.message)
        raise
    settle(run, intent, moved=moved, reason="the target moved first")
    return moved


def settle(run: Run, intent: LandingStarted, *, moved: bool, reason: str) -> None:
    def decide(state: State) -> list[Event]:
        packet = state.packet(intent.packet)
        if packet.landing is None or packet.landing.commit != intent.commit:
            return []  # another run's recovery was quicker
        if not moved:
            return [LandingAbandoned(packet=packet.id, request=intent.request, reason=reason)]
        finished = LandingFinished(
            packet=packet.id, request=intent.request, target=intent.target, commit=intent.commit, revert=intent.revert
        )
        if (verdict := intent.verdict) is None:
            return [finished]
        done = attempts.stop(packet, intent.request, "DONE", done_reason(verdict), verdict=verdict, crashes=0)
        return [finished, *done]

    run.ledger.transact(decide, actor=ACTOR)


def publish(job: Job, worktree: Worktree, verdict: Verdict) -> bool:
    """Hand the branch to the publish command in place of landing it. With no command, it waits as a local branch."""
    assert verdict.tree
    commit, output_blob = worktree.commit(job.request_id, verdict.tree), None
    worktree.git.run("update-ref", f"refs/heads/{worktree.branch}", commit)
    worktree.target.share(commit, commit)
    if worktree.target.branch == job.ledger.config.worktree.target and not job.run.git.is_ancestor(
        worktree.base_commit, "HEAD"
    ):
        job.run.warn_once(f"{worktree.branch} also holds the unmerged work on {worktree.target.branch}.")
    if command := job.ledger.config.worktree.publish:
        job.step("publishing")
        job.record()  # the fence, since a publication cannot be taken back
        variables = {
            "CHARTER_BRANCH": worktree.branch,
            "CHARTER_TARGET": worktree.target.branch,
            "CHARTER_PACKET_ID": job.packet_id,
            "CHARTER_TITLE": title_of(worktree.packet.work).replace("\0", ""),
            "CHARTER_SUMMARY": verdict.summary.replace("\0", ""),
        }
        finished = run_shell(job.run, command, worktree.directory, PUBLISH_MINUTES, job.guard, variables)
        if finished.exit_code != 0:
            job.run.observer.warn(f"{job.packet_id}: {job.ledger.excerpt(finished.output_blob, 2000).strip()}")
            raise Unmovable(f"the publish command exited {finished.exit_code}; blob {finished.output_blob} says why.")
        output_blob = finished.output_blob
    event = BranchPublished(**job.ids, branch=worktree.branch, commit=commit, output_blob=output_blob)
    job.stop("DONE", done_reason(verdict), event, verdict=verdict, crashes=0)
    return True


def published(state: State) -> list[PacketState]:
    return [each for each in state.packets(Selection(needs_person=True, phases=("DONE",))) if each.published]


def notice_merged(run: Run, target: Target) -> None:
    """Published work counts as landed once the target has it, by a merge or a squash."""
    git, tip = run.git, target.tip()
    for packet in run.ledger.read(published):
        commit = packet.commit
        if packet.published and commit:
            target.obtain(commit)
        if not (commit and packet.worked and git.resolve(commit)):
            continue
        onto = git.tree_of(tip)
        if git.is_ancestor(commit, tip) or git.transplant(git.tree_of(f"{commit}^"), git.tree_of(commit), onto) == (
            onto,
            (),
        ):
            event = LandingFinished(packet=packet.id, request=packet.worked, target=target.branch, commit=commit)

            def decide(state: State, event: LandingFinished = event) -> list[Event]:
                return [event] if state.packet(event.packet).published else []

            run.ledger.transact(decide, actor=ACTOR)
