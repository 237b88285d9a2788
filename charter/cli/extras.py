"""Saying which extra to install, when a command needs one."""

from importlib.util import find_spec

from charter import CharterError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise CharterError(
            f"This needs Charter's `{extra}` extra: {missing[0]} is not installed.",
            f"In Charter's source folder, run: pip install '.[{extra}]'",
            code="missing_extra",
        )
