"""Reads and edits files as bytes, and compares their syntax trees without comments, layout or the style of quotes."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from tree_sitter import Node

LARGEST = 1_000_000  # bytes; a larger file is never taken apart


class Files(Protocol):
    """A tree of files, read lazily."""

    def read(self, path: str) -> bytes | None:
        """None for anything that is not a file of the tree."""

    def paths(self) -> Sequence[str]: ...

    def contains(self, word: str) -> bool:
        """Whether some file has this as a whole word."""


class Replacement(NamedTuple):
    start: int
    end: int
    text: bytes


def is_text(data: bytes | None) -> bool:
    """Whether it can be taken apart. A missing file counts as empty."""
    return data is None or (len(data) <= LARGEST and b"\0" not in data)


def decode(data: bytes) -> str:
    return data.removeprefix(BOM_UTF8).decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def replace(data: bytes, replacements: Iterable[Replacement]) -> bytes:
    """Of replacements that overlap, the first in the file wins."""
    pieces, position = [], 0
    for start, end, text in sorted(replacements, key=lambda each: (each.start, each.end)):
        if start >= position:
            pieces += [data[position:start], text]
            position = end
    return b"".join([*pieces, data[position:]])


def insertion(position: int, addition: str) -> Replacement:
    return Replacement(position, position, encode(addition))


def whole_lines(data: bytes, start: int, end: int) -> tuple[int, int]:
    """The range with its indentation and line end, if nothing else is on its lines."""
    first = data.rfind(b"\n", 0, start) + 1
    last = data.find(b"\n", end - 1) + 1 or len(data)
    if data[first:start].strip() or data[end:last].strip():
        return start, end
    return first, last


def squeeze(data: bytes) -> bytes:
    return b"".join(data.split())


def words(data: bytes | None) -> set[str]:
    return set(re.findall(r"\w+", decode(data or b"")))


def line_at(data: bytes, position: int) -> int:
    return data.count(b"\n", 0, position) + 1


# Comments that a compiler or a test runner reads.
_DIRECTIVE = re.compile(rb"#!|//go:|// ?\+build|.*@(jest|vitest)-environment|.*@ts-expect-error|#.*coding[:=]", re.S)
_GO_OUTPUT = re.compile(rb"//\s*(unordered )?output:", re.I)
_PUNCTUATION = {"(", ")", ";", "'", '"', "string_end", "line_continuation", "empty_statement"}
_WRAPPERS = {"parenthesized_expression", "formal_parameters", "required_parameter"}
_UNPARSED = {"token_tree", "ERROR"}  # the tree does not hold what their punctuation means
_LITERAL_TEXT = {"string_content", "format_specifier"}  # their children do not cover their text

_CALLS = {
    "call": "function",
    "call_expression": "function",
    "new_expression": "constructor",
    "macro_invocation": "macro",
}
_STATEMENTS = {
    "block", "statement_block", "statement_list", "decorated_definition", "parameters", "declaration_list",
}  # fmt: skip
_LISTS = {"list", "tuple", "array", "array_expression", "literal_value", "token_tree", "object", "dictionary"}
_ASSERTION = re.compile(rb"(await )?(\w+\.)?(debug_)?(assert|expect|require\.)")
_ESCAPE = re.compile(
    rb"\b(return|continue|break|skip\w*|Skip\w*|importorskip|xfail|expectedFailure|ignore|should_panic|cfg|cfg_attr"
    rb"|todo|only|fails|failing|_?exit|__test__|pytestmark)\b"
)
_WORD_OR_VALUE = re.compile(r"identifier$|^(integer|number|int(eger)?_literal|string_fragment)$|_content$")
_CASES = re.compile(rb"cases|tests|table|examples|parametrize|\beach\b|\bfor\b", re.I)


def text(node: Node | None) -> bytes:
    return (node.text or b"") if node else b""


def field(node: Node, name: str) -> str:
    return decode(text(node.child_by_field_name(name)))


def is_comment(node: Node) -> bool:
    return node.type.endswith("comment")


def code(node: Node) -> list[Node]:
    """Its named children, without comments."""
    return [child for child in node.named_children if not is_comment(child)]


def find(root: Node, pattern: re.Pattern[bytes], data: bytes) -> Iterator[tuple[re.Match[bytes], Node]]:
    """Each match in the file, with the smallest node around it. This is far quicker than walking the tree."""
    for match in pattern.finditer(data):
        if node := root.descendant_for_byte_range(*match.span()):
            yield match, node


def walk(node: Node, enters: Callable[[Node], bool] = lambda _: True, comments: bool = False) -> Iterator[Node]:
    """It and the code within it, in order. A node that is not entered is still given."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if enters(node):
            pending += reversed(node.named_children if comments else code(node))


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def callee(node: Node) -> str:
    """What a call, a `new` or a macro calls, as it is written. Empty for any other node."""
    return "".join(field(node, _CALLS[node.type]).split()) if node.type in _CALLS else ""


def last_name(path: str) -> str:
    """The `c` of `a.b.c`, `a::c` or `c<T>`."""
    return re.split(r"[.:]", re.sub(r"(::)?[<\[].*[>\]]$", "", path))[-1]


def is_prose(node: Node) -> bool:
    """Whether it is within a comment or the text of a string."""
    return node.type in ("string_content", "string_fragment", "jsx_text") or bool(
        node.type.endswith("literal_content") or enclosing(node, is_comment)
    )


def enclosing(node: Node | None, is_wanted: Callable[[Node], bool]) -> Node | None:
    while node and not is_wanted(node):
        node = node.parent
    return node


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and node.child_count == 1 and _is_plain_python_string(node.children[0])


def _is_plain_python_string(node: Node) -> bool:
    kinds = {child.type for child in node.children}
    return node.type == "string" and "string_start" in kinds and "interpolation" not in kinds


def _meaningful(node: Node) -> list[Node]:
    found: list[Node] = []
    is_expected_output = False
    for child in node.children:
        if is_comment(child):
            is_expected_output = is_expected_output or bool(_GO_OUTPUT.match(text(child)))
            if is_expected_output or _DIRECTIVE.match(text(child)):
                found.append(child)
        elif child.type in _PUNCTUATION and node.type not in _UNPARSED:
            continue
        elif not is_docstring(child) or b">>>" in text(child):
            found.append(child)
    last = -2 if found and found[-1].type in ("]", "}", ")") else -1
    if len(found) >= -last and found[last].type == ",":
        del found[last]
    return found


def _unwrap(node: Node) -> Node:
    while node.type in _WRAPPERS and len(inner := _meaningful(node)) == 1:
        node = inner[0]
    return node


def same(old: Node, new: Node) -> bool:
    pending = [(old, new)]
    while pending:
        old, new = map(_unwrap, pending.pop())
        if old.type != new.type:
            return False
        if text(old) == text(new):
            continue
        if old.type == "string_start":
            if text(old).rstrip(b"'\"").lower() != text(new).rstrip(b"'\"").lower():
                return False
            continue
        is_leaf = old.parent is not None and not (old.child_count and new.child_count)
        if is_leaf or old.type in _LITERAL_TEXT:
            return False
        before, after = _meaningful(old), _meaningful(new)
        if len(before) != len(after):
            return False
        pending += zip(before, after, strict=True)
    return True


def all_same(old: Sequence[Node], new: Sequence[Node]) -> bool:
    return len(old) == len(new) and all(map(same, old, new))


def shape(nodes: Sequence[Node]) -> tuple[bytes, ...]:
    """A key that is equal for nodes that are the same, and seldom for others."""
    leaves = (each for node in nodes for each in walk(node, lambda each: not is_docstring(each)))
    return tuple(text(each) for each in leaves if _WORD_OR_VALUE.search(each.type))


def only_adds(old: Sequence[Node], new: Sequence[Node]) -> bool:
    """Whether `new` is `old` with more statements or cases, and with no new way around them."""
    return escapes(new) <= escapes(old) and is_within(old, new)


def escapes(nodes: Sequence[Node]) -> int:
    """How many words there are that can end a test early or switch it off."""
    count = sum(map(is_comment, nodes))  # which are build tags
    for node in nodes:
        for match in _ESCAPE.finditer(text(node)):
            word = node.descendant_for_byte_range(node.start_byte + match.start(), node.start_byte + match.end())
            count += text(word) == match[0] and word is not None and "string" not in word.type
    return count


def is_within(old: Sequence[Node], new: Sequence[Node]) -> bool:
    """Whether each old node, in order, is among the new ones, as it was or grown."""
    remaining = iter(new)
    return all(any(_grew(before, after) for after in remaining) for before in old)


def _grew(old: Node, new: Node) -> bool:
    if same(old, new):
        return True
    if new.type == "as_expression" and old.type != new.type:  # TypeScript's `as const`
        return _grew(old, new.children[0])
    if old.type != new.type or not old.child_count or old.type in _LITERAL_TEXT:
        return False
    if old.type not in _STATEMENTS and _ASSERTION.match(text(old)):
        return False
    before, after = _meaningful(old), _meaningful(new)
    if old.type in _STATEMENTS or _is_table(old):
        return is_within([each for each in before if each.type != ","], after)
    return len(before) == len(after) and all(map(_grew, before, after))


def _is_table(node: Node) -> bool:
    """A list of cases, told from an expected value by the words that lead up to it."""
    if node.type not in _LISTS:
        return False
    statement = node
    while (parent := statement.parent) and parent.parent and parent.type not in _STATEMENTS:
        if parent.type in _LISTS:
            return False
        statement = parent
    return bool(_CASES.search(text(statement)[: node.start_byte - statement.start_byte]))
