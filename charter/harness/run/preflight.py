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
from charter.harness.context import ACTOR, Run
from charter.harness.run.base_checks import is_known_green, required_checks
from charter.harness.workspace.check_results import MAX_NAMED_TESTS, KnownRun, Tested
from charter.harness.workspace.checks import CheckPlace, PlannedCheck, clean_place, place_in_checkout
from charter.harness.workspace.red_tests import RedTests, find_red_tests
from charter.harness.workspace.station import open_station
from charter.ledger.config import CONFIG_NAME
from charter.ledger.core import Ledger
from charter.rules.names import some_names


def require_green_base(run: Run, target: Target | None) -> None:
    """Otherwise every packet would spend all of its attempts on a failure that is not its own."""
    ledger = run.ledger
    if not (checks := required_checks(run)):
        return
    tree = run.git.tree_of(target.tip()) if target else snapshot(run.git)
    if target and is_known_green(run, tree):
        return
    run.observer.notice("Running the project's checks on the base.")
    with open_station(run, run.guard) as station:
        is_clean = target or ledger.config.worktree.setup
        place = clean_place(station, tree) if is_clean else place_in_checkout(station, run.git)
        tries = {planned: list(place.tries(planned)) for planned in checks}
        run.git.keep(tree)
        events = [BaseChecked(run=run.id, tree=tree, check=each.run) for runs in tries.values() for each in runs]
        ledger.transact(lambda state: events, actor=ACTOR)
        for planned, (*_, last) in tries.items():
            if not last.run.passed:
                where = f"a fresh worktree of {target.branch}" if target else "the checkout"
                raise _red_base(ledger, where, last, _red_tests(place, planned, last))
            if is_clean:  # so the first packet need not run it again
                known = KnownRun(ledger, tree, planned.check)
                with known.held(run.guard):
                    known.put(last)


def _red_tests(place: CheckPlace, planned: PlannedCheck, tested: Tested) -> RedTests:
    return find_red_tests(planned.check, tested, lambda check: list(place.tries(planned._replace(check=check)))[-1])


def _red_base(ledger: Ledger, where: str, tested: Tested, red: RedTests) -> CharterError:
    lines = [f"The project's own check `{tested.run.command}` already fails on {where}."]
    if not red.offer:
        lines.append(ledger.excerpt(tested.run.output_blob, 3000).strip())
    if red.ids:
        lines += ["These tests are red:", *(f"  {name}" for name in red.ids[:MAX_NAMED_TESTS])]
    if unnamed := red.ids[MAX_NAMED_TESTS:]:
        lines.append(f"  and {len(unnamed):,} more")
    hint = "Mend that first, or go on with --allow-red. The queue is intact."
    if red.offer:
        hint += f"\nOr leave them out. This command passes, and can replace the check's in {CONFIG_NAME}:"
        hint += f"\n  {red.offer.check.command}"
    mask = ledger.masker.mask_text
    return CharterError(mask("\n".join(lines).strip()), mask(hint), code="base_red")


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
