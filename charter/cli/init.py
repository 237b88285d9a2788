"""`charter init`, and what its detection asks and says."""

import os
import shlex
import sys
import textwrap
from typing import Annotated

import typer
from typer import Exit, Option

import charter
from charter.cli import output
from charter.cli.check import install_hooks
from charter.cli.session import session
from charter.presentation import AGENTS_NAME, CONFIG_NAME

MAX_NAMED_TESTS = 20
_STYLES = {"passed": "green", "failed": "red", "missing": "yellow"}


def run_detection(ledger: charter.Ledger, *, was_asked_for: bool) -> "charter.Detection | None":
    """Having nothing to detect is an error only to one who typed `--detect`."""
    from charter.cli.running import Lines

    may_ask = not session.json and sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
    observer = None if session.json else Lines(ledger)
    try:
        return charter.detect(ledger, observer=observer, leave_out=_ask_to_leave_out if may_ask else None)
    except charter.CharterError as error:
        if was_asked_for or error.code not in ("no_commit", "unknown_project"):
            raise
        if not session.json:
            output.say(output.clean(f"{error.message} {error.hint}"))
        return None


def _has_settings(ledger: charter.Ledger) -> bool:
    import tomllib

    path = ledger.root / CONFIG_NAME
    return path.exists() and bool(tomllib.loads(path.read_text(encoding="utf-8-sig")))


def _ask_to_leave_out(tests: list[str]) -> bool:
    output.note(f"These tests fail before any packet has run, and the others pass:\n{_listed(tests)}")
    return typer.confirm("Leave them out of the check?", default=True, err=True)


def show_detection(detection: "charter.Detection", *, has_runner: bool) -> None:
    found = f"Found {', '.join(detection.found)}. " if detection.found else ""
    output.say(f"\n{output.clean(found)}In a clean copy of commit {detection.base[:7]}:\n")
    output.table(["STEP", "RESULT", "TIME", "TESTS", "IN", "COMMAND"], map(_row, detection.trials), flexible=[5])
    for trial in detection.trials:
        if advice := _advice(trial):
            output.say(f"\n{output.clean(output.plain(advice))}")
    for note in detection.notes:
        output.say(f"\n{output.clean(note)}")
    output.say(f"\nAdded to {CONFIG_NAME}: {', '.join(detection.added) or 'nothing'}.")
    if detection.left_alone:
        output.say(f"Left as you had them: {', '.join(detection.left_alone)}.")
    if detection.gates_left_out:
        output.say(
            f"\nThe project's CI and hooks also run these, and no check does:\n{_listed(detection.gates_left_out)}\n"
        )
    if detection.ok:
        output.say("Next:\n")
        if detection.added:
            output.say(f'  git add {CONFIG_NAME} && git commit -m "Set up Charter"')
        output.say('  charter add "What to build"')
        output.say("  charter agent next --exec" + ("" if has_runner else " --runner claude"))
    elif detection.trials[0].type == "setup" and detection.trials[0].status != "passed":
        output.say(f"Mend `setup` in {CONFIG_NAME}. Then `charter init --detect` tries it again, and adds the checks.")
    else:
        output.say(f"No packet can pass yet. Mend the project and commit, or mend the check in {CONFIG_NAME}.")
        output.say("Then `charter init --detect` tries it again.")


def _row(trial: "charter.Trial") -> list[output.Cell]:
    result = (trial.status, _STYLES[trial.status])
    tests = f"{trial.test_count:,}" if trial.test_count else ""
    return [trial.type, result, f"{trial.duration_ms / 1000:.1f}s", tests, trial.cwd or "", trial.command]


def _advice(trial: "charter.Trial") -> str | None:
    name = "Setup" if trial.type == "setup" else f"`{trial.command}`"
    if trial.status == "passed":
        return f"The check leaves out these red tests:\n{_listed(trial.red_tests)}" if trial.red_tests else None
    if not trial.required and trial.status == "missing":
        return f"{name} needs a program that is not installed, so no packet is held to it."
    if not trial.required:
        return f"{name} fails already, so it is not required. No packet will fail by it."
    if trial.command_without_red_tests:
        offer = f"This command leaves them out, and passes:\n  {trial.command_without_red_tests}"
        return f"{name} has red tests:\n{_listed(trial.red_tests)}\n{offer}"
    if trial.red_tests:
        return f"{name} has red tests:\n{_listed(trial.red_tests)}"
    cure = "\nWith `required = false`, no packet would fail by it." if trial.type in ("lint", "typecheck") else ""
    return f"{name} failed:\n{textwrap.indent(trial.output, '  ')}{cure}"


def _listed(tests: list[str]) -> str:
    return textwrap.indent(output.some_lines(tests, MAX_NAMED_TESTS), "  ")


def init(
    agents: Annotated[
        bool, Option("--agents", help="Also add a block to AGENTS.md, and print how to register the MCP server.")
    ] = False,
    detect: Annotated[
        bool | None,
        Option(
            "--detect/--no-detect",
            help="Find the project's setup and checks, try them, and add them to charter.toml. "
            "The default, unless that file has settings.",
        ),
    ] = None,
    hook: Annotated[
        list[str] | None,
        Option(
            metavar="claude|codex|gemini",
            help="Have this client run `charter check` before its agent stops. By itself it makes no ledger.",
        ),
    ] = None,
) -> None:
    """Create the ledger, and write the project's setup and checks to charter.toml. Safe to repeat.

    Exit 1 if setup or a required check fails on the last commit.
    """
    hooks = {"hooks": install_hooks(hook)} if hook else {}
    if hooks and not agents and detect is None:
        if session.json:
            output.emit(hooks)
        return
    existed = charter.has_ledger()
    with charter.init(actor=session.actor) as ledger:
        ledger_id = charter.read(ledger, lambda now: now.ledger_id)
        existed |= ledger.position().seq > 1  # it was restored, or is a team's
        directory = charter.ledger_facts(ledger).directory
        changed = agents and charter.write_agents_block(ledger.root)
        if not session.json:
            output.say(f"{'The ledger is' if existed else 'Created a ledger'} in {output.clean(str(directory))}")
            sys.stdout.flush()
        detection = None
        if detect or (detect is None and not _has_settings(ledger)):
            detection = run_detection(ledger, was_asked_for=bool(detect))
    if session.json:
        extra = {"agents_file": ledger.root / AGENTS_NAME, "register": _registrations()} if agents else {}
        detected = {"detection": detection} if detection else {}
        output.emit({"ledger": ledger_id, "directory": directory, "created": not existed, **extra, **detected, **hooks})
    else:
        if detection:
            show_detection(detection, has_runner=bool(ledger.config.runner))
        elif not existed:
            output.say(f"Settings are in {CONFIG_NAME}. Next:\n")
            output.say('  charter add "What to build" --test "how to check it"')
            output.say("  charter agent next --exec --runner claude")
        if agents:
            _show_registrations(changed=changed)
    if detection and not detection.ok:
        raise Exit(1)


def _show_registrations(*, changed: bool) -> None:
    said = f"Wrote Charter's block in {AGENTS_NAME}." if changed else f"{AGENTS_NAME} has Charter's block."
    output.say(f"\n{said} To give Claude Code or Codex the MCP tools:\n")
    for line in _registrations().values():
        output.say(f"  {output.clean(line)}")


def _registrations() -> dict[str, str]:
    """With a full path, since a client may start without this virtual environment on its PATH."""
    script = sys.argv[0]
    program = [os.path.abspath(script)] if os.path.basename(script) == "charter" else [sys.executable, "-m", "charter"]
    server = shlex.join(["charter", "--", *program, "mcp"])
    # Claude Code's default scope is one repository, and each job's tree is a repository of its own.
    return {"claude": f"claude mcp add --scope user {server}", "codex": f"codex mcp add {server}"}
