"""Serving the tools on stdin and stdout."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import cleandoc
from typing import Any

import msgspec
import psutil
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

import charter
from charter import CharterError
from charter.mcp.tools import Tools
from charter.presentation import suggestion
from charter.version import __version__

DEFAULT_ACTOR = "agent"

_FREE = "Call claim to take a packet, do what its prompt asks, then call report."
_IN_A_RUN = "Charter started you for one request. Do what its prompt asks, then call report."
_ALWAYS = 'Your "done" is only your word: Charter runs the checks. Queue other work with add. Only people approve.'


class _Server(MCPServer[Any]):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """The SDK drops an argument that it does not know, which could queue a packet without its test."""
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := sorted(arguments.keys() - known)):
                raise ToolError(f"{name} has no argument {unknown[0]!r}. {suggestion(unknown[0], known)}")
        return await super().call_tool(name, arguments, context)


def create_server(actor: str | None = None) -> MCPServer[Any]:
    """The server for the working directory's ledger. It starts without one too, and each tool then says so."""
    tools, inside = Tools(actor or os.environ.get("CHARTER_ACTOR") or DEFAULT_ACTOR), charter.in_a_run()
    instructions = f"Charter holds this project's work as packets. {_IN_A_RUN if inside else _FREE} {_ALWAYS}"
    server = _Server("charter", version=__version__, instructions=instructions, log_level="WARNING")
    reading: list[Callable[..., object]] = [tools.queue, tools.show, tools.read_spec, tools.sql]
    writing: list[Callable[..., object]] = [tools.add, tools.report]
    for tool in reading + writing + ([] if inside else [tools.claim]):
        hints = ToolAnnotations(read_only_hint=tool in reading, destructive_hint=False, open_world_hint=False)
        description = " ".join(cleandoc(tool.__doc__ or "").split())
        server.add_tool(_in_json(tool), description=description, annotations=hints, structured_output=False)
    return server


def _in_json(tool: Callable[..., object]) -> Callable[..., str]:
    """One compact text. Structured content beside it would make some clients show the model both."""

    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            return msgspec.json.encode(tool(**arguments)).decode()
        except CharterError as error:
            raise ToolError(f"{error.message} {error.hint} [{error.code}]") from None
        except OSError as error:
            raise ToolError(f"{error} [system]") from None

    return call


def serve(actor: str | None = None) -> None:
    _join_clients_run()
    create_server(actor).run("stdio")


def _join_clients_run() -> None:
    """Codex starts its servers outside its sandbox and without its variables, so they would not know of its run."""
    with suppress(psutil.Error):
        charter.join_run(psutil.Process(os.getppid()).environ())
