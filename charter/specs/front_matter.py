"""The YAML between two `---` lines at the top of a document."""

import re
from typing import Any

from charter.specs.documents import Unreadable

MAX_FRONT_MATTER_CHARS = 64 << 10

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_FIRST_FIELD = re.compile(r"\s*[\w-]+[ \t]*:")
_SINGLE_VALUES = ("id", "title", "kind", "status", "draft")


def read_front_matter(text: str) -> tuple[dict[str, str | list[str]], int]:
    """The fields that are a value or a list of values, by lower-case name, and where the Markdown starts."""
    if not (opening := _OPENING.match(text)):
        return {}, 0
    if not (closing := _CLOSING.search(text, opening.end())):
        if _FIRST_FIELD.match(text, opening.end()):
            raise _broken("has no closing `---` line")
        return {}, 0  # only a horizontal rule
    source = text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER_CHARS:
        raise _broken(f"is over the limit of {MAX_FRONT_MATTER_CHARS >> 10} KB")
    return _fields(source, first_line=opening[0].count("\n") + 1), closing.end()


def _fields(source: str, first_line: int) -> dict[str, str | list[str]]:
    import yaml

    try:
        # Nodes, not objects: nothing is run, no alias is expanded, and every value is the text that was typed.
        top = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise _broken(f"is not valid YAML at line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise _broken(f"is not valid YAML: {str(error).splitlines()[0]}") from None
    if top is None:
        return {}
    if not isinstance(top, yaml.MappingNode):
        raise _broken("is not a list of `name: value` lines")
    fields: dict[str, str | list[str]] = {}
    room = MAX_FRONT_MATTER_CHARS  # aliases could otherwise repeat a long value without end
    for key, node in top.value:
        name = _scalar(key).lower()
        if name in _SINGLE_VALUES and (name in fields or node.id != "scalar"):
            raise _broken(f"must give `{name}` one value (line {first_line + key.start_mark.line})")
        if name and node.id != "mapping":
            values = [_scalar(item) for item in node.value] if node.id == "sequence" else [_scalar(node)]
            if (room := room - sum(map(len, values)) - len(values)) < 0:
                raise _broken(f"is over the limit of {MAX_FRONT_MATTER_CHARS >> 10} KB")
            fields[name] = list(filter(None, values)) if node.id == "sequence" else values[0]
    return fields


def _scalar(node: Any) -> str:
    if node.id != "scalar" or node.tag.endswith(":null"):
        return ""
    # A quoted "\ud83d\ude00" comes as two surrogates, which UTF-8 cannot hold.
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _broken(problem: str) -> Unreadable:
    return Unreadable("front_matter", f"its front matter {problem}")
