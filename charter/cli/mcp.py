from charter.cli import output
from charter.cli.extras import require_extra
from charter.cli.session import session
from charter.presentation.vocabulary import GUIDE


def guide() -> None:
    """Print how an agent should use Charter."""
    return output.emit({"guide": GUIDE}) if session.json else output.verbatim(GUIDE)


def mcp() -> None:
    """Serve Charter's tools to an agent over MCP, on stdin and stdout.

    `charter init --agents` prints how to register this in Claude Code and in Codex.
    """
    require_extra("mcp", "mcp")
    from charter.mcp.server import serve

    serve(actor=session.actor)
