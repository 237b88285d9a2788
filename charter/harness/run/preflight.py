"""What a run makes sure of before it dispatches: that the base is green, and what the agents will not see."""

import os
import re
import site
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from charter.events.errors import CharterError
from charter.events.ledger import BaseChecked
from charter.git.repository import Git
from charter.git.snapshots import snapshot
from charter.git.target import Target
from charter.harness.context.run import ACTOR, Run
from charter.harness.workspace.checks import checks_for, run_checks
from charter.harness.workspace.scratch import scratch_tree
from charter.ledger.config import CONFIG_NAME
from charter.projections.requests import last_runs
from charter.rules.names import some_names

_EDITABLE = ("*.pth", "__editable__*.py", "_editable_impl_*.py", "*.egg-link")


def require_green_base(run: Run, target: Target | None) -> None:
    """Otherwise every packet would spend all of its attempts on a failure that is not its own."""
    ledger = run.ledger
    if not (checks := [each for each in checks_for(None, ledger.config.checks) if each[0].required]):
        return
    run.observer.notice("Running the project's checks on the base.")
    tree = run.git.tree_of(target.tip()) if target else snapshot(run.git)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_tree(run, tree, run.guard)).work_tree if target else None
        runs = list(run_checks(run, checks, folder or ledger.root, run.guard))
    run.git.keep(tree)
    ledger.transact(lambda state: [BaseChecked(run=run.id, tree=tree, check=each) for each in runs], actor=ACTOR)
    if failed := next((each for each in last_runs(runs) if not each.passed), None):
        said = ledger.excerpt(failed.output_blob, 3000).strip()
        place = f"a fresh worktree of {target.branch}" if target else "the checkout"
        raise CharterError(
            f"The project's own check `{failed.command}` already fails on {place}.\n{said}".strip(),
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


def editable_installs(root: Path, commands: Iterable[str]) -> Iterator[str]:
    """What makes Python import from the checkout, wherever it runs."""
    if any(Path(each).is_relative_to(root) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        yield "PYTHONPATH"
    programs = [word for command in commands for word in re.findall(r"/[^\s'\";|&]+/bin/", command)]
    bins = [*os.environ.get("PATH", "").split(os.pathsep), *programs]
    folders = [
        each for name in bins if os.path.isabs(name) for each in Path(name).parent.glob("lib/python3*/*-packages")
    ]
    pattern = re.compile(re.escape(os.fsencode(root)) + rb"""(?:[/'"\r\n]|\Z)""")
    for folder in dict.fromkeys([*folders, Path(site.getusersitepackages())]):
        for file in (each for name in _EDITABLE for each in folder.glob(name)):
            if os.access(file, os.R_OK) and pattern.search(file.read_bytes()):
                yield str(file)


def warn_of_editable_install(run: Run, commands: Iterable[str]) -> None:
    if not run.ledger.config.worktree.setup and (cause := next(editable_installs(run.ledger.root, commands), None)):
        run.warn_once(
            f"An editable install ({cause}) makes Python import from {run.ledger.root}, so checks in a worktree may "
            "test that code instead of the agent's. Give each worktree its own environment with `setup` under "
            "[worktree] in charter.toml."
        )
