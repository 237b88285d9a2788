"""All that a program or a stored file can depend on, a line for each. A released line may never go."""

import ast
import asyncio
import inspect
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args, get_type_hints

import msgspec
from msgspec import inspect as types

import charter
from charter.events.catalog import EVENT_TYPES
from charter.events.packets import Cause, Phase
from charter.mcp.server import create_server
from charter.runners import base
from charter.web.app import create_app
from tools.reference import commands, config_tables

SNAPSHOT = "tests/compatibility/surface.txt"
FIRST_NAMES = {"AgentReport": "Claim"}  # a JSON object keeps its lines when the class behind it is renamed


def surface() -> set[str]:
    return {*_commands(), *_python(), *_stored(), *_words(), *_views_and_routes(), *_tools()}


def _commands() -> Iterator[str]:
    for _, name, command in commands():
        yield f"command {name}"
        for param in command.params:
            yield from (f"command {name} {flag}" for flag in (*param.opts, *param.secondary_opts) if flag[0] == "-")


def _python() -> Iterator[str]:
    structs: set[type] = set()
    public = {name: getattr(charter, name) for name in charter.__all__}
    public |= {f"runners.base.{n}": v for n, v in vars(base).items() if getattr(v, "__module__", "") == base.__name__}
    public |= {f"Snapshot.{name}": value for name, value in vars(charter.Snapshot).items() if name[0] != "_"}
    for name, value in public.items():
        yield f"python {name}"
        if inspect.isfunction(value):
            for index, each in enumerate(inspect.signature(value).parameters.values()):
                place = f" at {index}" if each.kind == each.POSITIONAL_OR_KEYWORD else ""
                required = " required" if each.default is each.empty else ""
                yield f"python {name}({each.name}){place}{required}"
        _collect(inspect.signature(value).return_annotation if inspect.isfunction(value) else value, structs)
    for kind in structs:
        yield from (
            f"json {FIRST_NAMES.get(kind.__name__, kind.__name__)}.{field}" for field in kind.__struct_encode_fields__
        )


def _collect(hint: Any, found: set[type]) -> None:
    if inspect.isclass(hint) and issubclass(hint, msgspec.Struct) and hint not in found:
        found.add(hint)
        for each in get_type_hints(hint).values():
            _collect(each, found)
    for each in get_args(hint):
        _collect(each, found)


def _stored() -> Iterator[str]:
    for tag, kind in EVENT_TYPES.items():
        yield from _fields(types.type_info(kind), f"event {tag}")
    for title, _, fields in config_tables():
        yield from (f"config {title} {field.name}".replace("  ", " ") for field in fields)


def _fields(kind: Any, path: str) -> Iterator[str]:
    """A default is part of the format, since a line leaves out a field that has it."""
    for each in getattr(kind, "types", None) or [getattr(kind, "item_type", kind)]:
        for field in getattr(each, "fields", ()):
            if field.name not in ("seq", "ts", "actor", "txn_end", "person", "clock_at"):
                is_plain = isinstance(field.default, str | int | float)
                yield f"{path} {field.name}" + (f" = {field.default!r}" if is_plain else "")
                yield from _fields(field.type, f"{path} {field.name}")


def _words() -> Iterator[str]:
    """The values that a program branches on."""
    yield from (f"phase {phase}" for phase in get_args(Phase))
    yield from (f"cause {cause}" for cause in get_args(Cause))
    yield from (f"error {code}" for code in error_codes())


def error_codes() -> set[str]:
    """Every `code="..."` argument and `code = "..."` assignment in the source, and one for each fault of a runner."""
    codes = {f"runner_{kind}" for kind in get_args(get_type_hints(base.Fault)["kind"])}
    for folder in ("charter", "charter/events", "charter/projections"):  # the last two may be links
        for path in (Path(charter.__file__).parents[1] / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                match node:
                    case ast.keyword(arg="code", value=value) | ast.Assign(targets=[ast.Name(id="code")], value=value):
                        codes.update(_texts(value))
    return codes


def _texts(node: ast.expr) -> list[str]:
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.IfExp(body=one, orelse=other):
            return _texts(one) + _texts(other)
    return []


def _views_and_routes() -> Iterator[str]:
    with TemporaryDirectory() as folder, charter.init(folder) as ledger:
        yield from (f"sql {view.name}.{column.name}" for view in charter.sql_schema(ledger) for column in view.columns)
        routes = create_app(ledger, "TOKEN", read_only=False)._app.routes
        yield from (f"route {route.path}" for route in routes)


def _tools() -> Iterator[str]:
    for tool in asyncio.run(create_server().list_tools()):
        yield from (f"mcp {tool.name} {name}".strip() for name in ("", *tool.input_schema["properties"]))
