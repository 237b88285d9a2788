"""What a user can ask of a run."""

from collections.abc import Mapping, Sequence
from typing import Any

from charter.events.errors import BadInput
from charter.harness.agent.assignment import RunnerChoice
from charter.ledger.inputs import typed

MAX_JOBS = 64


class RunOptions(RunnerChoice, kw_only=True, frozen=True):
    """The flags of `charter agent --exec`."""

    status: Sequence[str] = ()
    agent: str | None = None
    jobs: int = 1
    check_jobs: int | None = None  # checks are scarce: at most so many run at once, and packets share runs
    worktree: bool | None = None  # None: in git, for more than one packet
    base: str | None = None
    into: str | None = None
    allow_red: bool = False
    watch: bool = False
    wait: bool = True  # for a paused runner
    budget: float | None = None
    tmux: bool = False


def options_of(given: Mapping[str, Any]) -> RunOptions:
    if isinstance(status := given.get("status"), str):
        given = {**given, "status": [status]}
    options = typed(given, RunOptions, "The run's options")
    if not 1 <= options.jobs <= MAX_JOBS:
        raise BadInput(f"--jobs must be from 1 to {MAX_JOBS}.")
    if options.check_jobs is not None and not 1 <= options.check_jobs <= MAX_JOBS:
        raise BadInput(f"--check-jobs must be from 1 to {MAX_JOBS}.")
    if options.budget is not None and not options.budget >= 0:
        raise BadInput("--budget must be a number of US dollars.")
    return options
