"""Edits a file's imports one name at a time."""

import re
from collections.abc import Mapping, Sequence

from tree_sitter import Node

from charter.judge.languages.language import Import, Language
from charter.judge.languages.syntax import (
    Replacement,
    code,
    decode,
    encode,
    find,
    is_prose,
    replace,
    same,
    text,
    whole_lines,
)

_FIRST_NAME = re.compile(rb"(?<!\w)(?<![^.]\.)\w+")  # not an attribute


def with_imports(language: Language, data: bytes, before: bytes, wanted: Mapping[str, Import]) -> bytes:
    """`data` with these imports, by name, and without those that only its earlier version `before` used."""
    imports = list(language.imports(data))
    if not imports:
        return data
    unused = _names_used(language, before) - _names_used(language, data)
    statements: dict[Node, list[str]] = {}
    changed = set()
    for each in imports:
        kept = statements.setdefault(each.statement, [])
        is_unused = each.name.partition(".")[0] in unused
        kept += [] if is_unused else [wanted.get(each.name, each).alone]
        if is_unused or kept[-1] != each.alone:
            changed.add(each.statement)
    bound = {each.name for each in imports}
    if added := [each.alone for name, each in wanted.items() if name not in bound]:
        # Beside a wildcard, they are in the module that Rust's inline tests are in.
        place = next((each for each in reversed(imports) if each.name == "*"), _last_outermost(imports)).statement
        statements[place] += added
        changed.add(place)
    return replace(data, (_rewritten(data, each, statements[each]) for each in changed))


def same_but_for_order(language: Language, one: bytes, other: bytes) -> bool:
    """Whether two files differ in no more than layout, and how their imports are ordered and grouped."""
    first, second = ({each[:3] for each in language.imports(data)} for data in (one, other))
    return first == second and same(*(language.parse(_without_imports(language, data)) for data in (one, other)))


def _last_outermost(imports: Sequence[Import]) -> Import:
    return min(reversed(imports), key=lambda each: each.statement.start_point[1])


def _rewritten(data: bytes, statement: Node, imports: Sequence[str]) -> Replacement:
    start, end = whole_lines(data, *statement.byte_range)
    has_own_lines = (start, end) != statement.byte_range
    if imports:
        ending = b";" if text(statement).endswith(b";") else b""
        separator = ending + b"\n" + data[start : statement.start_byte] if has_own_lines else b"; "
        return Replacement(*statement.byte_range, separator.join(map(encode, imports)) + ending)
    parent, before = statement.parent, statement.prev_named_sibling
    is_python = parent is not None and parent.type in ("module", "block") and "import" in statement.type
    if parent and is_python and (not has_own_lines or (parent.type == "block" and len(code(parent)) == 1)):
        return Replacement(*statement.byte_range, b"pass")
    return Replacement(before.start_byte if before and before.type == "attribute_item" else start, end, b"")


def _without_imports(language: Language, data: bytes) -> bytes:
    return replace(data, (_rewritten(data, each, ()) for each in {each.statement for each in language.imports(data)}))


def _names_used(language: Language, data: bytes) -> set[str]:
    bare = _without_imports(language, data)
    return {decode(match[0]) for match, node in find(language.parse(bare), _FIRST_NAME, bare) if not is_prose(node)}
