"""Charter's Python API. The command line, the MCP server and the board call these same functions.

Names load on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from charter.version import __version__ as __version__

if TYPE_CHECKING:
    from charter.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    return getattr(import_module("charter.api"), name)
