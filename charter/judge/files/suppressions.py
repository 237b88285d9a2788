"""Finds new comments and attributes that silence a linter or a type checker over code that the base had."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.syntax import (
    Replacement,
    enclosing,
    is_comment,
    is_text,
    line_at,
    replace,
    squeeze,
    whole_lines,
)

_WORDS = rb"""(?: (?:(?:ruff|flake8)\s*:\s*)?noqa\b | (?:type|pyright|ty|pyrefly)\s*:\s*ignore | nosec\b
    | ruff\s*:\s*(?:disable|ignore|file-ignore) | pylint\s*:\s*(?:disable|skip-file) | pragma:\s*no\ cover
    | mypy\s*:\s*(?:ignore-errors|disable-error-code|allow-|no-) | pyright\s*:\s*(?:basic|report\w+\s*=)
    | (?:es|ox)lint-disable | eslint\s+[\w@/-]+\s*: | @ts-(?:ignore|nocheck|expect-error) | biome-ignore
    | deno-lint-ignore | nolint | lint:(?:file-)?ignore | shellcheck\s+disable | rubocop:disable )"""
_SUPPRESSION = re.compile(
    rb"(?:\#|//+)[ \t]*%b[^\r\n]* | /\*[\s*]*%b.*?\*/" % (_WORDS, _WORDS)
    + rb"| \#!?\[\s*(?:cfg_attr\s*\([^\]]*?)?\b(?:allow|expect)\s*\([^\]]*\]",
    re.X | re.I | re.S,
)
_NEXT_LINE = re.compile(rb"#\[|.*?(next|@ts-(ignore|expect)|biome-ignore\s|lint[:-]ignore\s|nolint|shellcheck)", re.S)
_END_OF_REGION = re.compile(rb"(es|ox)lint-enable|(pylint|ruff|rubocop)\s*:\s*enable|biome-ignore-end")
_NOT_CODE = re.compile(rb"\s*($|#|//|/\*|\*)")
_ALIKE = 0.7  # how much of a line must stay for it to be the same line, edited


class _Suppression(NamedTuple):
    start: int
    end: int
    text: bytes
    line: bytes | None  # what it covers, without layout; None for a region or the whole file

    @property
    def identity(self) -> tuple[bytes, bytes | None]:
        return squeeze(self.text), self.line


def _suppressions(path: str, data: bytes | None) -> Iterator[_Suppression]:
    if not data or not is_text(data):
        return
    language = language_of(path)
    for match in _SUPPRESSION.finditer(data):
        if language:
            node = language.parse(data).descendant_for_byte_range(match.start(), match.start() + 1)
            if not enclosing(node, lambda each: is_comment(each) or each.type.endswith("attribute_item")):
                continue
        before = data[data.rfind(b"\n", 0, match.start()) + 1 : match.start()]
        line = None
        if not _NOT_CODE.match(before) and squeeze(before) != b"{":
            line = _code(before)
        elif _NEXT_LINE.match(match[0]):
            following = data[match.end() :].lstrip(b"}").split(b"\n", 100)[:100]
            line = next((_code(each) for each in following if not _NOT_CODE.match(each)), b"")
        yield _Suppression(match.start(), match.end(), match[0], line)


def _code(line: bytes) -> bytes:
    return squeeze(re.split(rb"\s(?:#|//)", _SUPPRESSION.sub(b"", line))[0])


def _lines(data: bytes | None) -> set[bytes]:
    return {_code(line) for line in data.splitlines() if not _NOT_CODE.match(line)} if data and is_text(data) else set()


def find_suppressions(edits: Sequence[Edit]) -> tuple[list[tuple[str, int]], dict[str, bytes]]:
    """The path and line of each, and the files without them."""
    suspects = [edit for edit in edits if edit.new and is_text(edit.new) and _SUPPRESSION.search(edit.new)]
    if not suspects:
        return [], {}
    present = {edit.path: list(_suppressions(edit.path, edit.new)) for edit in suspects}
    lost: dict[str, list[_Suppression]] = {}
    for edit in edits:
        lost[edit.path] = []
        for each in _suppressions(edit.old_path, edit.old):
            if not _take(present.get(edit.path, []), each):
                lost[edit.path].append(each)
    if not any(present.values()):
        return [], {}
    removed_lines = {line for edit in edits for line in _lines(edit.old) - _lines(edit.new)}
    strays = Counter(each.identity for others in lost.values() for each in others if each.line)
    places, files = [], {}
    for edit in suspects:
        data, old_lines, replacements = edit.new or b"", _lines(edit.old), []
        for each in present[edit.path]:
            if each.line is None:
                region = _END_OF_REGION.split(data[each.end :])[0]
                lines = (line for line in _lines(region) if len(line) > 3)
                covers_old_code = any(line in old_lines or line in removed_lines for line in lines)
            elif each.line in old_lines or each.line in removed_lines:
                covers_old_code = True
            else:
                was = get_close_matches(each.line, removed_lines, 1, _ALIKE)
                covers_old_code = bool(was)
                each = each._replace(line=was[0]) if was else each
            strays[each.identity] -= 1
            has_moved = _take(lost[edit.path], each) or strays[each.identity] >= 0
            if covers_old_code and not has_moved:
                places.append((edit.path, line_at(data, each.start)))
                replacements.append(_undo(data, each, lost[edit.path]))
        if replacements:
            files[edit.path] = replace(data, replacements)
    return places, files


def _take(suppressions: list[_Suppression], wanted: _Suppression) -> bool:
    twin = next((each for each in suppressions if each.identity == wanted.identity), None)
    if twin:
        suppressions.remove(twin)
    return twin is not None


def _undo(data: bytes, suppression: _Suppression, lost: Sequence[_Suppression]) -> Replacement:
    """Removes it, or puts back the narrower one that it replaced."""
    if narrower := next((each for each in lost if each.line == suppression.line), None):
        return Replacement(suppression.start, suppression.end, narrower.text)
    start, end = whole_lines(data, suppression.start, suppression.end)
    return Replacement(len(data[:start].rstrip(b" \t")), end, b"")
