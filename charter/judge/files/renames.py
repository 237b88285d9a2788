"""Finds the renames and moves in a change to source, and makes the same in other code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product

from charter.judge.files.overlays import doctests
from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.language import Definition, Language
from charter.judge.languages.syntax import Files, Replacement, decode, encode, find, is_text, replace, squeeze, text

_ALIKE = 0.5  # the share of lines or words that a moved file or a renamed definition keeps
_STRING = rb"""r?"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""


def _likeness(old: set[bytes], new: set[bytes]) -> float:
    return 2 * len(old & new) / (len(old) + len(new)) if old or new else 0


def pair_moved_files(edits: Sequence[Edit]) -> list[Edit]:
    """Makes one edit of a deleted file of code and an added one that is much like it."""
    code = [edit for edit in edits if language_of(edit.path) and is_text(edit.old) and is_text(edit.new)]
    deleted = {edit.path: set(re.findall(rb"\w+", edit.old or b"")) for edit in code if edit.new is None}
    added = {edit.path: set(re.findall(rb"\w+", edit.new or b"")) for edit in code if edit.old is None and deleted}
    scores = [
        (_likeness(deleted[old], added[new]), old, new)
        for old, new in product(deleted, added)
        if language_of(old) is language_of(new)
    ]
    single = {edit.path: edit for edit in edits}
    moved = []
    for score, old, new in sorted(scores, reverse=True):
        if score >= _ALIKE and old in single and new in single:
            moved.append(Edit(old, new, single.pop(old).old, single.pop(new).new))
    return [*single.values(), *moved]


def find_renames(edits: Sequence[Edit], old: Files, new: Files) -> dict[str, str]:
    """Names that the old source defined and the new one does not, each with a name that the base never used."""
    versions = []
    renames: dict[str, str] = {}
    for edit in edits:
        if (language := language_of(edit.path)) and is_text(edit.old) and is_text(edit.new):
            versions.append((language.source_definitions(edit.old), language.source_definitions(edit.new)))
            if edit.old_path != edit.path:
                renames |= _module_renames(language, edit, old, new)
    old_names = {each.name for before, _ in versions for each in before}
    new_names = {each.name for _, after in versions for each in after}
    for before, after in versions:
        gone = [each for each in before if each.name not in new_names]
        fresh = [each for each in after if each.name not in old_names]
        for was, now in _pairs(gone, fresh):
            if was not in renames and now not in renames.values() and not old.contains(now):
                renames[was] = now
    return renames


def _module_renames(language: Language, edit: Edit, old: Files, new: Files) -> dict[str, str]:
    def has_module(files: Files, module: str) -> bool:
        ending = re.compile(rf"(^|/){re.escape(module.replace('.', '/'))}(/|\.\w+$)")
        return any(ending.search(path) for path in files.paths() if path != edit.path or "." in module)

    return {
        was: now
        for was, now in language.module_renames(edit.old_path, edit.path).items()
        if not has_module(new, was) and not old.contains(now)
    }


def _pairs(gone: Sequence[Definition], fresh: Sequence[Definition]) -> Iterator[tuple[str, str]]:
    """Definitions of one kind that are much alike, the most alike first."""
    scores = []
    for was, now in product(gone, fresh):
        if was.node.type == now.node.type:
            before = re.findall(rb"\w+|\S", text(was.node).replace(encode(was.name), encode(now.name)))[:200]
            after = re.findall(rb"\w+|\S", text(now.node))[:200]
            if _likeness(set(before), set(after)) >= _ALIKE:
                distance = abs(was.node.start_byte - now.node.start_byte)
                scores.append((-SequenceMatcher(None, before, after).ratio(), distance, was.name, now.name))
    for score, _, was_name, now_name in sorted(scores):
        if -score >= _ALIKE:
            yield was_name, now_name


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
    names = b"|".join(re.escape(encode(name)) for name in sorted(renames, key=len, reverse=True))
    documented = [range(docs.start, docs.end) for docs, _ in doctests(language, data).values()]
    replacements = []
    for match, node in find(language.parse(data), re.compile(rb"\b(?:%b)\b" % names), data):
        start = data.rfind(b"\n", 0, match.start()) + 1
        line = data[start : data.find(b"\n", start) + 1 or None]
        if any(match.start() in docs for docs in documented):
            literals = re.finditer(_STRING, line.replace(b'"""', b"   "))
            is_literal = any(each.start() < match.start() - start < each.end() for each in literals)
            is_code = language.is_example_code(line) and not is_literal
        else:
            is_code = "identifier" in node.type or node.type in ("dotted_name", "attribute")
        if is_code and squeeze(line) not in kept:
            replacements.append(Replacement(*match.span(), encode(renames[decode(match[0])])))
    return replace(data, replacements)
