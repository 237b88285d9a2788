"""Finds the renames and moves in a change to source, and makes the same in other code."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from tree_sitter import Node

from charter.judge.files.overlays import doctests
from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.language import Definition, Language
from charter.judge.languages.syntax import Files, Replacement, encode, is_text, replace, squeeze, text

_ALIKE = 0.5  # the share of lines or words that a moved file or a renamed definition keeps
_RIVALS = 12  # how many candidates are compared with each, so that a large change costs no more than its size
_STRING = rb"""r?"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_DOTTED = re.compile(rb"\w+(?:\.\w+)*")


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


def substitute(edit: Edit, renames: Mapping[str, str], moves: Mapping[str, str]) -> bytes | None:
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
