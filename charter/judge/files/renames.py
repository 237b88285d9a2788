"""Finds the renames and moves in a change to source, and makes them in the old tests, where they are then no change."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from charter.judge.files.imports import same_but_for_order, with_imports
from charter.judge.files.overlays import doctests
from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.language import Definition, Import, Language
from charter.judge.languages.syntax import (
    Files,
    Replacement,
    decode,
    enclosing,
    encode,
    is_prose,
    is_text,
    replace,
    squeeze,
    text,
    words,
)

_ALIKE = 0.5  # the share of lines or words that a moved file or a renamed definition keeps
_RIVALS = 12  # how many candidates are compared with each, so that a large change costs no more than its size
_STRING = rb"""r?"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_DOTTED = re.compile(rb"\w+(?:\.\w+)*")


_PATH = re.compile(rb"(?<![\w.])\w+(?:(?:\.|::)\w+)*")
_MOCKED = re.compile(rb"""\b(?:patch(?:\.\w+)?|setattr|\w*[mM]ock|spyOn|stub)\(\s*(["']?)([\w./@-]+)""")
_NAMED_BY_FOLDER = re.compile(r"/(__init__\.py|index\.\w+|mod\.rs|[^/]+\.go)$")
_RELATIVE = re.compile(r"\.|(super|self|crate)\b")


def pair_moved_files(edits: Sequence[Edit]) -> list[Edit]:
    """Makes one edit of a deleted file of code and an added one that is much like it."""
    code = [edit for edit in edits if language_of(edit.path) and is_text(edit.old) and is_text(edit.new)]
    deleted = [edit for edit in code if edit.new is None]
    added = [edit for edit in code if edit.old is None and deleted]
    before, after = (
        [set(re.findall(rb"\w+", edit.old or edit.new or b"")) for edit in each] for each in (deleted, added)
    )
    scores = []
    for was, now in _candidates(before, after):
        old, new = deleted[was].path, added[now].path
        if language_of(old) is language_of(new):
            kept_its_name = old.rpartition("/")[2] == new.rpartition("/")[2]
            scores.append((_likeness(before[was], after[now]), kept_its_name, old, new))
    single = {edit.path: edit for edit in edits}
    moved = []
    for score, _, old, new in sorted(scores, reverse=True):
        if score >= _ALIKE and old in single and new in single:
            moved.append(Edit(old, new, single.pop(old).old, single.pop(new).new))
    return [*single.values(), *moved]


def find_renames(edits: Sequence[Edit], tests: Sequence[Edit], new: Files) -> dict[str, str]:
    """Names that the old source defined and the new one does not, each with a name that is new to the changed code.

    `edits` are to source. A comment, a string or a test's title may have had the new name before.
    """
    versions = []
    modules: dict[str, str] = {}
    for edit in edits:
        if (language := language_of(edit.path)) and is_text(edit.old) and is_text(edit.new):
            versions.append((language.source_definitions(edit.old), language.source_definitions(edit.new)))
            if edit.old_path != edit.path:
                modules |= language.module_renames(edit.old_path, edit.path)
    remaining = _modules_among(new, modules, {edit.path for edit in edits if edit.old_path != edit.path})
    pairs = [(was, now) for was, now in modules.items() if was not in remaining]
    old_names = {each.name for before, _ in versions for each in before}
    new_names = {each.name for _, after in versions for each in after}
    for before, after in versions:
        gone = [each for each in before if each.name not in new_names]
        pairs += _pairs(gone, [each for each in after if each.name not in old_names])
    taken = _used_in_code({now for _, now in pairs}, [*edits, *tests])
    renames: dict[str, str] = {}
    for was, now in pairs:
        if was not in renames and now not in taken:
            renames[was] = now
            if was not in modules:  # two folders may be joined
                taken.add(now)
    return renames


def _likeness(old: set[bytes], new: set[bytes]) -> float:
    return 2 * len(old & new) / (len(old) + len(new)) if old or new else 0


def _candidates(old: Sequence[set[bytes]], new: Sequence[set[bytes]]) -> Iterator[tuple[int, int]]:
    """The positions of the pairs that are worth comparing: those that share the rarest words."""
    having: defaultdict[bytes, list[int]] = defaultdict(list)
    for index, each in enumerate(new):
        for word in each:
            having[word].append(index)
    for index, each in enumerate(old):
        rivals: set[int] = set()
        for word in sorted((word for word in each if word in having), key=lambda word: (len(having[word]), word)):
            # Of many that are equally likely, those at the same place in their order.
            start = max(0, bisect_left(having[word], index * len(new) // len(old)) - _RIVALS // 2)
            rivals.update(having[word][start : start + _RIVALS] if len(having[word]) > _RIVALS else having[word])
            if len(rivals) >= _RIVALS:
                break
        yield from ((index, rival) for rival in rivals)


def _modules_among(files: Files, modules: Collection[str], moved: Collection[str]) -> set[str]:
    """Those that a tree still has. A file that moved into a folder of its old name does not count."""
    found = set()
    for path in files.paths() if modules else ():
        names = _spans(path.rpartition(".")[0].split("/"))
        found |= {name for name in names if name in modules and ("." in name or path not in moved)}
    return found


def _spans(names: Sequence[str]) -> Iterator[str]:
    """`a.b`, `a` and `b`."""
    return (".".join(names[start:end]) for start in range(len(names)) for end in range(len(names), start, -1))


def _occurrences(names: Container[str], language: Language, data: bytes) -> Iterator[tuple[int, str, Node]]:
    """Where each stands. A module's name may have dots in it."""
    for match in _DOTTED.finditer(data):
        if b"." not in (written := match[0]) and written.decode() not in names:
            continue
        parts, start = written.decode().split("."), match.start()
        for first, part in enumerate(parts):
            longest = (".".join(parts[first:end]) for end in range(min(len(parts), first + 20), first, -1))
            if name := next((each for each in longest if each in names), None):
                node = language.parse(data).descendant_for_byte_range(start, start + len(encode(name)))
                yield from [(start, name, node)] if node else []
            start += len(encode(part)) + 1


def _is_name(node: Node) -> bool:
    return "identifier" in node.type or node.type in ("dotted_name", "attribute")


def _used_in_code(names: set[str], edits: Sequence[Edit]) -> set[str]:
    found = set()
    for edit in edits if names else ():
        if (language := language_of(edit.old_path)) and edit.old and is_text(edit.old):
            found |= {name for _, name, node in _occurrences(names, language, edit.old) if _is_name(node)}
    return found


def _pairs(gone: Sequence[Definition], fresh: Sequence[Definition]) -> Iterator[tuple[str, str]]:
    """Definitions of one kind that are much alike, the most alike first."""
    if not (gone and fresh):
        return
    before, after = ([_tokens(each) for each in side] for side in (gone, fresh))
    twins: dict[tuple[bytes, ...], deque[Definition]] = {}
    for definition, tokens in zip(fresh, after, strict=True):
        twins.setdefault(tokens, deque()).append(definition)
    scores, unpaired = [], set()
    for index, tokens in enumerate(before):
        if twins.get(tokens):
            yield gone[index].name, twins[tokens].popleft().name
        else:
            unpaired.add(index)
    for old, new in _candidates([*map(set, before)], [*map(set, after)]) if unpaired else ():
        was, now = gone[old], fresh[new]
        if old in unpaired and was.node.type == now.node.type and _likeness({*before[old]}, {*after[new]}) >= _ALIKE:
            distance = abs(was.node.start_byte - now.node.start_byte)
            scores.append((-SequenceMatcher(None, before[old], after[new]).ratio(), distance, was.name, now.name))
    yield from ((was, now) for score, _, was, now in sorted(scores) if -score >= _ALIKE)


def _tokens(definition: Definition) -> tuple[bytes, ...]:
    """Its start, with a blank for its own name."""
    name, tokens = encode(definition.name), re.findall(rb"\w+|\S", text(definition.node))[:200]
    return tuple(b"" if token == name else token for token in tokens)


def _substitute(edit: Edit, renames: Mapping[str, str], moves: Mapping[str, str]) -> bytes | None:
    """The old file with the renames made in its code, never in a literal.

    A line that the new file still has stays as it is: there the word names something else, such as a set's `add`.
    """
    language, data = language_of(edit.old_path), edit.old
    if not data or not language or not is_text(data):
        return data
    if moves:
        data = language.with_moved_imports(data, edit.old_path, edit.path, moves)
    if not renames:
        return data
    kept = {squeeze(line) for line in (edit.new or b"").splitlines()}
    documented = [range(docs.start, docs.end) for docs, _ in doctests(language, data).values()]
    replacements = []
    for position, name, node in _occurrences(renames, language, data):
        start = data.rfind(b"\n", 0, position) + 1
        line = data[start : data.find(b"\n", start) + 1 or None]
        if not _is_name(node) and any(position in docs for docs in documented):
            literals = re.finditer(_STRING, line.replace(b'"""', b"   "))
            is_literal = any(each.start() < position - start < each.end() for each in literals)
            is_code = language.is_example_code(line) and not is_literal
        else:
            is_code = _is_name(node)
        if is_code and squeeze(line) not in kept:
            replacements.append(Replacement(position, position + len(encode(name)), encode(renames[name])))
    return replace(data, replacements)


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
            data, language = _substitute(edit, self._renames, self._moves), language_of(edit.old_path)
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
