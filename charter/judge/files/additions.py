"""The functions and names that a change adds to the source: their signatures, and the same with wrong bodies."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from charter.judge.files.renames import find_renames, pair_moved_files
from charter.judge.files.roles import is_test, is_test_settings
from charter.judge.files.values import Edit, Overlay
from charter.judge.languages import language_of
from charter.judge.languages.language import Function, Language, Scope
from charter.judge.languages.syntax import (
    Files,
    Replacement,
    decode,
    is_comment,
    is_text,
    replace,
    squeeze,
    text,
    walk,
)

VARIANTS = (0, 1)


def with_wrong_bodies(old: Files, new: Files, paths: Sequence[str]) -> list[Overlay]:
    """Over the new tree, for each variant: every function that the change adds returns something unrelated.

    No one value fails both `assert f()` and `assert not f()`. So a test has noticed if it fails with any of `VARIANTS`.
    A function stays as it is if the changed files run it while they load, or if no value of its type can be written.
    """
    added = list(_added_functions(_source_edits(old, new, paths), new))
    needed = _needed_to_load(new, paths) if added else set()

    def overlay(variant: int) -> Overlay:
        replacements: dict[str, list[Replacement]] = {}
        for language, edit, function in added:
            if not _called_as(function) & needed:
                replacements.setdefault(edit.path, []).extend(language.wrong_body(function, variant))
        return {path: replace(new.read(path) or b"", each) for path, each in replacements.items() if each}

    return [overlay(variant) for variant in VARIANTS]


def new_signatures(old: Files, new: Files, paths: Sequence[str]) -> list[str]:
    """Such as `calc.py: Calculator: def divide(self, a, b)`. Nothing in them tells how the work was done."""
    found = []
    for language, edit in _source_edits(old, new, paths):
        known = _names(language, edit.old)
        for (scope, name), node in _names(language, edit.new).items():
            if (scope, name) not in known and language.is_public(name, node):
                found.append(": ".join(filter(None, [edit.path, ".".join(scope), _signature(node)])))
    return found


def source_of_test(files: Files, path: str, bare_name: str) -> str | None:
    """The text of a test. `bare_name` has no parameters, and may have the names of its classes or suites before it."""
    language, data = language_of(path), files.read(path)
    if not language or not data or not is_text(data):
        return None
    matches = []
    for part in language.tests(data):
        # A title may be a template, such as `adds %i and %i`. Go puts a subtest's name after a slash.
        title = ".*".join(map(re.escape, re.split(r"%[a-z#]|\$\{.*?\}|\$[\w.]+", part.name or "")))
        if re.search(rf"(?<!\w){title}(/.*)?$", bare_name):
            matches.append(((len(part.name or ""), sum(each in bare_name for each in part.scope)), part))
    if not matches:
        return None
    start, end = language.extent(max(matches, key=lambda match: match[0])[1])
    indent = data[data.rfind(b"\n", 0, start) + 1 : start]
    return decode(data[start:end].replace(b"\r\n", b"\n").replace(b"\n" + indent, b"\n"))


def _source_edits(old: Files, new: Files, paths: Sequence[str]) -> list[tuple[Language, Edit]]:
    edits = [Edit(path, path, old.read(path), new.read(path)) for path in sorted(paths) if language_of(path)]
    readable = [edit for edit in edits if is_text(edit.old) and is_text(edit.new) and not edit.path.endswith(".pyi")]
    source = [edit for edit in readable if not is_test(edit, old, new) and not is_test_settings(edit.path)]
    return [(language, edit) for edit in pair_moved_files(source) if (language := language_of(edit.path))]


def _added_functions(edits: Sequence[tuple[Language, Edit]], new: Files) -> Iterator[tuple[Language, Edit, Function]]:
    """One that has the name or the body of a function that is gone has only moved, or been renamed."""
    gone: list[Function] = []
    fresh = []
    for language, edit in edits:
        before, after = _functions(language, edit.old), _functions(language, edit.new)
        gone += [function for key, function in before.items() if key not in after]
        if keys := after.keys() - before.keys():  # its place is in the file that has the inline tests too
            functions = language.functions(edit.new or b"")
            fresh += [(language, edit, each) for each in functions if (each.scope, each.name) in keys]
    renames = find_renames([edit for _, edit in edits], (), new) if gone and fresh else {}
    names = Counter(renames.get(each.name, each.name) for each in gone)
    bodies = {squeeze(text(each.body)) for each in gone}
    for language, edit, function in fresh:
        names[function.name] -= 1
        if names[function.name] < 0 and squeeze(text(function.body)) not in bodies:
            yield language, edit, function


def _functions(language: Language, data: bytes | None) -> dict[tuple[Scope, str], Function]:
    functions = language.functions(language.with_tests_of(data, b"")) if data else ()
    return {(each.scope, each.name): each for each in functions}


def _needed_to_load(files: Files, paths: Sequence[str]) -> set[str]:
    """The names that these files call while they load, however indirectly. A failure there would pass for noticing."""
    pending: list[str] = []
    by_name: dict[str, list[tuple[Language, Function]]] = {}
    for path in paths:
        if (language := language_of(path)) and (data := files.read(path)) and is_text(data):
            pending += [name for node in language.run_on_load(data) for name in language.names_called(node)]
            for function in language.functions(data):
                for name in _called_as(function):
                    by_name.setdefault(name, []).append((language, function))
    needed: set[str] = set()
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            for language, function in by_name.get(name, ()):
                pending += [each for node in walk(function.body) for each in language.names_called(node)]
    return needed


def _called_as(function: Function) -> set[str]:
    """Whoever makes an object may run its constructor, its special methods and its properties without naming them."""
    is_property = function.node.prev_named_sibling and text(function.node.prev_named_sibling).endswith(b"property")
    is_implicit = is_property or function.name == "constructor" or function.name.startswith("__")
    return {function.name, *(function.scope[-1:] if is_implicit else ())}


def _names(language: Language, data: bytes | None) -> dict[tuple[Scope, str], Node]:
    definitions = (each for each in language.source_definitions(data) if each.node.type in language.defines)
    found = {(language.scope_of(each.node), each.name): each.node for each in definitions}
    for key, function in _functions(language, data).items():
        found[key] = function.holder
    return dict(sorted(found.items(), key=lambda item: item[1].start_byte))


def _signature(node: Node) -> str:
    """All before its body or its value."""
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if node.type == "type_alias_declaration":
        value = None
    body = (value or node).child_by_field_name("body") or value
    if node.type == "macro_definition" or (node.type == "type_spec" and b"struct" in text(node)):
        body = next((each for each in walk(node) if each.type in ("macro_rule", "field_declaration_list")), None)
    end = body.start_byte if body else node.end_byte
    comments = (each for each in walk(node, lambda each: each.start_byte < end, comments=True) if is_comment(each))
    cuts = [Replacement(each.start_byte - node.start_byte, each.end_byte - node.start_byte, b"") for each in comments]
    header = replace(text(node)[: end - node.start_byte], cuts)
    return re.sub(r"\s*(:|=>?|\{|;)$", "", " ".join(decode(header).split()))
