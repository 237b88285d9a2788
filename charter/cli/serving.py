"""The other doors: `board`, and for agents `guide` and `mcp`."""

import sys
from contextlib import suppress
from threading import Thread
from typing import Annotated

from typer import Option

from charter.cli import output
from charter.cli.session import require_extra, session
from charter.presentation import GUIDE


def board(
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="By default 8377, or a free one if that is taken. 0: any free one."),
    ] = None,
    read_only: Annotated[bool, Option("--read-only", help="Let nobody change anything from the board.")] = False,
    browser: Annotated[bool, Option("--open", help="Open the link in your browser.")] = False,
) -> None:
    """Serve the web board on loopback until Ctrl-C, and print its link. Whoever has the link acts as you."""
    require_extra("web", "starlette", "uvicorn")
    from charter.web.server import Board

    ledger = session.ledger()
    ledger.position()  # a damaged ledger is an error here, and a missing cache is rebuilt before the first page
    server = Board(ledger, port=port, read_only=read_only)
    if session.json:
        output.emit({"url": server.url, "read_only": server.read_only})
    else:
        output.say(server.url)
        output.note(f"The board is {'read-only' if server.read_only else 'open'} at that link. Ctrl-C stops it.")
    sys.stdout.flush()
    if browser:
        import webbrowser

        Thread(target=webbrowser.open, args=[server.url], daemon=True).start()  # some browsers return only on exit
    with suppress(KeyboardInterrupt):
        server.serve()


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
