"""`charter check`."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

from typer import Argument, Exit, Option

import charter
from charter.cli import options as o
from charter.cli import output
from charter.cli.session import session
from charter.presentation import choose

FORMATS = ("text", "json", "markdown", "github")
_STYLES = {"pass": "green", "fix": "red", "hold": "yellow"}


def check(
    revision: Annotated[
        str | None, Argument(metavar="[REV]", help="A commit. By default the checkout, with uncommitted and new files.")
    ] = None,
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Compare with this. By default the default branch, or on it, its upstream or HEAD."),
    ] = None,
    test: o.Test = None,
    check: o.Checks = None,
    may_change: o.MayChange = None,
    prove: o.Prove = None,
    accept: Annotated[bool, Option("--accept", help="A person accepts all that would be held.")] = False,
    format: Annotated[
        str, Option("--format", metavar="|".join(FORMATS), help="github prints annotations, and writes the summary.")
    ] = "text",
    hook: Annotated[bool, Option("--hook", help="Answer a coding client's hook message, which is on stdin.")] = False,
) -> None:
    """Judge a change: do the checks pass in a clean tree, do the old tests, and does a test notice it?

    It needs no ledger and no settings, and writes nothing into the repository. Exit 1 unless the outcome is pass.
    """
    format = "json" if session.json else choose(format, FORMATS, "--format")
    session.json = format == "json"
    fields = o.PacketOptions(test=test, check=check).fields()
    checks = [charter.Check(command=fields["test_command"])] if fields.get("test_command") else []
    asked: dict[str, Any] = {
        "base": base,
        "checks": checks + [charter.Check(**each) for each in fields.get("verification_spec", ())],
        "may_change": may_change or (),
        "prove": prove and choose(prove, ("record", "ask", "require", "off"), "--prove"),
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a client or a CI job also ends the checks
    if hook:
        if revision or accept or sys.stdin.isatty():
            raise charter.BadInput("--hook is for a coding client, and takes no REV or --accept.", code="usage")
        output.emit(charter.answer_hook(sys.stdin.buffer.read(), **asked))
        return

    with _progress() as progress:
        checked = charter.check(None, revision, accept=accept, actor=session.actor, progress=progress, **asked)
    if format == "json":
        output.emit(checked)
    elif format == "markdown":
        output.say(charter.check_as_markdown(checked))
    elif format == "github":
        _tell_github(checked)
    else:
        word, text = checked.outcome.upper(), output.clean(charter.check_as_text(checked))
        output.say(output.paint(word, _STYLES[checked.outcome]) + text.removeprefix(word))
    if checked.outcome != "pass":
        raise Exit(1)


def _tell_github(checked: "charter.Checked") -> None:
    token = os.urandom(16).hex()  # a test's output must not be read as workflow commands
    output.say(f"::stop-commands::{token}\n{output.clean(charter.check_as_text(checked))}\n::{token}::")
    if checked.findings:
        output.say(charter.check_as_annotations(checked))
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "a", encoding="utf-8") as file:
            file.write(charter.check_as_markdown(checked) + "\n")


@contextmanager
def _progress() -> Iterator[Callable[[str], object]]:
    """On a terminal, one line with the step and the time so far. Elsewhere each command is named once."""
    if not sys.stderr.isatty():
        yield str if session.json else cache(lambda text: output.note(f"Running {output.one_line(text)}"))
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
        task = shown.add_task("reading the change", total=None)
        yield lambda text: shown.update(task, description=output.clip(output.one_line(text), 65))


def install_hooks(clients: list[str]) -> list["charter.InstalledHook"]:
    """For `charter init --hook`."""
    chosen: list[Any] = [choose(client, ("claude", "codex", "gemini"), "--hook") for client in clients]
    installed = list(map(charter.install_hook, dict.fromkeys(chosen)))
    for each in () if session.json else installed:
        said = "Added the stop hook to" if each.changed else "The stop hook is already in"
        output.say(output.clean(f"{said} {os.path.relpath(each.file)}:\n  {each.command}\n{each.next_step}"))
    return installed
