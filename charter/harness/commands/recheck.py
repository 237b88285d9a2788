"""Judging a recorded tree again, long after its verdict."""

from functools import partial

from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.requests import CheckRun
from charter.events.work import Check
from charter.harness.checkout import users_files
from charter.harness.context import Observer, RunListener, known_flaky, read_results, start_run
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks
from charter.judge.judging import Verdict, judge
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState, last_runs
from charter.rules.attempts import all_checks


def judge_again(
    ledger: Ledger, packet: PacketState, request: RequestState, observer: Observer | None = None
) -> tuple[Verdict, list[CheckRun]]:
    """The recorded checks must pass, and the tests that ran then must run now. This appends nothing."""
    assert request.recorded and request.workspace
    tree, prepared = request.checked_tree or request.recorded.tree, request.workspace
    recorded = {_check_of(packet, run): run for run in last_runs(request.checks)}
    with start_run(ledger, observer) as run:
        if prepared.target:
            run.target(prepared.target).obtain(tree)
        if not run.git.has_trees(tree):
            hint = "Run this in the repository where the work was done, or fetch the trees from a backup's bundle."
            raise CharterError(f"The recorded tree {tree[:12]} is not in this repository.", hint, code="no_tree")
        parent = run.git.resolve(prepared.base_commit) if prepared.base_commit else None
        listener = RunListener(run, say=partial(run.observer.step, packet.id))
        with Checks(
            run.machine, listener, parent=parent, lent=None if prepared.target else users_files(ledger, run.git)
        ) as checks:
            checks.minutes = packet.work.timeout_minutes
            for check, then in recorded.items():
                checks.take_as_base(tree, Ran(check, then, read_results(ledger, then)))
            policy = Policy(
                checks=tuple(recorded),
                asks=frozenset({"results", "tests_kept"}),
                purpose="recheck",
                every_check=True,
                flaky=known_flaky(ledger),
            )
            verdict = judge(Change(run.repository, tree, tree), policy, checks)
    origins = {(each.command, each.cwd): each.origin for each in request.checks}
    return verdict, [replace(each, origin=origins.get((each.command, each.cwd), each.origin)) for each in listener.runs]


def _check_of(packet: PacketState, run: CheckRun) -> Check:
    """The packet's own definition has the check's limits."""
    command = run.written or run.command
    same = next(
        (each for each in all_checks(packet) if (each.command, each.cwd) == (command, run.cwd)),
        Check(command=command, cwd=run.cwd),
    )
    return replace(same, type=run.type, required=run.required, criterion=run.criterion)
