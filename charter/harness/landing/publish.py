"""Publishing a branch for review in place of landing it, and noticing when it has been merged."""

from charter.events.envelope import Event
from charter.events.packets import Verdict
from charter.events.requests import BranchPublished, LandingFinished
from charter.git.folders import share_repository
from charter.git.repository import Git
from charter.git.target import Target, Unmovable
from charter.harness.context import ACTOR, Job, Run
from charter.harness.workspace.commit_message import packet_commit
from charter.harness.workspace.station import Station
from charter.harness.workspace.worktree import Worktree
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import phases
from charter.rules.outcome import Done
from charter.rules.pull_requests import is_left_to_forge, is_pull_request_branch, new_branch

PUBLISH_MINUTES = 10


def publish(job: Job, worktree: Worktree, station: Station, verdict: Verdict) -> None:
    """Hand the branch to the publish command in place of landing it. With no command, it waits as a local branch.

    With a forge, the run pushes it once this has been recorded.
    """
    assert verdict.tree
    commit = packet_commit(job.ledger, worktree.git, worktree.packet, job.request_id, worktree.base_commit, verdict)
    output_blob = None
    worktree.git.run("update-ref", f"refs/heads/{worktree.branch}", commit)
    worktree.target.share(commit, commit)
    branch = worktree.branch
    if job.ledger.config.forge.kind:
        is_revision = is_pull_request_branch(worktree.target.branch)
        branch = worktree.target.branch if is_revision else new_branch(job.packet())
    elif _holds_unmerged_work(job, worktree):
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
        folder = station.check_tree
        folder.prepare(verdict.tree, commit)
        share_repository(folder.git, worktree.branch)
        finished = job.run.launcher.run_shell(command, folder.site("publish"), variables, PUBLISH_MINUTES, job.guard)
        if finished.exit_code != 0:
            job.run.observer.warn(f"{job.packet_id}: {job.ledger.excerpt(finished.output_blob, 2000).strip()}")
            raise Unmovable(f"the publish command exited {finished.exit_code}; blob {finished.output_blob} says why.")
        output_blob = finished.output_blob
    event = BranchPublished(**job.ids, branch=branch, commit=commit, output_blob=output_blob)
    job.decide(lambda state, packet: [event, *phases.conclude(packet, job.request_id, Done(verdict))])


def _holds_unmerged_work(job: Job, worktree: Worktree) -> bool:
    is_default_target = worktree.target.branch == job.ledger.config.worktree.target
    return is_default_target and not job.run.git.is_ancestor(worktree.base_commit, "HEAD")


def published(state: State) -> list[PacketState]:
    return [each for each in state.packets(Selection(needs_person=True, phases=("DONE",))) if each.published]


def notice_merged(run: Run, target: Target) -> None:
    """Published work counts as landed once the target has it, by a merge or a squash."""
    git, tip = run.git, target.tip()
    for packet in run.ledger.read(published):
        if run.ledger.config.forge.kind and is_left_to_forge(packet):
            continue
        commit = packet.commit
        if packet.published and commit:
            target.obtain(commit)
        if not (commit and packet.worked and git.resolve(commit)):
            continue
        if git.is_ancestor(commit, tip) or _adds_nothing(git, commit, git.tree_of(tip)):
            event = LandingFinished(packet=packet.id, request=packet.worked, target=target.branch, commit=commit)

            def decide(state: State, event: LandingFinished = event) -> list[Event]:
                return [event] if state.packet(event.packet).published else []

            run.ledger.transact(decide, actor=ACTOR)


def _adds_nothing(git: Git, commit: str, tree: str) -> bool:
    merged, conflicts = git.transplant(git.tree_of(f"{commit}^"), git.tree_of(commit), tree)
    return merged == tree and not conflicts
