"""Lists the tests that a change adds, alters, removes or moves."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from tree_sitter import Node

from charter.judge.files.overlays import doctests
from charter.judge.files.values import Edit, TestChange
from charter.judge.languages import language_of
from charter.judge.languages.language import Scope
from charter.judge.languages.syntax import all_same, escapes, is_text, is_within, only_adds, squeeze, text


class Test(NamedTuple):
    """A test, which is code; or a doctest or a file of data, which is lines."""

    path: str
    scope: Scope
    name: str | None
    nodes: Sequence[Node] = ()
    lines: Sequence[bytes] = ()

    @property
    def is_doctest(self) -> bool:
        return self.name is not None and not self.nodes

    def is_same(self, other: "Test") -> bool:
        return self.lines == other.lines and all_same(self.nodes, other.nodes)

    def is_same_but_for_name(self, other: "Test") -> bool:
        if not (self.nodes and other.nodes):
            return self.is_same(other)
        return all_same(_without_name(self.nodes), _without_name(other.nodes))

    def grew_into(self, other: "Test") -> bool:
        remaining = iter(other.lines)
        return all(line in remaining for line in self.lines) and only_adds(self.nodes, other.nodes)


class Contents(NamedTuple):
    tests: list[Test]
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
        return Contents([Test(path, (), None, lines=data.splitlines(True) if is_text(data) else [data])], [])
    parts = list(language.inline_parts(data) if is_inline else language.parts(data))
    tests = [Test(path, part.scope, part.name, part.nodes) for part in parts if part.name is not None]
    for docs, _ in doctests(language, data).values():
        tests.append(Test(path, docs.item[:-1], docs.item[-1] if docs.item else "", lines=docs.examples))
    return Contents(tests, [node for part in parts if part.name is None for node in part.nodes])


def changed_tests(files: Sequence[Edit], sources: Sequence[Edit]) -> list[TestChange]:
    """`files` are test files, and `sources` may hold tests. The old sides have the renames made already."""
    gone: list[Test] = []
    fresh: list[Test] = []
    versions = []
    for edit in (*files, *sources):
        before = contents(edit.old_path, edit.old, edit in sources)
        after = contents(edit.path, edit.new, edit in sources)
        gone += before.tests
        fresh += after.tests
        versions.append((edit.path, before, after))

    def place(test: Test) -> object:
        return test.path, test.scope, test.name, test.is_doctest

    def name(test: Test) -> object:
        return posixpath.basename(test.path) if test.name is None else test.name

    _pair(gone, fresh, place, Test.is_same)
    changes = [_altered(old, new) for old, new in _pair(gone, fresh, place, lambda *_: True)]
    moved = _pair(gone, fresh, name, Test.is_same) + _pair(gone, fresh, lambda _: None, Test.is_same_but_for_name)
    changes += [_change(new, kind="moved", old_path=old.path, old_name=old.name) for old, new in moved]
    changes += [_change(test, kind="removed") for test in gone]
    changes += [_change(test, kind="added") for test in fresh]
    changes += _shared_code(versions)
    return sorted(changes, key=lambda change: change.path)


def _pair(
    gone: list[Test], fresh: list[Test], key: Callable[[Test], object], is_pair: Callable[[Test, Test], bool]
) -> list[tuple[Test, Test]]:
    """Takes the pairs out of both lists."""
    waiting: dict[object, list[Test]] = {}
    for test in fresh:
        waiting.setdefault(key(test), []).append(test)
    pairs, unpaired = [], []
    for old in gone:
        candidates = waiting.get(key(old), [])
        index = next((index for index, new in enumerate(candidates) if is_pair(old, new)), None)
        if index is None:
            unpaired.append(old)
        else:
            pairs.append((old, candidates.pop(index)))
    gone[:] = unpaired
    fresh[:] = [test for tests in waiting.values() for test in tests]
    return pairs


def _change(test: Test, **fields: object) -> TestChange:
    blank = TestChange(path=test.path, name=test.name, scope=test.scope, doctest=test.is_doctest, kind="added")
    return msgspec.structs.replace(blank, **fields)


def _altered(old: Test, new: Test) -> TestChange:
    # A line more in a file of expected output, or in a script, changes what it asks.
    return _change(new, kind="altered", rewritten=new.name is None or not old.grew_into(new))


def _shared_code(versions: Sequence[tuple[str, Contents, Contents]]) -> Iterator[TestChange]:
    """Helpers, fixtures and tables that were altered. A new or moved helper alters no test."""
    everywhere = {squeeze(text(node)) for _, _, after in versions for node in after.shared}
    for path, before, after in versions:
        old_texts = {text(node) for node in before.shared}
        new = [node for node in after.shared if text(node) not in old_texts]
        old = [node for node in before.shared if squeeze(text(node)) not in everywhere]
        differing = [node for node in old if not any(all_same([node], [other]) for other in new)]
        is_rewritten = not all(is_within([node], new) for node in differing)
        is_switched_off = bool(before.tests) and escapes(_statements(new)) > escapes(_statements(old))
        if (differing or is_switched_off) and (after.tests or after.shared):
            yield TestChange(path=path, name=None, kind="altered", rewritten=is_rewritten or is_switched_off)


def _statements(nodes: Sequence[Node]) -> list[Node]:
    """Those that act when the file loads, as `pytestmark = ...` does."""
    return [node for node in nodes if node.type in ("expression_statement", "if_statement", "raise_statement")]
