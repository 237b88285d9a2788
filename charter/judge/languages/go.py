"""Go: tests live in files of their own."""

import re
from collections.abc import Iterator

from charter.judge.languages.language import Language, Part
from charter.judge.languages.syntax import code, field, text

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
    test_question = re.compile(
        rb"""\btesting\.Testing\(\) | \bLookup\("test\.\w+"\) | \bos\.Args\b[^\n]*"(\.test|-test\.)[\w.]*"
        | \bGetenv\("(TESTING|GO_TEST(ING)?|UNDER_TEST|TEST_MODE)"\)""",
        re.X,
    )

    def parts(self, data: bytes) -> Iterator[Part]:
        root = self.parse(data)
        tags = [node for node in root.children if _BUILD_TAG.match(text(node))]
        for node in code(root):
            if node.type == "function_declaration" and _TEST.fullmatch(name := field(node, "name")):
                yield Part((), name, [*tags, node])
            elif node.type not in ("import_declaration", "package_clause"):
                yield Part((), None, [node])
