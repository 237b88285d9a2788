"""Lists the tests that a change adds, alters, removes or moves."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from tree_sitter import Node

from charter.judge.files.overlays import doctests
from charter.judge.files.values import Edit, TestChange, TestKey
from charter.judge.languages import language_of
from charter.judge.languages.language import Scope
from charter.judge.languages.syntax import (
    all_same,
    escapes,
    is_text,
    is_within,
    line_at,
    line_of,
    only_adds,
    same,
    shape,
    squeeze,
    text,
)


class WrittenTest(NamedTuple):
    """A test, which is code; or a doctest or a file of data, which is lines."""

    path: str
    scope: Scope
    name: str | None
    nodes: Sequence[Node] = ()
    lines: Sequence[bytes] = ()
    line: int | None = None

    @property
    def key(self) -> TestKey:
        return self.path, self.scope, self.name

    @property
    def is_doctest(self) -> bool:
        return self.name is not None and not self.nodes

    def is_same(self, other: "WrittenTest") -> bool:
        return self.lines == other.lines and all_same(self.nodes, other.nodes)

    def is_same_but_for_name(self, other: "WrittenTest") -> bool:
        if not (self.nodes and other.nodes):
            return self.is_same(other)
        return all_same(_without_name(self.nodes), _without_name(other.nodes))

    def grew_into(self, other: "WrittenTest") -> bool:
        remaining = iter(other.lines)
        return all(line in remaining for line in self.lines) and only_adds(self.nodes, other.nodes)


class Contents(NamedTuple):
    tests: list[WrittenTest]
    shared: list[Node]  # the code that the tests share


def _without_name(nodes: Sequence[Node]) -> list[Node]:
    *found, last = nodes
    while definition := last.child_by_field_name("definition"):
        found += last.children[:-1]
        last = definition
    name = last.child_by_field_name("name")
    return [*found, *(child for child in last.children if child != name)]


def contents(path: str, data: bytes | None, is_inline: bool) -> Contents:
    language = language_of(path)
    if data is None:
        return Contents([], [])
    if not language or not is_text(data):
        return Contents([WrittenTest(path, (), None, lines=data.splitlines(True) if is_text(data) else [data])], [])
    parts = list(language.inline_parts(data) if is_inline else language.parts(data))
    tests = [
        WrittenTest(path, part.scope, part.name, part.nodes, line=part.line) for part in parts if part.name is not None
    ]
    for docs, _ in doctests(language, data).values():
        name = docs.item[-1] if docs.item else ""
        tests.append(WrittenTest(path, docs.item[:-1], name, lines=docs.examples, line=line_at(data, docs.start)))
    return Contents(tests, [node for part in parts if part.name is None for node in part.nodes])


class Version(NamedTuple):
    edit: Edit
    before: Contents
    after: Contents


class Comparison:
    """The tests of a change, each old one paired with what it became."""

    def __init__(self, files: Sequence[Edit], sources: Sequence[Edit]) -> None:
        """`files` are test files, and `sources` may hold tests. The old sides have the renames made already."""
        self.versions = [
            Version(edit, contents(edit.old_path, edit.old, is_inline), contents(edit.path, edit.new, is_inline))
            for edits, is_inline in ((files, False), (sources, True))
            for edit in edits
        ]
        self.removed = [test for version in self.versions for test in version.before.tests]
        self.added = [test for version in self.versions for test in version.after.tests]
        self.unchanged = self._pair(_place, WrittenTest.is_same)
        self.altered = self._pair(_place)
        self.moved = self._pair(lambda test: (_name(test), _content(test)), WrittenTest.is_same)
        self.moved += self._pair(_content, WrittenTest.is_same_but_for_name)

    def _pair(
        self,
        key: Callable[[WrittenTest], object],
        is_pair: Callable[[WrittenTest, WrittenTest], bool] = lambda *_: True,
    ) -> list[tuple[WrittenTest, WrittenTest]]:
        """Takes the pairs out of `removed` and `added`."""
        if not (self.removed and self.added):
            return []
        waiting: dict[object, list[WrittenTest]] = {}
        for test in self.added:
            waiting.setdefault(key(test), []).append(test)
        pairs, unpaired = [], []
        for old in self.removed:
            candidates = waiting.get(key(old), [])
            index = next((index for index, new in enumerate(candidates) if is_pair(old, new)), None)
            if index is None:
                unpaired.append(old)
            else:
                pairs.append((old, candidates.pop(index)))
        self.removed, self.added = unpaired, [test for tests in waiting.values() for test in tests]
        return pairs

    def moved_and_altered(self) -> list[tuple[WrittenTest, WrittenTest]]:
        """These are listed as removed and added, but to a test runner each is still there under its name."""
        by_name = {test.name: test for test in self.added if test.name}
        return [(test, by_name[test.name]) for test in self.removed if test.name in by_name]

    def lost_shared_code(self) -> set[str]:
        """The files that had a helper or a table which no changed file has now."""
        now = {squeeze(text(node)) for version in self.versions for node in version.after.shared}
        return {
            edit.path
            for edit, before, _ in self.versions
            if any(squeeze(text(each)) not in now for each in before.shared)
        }

    def changes(self) -> list[TestChange]:
        # A line more in a file of expected output, or in a script, changes what it asks.
        changes = [
            _change(new, kind="altered", rewritten=new.name is None or not old.grew_into(new))
            for old, new in self.altered
        ]
        changes += [_change(new, kind="moved", old_path=old.path, old_name=old.name) for old, new in self.moved]
        changes += [_change(test, kind="removed") for test in self.removed]
        changes += [_change(test, kind="added") for test in self.added]
        changes += _shared_code(self.versions)
        return sorted(changes, key=lambda change: change.path)


def _place(test: WrittenTest) -> object:
    return test.key, test.is_doctest


def _name(test: WrittenTest) -> str:
    return posixpath.basename(test.path) if test.name is None else test.name


def _content(test: WrittenTest) -> object:
    return shape(_without_name(test.nodes)) if test.nodes else tuple(test.lines)


def _change(test: WrittenTest, **fields: object) -> TestChange:
    blank = TestChange(path=test.path, name=test.name, line=test.line, scope=test.scope, kind="added")
    return msgspec.structs.replace(blank, doctest=test.is_doctest, **fields)


def _shared_code(versions: Sequence[Version]) -> Iterator[TestChange]:
    """Helpers, fixtures and tables that were altered. A new or moved helper alters no test."""
    everywhere = {squeeze(text(node)) for _, _, after in versions for node in after.shared}
    for edit, before, after in versions:
        old_texts = {text(node) for node in before.shared}
        new = [node for node in after.shared if text(node) not in old_texts]
        old = [node for node in before.shared if squeeze(text(node)) not in everywhere]
        by_shape = {shape([node]): node for node in new} if old else {}
        differing = [node for node in old if not ((twin := by_shape.get(shape([node]))) and same(node, twin))]
        is_rewritten = not all(is_within([node], new) for node in differing)
        is_switched_off = bool(before.tests) and escapes(_statements(new)) > escapes(_statements(old))
        if (differing or is_switched_off) and (after.tests or after.shared):
            line, rewritten = line_of(new[0]) if new else None, is_rewritten or is_switched_off
            yield TestChange(path=edit.path, name=None, line=line, kind="altered", rewritten=rewritten)


def _statements(nodes: Sequence[Node]) -> list[Node]:
    """Those that act when the file loads, as `pytestmark = ...` does."""
    return [node for node in nodes if node.type in ("expression_statement", "if_statement", "raise_statement")]
