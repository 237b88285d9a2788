"""Rust: test modules and functions inside source files, doctests, and a wrong value for each return type."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from charter.judge.languages.language import Docs, Function, Import, Language, Scope, TestCode
from charter.judge.languages.syntax import (
    Files,
    Replacement,
    code,
    decode,
    enclosing,
    encode,
    field,
    find,
    insertion,
    is_comment,
    last_name,
    replace,
    squeeze,
    text,
    walk,
    whole_lines,
)

_PLAIN = {  # by type, the value of each variant
    r"bool": ("false", "true"),
    r"[iu](\d+|size)": ("0", "113"),
    r"f(32|64)": ("0.0", "113.5"),
    r"char": ("'\\0'", "'~'"),
    r"&('\w+ )?str": ('""', '"unrelated"'),
    r"String|(\w+::)*(PathBuf|OsString)|(\w+::)*Cow<('\w+, )?str>": ('"".into()', '"unrelated".into()'),
    r"&('\w+ )?\[u8\]": ('b""', 'b"unrelated"'),
    r"&('\w+ )?\[[^;]*\]": ("&[]", "&[]"),
    r"(\w+::)*cmp::Ordering": ("core::cmp::Ordering::Less", "core::cmp::Ordering::Greater"),
    r"(\w+::)*Duration": ("Default::default()", "core::time::Duration::from_secs(113)"),
    r"(\w+::)*fmt::Result": ("Ok(())", "Ok(())"),
    r"(\w+::)*((Hash|BTree)(Map|Set)|VecDeque)<.*>": ("Default::default()", "Default::default()"),
}
_DEEPEST = 4  # a type may hold itself


_IS_TEST = re.compile(rb"#\[(\w+::)*(test|bench|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)[\](]")
_FOR_TESTS = re.compile(rb"#!?\[cfg\((all\(([^()]*,|\w+\([^()]*\),)*)?(test|doctest)[,)]")
_DOC = re.compile(rb"///(?!/)|//!|/\*\*(?!\*)|/\*!")
_DOC_MARK = re.compile(rb"^\s*(///|//!|/\*[*!]|\*(?!\S))?")
_RUST_FENCE = re.compile(rb"(```+|~~~+)(rust|should_panic|no_run|ignore|compile_fail|edition\d+|E\d+|test_harness|,)*")


class _Item(NamedTuple):
    scope: Scope
    name: str
    node: Node
    attributes: list[Node]
    docs: list[Node]

    @property
    def key(self) -> tuple[Scope, str, str]:
        return self.scope, self.node.type, self.name

    @property
    def start(self) -> int:
        return min(node.start_byte for node in (self.node, *self.attributes, *self.docs))

    @property
    def body(self) -> Node | None:
        body = self.node.child_by_field_name("body")
        return body if body and body.type.endswith("_list") else None

    def has(self, attribute: re.Pattern[bytes]) -> bool:
        return any(attribute.match(squeeze(text(node))) for node in self.attributes)

    @property
    def is_test_code(self) -> bool:
        if self.node.type == "mod_item" and self.body:
            inner = [node for node in self.body.children if node.type == "inner_attribute_item"]
            if self.name == "tests" or any(_FOR_TESTS.match(squeeze(text(node))) for node in inner):
                return True
        is_test_macro = self.node.type == "macro_invocation" and b"#[test]" in text(self.node)
        return is_test_macro or self.has(_IS_TEST) or self.has(_FOR_TESTS)


class Rust(Language):
    defines = dict.fromkeys(
        {"function_item", "function_signature_item", "struct_item", "enum_item", "enum_variant", "trait_item"}
        | {"type_item", "const_item", "static_item", "mod_item", "macro_definition", "field_declaration"},
        "name",
    )
    containers = frozenset(
        {"mod_item", "impl_item", "trait_item", "struct_item", "enum_item"}
        | {"declaration_list", "field_declaration_list", "enum_variant_list"}
    )
    function_types = frozenset({"function_item"})
    test_question = re.compile(rb"\bcfg!?\s*\([^;{\]]*?\b(test)\s*[,)]")

    def scope_of(self, node: Node) -> Scope:
        if node.parent is None:
            return ()
        is_named = node.parent.type == "impl_item" or node.parent.type in self.defines
        return (*self.scope_of(node.parent), *([_name(node.parent)] if is_named else []))

    def runs_on_load(self, node: Node) -> bool:
        """Constants are worked out when the crate is built, but a closure in one is called later."""
        return node.type not in ("function_item", "closure_expression")

    def imports(self, data: bytes) -> Iterator[Import]:
        for _, keyword in find(self.parse(data), re.compile(rb"\buse\b"), data):
            statement = keyword.parent
            if statement and statement.type == "use_declaration":
                start = decode(data[statement.start_byte : keyword.end_byte])
                for name, path in _imported(code(statement)[-1], ""):
                    module, _, member = path.partition(" ")[0].rpartition("::")
                    yield Import(name, module, member, f"{start} {path}", statement)

    def blank_test(self, part: TestCode) -> str:
        return f"#[test] fn {part.name}() {{}}"

    def is_public(self, name: str, node: Node) -> bool:
        owner = node.parent.parent if node.parent else None
        if owner and (owner.type in ("trait_item", "enum_item") or owner.child_by_field_name("trait")):
            return owner.type == "impl_item" or self.is_public(name, owner)
        return text(node).startswith(b"pub ")

    def wrong_body(self, function: Function, variant: int) -> list[Replacement]:
        value = _WrongValues(function.node, variant).result()
        if value is None:
            return []
        inner_attributes = [each for each in function.body.children if each.type == "inner_attribute_item"]
        position = inner_attributes[-1].end_byte if inner_attributes else function.body.start_byte + 1
        return [insertion(position, f" if true {{ return {value}; }}")]

    def parts(self, data: bytes) -> Iterator[TestCode]:
        root = self.parse(data)
        return _parts(list(_items(root, ())), _switches(root))

    def inline_parts(self, data: bytes) -> Iterator[TestCode]:
        return _parts([item for item in self._outline_if_tested(data) if item.is_test_code], [])

    def extent(self, part: TestCode) -> tuple[int, int]:
        first = part.nodes[-1]
        while (before := first.prev_named_sibling) and (before.type == "attribute_item" or is_comment(before)):
            first = before
        return first.start_byte, part.nodes[-1].end_byte

    def _outline_if_tested(self, data: bytes) -> list[_Item]:
        """A file that never says "test" is not parsed."""
        return list(_outline(self.parse(data), ())) if b"test" in data else []

    def with_tests_of(self, source: bytes, tested: bytes) -> bytes:
        items = list(_outline(self.parse(source), ()))
        wanted = [item for item in self._outline_if_tested(tested) if item.is_test_code]
        replacements = []
        for item in items:
            twin = next((each for each in wanted if each.key == item.key), None)
            if twin and (item.is_test_code or not any(b"not(test)" in text(node) for node in item.attributes)):
                wanted.remove(twin)
                is_helper = item.node.type != "mod_item" and not twin.has(_IS_TEST)
                became_source = is_helper and not item.is_test_code and _same_body(item, twin)
                if not became_source:
                    replacements.append(
                        Replacement(item.start, item.node.end_byte, tested[twin.start : twin.node.end_byte])
                    )
            elif item.is_test_code:
                start, end = whole_lines(source, item.start, item.node.end_byte)
                follows_blank_line = source[:start].endswith(b"\n\n")
                replacements.append(Replacement(start - 1 if follows_blank_line else start, end, b""))
        ends = {(*item.scope, item.name): item.body.end_byte - 1 for item in items if item.body} | {(): len(source)}
        for item in wanted:
            if (end_of_scope := ends.get(item.scope)) is not None:
                lines = tested[slice(*whole_lines(tested, item.start, item.node.end_byte))]
                replacements.append(Replacement(end_of_scope, end_of_scope, b"\n" + lines))
        return self._with_imports_of(replace(source, replacements), tested)

    def _with_imports_of(self, grafted: bytes, tested: bytes) -> bytes:
        """Tests see their file's imports through `use super::*`, so they keep those that only they still need."""
        items = self._outline_if_tested(grafted)
        tests = b" ".join(text(item.node) for item in items if item.is_test_code and not item.scope)
        if b"super::" not in tests:
            return grafted
        outer = [item for item in items if not item.scope]
        known = {item.name for item in outer} | {name for name, _ in _imports(outer)}
        needed = set(re.findall(r"\w+", decode(tests)))
        lines = [
            f"\n#[cfg(test)]\n#[allow(unused_imports)]\nuse {path};\n"
            for name, path in _imports([item for item in self._outline_if_tested(tested) if not item.scope])
            # A trait is used without being named, and one of the standard library is sure to exist.
            if name not in known and (name in needed or (name.istitle() and path.startswith(("std::", "core::"))))
        ]
        return grafted + encode("".join(lines))

    def test_questions(self, data: bytes) -> list[re.Match[bytes]]:
        """`#[cfg(any(test, feature = "a"))]` only offers an item to the tests too."""
        return [match for match in self._test_switches(data) if not squeeze(match[0]).startswith(b"cfg(any(")]

    def without_test_switches(self, new: bytes, old: bytes) -> bytes:
        before = Counter(squeeze(match[0]) for match in self._test_switches(old))
        replacements = []
        for match in self._test_switches(new):
            before[squeeze(match[0])] -= 1
            if before[squeeze(match[0])] < 0:
                replacements.append(Replacement(*match.span(1), b"any()"))  # which is never true
        return replace(new, replacements)

    def _test_switches(self, data: bytes) -> list[re.Match[bytes]]:
        tests = [range(item.start, item.node.end_byte) for item in self._outline_if_tested(data) if item.is_test_code]
        return [match for match in super().test_questions(data) if not any(match.start() in test for test in tests)]

    def has_doctests(self, data: bytes) -> bool:
        return b"```" in data or b"~~~" in data

    def docs(self, data: bytes) -> Iterator[Docs]:
        return _docs(data, self.parse(data), ())

    def is_only_for_tests(self, path: str, files: Files) -> bool | None:
        if "src" not in path.split("/"):
            return None
        if re.search(rb"(?m)^#!\[cfg\(test\)\]", files.read(path) or b""):
            return True
        folder, name = posixpath.split(path.removesuffix(".rs").removesuffix("/mod"))
        for parent in (f"{folder}.rs", f"{folder}/mod.rs", f"{folder}/lib.rs", f"{folder}/main.rs"):
            data = files.read(parent) or b""
            if parent != path and encode(f"mod {name};") in data:
                declarations = [item for item in self._outline_if_tested(data) if item.key == ((), "mod_item", name)]
                return any(item.is_test_code for item in declarations) or bool(self.is_only_for_tests(parent, files))
        return None

    def module_renames(self, old_path: str, new_path: str) -> dict[str, str]:
        return super().module_renames(old_path.replace("/mod.rs", ".rs"), new_path.replace("/mod.rs", ".rs"))


def _items(body: Node, scope: Scope) -> Iterator[_Item]:
    attributes: list[Node] = []
    docs: list[Node] = []
    for node in body.named_children:
        if node.type == "attribute_item":
            attributes.append(node)
        elif is_comment(node):
            if node.child_by_field_name("outer"):
                docs.append(node)
        elif node.type not in ("inner_attribute_item", "empty_statement"):
            yield _Item(scope, _name(node), node, attributes, docs)
            attributes, docs = [], []


def _name(node: Node) -> str:
    if node.type == "impl_item":
        owner, trait = re.sub(r"<.*", "", field(node, "type"), flags=re.S), field(node, "trait")
        return f"{trait} for {owner}" if trait else owner
    return field(node, "name") or field(node, "argument") or field(node, "macro") or decode(text(node)).split("!")[0]


def _outline(body: Node, scope: Scope) -> Iterator[_Item]:
    """Every item, but not those inside test code."""
    for item in _items(body, scope):
        yield item
        if item.body and item.body.type == "declaration_list" and not item.is_test_code:
            yield from _outline(item.body, (*scope, item.name))


def _same_body(one: _Item, other: _Item) -> bool:
    first, second = (re.sub(rb"^pub(\(\w+\))?", b"", squeeze(text(item.node))) for item in (one, other))
    return first == second


def _switches(body: Node) -> list[Node]:
    return [node for node in body.children if text(node).startswith(b"#![cfg(")]


def _parts(items: Sequence[_Item], around: Sequence[Node]) -> Iterator[TestCode]:
    for item in items:
        attributes = [node for node in item.attributes if not re.match(rb"#\[(allow|expect|cfg\(test\))", text(node))]
        if item.has(_IS_TEST):
            yield TestCode(item.scope, item.name, [*around, *attributes, item.node])
        elif item.node.type == "mod_item" and item.body:
            inner = list(_items(item.body, (*item.scope, item.name)))
            yield from _parts(inner, [*around, *attributes, *_switches(item.body)])
        elif item.node.type not in ("use_declaration", "extern_crate_declaration"):
            yield TestCode(item.scope, None, [*attributes, item.node])


def _imports(items: Sequence[_Item]) -> Iterator[tuple[str, str]]:
    """Each name that these items import, with its path."""
    for item in items:
        if item.node.type == "use_declaration" and (argument := item.node.child_by_field_name("argument")):
            yield from _imported(argument, "")


def _imported(node: Node, prefix: str) -> Iterator[tuple[str, str]]:
    if node.type == "scoped_use_list":
        yield from _imported(code(node)[-1], f"{prefix}{field(node, 'path')}::")
    elif node.type == "use_list":
        for child in code(node):
            yield from _imported(child, prefix)
    else:
        path = (prefix + decode(text(node))).removesuffix("::self")
        yield re.split(r"::|\s", path)[-1], path


def _docs(data: bytes, body: Node, scope: Scope) -> Iterator[Docs]:
    inner = [node for node in body.named_children if is_comment(node) and node.child_by_field_name("inner")]
    yield _read_docs(data, scope, inner, body.start_byte + 1 if body.parent else 0)
    for item in _items(body, scope):
        if item.node.type == "use_declaration" and not item.docs:
            continue
        path = (*scope, item.name)
        if item.node.type != "impl_item" or item.docs:
            yield _read_docs(data, path, item.docs, item.start)
        if item.body:
            yield from (docs for docs in _docs(data, item.body, path) if docs.item != path or docs.end > docs.start)
        elif item.node.type in ("macro_definition", "macro_invocation", "expression_statement"):
            yield from _docs_in_macro(data, item.node, path)


def _docs_in_macro(data: bytes, node: Node, path: Scope) -> Iterator[Docs]:
    comments: list[Node] = []
    for child in node.children if b"///" in text(node) else ():
        if is_comment(child):
            comments += [child] if _DOC.match(text(child)) else []
            continue
        if comments:
            name = re.compile(rb"\b(?:fn|struct|enum|const|type|trait)\s+(\$?\w+)").search(data, child.start_byte)
            yield _read_docs(data, (*path, decode(name[1]) if name else ""), comments, child.start_byte)
            comments = []
        yield from _docs_in_macro(data, child, path)


def _read_docs(data: bytes, item: Scope, comments: Sequence[Node], place: int) -> Docs:
    if not comments:
        return Docs(item, place, place, separator=b"\n")
    start = comments[0].start_byte
    end = start + len(data[start : comments[-1].end_byte].rstrip())
    examples, prose = [], []
    fence, is_rust = b"", False
    for line in data[start:end].splitlines():
        content = squeeze(_DOC_MARK.sub(b"", line, count=1))
        if not fence and content.startswith((b"```", b"~~~")):
            fence, is_rust = content[:3], bool(_RUST_FENCE.fullmatch(content))
            examples += [re.sub(rb"rust,?", b"", content)] if is_rust else []
        elif fence and content.startswith(fence):
            fence = b""
        elif not fence:
            prose.append(line)
        elif is_rust and content and not content.startswith(b"//"):
            examples.append(content)
    return Docs(item, start, end, tuple(examples), b"\n".join(prose).strip())


class _WrongValues:
    """Writes an expression of a function's return type, which has nothing to do with its arguments."""

    def __init__(self, function: Node, variant: int) -> None:
        self._function, self._variant = function, variant
        root = enclosing(function, lambda node: node.parent is None) or function
        items = walk(root, lambda node: node.type in ("source_file", "mod_item", "declaration_list"))
        self._types = {field(each, "name"): each for each in items if each.type in ("struct_item", "enum_item")}
        self._owner = enclosing(function, lambda node: node.type == "impl_item")

    def result(self) -> str | None:
        """None if there is no value that is sure to build."""
        result = self._function.child_by_field_name("return_type")
        if result is None:
            return "()"
        receiver = re.match(r"\(\s*(&(mut )?)?(mut )?self\b", field(self._function, "parameters"))
        if receiver and decode(text(result)) == f"{receiver[1] or ''}Self":
            return "self"
        if field(self._function, "name") == "next":
            return "None" if text(result).startswith(b"Option<") else None  # an endless iterator would never return
        return self._of(result, 0)

    def _of(self, node: Node, depth: int) -> str | None:
        written = " ".join(decode(text(node)).split())
        for pattern, values in _PLAIN.items():
            if re.fullmatch(pattern, written):
                return values[self._variant]
        if depth > _DEEPEST:
            return None
        if node.type in ("unit_type", "tuple_type"):
            members = [self._of(each, depth + 1) for each in code(node)]
            return None if None in members else f"({''.join(f'{each}, ' for each in members)})"
        name = field(node, "type") if node.type == "generic_type" else written
        arguments = node.child_by_field_name("type_arguments")
        first = self._of(code(arguments)[0], depth + 1) if arguments else None
        match last_name(name):
            case "Option":
                return f"Some({first})" if first and self._variant else "None"
            case "Vec":
                return f"Vec::from([{first}])" if first and self._variant else "Vec::new()"
            case "Box" | "Rc" | "Arc":
                return first and f"{name}::new({first})"
            case "Result" if arguments:
                error = self._error(name, code(arguments)[1:], depth)
                ok = first and f"Ok({first})"
                # With only `()` to get wrong, a test can look at nothing but whether it failed.
                return f"Err({error})" if error and (not ok or (self._variant and first == "()")) else ok
        return self._of_own_type(name, depth)

    def _error(self, result: str, types: list[Node], depth: int) -> str | None:
        if result.endswith("io::Result") or any(text(each).endswith(b"io::Error") for each in types):
            return "std::io::ErrorKind::Other.into()"
        if any(text(each).startswith(b"Box<dyn") for each in types):
            return '"unrelated".into()'
        return self._of(types[0], depth + 1) if types else None

    def _of_own_type(self, name: str, depth: int) -> str | None:
        """A struct or an enum that the same file defines."""
        if name == "Self" and self._owner:
            name = last_name(field(self._owner, "type"))
        definition = self._types.get(name)
        if definition is None:
            return None
        if definition.type == "struct_item":
            return self._built(name, definition, depth)
        variants = [each for each in walk(definition) if each.type == "enum_variant"]
        built = (
            self._built(f"{name}::{field(each, 'name')}", each, depth)
            for each in variants[:: -1 if self._variant else 1]
        )
        return next(filter(None, built), None)

    def _built(self, path: str, definition: Node, depth: int) -> str | None:
        body = definition.child_by_field_name("body")
        if body is None:
            return path
        fields = [
            (field(each, "name"), each.children_by_field_name("type")[0])
            for each in code(body)
            if each.type == "field_declaration"
        ]
        fields += [(str(index), each) for index, each in enumerate(body.children_by_field_name("type"))]
        values = []
        for name, kind in fields:
            if (value := self._of(kind, depth + 2)) is None:
                return None
            values.append(f"{name}: {value}")
        return f"{path} {{ {', '.join(values)} }}"
