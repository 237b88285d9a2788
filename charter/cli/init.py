import os
import shlex
import sys
from typing import Annotated

from typer import Option

import charter
from charter.cli import output
from charter.cli.session import session
from charter.presentation.vocabulary import AGENTS_NAME, CONFIG_NAME


def init(
    agents: Annotated[
        bool, Option("--agents", help="Also add a block to AGENTS.md, and print how to register the MCP server.")
    ] = False,
) -> None:
    """Create the ledger and a commented charter.toml. Safe to repeat."""
    existed = charter.has_ledger()
    with charter.init(actor=session.actor) as ledger:
        ledger_id = charter.read(ledger, lambda now: now.ledger_id)
        directory = charter.ledger_facts(ledger).directory
    changed = agents and charter.write_agents_block(ledger.root)
    if session.json:
        extra = {"agents_file": ledger.root / AGENTS_NAME, "register": _registrations()} if agents else {}
        output.emit({"ledger": ledger_id, "directory": directory, "created": not existed, **extra})
        return
    output.say(f"{'The ledger is' if existed else 'Created a ledger'} in {output.clean(str(directory))}")
    if not existed:
        output.say(f"Settings are in {CONFIG_NAME}. Next:\n")
        output.say('  charter add "What to build" --test "how to check it"')
        output.say("  charter agent next --exec --runner claude")
    if agents:
        said = f"Wrote Charter's block in {AGENTS_NAME}." if changed else f"{AGENTS_NAME} has Charter's block."
        output.say(f"\n{said} To give Claude Code or Codex the MCP tools:\n")
        for line in _registrations().values():
            output.say(f"  {output.clean(line)}")


def _registrations() -> dict[str, str]:
    """With a full path, since a client may start without this virtual environment on its PATH."""
    script = sys.argv[0]
    program = [os.path.abspath(script)] if os.path.basename(script) == "charter" else [sys.executable, "-m", "charter"]
    return {name: shlex.join([name, "mcp", "add", "charter", "--", *program, "mcp"]) for name in ("claude", "codex")}
