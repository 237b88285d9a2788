"""The reference pages and the JSON Schemas, as text."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import inspect as types

import charter
from charter.cli.app import root
from charter.cli.commands import GROUPS, SUBCOMMANDS
from charter.events.catalog import EVENT_TYPES
from charter.ledger.config import Config

GENERATED = "Generated from the code by `make docs`."

_CLI_INTRODUCTION = """\
## Everywhere

| | |
| --- | --- |
| `--json` | Prints one object, or an array for a list, and nothing else on stdout. An error is `{"error": {"code", \
"message", "hint"}}`. Progress and agents' output go to stderr. |
| `--actor NAME` | Who acts: `human` by default, and inside a run the agent. A person's commands also record the git \
e-mail, user and host, all self-declared. |
| Ids | Any unique start of an id, with or without `wp-` or `rq-`. An imported packet also goes by its old id. |
| Values such as `P0` or `done` | Any letter case. |
| `CHARTER_ACTOR` | The default for `--actor`. |
| `CHARTER_DIR` | The ledger's folder, in place of the checkout's. |
| `CHARTER_REMOTE` | A [team ledger](../team.md) to join first. |
| `CHARTER_DEBUG=1` | Shows a traceback for a fault in Charter. |
| `NO_COLOR` | No colour. There is none in a pipe either. |

| Exit status | Meaning |
| --- | --- |
| 0 | Success |
| 1 | The work failed or was blocked, or the request was refused |
| 2 | Bad usage or input. Nothing was written. |
| 3 | `next` found nothing ready |
| 4 | The ledger is damaged |
| 130 | Interrupted |"""

_CHECK_KEYS = {
    "fix": "A command that mends what the check finds, such as a formatter. Its edits join the work.",
    "exclusive": "Never run it beside another exclusive check on one machine.",
    "report": "A path or glob of the JUnit XML that it writes.",
    "type": "What kind of check it is.",
    "command": "A shell command. Exit status 0 passes.",
    "required": "A check that is not required is recorded, but may fail.",
    "cwd": "The folder to run in, below the top of the checkout.",
    "paths": "It runs only if the packet changed a file that one of these gitignore-style patterns matches.",
    "retries": "How often to try again. A pass after a failure is marked flaky.",
    "criterion": "The success criterion that it proves.",
    "timeout_minutes": "By default, the packet's own limit.",
}


def commands() -> Iterator[tuple[str, str, Any]]:
    """Each command's group, name and Typer object."""
    app = root()
    for title, entries in GROUPS.items():
        for name in entries:
            command = app.get_command(None, name)
            for inner in SUBCOMMANDS.get(name, ()):
                yield title, f"{name} {inner}", command.get_command(None, inner)
            if name not in SUBCOMMANDS:
                yield title, name, command


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def cli_page() -> str:
    parts, group = ["# Commands", GENERATED, _CLI_INTRODUCTION], ""
    for title, name, command in commands():
        if title != group:
            parts.append(f"## {title}")
        group, rows = title, []
        for param in command.params:
            if param.name not in ("json", "actor") and not getattr(param, "hidden", False):
                flags = [each for each in (*param.opts, *param.secondary_opts) if each.startswith("-")]
                value = "" if getattr(param, "is_flag", False) else param.metavar or param.name.upper()
                rows.append(_row(f"`{' '.join(filter(None, [', '.join(flags), value]))}`", param.help or ""))
        parts += [f"### {name}", inspect.cleandoc(command.help), f"```sh\n{command.epilog.split(': ', 1)[1]}\n```"]
        if rows:
            parts.append("\n".join([_row("Argument", "Meaning"), _row("---", "---"), *rows]))
    return "\n\n".join(parts) + "\n"


def _spelled(kind: Any) -> str:
    match kind:
        case types.Metadata():
            return _spelled(kind.type)
        case types.UnionType():
            return " or ".join(dict.fromkeys(_spelled(each) for each in kind.types if each != types.NoneType()))
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in kind.values)
        case types.VarTupleType():
            return "list"
    names = {types.StrType: "text", types.BoolType: "true or false", types.DictType: "table"}
    return names.get(type(kind), "number")


def config_tables(kind: Any = None, title: str = "") -> Iterator[tuple[str, Any, list[Any]]]:
    """Each table's header, type and plain keys."""
    kind, plain, nested = kind or types.type_info(Config), [], []
    for field in kind.fields:
        inner = field.type.type if isinstance(field.type, types.Metadata) else field.type
        value = getattr(inner, "value_type", None) or getattr(inner, "item_type", None) or inner
        if isinstance(value, types.StructType):
            shape = {types.DictType: "[{}.NAME]", types.VarTupleType: "[[{}]]"}.get(type(inner), "[{}]")
            nested += config_tables(value, shape.format(field.name))
        else:
            plain.append(field)
    yield title, kind.cls, plain
    yield from nested


def field_docstrings(kind: type) -> dict[str, str]:
    """Python keeps no field's docstring, so these come from the source."""
    [definition] = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(text.value)
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def config_page() -> str:
    parts = ["# charter.toml", GENERATED + " Every key is optional unless it says so, and an unknown key is an error."]
    for title, kind, fields in config_tables():
        rows = [_row("Key", "Value", "Default", "Meaning"), _row(*["---"] * 4)]
        for field in fields:
            meaning = field_docstrings(kind).get(field.name)
            is_unset = field.default in (None, (), msgspec.NODEFAULT)
            default = "required" if field.required else "" if is_unset else f"`{json.dumps(field.default)}`"
            rows.append(_row(f"`{field.name}`", _spelled(field.type), default, meaning or _CHECK_KEYS[field.name]))
        parts += [f"## `{title}`", kind.__doc__] if title else []
        parts.append("\n".join(rows))
    return "\n\n".join(parts) + "\n"


def _first_paragraph(value: object) -> str:
    return " ".join((vars(value).get("__doc__") or value.__doc__ or "").split("\n\n")[0].split())


def call_signature(function: Any) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def python_page() -> str:
    parts = [
        "# Python API",
        GENERATED + " The command line, the MCP server and the board call these same functions. Results are msgspec "
        "structs with the fields of the `--json` output, and every failure is a `charter.CharterError` with a `code`, "
        "a `message` and a `hint`. A wrong argument is a `charter.BadInput`. "
        "Only these names, and `charter.runners.base`, are public.",
        "```python\nimport charter\n\nwith charter.open() as ledger:\n"
        '    packet = charter.add(ledger, "Write hello.txt", test_command="grep -q hello hello.txt")\n'
        '    charter.run(ledger, packet, agent_command="echo hello > hello.txt")\n'
        "    assert charter.get_packet(ledger, packet).verified\n"
        "    charter.land(ledger, yes=True)\n```",
    ]
    public = {name: getattr(charter, name) for name in sorted(charter.__all__)}
    functions, classes = ([_row(first, "Meaning"), _row("---", "---")] for first in ("Function", "Class"))
    for name, value in public.items():
        if inspect.isclass(value):
            fields = ", ".join(f"`{each}`" for each in getattr(value, "__struct_fields__", ()))
            classes.append(_row(f"`{name}`", f"{_first_paragraph(value)} {fields}".strip()))
        else:
            functions.append(_row(f"`{name}{call_signature(value)}`", _first_paragraph(value)))
    parts += ["## Functions", "\n".join(functions), "## Classes", "\n".join(classes), "## Snapshot", _snapshot_table()]
    return "\n\n".join(parts) + "\n"


def _snapshot_table() -> str:
    rows = [_row("Member", "Meaning"), _row("---", "---")]
    for name, member in vars(charter.Snapshot).items():
        if not name.startswith("_"):
            call = call_signature(member).replace("self, ", "") if inspect.isfunction(member) else ""
            rows.append(_row(f"`{name}{call}`", member.__doc__ or ""))
    return "\n".join(rows)


def event_schema(kind: type) -> str:
    schema = msgspec.json.schema(kind)
    own = schema["$defs"].pop(kind.__name__)
    own["properties"]["hash"] = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
    own["required"] += ["seq", "ts", "actor", "txn_end", "hash"]
    return (
        json.dumps(
            {"$schema": "https://json-schema.org/draft/2020-12/schema", **own, "$defs": schema["$defs"]}, indent=1
        )
        + "\n"
    )


def events_page() -> str:
    rows = [_row("Type", "Meaning"), _row("---", "---")]
    rows += [_row(f"[`{tag}`](schemas/{tag}.json)", _first_paragraph(kind)) for tag, kind in EVENT_TYPES.items()]
    return f"# Event types\n\n{GENERATED} Each links to the JSON Schema of its lines.\n\n" + "\n".join(rows) + "\n"


def generated_files() -> dict[str, str]:
    return {
        "docs/reference/commands.md": cli_page(),
        "docs/reference/config.md": config_page(),
        "docs/reference/python.md": python_page(),
        "spec/events.md": events_page(),
        **{f"spec/schemas/{tag}.json": event_schema(kind) for tag, kind in EVENT_TYPES.items()},
    }
