"""Charter's Python API. The command line, the MCP server and the board call these same functions.

Names load on first use, so that a command pays only for what it needs.
"""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from charter.version import __version__ as __version__

if TYPE_CHECKING:
    from charter.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return list(_homes())
    path = os.path.join(os.path.dirname(__file__), name)
    is_module = os.path.exists(f"{path}.py") or os.path.isdir(path)  # `from charter import queries` asks here first
    if name.startswith("_") or is_module or name not in _homes():
        raise AttributeError(f"module 'charter' has no attribute {name!r}")
    module, attribute = _homes()[name]
    value = globals()[name] = getattr(import_module(module), attribute)
    return value


def __dir__() -> list[str]:
    return list(_homes())


@cache
def _homes() -> dict[str, tuple[str, str]]:
    import ast
    from pathlib import Path

    source = ast.parse(Path(__file__).with_name("api.py").read_bytes())
    imports = [node for node in source.body if isinstance(node, ast.ImportFrom)]
    return {name.asname or name.name: (node.module or "", name.name) for node in imports for name in node.names}
