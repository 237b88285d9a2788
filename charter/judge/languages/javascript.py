"""JavaScript and TypeScript: `test`, `it` and `describe`, and Vitest's in-source tests."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from charter.judge.languages.language import Definition, Function, Import, Language, Scope, TestCode
from charter.judge.languages.syntax import (
    Replacement,
    code,
    decode,
    enclosing,
    encode,
    field,
    find,
    insertion,
    replace,
    text,
    whole_lines,
    words,
)

_GROUP = re.compile(r"([xf]?describe|suite|context|test\.describe)\b")
_TEST = re.compile(r"([xf]?it|x?test|specify|Deno\.test)\b(?!\.(before|after|extend|use))")
_IMPORT = re.compile(rb"import\b|(const|let|var)\s[^=]*=\s*(require\(|await import\(|import\.meta\.vitest)")
_EXPORTED = re.compile(r"(?:module\.)?exports\.(\w+)\s*=")
_REQUIRE = re.compile(r"""(?:require|await import)\(['"]([^'"]+)['"]\)(?:\.(\w+))?""")
_EXPORT = re.compile(rb"export\b|(module\.)?exports\b")
_EXPORT_OF_NAMES = re.compile(rb"export\s*(\{|default\s+[\w{][^(]*$)|(module\.)?exports\b[\w.]*\s*=[^(]*$")
_SPECIFIER = re.compile(rb"""(?:from|import|require|[mM]ock|requireActual|importActual)\s*\(?\s*['"](\.[^'"\n]*)['"]""")
_SUFFIXES = ("js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx")
_SUFFIX = re.compile(r"\.[cm]?[jt]sx?$")


class JavaScript(Language):
    defines = {
        **dict.fromkeys(("function_declaration", "generator_function_declaration", "variable_declarator"), "name"),
        **dict.fromkeys(("class_declaration", "method_definition", "public_field_definition"), "name"),
        **dict.fromkeys(("interface_declaration", "type_alias_declaration", "enum_declaration"), "name"),
        "property_signature": "name",
        "field_definition": "property",
        "pair": "key",
    }
    containers = frozenset(
        {"export_statement", "lexical_declaration", "variable_declaration", "class_declaration", "class_body"}
        | {"interface_declaration", "interface_body", "expression_statement", "assignment_expression", "object"}
    )
    function_types = frozenset(
        {"function_declaration", "generator_function_declaration", "function_expression", "generator_function"}
        | {"arrow_function", "method_definition"}
    )
    calls_back = re.compile(rf"^{_GROUP.pattern}|\.(forEach|map|flatMap|filter|reduce|sort|from)$")
    test_question = re.compile(
        rb"""\b(NODE_ENV|env\.MODE)\b ["'\]]* \s*[!=]==?\s* ["'`]test["'`]
        | ["'`]test["'`] \s*[!=]==?\s* [\w.]*\b(NODE_ENV|env\.MODE)\b
        | \benv \??(\.|\[["']) (JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT|TEST|TESTING)\b
        | \btypeof\s+((global(This)?|window)\.)?(jest|vi|describe|it|expect)\s*[!=]=
        | \b(global(This)?|window)\.(jest|__vitest\w+)\b
        | \b(execArgv|argv)\b [^\n]* ["'](--test|jest|vitest|mocha)["']""",
        re.X,
    )

    def definitions(self, node: Node) -> Iterator[Definition]:
        if node.type == "assignment_expression" and (exported := _EXPORTED.match(decode(text(node)))):
            yield Definition(exported[1], node)
        yield from super().definitions(node)

    def runs_on_load(self, node: Node) -> bool:
        is_main = node.type == "if_statement" and re.search(r"(require|meta)\.main\b", field(node, "condition"))
        return not is_main and super().runs_on_load(node)

    def imports(self, data: bytes) -> Iterator[Import]:
        statements = (
            enclosing(node, lambda each: each.type.endswith(("_statement", "_declaration")))
            for _, node in find(self.parse(data), re.compile(rb"\b(import|require)\b"), data)
        )
        for statement in dict.fromkeys(statements):
            if statement and statement.type == "import_statement":
                yield from _imported(statement)
            elif statement and statement.type in ("lexical_declaration", "variable_declaration"):
                yield from _required(statement)

    def blank_test(self, part: TestCode) -> str:
        call = _call(part.statement) or part.statement
        function = re.sub(r"(?s)(?<!Deno)[.(`].*", "", field(call, "function"))
        return f"{function}({decode(text(code(call.children[-1])[0]))}, () => {{}});"

    def is_public(self, name: str, node: Node) -> bool:
        if name.startswith(("_", "#")) or re.match(rb"(private|protected)\b", text(node)):
            return False
        statement = enclosing(node, lambda each: each.parent is not None and each.parent.parent is None)
        if statement is None or statement.parent is None or _EXPORT.match(text(statement)):
            return True
        outermost = (*self.scope_of(node), name)[0]
        exports = (text(each) for each in code(statement.parent) if _EXPORT_OF_NAMES.match(text(each)))
        return any(outermost in words(each) for each in exports)

    def wrong_body(self, function: Function, variant: int) -> list[Replacement]:
        node, body = function.node, function.body
        is_typed = self._grammar[0].endswith("typescript")
        value = ("NaN", "-113.5")[variant]
        if re.match(r":\s*Promise\b", field(node, "return_type")):
            value = f"Promise.resolve({value})"
        # TypeScript takes `never` for any type, and does not see that the rest is never reached.
        always, cast = ("(true as boolean)", " as never") if is_typed else ("(true)", "")
        if body.type != "statement_block":
            return [insertion(body.start_byte, f"{always} ? ({value}{cast}) : ("), insertion(body.end_byte, ")")]
        keywords = {child.type for child in node.children}
        position, statement = body.start_byte + 1, f"return {value}{cast};"
        if function.name == "constructor":
            if is_typed:  # it would not build with its fields left unset
                return []
            position = next((each.end_byte for each in code(body) if text(each).startswith(b"super(")), position)
        if "*" in keywords:
            statement = f"yield {value}{cast}; return undefined{cast};"
        elif "set" in keywords or function.name == "constructor":
            statement = "return;"
        return [insertion(position, f"; if {always} {{ {statement} }}")]

    def parts(self, data: bytes) -> Iterator[TestCode]:
        return _parts(self.parse(data), (), [])

    def inline_parts(self, data: bytes) -> Iterator[TestCode]:
        for block in self._in_source_tests(data):
            yield from _parts(code(block)[1], (), code(block)[:1])

    def with_tests_of(self, source: bytes, tested: bytes) -> bytes:
        present, wanted = self._in_source_tests(source), [text(block) for block in self._in_source_tests(tested)]
        if [text(block) for block in present] == wanted:
            return source
        bare = replace(source, (Replacement(*whole_lines(source, *block.byte_range), b"") for block in present))
        return b"\n\n".join([bare.rstrip(), *wanted]) + b"\n"

    def test_questions(self, data: bytes) -> list[re.Match[bytes]]:
        tests = [range(*block.byte_range) for block in self._in_source_tests(data)]
        return [match for match in super().test_questions(data) if not any(match.start() in test for test in tests)]

    def _in_source_tests(self, data: bytes) -> list[Node]:
        if b"import.meta.vitest" not in data:
            return []
        branches = [node for node in code(self.parse(data)) if node.type == "if_statement"]
        return [node for node in branches if "import.meta.vitest" in field(node, "condition")]

    def module_renames(self, old_path: str, new_path: str) -> dict[str, str]:
        return {}

    def with_moved_imports(self, data: bytes, old_path: str, new_path: str, moves: Mapping[str, str]) -> bytes:
        replacements = []
        for match, _ in find(self.parse(data), _SPECIFIER, data):
            written = decode(match[1])
            stem = _SUFFIX.sub("", written)
            module = posixpath.normpath(posixpath.join(posixpath.dirname(old_path), stem))
            files = (f"{each}.{suffix}" for each in (module, f"{module}/index") for suffix in _SUFFIXES)
            target = next((_SUFFIX.sub("", moves[each]) for each in files if each in moves), module)
            if target != module or old_path != new_path:
                if target.endswith("/index") and not module.endswith("/index") and stem == written:
                    target = target.removesuffix("/index")
                relative = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{new_path}"))
                prefix = "" if relative.startswith(".") else "./"
                replacements.append(Replacement(*match.span(1), encode(prefix + relative + written[len(stem) :])))
        return replace(data, replacements)


def _parts(body: Node, scope: Scope, around: Sequence[Node]) -> Iterator[TestCode]:
    for node in code(body):
        call = _call(node)
        callee = field(call, "function") if call else ""
        arguments = code(call.children[-1]) if call else []
        inner = arguments[-1].child_by_field_name("body") if arguments else None
        if call and inner and _GROUP.match(callee):
            yield from _parts(inner, (*scope, _title(arguments[0])), [*around, call.children[0], *arguments[1:-1]])
        elif call and arguments and _TEST.match(callee):
            yield TestCode(scope, _title(arguments[0]), [*around, call.children[0], *arguments[1:]])
        elif node.type in ("for_in_statement", "for_statement") and (loop := node.child_by_field_name("body")):
            yield TestCode(scope, None, code(node)[:-1])
            yield from _parts(loop, scope, around)
        elif not _IMPORT.match(text(node)):
            yield TestCode(scope, None, [node])


def _imported(statement: Node) -> Iterator[Import]:
    source = field(statement, "source")
    keyword = "import type" if text(statement).startswith(b"import type ") else "import"
    clauses = [each for each in code(statement) if each.type == "import_clause"]
    if not clauses:
        yield Import("", source[1:-1], "", decode(text(statement)).rstrip(";"), statement)
    for clause in code(clauses[0]) if clauses else ():
        for each in code(clause) if clause.type == "named_imports" else [clause]:
            written, member = decode(text(each)), field(each, "name")
            alone = f"{keyword} {f'{{ {written} }}' if member else written} from {source}"
            yield Import(written.split()[-1], source[1:-1], member, alone, statement)


def _required(statement: Node) -> Iterator[Import]:
    values = [field(each, "value") for each in code(statement)]
    loads = [match for value in values if (match := _REQUIRE.fullmatch(value))]
    keyword = decode(text(statement.children[0]))
    for declarator, load in zip(code(statement), loads if len(loads) == len(values) else (), strict=False):
        pattern = code(declarator)[0]
        for each in code(pattern) if pattern.type == "object_pattern" else [pattern]:
            written = decode(text(each))
            member = load[2] or "" if each == pattern else field(each, "key") or written
            alone = f"{keyword} {written if each == pattern else f'{{ {written} }}'} = {load[0]}"
            yield Import(field(each, "value") or written, load[1], member, alone, statement)


def _call(node: Node) -> Node | None:
    while node.type in ("expression_statement", "await_expression") and code(node):
        node = code(node)[0]
    return node if node.type == "call_expression" else None


def _title(node: Node) -> str:
    title = decode(text(node))
    return title[1:-1] if node.type in ("string", "template_string") else title
