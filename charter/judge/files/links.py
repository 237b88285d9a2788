"""Reads the comments that link tests to the spec, such as `# spec: auth#lock-out`."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from charter.judge.files.changed_tests import Comparison, WrittenTest
from charter.judge.files.roles import is_document
from charter.judge.files.values import TestKey, Unlinked
from charter.judge.languages import language_of
from charter.judge.languages.language import Scope, TestCode
from charter.judge.languages.syntax import decode, enclosing, is_comment, is_docstring, text

_MARKS = rb"(?:\#|//|/\*|\*|--|;|%|<!--|\(\*|')[/*!\#;%-]*"
_AFTER_MARK = re.compile(_MARKS + rb"[ \t]*spec:[ \t]*([^\r\n]*)")
_ON_ITS_OWN_LINE = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*" + _AFTER_MARK.pattern)
_REF = re.compile(r"[^\s#,:()]+(#[^\s#,]*\w)?")
_BODIES = ("block", "statement_list", "statement_block", "declaration_list")


class LinkComment(NamedTuple):
    ref: str  # as it is written
    line: int
    tests: tuple[tuple[Scope, str], ...] | None  # None for the whole file, in a language that Charter does not parse


def links_in(path: str, content: bytes) -> list[LinkComment]:
    """A link covers the test, class, module or suite below it, or the test that it is in. At the top, it covers all."""
    if b"spec:" not in content or is_document(path):
        return []
    language = language_of(path)
    if language is None:
        matches = _ON_ITS_OWN_LINE.finditer(content)
        return [
            LinkComment(ref, line, None) for line, match in _numbered(matches) for ref in _refs(match[1]) if "#" in ref
        ]
    root = language.parse(content)
    comments = {match: comment for match in _AFTER_MARK.finditer(content) if (comment := _comment_of(match, root))}
    tests = sorted(language.tests(content), key=lambda test: test.statement.start_byte) if comments else []
    starts = [test.statement.start_byte for test in tests]
    links = []
    for line, match in _numbered(iter(comments)):
        covered = tuple((test.scope, test.name or "") for test in _covered(comments[match], content, tests, starts))
        links += [LinkComment(ref, line, covered) for ref in _refs(match[1])]
    return links


def removed_links(tests: Comparison, may_alter: Callable[[WrittenTest], bool]) -> Iterator[Unlinked]:
    before = {key for edit, _, _ in tests.versions for key in linked_tests(edit.old_path, edit.old)}
    if not before:
        return
    after = {key for edit, _, _ in tests.versions for key in linked_tests(edit.path, edit.new)}
    refs: dict[TestKey, list[str]] = {}
    for key, ref in sorted(before, key=lambda each: each[1]):
        refs.setdefault(key, []).append(ref)
    for old, new in (*tests.unchanged, *tests.altered, *tests.moved, *tests.moved_and_altered()):
        for ref in refs.get(old.key, ()):
            if (new.key, ref) not in after and not may_alter(old):
                yield Unlinked(new.path, new.line or 1, ref, new.name)


def linked_tests(path: str, content: bytes | None) -> Iterator[tuple[TestKey, str]]:
    for link in links_in(path, content or b""):
        for scope, name in [((), None)] if link.tests is None else link.tests:
            yield (path, scope, name), link.ref


def _numbered(matches: Iterator[re.Match[bytes]]) -> Iterator[tuple[int, re.Match[bytes]]]:
    line, position = 1, 0
    for match in matches:
        line, position = line + match.string.count(b"\n", position, match.start()), match.start()
        yield line, match


def _refs(written: bytes) -> list[str]:
    """Words may follow the refs. A ref to a whole document must stand alone, to be told from prose."""
    line = re.sub(r"\s*(\*/|-->|\*\)).*", "", decode(written)).strip().rstrip(".")
    listed = re.split(r"\s*,\s*", line)
    if all(_REF.fullmatch(each) for each in listed):
        return listed
    refs = (word.rstrip(".:;") for word in re.split(r"[\s,]+", line))
    return list(takewhile(lambda word: "#" in word and _REF.fullmatch(word), refs))


def _comment_of(match: re.Match[bytes], root: Node) -> Node | None:
    """The comment, if the link is first in it, or first on one of its lines."""
    comment = enclosing(root.descendant_for_byte_range(match.start(), match.start() + 1), is_comment)
    if comment is None:
        return None
    before = match.string[comment.start_byte : match.start()].rpartition(b"\n")[2]
    return None if before.strip() else comment


def _covered(comment: Node, data: bytes, tests: Sequence[TestCode], starts: Sequence[int]) -> Sequence[TestCode]:
    previous = bisect_left(starts, comment.start_byte) - 1
    below = _next_code(comment)
    if previous >= 0:
        end = tests[previous].statement.end_byte
        line_start = data.rfind(b"\n", 0, comment.start_byte) + 1
        is_beside = line_start < end and bool(data[line_start : comment.start_byte].strip())
        if is_beside or (below is not None and below.start_byte < end):
            return [tests[previous]]
    if text(comment).startswith((b"//!", b"/*!")) and comment.parent:  # Rust's comment on the module that it is in
        below = comment.parent
    found = tests[bisect_left(starts, below.start_byte) : bisect_left(starts, below.end_byte)] if below else []
    if _is_at_top(comment):
        stands_apart = below is not None and re.search(rb"\n\s*\n", data[comment.end_byte - 1 : below.start_byte])
        return found if found and not stands_apart else tests
    return found


def _next_code(comment: Node) -> Node | None:
    """The statement after it, past attributes and decorators."""
    node: Node | None = comment
    while node and (node == comment or is_comment(node) or node.type in ("attribute_item", "decorator")):
        last = enclosing(node, lambda each: each.next_sibling is not None)
        node = last and last.next_sibling
        while node and node.type in _BODIES and node.children and node.children[0].is_named:
            node = node.children[0]
    return node


def _is_at_top(comment: Node) -> bool:
    if comment.parent is None or comment.parent.parent:
        return False
    earlier = comment.prev_named_sibling
    while earlier and (is_comment(earlier) or is_docstring(earlier) or re.match(rb"#!|['\"]use ", text(earlier))):
        earlier = earlier.prev_named_sibling
    return earlier is None
