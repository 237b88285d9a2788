"""Becoming part of the run that started another process."""

import os
from collections.abc import Mapping

from charter.harness.commands.reporting import in_a_run
from charter.harness.process.environment import REQUEST_VARIABLES
from charter.ledger.location import locate


def join_run(environment: Mapping[str, str]) -> None:
    """Act for the same request as the agent that has this environment, unless this process has another ledger."""
    run_ledger = environment.get("CHARTER_RUN_LEDGER")
    if not run_ledger or in_a_run():
        return
    location = locate()
    if run_ledger == str(location.directory) or not location.has_ledger:
        os.environ.update({name: environment[name] for name in REQUEST_VARIABLES if name in environment})
        os.environ["CHARTER_DIR"] = run_ledger
