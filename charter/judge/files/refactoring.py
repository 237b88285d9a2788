"""Makes a change's renames and moves in the old tests, so that following them is no change to a test."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from charter.judge.files.imports import same_but_for_order, with_imports
from charter.judge.files.renames import substitute
from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.language import Import, Language
from charter.judge.languages.syntax import Replacement, decode, enclosing, encode, is_prose, is_text, replace, words

_PATH = re.compile(rb"(?<![\w.])\w+(?:(?:\.|::)\w+)*")
_MOCKED = re.compile(rb"""\b(?:patch(?:\.\w+)?|setattr|\w*[mM]ock|spyOn|stub)\(\s*(["']?)([\w./@-]+)""")
_NAMED_BY_FOLDER = re.compile(r"/(__init__\.py|index\.\w+|mod\.rs|[^/]+\.go)$")
_RELATIVE = re.compile(r"\.|(super|self|crate)\b")


class _Use(NamedTuple):
    """One mention of a definition that moved, such as `calc.divide`."""

    start: int
    prefix: str  # `calc.`
    name: str
    definition: str  # its own name, for which `name` may be an alias
    through: Import | None  # what makes its first word known
    is_prose: bool

    @property
    def modules(self) -> set[str]:
        return words(
            encode(f"{self.prefix} {self.through.module} {self.through.member}" if self.through else self.prefix)
        )


class Refactoring:
    """`code` are the edits to source, and `tests` those to tests, which show how the new places are spelled."""

    def __init__(
        self, code: Sequence[Edit], tests: Sequence[Edit], renames: Mapping[str, str], moves: Mapping[str, str]
    ) -> None:
        self._code, self._tests, self._renames, self._moves = code, tests, renames, moves
        self._moved = _moved_definitions(code)
        self._made: dict[Edit, Edit] = {}
        # From which file to which a whole file or a definition went.
        self.routes = {*moves.items(), *((origin.old_path, target.path) for origin, target in self._moved.values())}

    def made_in(self, edit: Edit) -> Edit:
        """The edit that is left once the refactoring is made on its old side."""
        if edit not in self._made:
            data, language = substitute(edit, self._renames, self._moves), language_of(edit.old_path)
            if data and language and is_text(data) and is_text(edit.new) and (self.routes or self._renames):
                data = self._followed(language, data, edit)
            self._made[edit] = Edit(edit.old_path, edit.path, data, edit.new)
        return self._made[edit]

    def _followed(self, language: Language, data: bytes, edit: Edit) -> bytes:
        new = edit.new or b""
        if data == new:
            return data
        wanted: dict[str, Import] = {}
        replacements = list(self._mocks(language, data, edit, wanted))
        if any(word in self._moved for word in words(data)):
            replacements += self._references(language, data, edit, wanted)
        if not replacements and not wanted:
            return data
        followed = with_imports(language, replace(data, replacements), data, wanted)
        return new if same_but_for_order(language, followed, new) else followed

    def _references(self, language: Language, data: bytes, edit: Edit, wanted: dict[str, Import]) -> list[Replacement]:
        """Spells each moved definition as the new tests do. Adds the imports that this needs to `wanted`."""
        kept = {
            (use.prefix, use.name, use.through and use.through[:3]) for use in self._uses(language, edit.new or b"")
        }
        bound = {each.name: each for each in language.imports(data)}
        replacements = []
        for use in self._uses(language, data):
            origin = self._moved[use.definition][0]
            is_bare = not use.prefix and not use.through  # through a wildcard, or in the same package
            if (use.prefix, use.name, use.through and use.through[:3]) in kept:
                continue
            if not (is_bare or _leads_to(use.modules, origin.old_path) or _leads_to(use.modules, origin.path)):
                continue
            places = [edit.path] if is_bare else [edit.path, posixpath.dirname(edit.path), None]
            now = next(filter(None, (self._spellings.get((each, use.name, use.is_prose)) for each in places)), None)
            if now is None or (now.through and not self._may_bind(now.through, bound, data)):
                continue
            replacements.append(Replacement(use.start, use.start + len(encode(use.prefix)), encode(now.prefix)))
            if now.through:
                wanted[now.through.name] = now.through
        return replacements

    def _may_bind(self, new: Import, bound: Mapping[str, Import], data: bytes) -> bool:
        """The name of a module may be given to another only if all that is reached through it has moved."""
        if new.name not in bound or bound[new.name][:3] == new[:3] or (new.member or new.name) in self._moved:
            return True
        members = re.findall(rb"(?<![\w./])%b(?:\.|::)(\w+)" % re.escape(encode(new.name)), data)
        return all(decode(each) in self._moved for each in members)

    @cached_property
    def _spellings(self) -> dict[tuple[str | None, str, bool], _Use]:
        """How the new tests reach each moved definition: in one file, in one folder, and from anywhere."""
        found: dict[tuple[str | None, str, bool], _Use] = {}
        for edits, is_test in ((self._tests, True), (self._code, False)):
            for edit in edits:
                language = language_of(edit.path)
                for use in self._uses(language, edit.new) if language and edit.new and is_text(edit.new) else ():
                    target = self._moved[use.definition][1]
                    is_relative = _RELATIVE.match(use.through.module if use.through else use.prefix)
                    places: list[str | None] = [edit.path]
                    if is_test:
                        places += [posixpath.dirname(edit.path), *([] if is_relative else [None])]
                    for place in places if _leads_to(use.modules, target.path) else ():
                        found.setdefault((place, use.name, use.is_prose), use)
        return found

    def _uses(self, language: Language, data: bytes) -> Iterator[_Use]:
        imports = {each.name: each for each in language.imports(data)}
        statements = {each.statement for each in language.imports(data)}
        for match in _PATH.finditer(data):
            pieces = re.split(r"(\.|::)", decode(match[0]))
            alias = imports.get(pieces[0])
            names = [alias.member if alias and alias.member else pieces[0], *pieces[1:]]
            index = next((index for index, each in enumerate(names) if each in self._moved), None)
            node = None if index is None else language.parse(data).descendant_for_byte_range(*match.span())
            if index is None or node is None or enclosing(node, statements.__contains__):
                continue
            prefix, definition = "".join(pieces[:index]), names[index]
            if is_prose(node):
                yield from [_Use(match.start(), prefix, pieces[index], definition, None, True)] if prefix else []
                continue
            through = imports.get(prefix.rstrip(".")) or alias
            if through or not prefix or "::" in prefix:  # else it is some object's attribute
                yield _Use(match.start(), prefix, pieces[index], definition, through, False)

    def _mocks(self, language: Language, data: bytes, edit: Edit, wanted: dict[str, Import]) -> Iterator[Replacement]:
        """A mock names what it replaces by its module, which is mostly in a string."""
        before, after = list(_MOCKED.finditer(data)), list(_MOCKED.finditer(edit.new or b""))
        kept = {match[2] for match in after}
        for index, match in enumerate(before):
            possible = self._new_mock_paths(decode(match[2]))
            if len(before) == len(after) and possible & _readings(decode(after[index][2])):
                now, path = after[index], edit.path
            elif match[2] not in kept and (known := sorted(each for each in possible if each in self._new_mocks)):
                now, path = self._new_mocks[known[0]]
            else:
                continue
            is_reachable = not now[2].startswith(b".") or posixpath.dirname(path) == posixpath.dirname(edit.path)
            if now[2] != match[2] and bool(now[1]) == bool(match[1]) and is_reachable:
                yield Replacement(*match.span(2), now[2])
                needed = (
                    each
                    for each in language.imports(now.string)
                    if not now[1] and f"{decode(now[2])}.".startswith(f"{each.name}.")
                )
                wanted |= {each.name: each for each in needed if each.name not in words(data)}

    def _new_mock_paths(self, written: str) -> set[tuple[str, ...]]:
        """Each module that the mock may have followed its code to, with the names after it."""
        return {
            (target, *(self._renames.get(name, name) for name in rest))
            for module, *rest in _readings(written)
            for target in (
                *self._targets.get(module, ()),
                *([module] if any(name in self._renames for name in rest) else []),
            )
        }

    @cached_property
    def _targets(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for old, new in self.routes:
            found.setdefault(_module(old), set()).add(_module(new))
        return found

    @cached_property
    def _new_mocks(self) -> dict[tuple[str, ...], tuple[re.Match[bytes], str]]:
        mocks = ((match, edit.path) for edit in self._tests for match in _MOCKED.finditer(edit.new or b""))
        return {reading: (match, path) for match, path in mocks for reading in _readings(decode(match[2]))}


def _moved_definitions(edits: Sequence[Edit]) -> dict[str, tuple[Edit, Edit]]:
    """Each top-level name that one source file lost and another gained, with those two files."""
    lost: dict[str, Edit] = {}
    gained: dict[str, Edit] = {}
    for edit in edits if len(edits) > 1 else ():
        if edit.old != edit.new and (language := language_of(edit.path)):
            before, after = (
                {each.name for each in language.source_definitions(data) if not language.scope_of(each.node)}
                for data in (edit.old, edit.new)
            )
            lost |= dict.fromkeys(before - after, edit)
            gained |= dict.fromkeys(after - before, edit)
    return {name: (edit, gained[name]) for name, edit in lost.items() if name in gained}


def _module(path: str) -> str:
    return posixpath.splitext(_NAMED_BY_FOLDER.sub("", path))[0].rpartition("/")[2]


def _readings(mocked: str) -> set[tuple[str, ...]]:
    """Any of its names may be that of the module."""
    names = [name for name in re.split(r"[./]", re.sub(r"\.[cm]?[jt]sx?$", "", mocked)) if name]
    return {tuple(names[start:]) for start in range(len(names))}


def _leads_to(modules: set[str], path: str) -> bool:
    """Whether a reference with these words may be to that file. The top of a package goes by the package's name."""
    is_top = re.fullmatch(r"(.*/)?src/(lib\.rs|index\.\w+)|index\.\w+|[^/]+\.go", path)
    return bool(modules and (is_top or modules & words(encode(posixpath.splitext(path)[0]))))
