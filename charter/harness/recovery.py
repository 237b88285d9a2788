"""Finishing what dead runs left: their processes, landings, output, edits and claims, in that order."""

from contextlib import suppress
from pathlib import Path

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.packets import PacketReleased
from charter.events.requests import RequestExited, SecondAttempted, Usage, WorkspacePrepared
from charter.events.work import PinnedSettings
from charter.findings import obstacles
from charter.harness import intake
from charter.harness.attempt import collected, take_report
from charter.harness.checkout import Checkout, checkout_at
from charter.harness.claims import release_expired
from charter.harness.context import OUTAGES, Job, Run
from charter.harness.execution import Live
from charter.harness.landing import record_landing
from charter.harness.roles import SECOND
from charter.harness.workspace import Workspace
from charter.harness.worktree import Worktree
from charter.judge.slots import SlotFolder, slot_folders
from charter.location import copy_id, live_folder, slots_folder
from charter.packets.trains import forget_trains
from charter.process.supervised import end_processes
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.requests import RequestState
from charter.projections.state import Selection, State
from charter.rules import attempts
from charter.rules.attempts import ACTOR
from charter.rules.lifecycle import MAX_CRASHES
from charter.rules.outcome import outcome


def all_live(run: Run) -> list[Live]:
    return [Live(run.ledger, folder.name) for folder in sorted(live_folder(run.ledger.location).glob("*"))]


def salvage(run: Run, live: Live) -> None:
    """This needs no claim. If edits in a checkout cannot be recorded yet, `live` stays for the next try."""
    if request := _request_of(run, live):
        job = Job(run, request.packet, request.id)
        if request.exited is None:
            job.preserve(RequestExited(**job.ids, **live.blobs(), exit_code=None, duration_ms=0, usage=Usage()))
        if request.workspace and not request.recorded and not _record_edits(job, request.workspace):
            return
    elif f".{SECOND}." in live.folder.name:
        _record_second(run, live)
    live.remove()


def _record_second(run: Run, live: Live) -> None:
    """Its output is kept. It has no solution, so a second agent is asked again."""
    request = run.ledger.read(lambda state: state.find_request(live.folder.name.partition(".")[0]))
    if request and request.workspace:
        job = Job(run, request.packet, request.id)
        attempted = SecondAttempted(
            **job.ids,
            agent=SECOND,
            runner="",
            base_tree=request.workspace.base_tree,
            prompt_blob=run.ledger.put(""),
            output_blob=live.blobs()["output_blob"],
            duration_ms=0,
            usage=Usage(),
            summary="its run died",
            interrupted=True,
        )
        job.preserve(attempted)


def _request_of(run: Run, live: Live) -> RequestState | None:
    return run.ledger.read(lambda state: state.find_request(live.folder.name))


def _record_edits(job: Job, prepared: WorkspacePrepared) -> bool:
    """Says whether nothing more is to be done about them."""
    directory = Path(prepared.directory)
    folder = next(
        (each for each in slot_folders(slots_folder(job.ledger.location)) if directory.is_relative_to(each.path)), None
    )
    if not directory.is_dir() or not (workspace := _workspace_of(job, prepared, folder)):
        return True
    try:
        recorded = collected(job, workspace)
    except CharterError as error:
        if error.code in OUTAGES:
            raise  # its files stay, for the next recovery
        job.run.observer.warn(f"The edits of {job.packet_id} stay in {directory}: {error.message}")
        if folder:
            folder.keep()
        return False
    job.preserve(recorded)
    if folder:
        folder.keep(bool(recorded.unrecordable))
    return True


def _workspace_of(job: Job, prepared: WorkspacePrepared, folder: SlotFolder | None) -> Workspace | None:
    if not prepared.target:
        there = checkout_at(job.ledger, job.run.git, prepared.directory)
        return Checkout(job.ledger, there, job.packet(), prepared.base_tree) if there else None
    if folder is None or not (folder.is_kept or folder.owner == Live(job.ledger, job.request_id).run):
        return None  # another job has had that folder since
    return Worktree.left_in(job, folder, prepared)


DIED = "its runner died"


def recover(run: Run) -> list[str]:
    """Returns a line for each thing mended. A packet that is left VERIFYING has no owner, so any run takes it."""
    ledger = run.ledger
    with disk.Lock(ledger.location.directory / "recovery.lock"):
        mended = [f"{packet}: its claim had expired" for packet in release_expired(ledger)]
        packets = ledger.read(_under_way)
        lives, folders = all_live(run), slot_folders(slots_folder(ledger.location))
        marks = list(ledger.location.directory.glob("runs/run-*"))
        runs = {*map(_run_of, packets), *(live.run for live in lives), *(folder.owner for folder in folders)}
        runs |= {path.name for path in marks}
        dead = {each for each in runs if each and not ledger.log.is_alive(each)}
        if not dead:
            return mended
        doomed = tuple(f"{copy_id(ledger.location)}:{each}" for each in dead)
        if ended := end_processes(lambda tag: tag.startswith(doomed)):
            mended.append(f"ended {ended} processes that a dead run left")
        for packet in ledger.read(_under_way):  # again, since a run may have written just before it ended
            if _run_of(packet) in dead:
                with suppress(attempts.ChangedMeanwhile, attempts.Fenced):
                    mended.append(f"{packet.id}: {_take_over(run, packet)}")
        dead = {each for each in dead if not _lingers(run, each)}
        for live in lives:
            if live.run in dead:
                salvage(run, live)
        for folder in folders:
            if folder.owner in dead:
                folder.release(warm=False)
        for path in marks:
            if path.name in dead:
                forget_trains(ledger, path.name)
                path.unlink(missing_ok=True)
    return mended


def _lingers(run: Run, other: str) -> bool:
    """A process that stalled past its lease loses its claims, but records its own output and edits when it wakes."""
    return disk.is_locked(run.ledger.location.directory / "runs" / other)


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
        if moved or intent.revert:
            return f"its landing {'had happened' if moved else 'is abandoned'}"
        packet = ledger.read(lambda state: state.packet(packet.id))
        if packet.owner is None or packet.owner.run != intent.run:
            raise attempts.ChangedMeanwhile(packet.id)
    ledger.transact(
        lambda state: attempts.claim(state, packet, run.owner, packet.policy or PinnedSettings()), actor=ACTOR
    )
    job = Job(run, packet.id, packet.request or "")
    if packet.phase == "VERIFYING" and packet.crashes + 1 < MAX_CRASHES:
        job.record(PacketReleased(packet=packet.id, reason=DIED, crashes=packet.crashes + 1))
        return "its checks start again"
    if packet.request and (live := Live(ledger, packet.request)).run and not _lingers(run, live.run):
        if packet.phase == "EXECUTING":
            intake.drain(job, live.inbox)
        salvage(run, live)
    request = job.request() if packet.phase == "EXECUTING" else None
    if request and request.report and request.recorded and _has_edits(run, request):
        if obstacles((evidence := take_report(job)).findings):
            job.act(outcome(job.packet(), evidence))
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
