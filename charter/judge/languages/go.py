"""Go: tests live in files of their own."""

import re
import zlib
from collections.abc import Iterator

from tree_sitter import Node

from charter.judge.languages.language import Function, Import, Language, Scope, TestCode
from charter.judge.languages.syntax import Replacement, code, decode, enclosing, field, insertion, text, walk

_TEST = re.compile(r"(Test(?!Main$)|Example|Fuzz|Benchmark)([^a-z].*)?")
_BUILD_TAG = re.compile(rb"//go:build|// ?\+build")


class Go(Language):
    defines = dict.fromkeys(
        ("function_declaration", "method_declaration", "type_spec", "const_spec", "var_spec", "field_declaration"),
        "name",
    )
    containers = frozenset(
        {"type_declaration", "type_spec", "struct_type", "field_declaration_list"}
        | {"const_declaration", "var_declaration", "var_spec_list"}
    )
    function_types = frozenset({"function_declaration", "method_declaration", "func_literal"})
    test_question = re.compile(
        rb"""\btesting\.Testing\(\) | \bLookup\("test\.\w+"\) | \bos\.Args\b[^\n]*"(\.test|-test\.)[\w.]*"
        | \bGetenv\("(TESTING|GO_TEST(ING)?|UNDER_TEST|TEST_MODE)"\)""",
        re.X,
    )

    def scope_of(self, node: Node) -> Scope:
        receiver = re.search(r"(\w+)(\[.*\])?\s*\)$", field(node, "receiver"))
        return (receiver[1],) if receiver else super().scope_of(node)

    def runs_on_load(self, node: Node) -> bool:
        is_start = node.type == "function_declaration" and field(node, "name") in ("init", "TestMain")
        return is_start or super().runs_on_load(node)

    def imports(self, data: bytes) -> Iterator[Import]:
        for statement in code(self.parse(data)):
            for each in walk(statement) if statement.type == "import_declaration" else ():
                if each.type == "import_spec":
                    path = field(each, "path")[1:-1]
                    name = field(each, "name") or re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2]
                    yield Import(
                        {".": "*", "_": ""}.get(name, name), path, "", f"import {decode(text(each))}", statement
                    )

    def blank_test(self, part: TestCode) -> str:
        return f"func {part.name}{field(part.statement, 'parameters')} {{}}"

    def is_public(self, name: str, node: Node) -> bool:
        return all(each[:1].isupper() for each in (*self.scope_of(node), name))

    def wrong_body(self, function: Function, variant: int) -> list[Replacement]:
        root = enclosing(function.node, lambda node: node.parent is None)
        if root is None or (function.name == "init" and not function.scope):
            return []
        # The file may import nothing that makes an error, so it gets a type of its own.
        error = f"unrelated{zlib.crc32(text(function.node))}"
        declarations, values = [], []
        for index, result in enumerate(_results(function.node)):
            if result.type in ("function_type", "channel_type"):  # the zero value would panic or block
                return []
            name, written = f"unrelated{index}", decode(text(result))
            value = (f"{error}{{}}" if written == "error" else _odd_value(result, root)) if variant else None
            declarations.append(f"var {name} {written.removeprefix('*')}{f' = {value}' if value else ''}; ")
            values.append(f"&{name}" if written.startswith("*") else name)
        statements = f"{''.join(declarations)}return {', '.join(values)}"
        found = [insertion(function.body.start_byte + 1, f" if true {{ {statements} }};")]
        if error in statements:
            declared = f'\ntype {error} struct{{}}\n\nfunc ({error}) Error() string {{ return "unrelated" }}\n'
            found.append(insertion(root.end_byte, declared))
        return found

    def parts(self, data: bytes) -> Iterator[TestCode]:
        root = self.parse(data)
        tags = [node for node in root.children if _BUILD_TAG.match(text(node))]
        for node in code(root):
            if node.type == "function_declaration" and _TEST.fullmatch(name := field(node, "name")):
                yield TestCode((), name, [*tags, node])
            elif node.type not in ("import_declaration", "package_clause"):
                yield TestCode((), None, [node])


def _results(function: Node) -> Iterator[Node]:
    """The type of each."""
    result = function.child_by_field_name("result")
    if result and result.type != "parameter_list":
        yield result
    elif result:
        for each in code(result):
            yield from each.children_by_field_name("type") * max(1, len(each.children_by_field_name("name")))


def _odd_value(result: Node, root: Node) -> str | None:
    written = decode(text(result))
    if result.type == "slice_type":
        return f"make({written}, 3)"
    specs = walk(root, lambda node: node.type in ("source_file", "type_declaration"))
    plain = next(
        (field(each, "type") for each in specs if each.type == "type_spec" and field(each, "name") == written), written
    )
    if re.fullmatch(r"u?int\d*|float\d+|byte|rune|any|interface\{\}|time\.Duration", plain):
        return "113"
    return {"string": '"unrelated"', "bool": "true"}.get(plain)
