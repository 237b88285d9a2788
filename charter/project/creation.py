"""Starting a ledger, or joining the run that started this process."""

import os
from collections.abc import Mapping
from pathlib import Path

from charter.events import disk
from charter.events.envelope import NEWEST_FORMAT
from charter.events.ledger import LedgerCreated
from charter.harness.commands.reporting import in_a_run
from charter.ledger.copies import restore_safety_copy
from charter.ledger.core import Ledger
from charter.location import CONFIG_NAME, LINK_NAME, Location, locate
from charter.process.sandbox import REQUEST_VARIABLES

CONFIG_TEMPLATE = """\
# Charter's settings for this project. Commit this file.

# What `charter agent --exec` runs: claude, codex, gemini, letta, opencode, or one of your own below.
# runner = "claude"

# Where the spec documents are.
# spec_folders = ["spec"]

# Checks for every packet, beside its own. With no required check, finished work is "unverified".
# [[checks]]
# type = "test"        # test, typecheck, lint, build, runtime, security or performance
# command = "pytest -q"

# A runner of your own: any command that takes the prompt on stdin.
# [runners.mine]
# command = "my-agent --headless"

# A role, with a model for each size of packet. dev, qa and architect exist by default.
# [agents.dev]
# skills = [".claude/skills"]
# models = { simple = "haiku", medium = "sonnet", complex = "opus" }

# How each packet's own worktree is made ready.
# [worktree]
# setup = "python3 -m venv .venv && .venv/bin/pip install -e ."
"""


def init(path: Path | str | None = None, *, actor: str | None = None) -> Ledger:
    """Create the ledger and a commented charter.toml where they are missing, and open the ledger.

    In a new clone at the path of an old one, the old ledger is restored from its safety copy.
    """
    location = locate(path)
    notice = None if location.has_ledger or os.environ.get("CHARTER_REMOTE") else restore_safety_copy(location)
    disk.make_directory(location.directory / "events")
    ledger = Ledger(location, actor)
    created = LedgerCreated(ledger="lg-" + os.urandom(8).hex(), format=NEWEST_FORMAT)
    ledger.transact(lambda state: [] if state.position.seq else [created])
    if not os.path.lexists(location.root / CONFIG_NAME):
        (location.root / CONFIG_NAME).write_text(CONFIG_TEMPLATE, encoding="utf-8")
    link_ledger(location)
    if notice:
        ledger.warn(notice)
    return ledger


def link_ledger(location: Location) -> bool:
    """Give the checkout its git-excluded `.charter` link, which `git clean -x` removes. Says whether it was missing."""
    if location.git_common_dir is None:
        return False
    exclude = location.git_common_dir / "info" / "exclude"
    rule = f"/{LINK_NAME}".encode()
    if not exclude.exists() or rule not in exclude.read_bytes().splitlines():
        exclude.parent.mkdir(exist_ok=True)
        with exclude.open("ab") as file:
            file.write(b"\n%b\n" % rule)
    link = location.root / LINK_NAME
    if link.exists() or location.directory != location.git_common_dir / "charter":
        return False
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(location.directory, location.root))
    return True


def join_run(environment: Mapping[str, str]) -> None:
    """Act for the same request as the agent that has this environment, unless this process has another ledger."""
    run_ledger = environment.get("CHARTER_RUN_LEDGER")
    if not run_ledger or in_a_run():
        return
    location = locate()
    if run_ledger == str(location.directory) or not location.has_ledger:
        os.environ.update({name: environment[name] for name in REQUEST_VARIABLES if name in environment})
        os.environ["CHARTER_DIR"] = run_ledger
