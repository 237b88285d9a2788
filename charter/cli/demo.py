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

_CLAIMS_AND_CHECKS = "select attempt, claim.status as claimed, status, reason from requests order by attempt"


def demo(
    keep: Annotated[Path | None, Option(metavar="DIR", help="Work in this new folder, and leave it there.")] = None,
) -> None:
    """Watch Charter catch a shortcut, in a scratch repository. The agent is a script that first skips a hard test."""
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise BadInput(f"{keep} is not empty.", "Name a new folder.")
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(TemporaryDirectory(prefix="charter-demo-")))
        create_project(folder)
        _tell("Charter's real loop, in a scratch repository. The agent is a scripted stand-in: no model is called.")
        _charter(folder, "init", quiet=True)
        _charter(folder, "spec", "sync", quiet=True)
        _tell("\n1. Queue a packet, with its spec and the test that will judge it.")
        add = ["add", "Write slugify() in slugs.py", "--spec", "slugs", "--test", f"{PYTHON} -m unittest -q"]
        packet = _charter(folder, *add, quiet=True, show=True).strip()
        _tell(packet, None)
        _tell("\n2. Run it. The agent first skips a test, so the check exits 0. Charter sends that back.")
        _charter(folder, "agent", "next", "--exec", "--worktree")
        _tell("\n3. Read the record: the proof, what landed, both attempts, and the log's own check.")
        for command in (["work", "--all"], ["show", packet, "--diff"], ["sql", _CLAIMS_AND_CHECKS], ["verify"]):
            _charter(folder, *command)
            _tell("")
        if session.json:
            output.verbatim(_charter(folder, "show", packet, "--json", quiet=True))
    _tell(f"Try `charter replay {packet}` in {keep}." if keep else "Next: `charter init` in a project.")


def _tell(text: str, style: str | None = "bold") -> None:
    if session.json:
        output.note(text)
    else:
        output.say(output.paint(text, style))
        sys.stdout.flush()


def _charter(folder: Path, *args: str, quiet: bool = False, show: bool = False) -> str:
    """Run a command as a user would. A `quiet` one is not shown, and its output is returned."""
    if show or not quiet:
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
    if done.returncode:
        raise CharterError(f"The demo's `charter {args[0]}` exited {done.returncode}.", "See its message above.")
    return done.stdout or ""
