"""The reference pages and the JSON Schemas, as text."""

import ast
import inspect
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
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

- `--json` prints one object, or an array for a list, and nothing else on stdout. An error is
  `{"error": {"code", "message", "hint"}}`. Progress and agents' output go to stderr.
- `--actor NAME` or `CHARTER_ACTOR` says who acts: `human` by default, and inside a run the agent.
- An id may be any unique start of one, with or without `wp-` or `rq-`. Values such as `P0` take any letter case.
- A moment is an event's number, an age such as `90m` or `3d`, or an ISO time. A date means the start of that day, and
  a time with no zone is local.
- `CHARTER_DIR` names the ledger's folder, and `CHARTER_REMOTE` a [team ledger](../team.md) to join first.
- `CHARTER_DEBUG=1` shows a traceback for a fault in Charter, and `NO_COLOR` turns colour off.
- For tab completion, add `eval "$(charter --completion bash)"` to your shell's start-up file. For `zsh`, put it after
  `compinit`. For fish, use `charter --completion fish | source`.

| Exit status | Meaning |
| --- | --- |
| 0 | Success |
| 1 | The work failed or was blocked, or the request was refused |
| 2 | Bad usage or input. Nothing was written. |
| 3 | `next` found nothing ready |
| 4 | The ledger is damaged |
| 130 | Interrupted |"""

_PYTHON_INTRODUCTION = """\
```python
import charter

with charter.open() as ledger:
    packet = charter.add(ledger, "Write hello.txt", test_command="grep -q hello hello.txt")
    charter.run(ledger, packet, agent_command="echo hello > hello.txt")
    assert charter.get_packet(ledger, packet).verified
    charter.land(ledger, yes=True)
```

Results are msgspec structs with the fields of the `--json` output. Every failure is a `CharterError` with a `code`, a
`message` and a `hint`. Only these names, and `charter.runners.base`, are public."""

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


def _listed(entries: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- {term}: {meaning}" if meaning else f"- {term}" for term, meaning in entries)


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _page(title: str, parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, [f"# {title}", GENERATED, *parts])) + "\n"


def _arguments(command: Any) -> Iterator[tuple[str, str]]:
    """How each argument is written, and what it means."""
    for param in command.params:
        if param.name not in ("json", "actor") and not getattr(param, "hidden", False):
            flags = ", ".join(each for each in (*param.opts, *param.secondary_opts) if each.startswith("-"))
            value = "" if getattr(param, "is_flag", False) else param.metavar or param.name.upper()
            yield f"{flags} {value}".strip(), param.help or ""


def cli_page() -> str:
    """An option that several commands share is explained under the first of them, and `add` counts as the first."""
    everything = list(commands())
    homes: dict[tuple[str, str], str] = {}
    for _, name, command in sorted(everything, key=lambda each: each[1] != "add"):
        for argument in _arguments(command):
            homes.setdefault(argument, name)

    parts, group = [_CLI_INTRODUCTION], ""
    for title, name, command in everything:
        if title != group:
            parts.append(f"## {title}")
        group, own, shared = title, [], defaultdict(list)
        for spelling, meaning in _arguments(command):
            home = homes[spelling, meaning]
            if home == name:
                own.append((f"`{spelling}`", meaning))
            elif spelling.startswith("-"):
                shared[home].append(spelling.split()[0].rstrip(","))
            else:
                own.append((f"`{spelling}`", ""))
        own += [(f"As for [{home}](#{home.replace(' ', '-')})", _names(flags)) for home, flags in shared.items()]
        example = command.epilog.split(": ", 1)[1]
        shown = "" if example == f"charter {name}" else f"`{example}`"
        parts += [f"### {name}", shown, inspect.cleandoc(command.help), _listed(own)]
    return _page("Commands", parts)


def _spelled(kind: Any) -> str:
    match kind:
        case types.Metadata():
            return _spelled(kind.type)
        case types.UnionType():
            return " or ".join(dict.fromkeys(_spelled(each) for each in kind.types if each != types.NoneType()))
        case types.LiteralType():
            return _names(map(str, kind.values))
        case types.VarTupleType():
            return "list"
    names = {types.StrType: "text", types.BoolType: "boolean", types.DictType: "table"}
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
    parts = ["Every key is optional unless it says so, and an unknown key is an error."]
    for title, kind, fields in config_tables():
        keys = []
        for field in fields:
            meaning = field_docstrings(kind).get(field.name) or _CHECK_KEYS[field.name]
            is_unset = field.default in (None, (), msgspec.NODEFAULT)
            default = "; required" if field.required else "" if is_unset else f"; default `{json.dumps(field.default)}`"
            keys.append((f"`{field.name}` ({_spelled(field.type)}{default})", meaning))
        parts += [f"## `{title}`", kind.__doc__] if title else []
        parts.append(_listed(keys))
    return _page("charter.toml", parts)


def _first_paragraph(value: object) -> str:
    return " ".join((vars(value).get("__doc__") or value.__doc__ or "").split("\n\n")[0].split())


def call_signature(function: Any) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    for empty in (charter.EventFilter(), charter.PacketFilter()):
        text = text.replace(repr(empty), f"{type(empty).__name__}()")
    return text


def _fields(kind: type) -> str:
    """A class names only the fields that its public parent lacks."""
    fields = getattr(kind, "__struct_fields__", ())
    for parent in kind.__mro__[1:]:
        if fields and getattr(charter, parent.__name__, None) is parent:
            more = [each for each in fields if each not in getattr(parent, "__struct_fields__", ())]
            return f"The fields of `{parent.__name__}`" + (f", and {_names(more)}" if more else "")
    return _names(fields)


def python_page() -> str:
    functions, classes = [], []
    for name in sorted(charter.__all__):
        value = getattr(charter, name)
        if inspect.isclass(value):
            classes.append((f"`{name}`", f"{_first_paragraph(value)} {_fields(value)}".strip()))
        else:
            functions.append((f"`{name}{call_signature(value)}`", _first_paragraph(value)))
    members = [
        (f"`{name}{call_signature(member) if inspect.isfunction(member) else ''}`", member.__doc__ or "")
        for name, member in vars(charter.Snapshot).items()
        if not name.startswith("_")
    ]
    sections = ["## Functions", _listed(functions), "## Classes", _listed(classes), "## Snapshot", _listed(members)]
    return _page("Python API", [_PYTHON_INTRODUCTION, *sections])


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
    events = ((f"[`{tag}`](schemas/{tag}.json)", _first_paragraph(kind)) for tag, kind in EVENT_TYPES.items())
    return _page("Event types", ["Each type links to the JSON Schema of its lines.", _listed(events)])


def generated_files() -> dict[str, str]:
    return {
        "docs/reference/commands.md": cli_page(),
        "docs/reference/config.md": config_page(),
        "docs/reference/python.md": python_page(),
        "spec/events.md": events_page(),
        **{f"spec/schemas/{tag}.json": event_schema(kind) for tag, kind in EVENT_TYPES.items()},
    }
