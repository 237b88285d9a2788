"""What a run makes sure of before it dispatches: that the base is green, and what the agents will not see."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from charter.events.errors import CharterError
from charter.events.ledger import BaseChecked
from charter.git.repository import Git
from charter.git.snapshots import snapshot
from charter.git.target import Target
from charter.harness.context.run import ACTOR, Run
from charter.harness.workspace.checks import checks_for, clean_place, place_in_checkout
from charter.harness.workspace.station import open_station
from charter.ledger.config import CONFIG_NAME
from charter.projections.requests import last_runs
from charter.rules.names import some_names


def require_green_base(run: Run, target: Target | None) -> None:
    """Otherwise every packet would spend all of its attempts on a failure that is not its own."""
    ledger = run.ledger
    if not (checks := [each for each in checks_for(None, ledger.config.checks) if each.check.required]):
        return
    run.observer.notice("Running the project's checks on the base.")
    tree = run.git.tree_of(target.tip()) if target else snapshot(run.git)
    with open_station(run, run.guard) as station:
        is_clean = target or ledger.config.worktree.setup
        place = clean_place(station, tree) if is_clean else place_in_checkout(station, run.git)
        runs = list(place.run(checks))
    run.git.keep(tree)
    ledger.transact(lambda state: [BaseChecked(run=run.id, tree=tree, check=each) for each in runs], actor=ACTOR)
    if failed := next((each for each in last_runs(runs) if not each.passed), None):
        said = ledger.excerpt(failed.output_blob, 3000).strip()
        where = f"a fresh worktree of {target.branch}" if target else "the checkout"
        raise CharterError(
            f"The project's own check `{failed.command}` already fails on {where}.\n{said}".strip(),
            "Mend that first, or go on with --allow-red. The queue is intact.",
            code="base_red",
        )


def uncommitted(git: Git) -> list[str]:
    entries = git.paths("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return [entry[3:] for entry in entries if entry[3:] not in (CONFIG_NAME, *git.left_out)]


def warn_of_what_worktrees_lack(run: Run) -> None:
    if paths := uncommitted(run.git):
        run.warn_once(f"Agents in worktrees will not see uncommitted changes: {some_names(paths)}.")
    if (run.ledger.root / ".gitmodules").exists() and not run.ledger.config.worktree.setup:
        run.warn_once(
            "Submodules are empty in a worktree, and edits inside them are not kept. To fill them, put "
            'setup = "git submodule update --init --recursive" under [worktree] in charter.toml.'
        )


def own_logs(root: Path) -> frozenset[str]:
    """Files in the checkout that this process's output goes to, directly or through `tee`. They are nobody's work."""
    paths: list[Path] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid == os.getpid() or (os.getpgid(pid) == os.getpgrp() and psutil.Process(pid).name() == "tee"):
                paths += [Path(file.path) for file in psutil.Process(pid).open_files() if file.fd > 0]
    return frozenset(str(path.relative_to(root)) for path in paths if path.is_relative_to(root))
