"""`charter demo`."""

import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from charter import BadInput, CharterError
from charter.cli import output
from charter.cli.session import session
from charter.demo.project import PYTHON, create_project, demo_environment

_CLAIMS_AND_CHECKS = "select agent, claim.status as claimed, status, reason from requests order by created_at"


def demo(
    keep: Annotated[Path | None, Option(metavar="DIR", help="Work in this new folder, and leave it there.")] = None,
) -> None:
    """Watch Charter catch a shortcut and a misreading, in a scratch repository. A script plays the agents."""
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise BadInput(f"{keep} is not empty.", "Name a new folder.")
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(TemporaryDirectory(prefix="charter-demo-")))
        create_project(folder)
        _tell("Charter's real loop, in a scratch repository. The agent is a scripted stand-in: no model is called.")
        _charter(folder, "init", "--no-detect", quiet=True)
        _charter(folder, "spec", "sync", quiet=True)
        _tell("\n1. Queue a packet, with its spec and the test that will judge it.")
        test = ["--test", f"{PYTHON} -m unittest -q"]
        packet = _add(folder, "Write slugify() in slugs.py", "--spec", "slugs", *test)
        _tell("\n2. Run it. The agent first skips a test, so the check exits 0. Charter sends that back.")
        _charter(folder, "agent", "--exec")
        _tell("\n3. Ask for a second opinion. Another agent solves the packet by itself, and its test objects.")
        disputed = _add(folder, "Add shorten(slug, limit)", "--second-opinion", *test)
        _charter(folder, "agent", "--exec", status=1)
        _charter(folder, "show", disputed)
        _tell("\n4. Take the second agent's work, bring both packets to your branch, and read the record.")
        steps = (
            ["approve", disputed, "--second"],
            ["land", "--yes"],
            ["work", "--all"],
            ["sql", _CLAIMS_AND_CHECKS],
            ["verify"],
        )
        for command in steps:
            _charter(folder, *command)
            _tell("")
        if session.json:
            output.verbatim(_charter(folder, "show", packet, "--json", quiet=True))
    _tell(f"Try `charter replay {packet}` in {keep}." if keep else "Next: `charter check` in a project.")


def _add(folder: Path, *args: str) -> str:
    _tell("$ charter " + shlex.join(["add", *args]), "cyan")
    _tell(packet := _charter(folder, "add", *args, quiet=True).strip(), None)
    return packet


def _tell(text: str, style: str | None = "bold") -> None:
    if session.json:
        output.note(text)
    else:
        output.say(output.paint(text, style))
        sys.stdout.flush()


def _charter(folder: Path, *args: str, quiet: bool = False, status: int = 0) -> str:
    """Run a command as a user would. A `quiet` one is not shown, and its output is returned."""
    if not quiet:
        _tell("$ charter " + shlex.join(args), "cyan")
    screen = sys.stderr if session.json else sys.stdout
    done = subprocess.run(
        [sys.executable, "-m", "charter", *args],
        cwd=folder,
        env=demo_environment(),
        stdout=subprocess.PIPE if quiet else screen,
        stderr=None if quiet else screen,
        text=True,
        check=False,
    )
    if done.returncode != status:
        raise CharterError(f"The demo's `charter {args[0]}` exited {done.returncode}.", "See its message above.")
    return done.stdout or ""
