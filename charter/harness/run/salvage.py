"""Recording the output and the edits of an attempt whose run could not: it died, or the disk was full."""

from datetime import datetime
from pathlib import Path

from charter.events.errors import CharterError
from charter.events.requests import RequestExited, Usage, WorkspacePrepared
from charter.harness.agent.execution import Live
from charter.harness.context import OUTAGES, Job, Run
from charter.harness.run.old_worktrees import OldWorktree, old_worktrees
from charter.harness.workspace.checkout import Workspace, checkout_at
from charter.harness.workspace.prepared_tree import PreparedTree
from charter.harness.workspace.station import StationFolder, station_folders
from charter.harness.workspace.worktree import Worktree
from charter.ledger.location import live_folder
from charter.projections.requests import RequestState

JobFolder = StationFolder | OldWorktree


def job_folders(run: Run) -> list[JobFolder]:
    return [*station_folders(run.ledger.location), *old_worktrees(run.ledger.location, run.git)]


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
    live.remove()


def _request_of(run: Run, live: Live) -> RequestState | None:
    return run.ledger.read(lambda state: state.find_request(live.folder.name))


def _record_edits(job: Job, prepared: WorkspacePrepared) -> bool:
    """Says whether nothing more is to be done about them."""
    directory = Path(prepared.directory)
    folder = next((each for each in job_folders(job.run) if directory.is_relative_to(each.path)), None)
    if not directory.is_dir() or not (workspace := _workspace_of(job, prepared, folder)):
        return True
    try:
        recorded = workspace.record(job.request_id, workspace.snapshot())
    except CharterError as error:
        if error.code in OUTAGES:
            raise  # its files stay, for the next recovery
        job.run.observer.warn(f"The edits of {job.packet_id} stay in {directory}: {error.message}")
        if folder:
            folder.keep()
        return False
    job.preserve(recorded)
    if folder:
        folder.keep(bool(workspace.unrecordable))
    return True


def _workspace_of(job: Job, prepared: WorkspacePrepared, folder: JobFolder | None) -> Workspace | None:
    run, packet = job.run, job.packet()
    if not (prepared.target and prepared.branch and prepared.base_commit):
        there = checkout_at(job.ledger, run.git, prepared.directory)
        return Workspace(job.ledger, there, packet, prepared.base_tree) if there else None
    if folder is None or not (folder.is_kept or folder.owner == Live(job.ledger, job.request_id).run):
        return None  # another job has had that folder since
    files = (
        folder.git if isinstance(folder, OldWorktree) else PreparedTree(run, folder.path / "agent", {}, run.guard).git
    )
    worktree = Worktree(job.ledger, files, packet, run.target(prepared.target), prepared.branch, prepared.base_commit)
    last = job.ledger.read(lambda state: state.request(packet.worked).recorded if packet.worked else None)
    worktree.conflicts = last.conflicts if last else ()
    worktree.has_files = True
    worktree.entered_at = datetime.fromisoformat(prepared.happened_at).timestamp()
    return worktree
