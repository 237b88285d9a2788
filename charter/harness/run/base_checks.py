"""The project's own checks on a tree that is no packet's: a base, or what a target would become."""

from charter.events.ledger import BaseChecked
from charter.harness.context import ACTOR, Run
from charter.harness.workspace.checks import PlannedCheck, checks_for, clean_place
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.station import open_station
from charter.projections.requests import last_runs


def why_red(run: Run, tree: str) -> str | None:
    """The first required command that fails on a tree. A run asks once about each, and records the answer."""
    if not (checks := required_checks(run)):
        return None
    if (question := (tree, *checks)) not in run.base_failures:
        run.base_failures[question] = _first_failure(run, tree, checks)
    return run.base_failures[question]


def is_known_green(run: Run, tree: str) -> bool:
    question = (tree, *required_checks(run))
    return question in run.base_failures and run.base_failures[question] is None


def required_checks(run: Run) -> list[PlannedCheck]:
    return [each for each in checks_for(None, run.ledger.config.checks) if each.check.required]


def _first_failure(run: Run, tree: str, checks: list[PlannedCheck]) -> str | None:
    try:
        with open_station(run, run.guard) as station:
            runs = list(clean_place(station, tree).run(checks))
    except SetupFailed as error:
        return error.command
    run.git.keep(tree)
    run.ledger.transact(lambda _: [BaseChecked(run=run.id, tree=tree, check=each) for each in runs], actor=ACTOR)
    return next((each.command for each in last_runs(runs) if not each.passed), None)
