"""Running checks on a recorded tree, long after its verdict."""

from functools import partial

from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.requests import CheckRun
from charter.events.work import Check
from charter.harness.context.observer import Observer
from charter.harness.context.run import start_run
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import PlannedCheck, run_checks
from charter.harness.workspace.scratch import scratch_tree
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState


def run_recorded_checks(
    ledger: Ledger, packet: PacketState, request: RequestState, observer: Observer | None = None
) -> list[CheckRun]:
    """Every run of the checks that judged a request's tree, in a scratch worktree. This appends nothing."""
    assert request.recorded and request.workspace
    tree, prepared = request.recorded.tree, request.workspace
    known = {(c.command, c.cwd): c for c in (*(packet.policy.checks if packet.policy else ()), *packet.work.checks())}
    checks: list[PlannedCheck] = []
    for ran in request.checks:
        if not ran.retry:
            command = ran.written or ran.command
            same = Check(type=ran.type, command=command, required=ran.required, cwd=ran.cwd, criterion=ran.criterion)
            limits = known.get((command, ran.cwd), same)
            checks.append((replace(same, retries=limits.retries, timeout_minutes=limits.timeout_minutes), ran.origin))
    with start_run(ledger, observer) as run:
        if prepared.target:
            run.target(prepared.target).obtain(tree)
        if run.git.resolve(tree, "tree") is None:
            hint = "Run this in the repository where the work was done, or fetch the trees from a backup's bundle."
            raise CharterError(f"The recorded tree {tree[:12]} is not in this repository.", hint, code="no_tree")
        like = None if prepared.target else Workspace(ledger, run.git, packet, tree)
        with scratch_tree(run, tree, run.guard, like=like) as scratch:
            assert scratch.work_tree
            return list(
                run_checks(
                    run,
                    checks,
                    scratch.work_tree,
                    run.guard,
                    minutes=packet.work.timeout_minutes,
                    announce=partial(run.observer.step, packet.id),
                )
            )
