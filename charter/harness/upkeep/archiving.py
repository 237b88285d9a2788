"""What a run does now and then, so that its last packet costs no more than its first. It drops nothing."""

from charter.events.errors import CharterError
from charter.git import kept
from charter.git.remote_target import RemoteTarget
from charter.git.target import Target
from charter.harness.context import Interrupted, Run

PACKETS_BETWEEN_LOOKS = 40
MAX_REMOTE_REFS = 100  # each push has the remote list them all


def archive_refs(run: Run, target: Target | None) -> None:
    try:
        kept.archive_new_trees(run.git)
        if target and run.ledger.log.remote:
            _archive_on_remote(run, target)
    except Interrupted:
        raise
    except CharterError as error:  # such as another host doing the same. The work itself does not depend on it.
        run.observer.notice(f"Refs were not archived this time: {error.message}")


def _archive_on_remote(run: Run, target: Target) -> None:
    from charter.harness.upkeep.history import read_history
    from charter.harness.upkeep.plan import sort_remote_refs

    assert isinstance(target, RemoteTarget)
    if len(refs := target.charters_refs()) > MAX_REMOTE_REFS:
        sorting = sort_remote_refs(refs, read_history(run.ledger), (), lambda branch: run.target(branch).find_tip())
        target.tidy(drop={}, archive=sorting.archive)
