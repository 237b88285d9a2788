"""The interface of a language. The defaults are those of one that keeps no tests in its source files."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import NamedTuple

import tree_sitter
from tree_sitter import Node

from charter.judge.languages.syntax import (
    Files,
    Replacement,
    callee,
    code,
    decode,
    enclosing,
    field,
    find,
    is_prose,
    last_name,
    line_of,
    text,
    walk,
)

Scope = tuple[str, ...]


class TestCode(NamedTuple):
    """A test, or with no name a statement that tests share. Imports are neither."""

    scope: Scope
    name: str | None
    nodes: Sequence[Node]  # all that decides what it does, such as the decorators of its class

    @property
    def statement(self) -> Node:
        last = self.nodes[-1]
        return enclosing(last, lambda node: node.type == "expression_statement") or last

    @property
    def line(self) -> int:
        return line_of(self.statement.child_by_field_name("definition") or self.statement)


class Docs(NamedTuple):
    """An item's documentation, or the place for it."""

    item: Scope
    start: int
    end: int
    examples: tuple[bytes, ...] = ()  # the lines of its doctests, without layout
    prose: bytes = b""  # what stands in for it when its doctests are left out
    separator: bytes = b""  # what must follow documentation that is put in an empty place


class Definition(NamedTuple):
    name: str
    node: Node


class Function(NamedTuple):
    """A function or method that has a name, and is not inside another."""

    scope: Scope
    name: str
    node: Node
    body: Node
    holder: Node  # the node that names it: itself, or a variable or key that it is the value of


class Import(NamedTuple):
    """One name that a statement imports."""

    name: str  # "*" for all of a module's names, and "" for none
    module: str  # as it is written
    member: str  # "" for the module itself
    alone: str  # a statement that imports nothing else
    statement: Node


@cache
def _grammar(package: str, function: str) -> tree_sitter.Language:
    return tree_sitter.Language(getattr(import_module(package), function)())


@lru_cache(maxsize=32)
def _parse(package: str, function: str, data: bytes) -> tree_sitter.Tree:
    return tree_sitter.Parser(_grammar(package, function)).parse(data)


class Language(ABC):
    defines: Mapping[str, str]  # the kinds of node that define a name, each with the field that holds it
    containers: frozenset[str]  # the kinds of node to search for those
    function_types: frozenset[str]
    calls_back = re.compile("(?!)")  # the functions that call a function at once when they are given one
    test_question: re.Pattern[bytes]  # the ways in which code can ask whether it is under test

    def __init__(self, package: str, function: str = "language") -> None:
        self._grammar = (package, function)

    def parse(self, data: bytes) -> Node:
        return _parse(*self._grammar, data).root_node

    def definitions(self, node: Node) -> Iterator[Definition]:
        """The names that other files can use."""
        for child in code(node):
            if child.type in self.defines:
                name = child.child_by_field_name(self.defines[child.type])
                if name and name.type.endswith("identifier"):
                    yield Definition(decode(text(name)), child)
            if child.type in self.containers:
                yield from self.definitions(child)

    def source_definitions(self, data: bytes | None) -> list[Definition]:
        """Those of a file, without its inline tests."""
        return list(self.definitions(self.parse(self.with_tests_of(data, b"")))) if data else []

    def scope_of(self, node: Node) -> Scope:
        """The names of the classes, types, objects and modules around it."""
        names = []
        while node.parent:
            node = node.parent
            if self.defines.get(node.type) == "name":
                names.append(field(node, "name"))
        return tuple(reversed(names))

    def functions(self, data: bytes) -> Iterator[Function]:
        """One that is handed to a call, even within an object, is that call's to run, and is left out."""
        closed = {*self.function_types, "arguments", "argument_list"}
        for node in walk(self.parse(data), lambda node: node.type not in closed):
            if node.type in self.function_types and (body := node.child_by_field_name("body")):
                holder = _holder(node)
                name = next(filter(None, (field(holder, each) for each in ("name", "left", "key", "property"))), "")
                if name or (node.parent and node.parent.type == "export_statement"):
                    yield Function(self.scope_of(holder), last_name(name) or "default", node, body, holder)

    def run_on_load(self, data: bytes) -> Iterator[Node]:
        """The code that runs when the file is imported, or when its tests are collected."""
        return walk(self.parse(data), self.runs_on_load)

    def runs_on_load(self, node: Node) -> bool:
        """Whether the code inside a node runs when the node is reached."""
        if node.type not in self.function_types:
            return True
        around = enclosing(node.parent, lambda each: not re.search("parenthesized|argument", each.type))
        if around is None or not callee(around):
            return False
        called = around.child_by_field_name("function")
        is_called = called is not None and called.start_byte <= node.start_byte < called.end_byte
        return is_called or bool(self.calls_back.search(callee(around)))

    def names_called(self, node: Node) -> Iterator[str]:
        """The functions and classes that this one node may call."""
        if called := callee(node):
            yield last_name(called)
            arguments = node.child_by_field_name("arguments")
            if arguments and self.calls_back.search(called):
                yield from (last_name(field(each, "value") or decode(text(each))) for each in code(arguments))
        elif node.type == "decorator":
            yield last_name(decode(text(node)).lstrip("@"))

    @abstractmethod
    def imports(self, data: bytes) -> Iterator[Import]:
        """Also those inside functions."""

    @abstractmethod
    def blank_test(self, part: TestCode) -> str:
        """A test of the same name that does nothing."""

    @abstractmethod
    def is_public(self, name: str, node: Node) -> bool:
        """Whether another package may use a definition."""

    @abstractmethod
    def wrong_body(self, function: Function, variant: int) -> list[Replacement]:
        """Makes it return at once: something empty or false in variant 0, and something odd but true in variant 1.

        The old body stays behind that, so that parameters and imports are still used. Empty if it cannot be done.
        """

    @abstractmethod
    def parts(self, data: bytes) -> Iterator[TestCode]:
        """The parts of a test file."""

    def inline_parts(self, data: bytes) -> Iterator[TestCode]:
        """The parts of the test code in a source file."""
        return iter(())

    def tests(self, data: bytes) -> list[TestCode]:
        """Those of any file, be it a test file or source."""
        parts = {part.statement.start_byte: part for part in (*self.parts(data), *self.inline_parts(data)) if part.name}
        return list(parts.values())

    def extent(self, part: TestCode) -> tuple[int, int]:
        """The bytes to remove with an inline test."""
        return part.statement.byte_range

    def with_tests_of(self, source: bytes, tested: bytes) -> bytes:
        """A source file with the inline test code of another version of it."""
        return source

    def test_questions(self, data: bytes) -> list[re.Match[bytes]]:
        """Where a source file, outside its inline tests, asks whether it is under test."""
        if not self.test_question.search(data):
            return []
        return [match for match, node in find(self.parse(data), self.test_question, data) if not is_prose(node)]

    def without_test_switches(self, new: bytes, old: bytes) -> bytes:
        """A source file that acts under test as it does in use, apart from the switches that it had before."""
        return new

    def docs(self, data: bytes) -> Iterator[Docs]:
        return iter(())

    def has_doctests(self, data: bytes) -> bool:
        """A quick look, which may say yes wrongly."""
        return False

    def is_example_code(self, line: bytes) -> bool:
        """Whether this line of a doctest is code, as against expected output."""
        return True

    def is_only_for_tests(self, path: str, files: Files) -> bool | None:
        """What the code says of a file. None leaves it to the file's name."""
        return None

    def module_renames(self, old_path: str, new_path: str) -> dict[str, str]:
        """The names that change in code when a file moves."""
        before, after = (posixpath.splitext(path)[0].split("/") for path in (old_path, new_path))
        if len(before) != len(after):
            return {}
        return {old: new for old, new in zip(before, after, strict=True) if old != new}

    def with_moved_imports(self, data: bytes, old_path: str, new_path: str, moves: Mapping[str, str]) -> bytes:
        """For a language that imports by a file's path: this file's imports, once it and others have moved."""
        return data


def _holder(function: Node) -> Node:
    parent = function.parent
    is_value = parent and function in (parent.child_by_field_name("value"), parent.child_by_field_name("right"))
    return parent if parent and is_value and parent.type != "export_statement" else function
