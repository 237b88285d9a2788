"""Finishing what dead runs left: their processes, landings, output, edits and claims, in that order."""

import re
from contextlib import suppress
from pathlib import Path

from charter.events import disk
from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import PacketReleased
from charter.events.requests import RequestExited, Usage
from charter.events.work import Policy
from charter.git import worktrees
from charter.harness.agent import intake
from charter.harness.agent.execution import Live
from charter.harness.context.job import Job
from charter.harness.context.run import ACTOR, OUTAGES, Run
from charter.harness.job.act import conclude
from charter.harness.job.report import take_report
from charter.harness.landing.land import record_landing
from charter.harness.process.supervised import end_processes
from charter.harness.run.claims import release_expired
from charter.harness.workspace.checkout import Workspace, checkout_at
from charter.harness.workspace.worktree import KEEP_SUFFIX, Worktree
from charter.ledger.location import copy_id, live_folder, worktrees_folder
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State
from charter.rules import attempts
from charter.rules.lifecycle import MAX_CRASHES

DIED = "its runner died"


def recover(run: Run) -> list[str]:
    """Returns a line for each thing mended. A packet that is left VERIFYING has no owner, so any run takes it."""
    ledger = run.ledger
    with disk.locked(ledger.location.directory / "recovery.lock"):
        mended = [f"{packet}: its claim had expired" for packet in release_expired(ledger)]
        packets = ledger.read(_under_way)
        lives = [Live(ledger, folder.name) for folder in _entries(live_folder(ledger.location))]
        folders = _entries(worktrees_folder(ledger.location))
        marks = _entries(ledger.location.directory / "runs")
        runs = {*map(_run_of, packets), *(live.run for live in lives), *(_maker(path) for path in folders + marks)}
        dead = {each for each in runs if each and not ledger.log.is_alive(each)}
        if not dead:
            return mended
        doomed = tuple(f"{copy_id(ledger.location)}:{each}" for each in dead)
        if ended := end_processes(lambda tag: tag.startswith(doomed)):
            mended.append(f"ended {ended} processes that a dead run left")
        for packet in ledger.read(_under_way):  # again, since a run may have written just before it ended
            if _run_of(packet) in dead:
                with suppress(attempts.Outrun, attempts.Fenced):
                    mended.append(f"{packet.id}: {_take_over(run, packet)}")
        dead = {each for each in dead if not _lingers(run, each)}
        for live in lives:
            if live.run in dead:
                _salvage(run, live)
        for path in folders:
            if _maker(path) in dead and not Path(f"{path}{KEEP_SUFFIX}").exists():
                worktrees.remove_worktree(run.git, path)
        for path in marks:
            if path.name in dead:
                path.unlink(missing_ok=True)
    return mended


def _lingers(run: Run, other: str) -> bool:
    """A process that stalled past its lease loses its claims, but records its own output and edits when it wakes."""
    return disk.is_locked(run.ledger.location.directory / "runs" / other)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _maker(path: Path) -> str | None:
    found = re.search(r"run-[0-9a-f]{8}$", path.name)
    return found[0] if found else None


def _under_way(state: State) -> list[PacketState]:
    reverting = state.packets(Selection(phases=("CANCELLED",), needs_person=True))
    return [*state.packets(Selection(phases=CLAIMED)), *reverting]


def _run_of(packet: PacketState) -> str | None:
    return (packet.landing.run if packet.landing else None) or (packet.owner.run if packet.owner else None)


def _take_over(run: Run, packet: PacketState) -> str:
    ledger = run.ledger
    if intent := packet.landing:
        moved = run.target(intent.target).forestall(intent.old_commit, intent.commit)
        record_landing(run, intent, moved=moved, reason=DIED)
        if moved and (workspace := ledger.read(lambda state: state.request(intent.request)).workspace):
            run.git.run("update-ref", "-d", f"refs/heads/{workspace.branch}", ok=None)
        if moved or intent.revert:
            return f"its landing {'had happened' if moved else 'is abandoned'}"
        packet = ledger.read(lambda state: state.packet(packet.id))
        if packet.owner is None or packet.owner.run != intent.run:
            raise attempts.Outrun(packet.id)
    ledger.transact(lambda state: attempts.claim(state, packet, run.owner, packet.policy or Policy()), actor=ACTOR)
    job = Job(run, packet.id, packet.request or "")
    if packet.phase == "VERIFYING" and packet.crashes + 1 < MAX_CRASHES:
        job.record(PacketReleased(packet=packet.id, reason=DIED, crashes=packet.crashes + 1))
        return "its checks start again"
    if packet.request and (live := Live(ledger, packet.request)).run and not _lingers(run, live.run):
        if packet.phase == "EXECUTING":
            intake.drain(job, live.inbox)
        _salvage(run, live)
    request = job.request() if packet.phase == "EXECUTING" else None
    if request and request.report and request.recorded and _has_edits(run, request):
        if (evidence := take_report(job)).stands_in_the_way:
            conclude(job, evidence)
        else:
            job.record(PacketReleased(packet=packet.id, reason=DIED, crashes=packet.crashes + 1))
        return "its agent had reported"
    job.requeue(DIED, crashed=packet.phase in ("EXECUTING", "VERIFYING"))
    return f"{DIED}, and its edits are kept"


def _has_edits(run: Run, request: RequestState) -> bool:
    """Edits made in another host's own checkout never leave it."""
    assert request.recorded
    if request.workspace and request.workspace.target:
        run.target(request.workspace.target).obtain(request.recorded.tree, request.recorded.base_tree)
    return run.git.has_trees(request.recorded.tree, request.recorded.base_tree)


def _salvage(run: Run, live: Live) -> None:
    """Record a dead execution's output and edits. That needs no claim."""
    request = run.ledger.read(lambda state: state.find_request(live.folder.name))
    if request and request.exited is None:
        job = Job(run, request.packet, request.id)
        events: list[Event] = [RequestExited(**job.ids, **live.blobs(), exit_code=None, duration_ms=0, usage=Usage())]
        if workspace := _workspace_of(job, request):
            try:
                events.append(workspace.record(request.id, workspace.snapshot()))
            except CharterError as error:
                if error.code in OUTAGES:
                    raise  # its files stay, for the next recovery
                if isinstance(workspace, Worktree):
                    Path(f"{workspace.directory}{KEEP_SUFFIX}").touch()
                run.observer.warn(f"The edits of {request.packet} stay in {workspace.directory}: {error.message}")
        job.preserve(*events)
        if isinstance(workspace, Worktree) and events[1:]:  # a run that lost its server had marked it to be kept
            Path(f"{workspace.directory}{KEEP_SUFFIX}").unlink(missing_ok=True)
    live.remove()


def _workspace_of(job: Job, request: RequestState) -> Workspace | None:
    prepared, run = request.workspace, job.run
    if prepared is None or not (folder := Path(prepared.directory)).is_dir():
        return None
    if not (prepared.target and prepared.branch and prepared.base_commit):
        there = checkout_at(job.ledger, run.git, prepared.directory)
        return Workspace(job.ledger, there, job.packet(), prepared.base_tree) if there else None
    git, packet = worktrees.open_worktree(run.git, folder), job.packet()
    worktree = Worktree(job.ledger, git, packet, run.target(prepared.target), prepared.branch, prepared.base_commit)
    last = job.ledger.read(lambda state: state.request(packet.worked).recorded if packet.worked else None)
    worktree.conflicts = last.conflicts if last else ()
    return worktree
