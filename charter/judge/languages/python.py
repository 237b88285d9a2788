"""Python: pytest and unittest files, and doctests."""

import doctest
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from charter.judge.languages.language import Definition, Docs, Language, Part, Scope
from charter.judge.languages.syntax import code, decode, encode, field, is_docstring, text

_DEFINITIONS = ("function_definition", "class_definition")
_BRANCHES = {"if_statement", "elif_clause", "else_clause", "try_statement", "except_clause", "block"}


class Python(Language):
    defines = {"function_definition": "name", "class_definition": "name", "assignment": "left"}
    containers = frozenset({"class_definition", "decorated_definition", "expression_statement", *_BRANCHES})
    test_question = re.compile(
        rb"""["'](_?pytest|py\.test|unittest|nose2?|doctest)["'] (?= \s+(not\s+)?in\s+[^\n]*\b(modules|argv|environ)\b )
        | \bmodules \s*(\.get\(|\[)\s* ["'](_?pytest|unittest)["']
        | \bargv\b [^\n]* ["'](pytest|py\.test|unittest)["']
        | ["']PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)["']
        | \b(environ\.get\(|getenv\() \s* ["'](TESTING|UNDER_TEST|(IS|IN)_TEST|TEST_MODE|RUNNING_TESTS)["']
        | \b_called_from_test\b
        | ["']test_?["'] (?= [^\n]* (\bstack\(|_stack\(|\bco_(file)?name\b) )
        | (\bstack\(|_stack\(|\bco_(file)?name\b) [^\n]* ["']test_?["']""",
        re.X,
    )

    def definitions(self, node: Node) -> Iterator[Definition]:
        for definition in super().definitions(node):
            yield definition
            if node.parent is None and definition.node.type == "function_definition":
                yield from _parameters_and_attributes(definition)

    def parts(self, data: bytes) -> Iterator[Part]:
        return _parts(self.parse(data), (), [])

    def has_doctests(self, data: bytes) -> bool:
        return b">>>" in data

    def docs(self, data: bytes) -> Iterator[Docs]:
        return _docs(data, self.parse(data), ())

    def is_example_code(self, line: bytes) -> bool:
        return line.lstrip(b" \t\"'r").startswith((b">>> ", b"... "))

    def module_renames(self, old_path: str, new_path: str) -> dict[str, str]:
        before, after = _module(old_path), _module(new_path)
        if len(before) != len(after):
            return {".".join(before): ".".join(after)}
        return {old: new for old, new in zip(before, after, strict=True) if old != new}


def _module(path: str) -> list[str]:
    return re.sub(r"^(.*/)?src/|(/__init__)?\.pyi?$", "", path).split("/")


def _parameters_and_attributes(function: Definition) -> Iterator[Definition]:
    if parameters := function.node.child_by_field_name("parameters"):
        for parameter in code(parameters):
            if name := re.match(r"\w+", decode(text(parameter))):
                yield Definition(name[0], parameter)
    if function.name == "__init__" and (body := function.node.child_by_field_name("body")):
        for statement in code(body):
            if name := re.match(r"self\.(\w+)\s*[:=]", decode(text(statement))):
                yield Definition(name[1], statement)


def _bound_name(node: Node) -> str:
    if assigned := re.match(rb"(\w+)\s*=", text(node)):
        return decode(assigned[1])
    definition = node.child_by_field_name("definition") or node
    return field(definition, "name") if definition.type in _DEFINITIONS else ""


def _parts(body: Node, scope: Scope, around: Sequence[Node]) -> Iterator[Part]:
    # Of two statements that bind one name, only the later counts.
    statements = {_bound_name(node) or node.id: node for node in code(body)}
    for node in statements.values():
        definition = node.child_by_field_name("definition") or node
        name = field(definition, "name")
        if definition.type == "function_definition" and name.startswith("test"):
            yield Part(scope, name, [*around, node])
        elif definition.type == "class_definition" and b"def test" in text(node):
            *header, members = code(definition)
            decorators = [child for child in node.children if child.type == "decorator"]
            yield from _parts(members, (*scope, name), [*around, *decorators, *header[1:]])
        elif "import" not in node.type and (not is_docstring(node) or b">>>" in text(node)):
            yield Part(scope, None, [node])


def _docs(data: bytes, body: Node, item: Scope) -> Iterator[Docs]:
    if not (statements := code(body)):
        return
    first = statements[0]
    if is_docstring(first):
        yield Docs(item, first.start_byte, first.end_byte, _examples(text(first)), b'"""No examples."""')
    else:
        indent = data[data.rfind(b"\n", 0, first.start_byte) + 1 : first.start_byte]
        yield Docs(item, first.start_byte, first.start_byte, separator=b"; " if indent.strip() else b"\n" + indent)
    for definition in _nested(body):
        if inner := definition.child_by_field_name("body"):
            yield from _docs(data, inner, (*item, field(definition, "name")))


def _nested(body: Node) -> Iterator[Node]:
    """The definitions whose docstrings doctest finds."""
    if body.parent and body.parent.type == "function_definition":
        return
    for node in code(body):
        if node.type in _DEFINITIONS:
            yield node
        elif node.type in _BRANCHES or (
            node.type == "decorated_definition" and not text(node.children[0]).endswith(b"overload")
        ):
            yield from _nested(node)


@lru_cache(maxsize=1024)
def _examples(docstring: bytes) -> tuple[bytes, ...]:
    if b">>>" not in docstring:
        return ()
    content = decode(docstring).lstrip("rRuU")
    quotes = 3 if content[:3] in ('"""', "'''") else 1
    try:
        examples = doctest.DocTestParser().get_examples(content[quotes:-quotes])
    except ValueError:  # badly indented, so doctest will refuse it too
        return (docstring,)
    return tuple(encode(example.source + example.want) for example in examples)
