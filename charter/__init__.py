"""Charter's Python API. The command line, the MCP server and the board call these same functions.

`__init__.pyi` lists the names. Each loads on first use, so that a command pays only for what it needs.
"""

from types import FunctionType

import lazy_loader

from charter.version import __version__ as __version__

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    value = _load(name)
    if isinstance(value, FunctionType):
        from charter.ledger.arguments import checked

        value = globals()[name] = checked(value, name)
    return value
