"""Python: pytest and unittest files, and doctests."""

import doctest
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from tree_sitter import Node

from charter.judge.languages.language import Definition, Docs, Function, Import, Language, Scope, TestCode
from charter.judge.languages.syntax import (
    Replacement,
    code,
    decode,
    enclosing,
    encode,
    field,
    find,
    insertion,
    is_docstring,
    text,
    walk,
)

_DEFINITIONS = ("function_definition", "class_definition")
_BRANCHES = {"if_statement", "elif_clause", "else_clause", "try_statement", "except_clause", "block"}

_UNRELATED = ('b""', "...")
# Python itself checks what these return. Other special methods, such as `__getattr__`, stay as they are.
_SPECIAL_RESULTS = {
    "init post_init setitem delitem": ("None", "None"),
    "str repr format fspath": ('""', '"unrelated"'),
    "len hash int index": ("0", "113"),
    "float": ("0.0", "113.0"),
    "bool eq ne lt le gt ge contains": ("False", "True"),
    "iter reversed": ("iter(())", "iter([...])"),
    "exit aexit": ("False", "False"),
}
_PLAIN_SPECIAL = re.compile(r"call|a?enter|neg|pos|abs|invert|round|[ri]?(add|sub|mul|\w+div|mod|pow|matmul|and|x?or)")


class Python(Language):
    defines = {"function_definition": "name", "class_definition": "name", "assignment": "left"}
    containers = frozenset({"class_definition", "decorated_definition", "expression_statement", *_BRANCHES})
    function_types = frozenset({"function_definition", "lambda"})
    calls_back = re.compile(r"\b(map|filter|sorted|sort|reduce|min|max)$")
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

    def runs_on_load(self, node: Node) -> bool:
        is_main = node.type == "if_statement" and re.fullmatch(r"__name__ *== *.__main__.", field(node, "condition"))
        return not is_main and super().runs_on_load(node)

    def run_on_load(self, data: bytes) -> Iterator[Node]:
        for node in super().run_on_load(data):
            yield node
            if node.type == "function_definition" and (parameters := node.child_by_field_name("parameters")):
                yield from walk(parameters, self.runs_on_load)

    def imports(self, data: bytes) -> Iterator[Import]:
        for _, keyword in find(self.parse(data), re.compile(rb"\bimport\b"), data):
            if keyword.type != "import" or not (statement := keyword.parent):
                continue
            module = field(statement, "module_name") or "__future__"
            if statement.children[-1].type == "wildcard_import":
                yield Import("*", module, "*", f"from {module} import *", statement)
            for each in statement.children_by_field_name("name"):
                written = decode(text(each))
                name, imported = field(each, "alias") or written, field(each, "name") or written
                if statement.type == "import_statement":
                    yield Import(name, imported, "", f"import {written}", statement)
                else:
                    yield Import(name, module, imported, f"from {module} import {written}", statement)

    def blank_test(self, part: TestCode) -> str:
        return f"def {part.name}(*_): pass"

    def is_public(self, name: str, node: Node) -> bool:
        return not any(re.match(r"_(?!_\w+__$)", each) for each in (*self.scope_of(node), name)) and name != "__all__"

    def wrong_body(self, function: Function, variant: int) -> list[Replacement]:
        value, statements = _wrong_value(function, variant), code(function.body)
        if value is None or (function.body.type == "block" and not statements):
            return []
        if function.node.type == "lambda":
            return [Replacement(*function.body.byte_range, encode(value))]
        inside = walk(function.body, lambda node: node.type not in self.function_types)
        is_generator = any(node.type == "yield" for node in inside)
        statement = f"yield {_UNRELATED[variant]}; return" if is_generator else f"return {value}"
        if is_docstring(statements[0]):  # which may hold doctests
            return [insertion(statements[0].end_byte, f"; {statement}")]
        row, column = statements[0].start_point
        if any(child.type == ":" and child.start_point[0] == row for child in function.node.children):
            return [insertion(statements[0].start_byte, f"{statement}; ")]
        offset = statements[0].start_byte - function.node.start_byte
        indent = decode(text(function.node)[offset - column : offset])
        return [insertion(statements[0].start_byte, f"{statement}\n{indent}")]

    def parts(self, data: bytes) -> Iterator[TestCode]:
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


def _wrong_value(function: Function, variant: int) -> str | None:
    """Neither value is None or 0, which tests often expect. A mere declaration has no body to get wrong."""
    outer = function.node.parent
    decorators = [text(each) for each in outer.children if each.type == "decorator"] if outer else []
    owner = enclosing(function.node, lambda node: node.type == "class_definition")
    if any(each.endswith((b"overload", b"abstractmethod")) for each in decorators):
        return None
    if owner and re.search(r"\bProtocol\b", field(owner, "superclasses")):
        return None
    special = re.fullmatch(r"__(\w+)__", function.name)
    if special and not _PLAIN_SPECIAL.fullmatch(special[1]):
        return next(
            (values[variant] for names, values in _SPECIAL_RESULTS.items() if special[1] in names.split()), None
        )
    return _UNRELATED[variant]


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


def _parts(body: Node, scope: Scope, around: Sequence[Node]) -> Iterator[TestCode]:
    # Of two statements that bind one name, only the later counts.
    statements = {_bound_name(node) or node.id: node for node in code(body)}
    for node in statements.values():
        definition = node.child_by_field_name("definition") or node
        name = field(definition, "name")
        if definition.type == "function_definition" and name.startswith("test"):
            yield TestCode(scope, name, [*around, node])
        elif definition.type == "class_definition" and b"def test" in text(node):
            *header, members = code(definition)
            decorators = [child for child in node.children if child.type == "decorator"]
            yield from _parts(members, (*scope, name), [*around, *decorators, *header[1:]])
        elif "import" not in node.type and (not is_docstring(node) or b">>>" in text(node)):
            yield TestCode(scope, None, [node])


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
