"""Running checks on a recorded tree, long after its verdict."""

from functools import partial

from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.requests import CheckRun
from charter.events.work import Check
from charter.harness.context import Observer, start_run
from charter.harness.workspace.checks import PlannedCheck, clean_place
from charter.harness.workspace.ignored_files import LentFiles, ignored_in
from charter.harness.workspace.station import open_station
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState


def run_recorded_checks(
    ledger: Ledger, packet: PacketState, request: RequestState, observer: Observer | None = None
) -> list[CheckRun]:
    """Every run of the checks that judged a request's tree, in a clean tree. This appends nothing."""
    assert request.recorded and request.workspace
    tree, prepared = request.checked_tree or request.recorded.tree, request.workspace
    known = {(c.command, c.cwd): c for c in (*(packet.policy.checks if packet.policy else ()), *packet.work.checks())}
    checks: list[PlannedCheck] = []
    for ran in request.checks:
        if not ran.retry:
            command = ran.written or ran.command
            same = Check(type=ran.type, command=command, required=ran.required, cwd=ran.cwd, criterion=ran.criterion)
            limits = known.get((command, ran.cwd), same)
            checks.append(
                PlannedCheck(replace(limits, type=ran.type, required=ran.required, criterion=ran.criterion), ran.origin)
            )
    with start_run(ledger, observer) as run:
        if prepared.target:
            run.target(prepared.target).obtain(tree)
        if run.git.resolve(tree, "tree") is None:
            hint = "Run this in the repository where the work was done, or fetch the trees from a backup's bundle."
            raise CharterError(f"The recorded tree {tree[:12]} is not in this repository.", hint, code="no_tree")
        lent_files = None
        if not prepared.target and not ledger.config.worktree.setup:  # it was checked beside the user's ignored files
            lent_files = LentFiles(ledger.root, tuple(ignored_in(run.git, ledger.config.worktree.build_caches)))
        parent = run.git.resolve(prepared.base_commit) if prepared.base_commit else None
        with open_station(run, run.guard) as station:
            place = clean_place(station, tree, parent, lent_files=lent_files)
            return list(place.run(checks, packet.work.timeout_minutes, partial(run.observer.step, packet.id)))
