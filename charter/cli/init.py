import os
import shlex
import sys
from typing import Annotated

from typer import Exit, Option

import charter
from charter.cli import output
from charter.cli.detection import offer_detection, run_detection, show_detection
from charter.cli.session import session
from charter.presentation.vocabulary import AGENTS_NAME, CONFIG_NAME


def init(
    agents: Annotated[
        bool, Option("--agents", help="Also add a block to AGENTS.md, and print how to register the MCP server.")
    ] = False,
    detect: Annotated[
        bool, Option("--detect", help="Find the project's setup and checks, try them, and add them to charter.toml.")
    ] = False,
) -> None:
    """Create the ledger and a commented charter.toml. Safe to repeat.

    With --detect, exit 1 if setup or a required check fails on the last commit.
    """
    existed = charter.has_ledger()
    may_ask = not session.json and sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
    with charter.init(actor=session.actor) as ledger:
        ledger_id = charter.read(ledger, lambda now: now.ledger_id)
        directory = charter.ledger_facts(ledger).directory
        changed = agents and charter.write_agents_block(ledger.root)
        if not session.json:
            output.say(f"{'The ledger is' if existed else 'Created a ledger'} in {output.clean(str(directory))}")
            sys.stdout.flush()
        detection = None
        if detect:
            detection = run_detection(ledger, may_ask=may_ask)
        elif may_ask and not existed:
            detection = offer_detection(ledger)
    if session.json:
        extra = {"agents_file": ledger.root / AGENTS_NAME, "register": _registrations()} if agents else {}
        detected = {"detection": detection} if detection else {}
        output.emit({"ledger": ledger_id, "directory": directory, "created": not existed, **extra, **detected})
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
