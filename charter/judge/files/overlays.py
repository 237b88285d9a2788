"""Builds the two mixed trees: the new source with the old tests and settings, and the old source with the new ones."""

import posixpath
import re
from collections import ChainMap, Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from charter.judge.files.imports import with_imports
from charter.judge.files.makefiles import Makefile, graft_targets
from charter.judge.files.manifests import Manifest
from charter.judge.files.scripts import Scripts
from charter.judge.files.values import Edit, Overlay, TestKey
from charter.judge.languages import language_of
from charter.judge.languages.language import Docs, Language, Scope, TestCode
from charter.judge.languages.syntax import Files, Replacement, encode, is_text, replace, same, squeeze, text

DocsKey = tuple[Scope, int]  # an item, and which of those with that name it is


@lru_cache(maxsize=32)
def docs_by_item(language: Language, data: bytes) -> Mapping[DocsKey, Docs]:
    seen: Counter[Scope] = Counter()
    found = {}
    for docs in language.docs(data):
        found[docs.item, seen[docs.item]] = docs
        seen[docs.item] += 1
    return found


def doctests(language: Language, data: bytes) -> dict[DocsKey, tuple[Docs, bytes]]:
    """The documentation that has doctests, with its text."""
    if not language.has_doctests(data):
        return {}
    found = docs_by_item(language, data).items()
    return {key: (docs, data[docs.start : docs.end]) for key, docs in found if docs.examples}


def graft(language: Language, source: bytes, tested: bytes, moved: dict[DocsKey, tuple[Docs, bytes]]) -> bytes:
    """`source` with the tests of `tested`. `moved` has the doctests of items that came from other files."""
    grafted = language.with_tests_of(source, tested)
    wanted = ChainMap(doctests(language, tested), moved)
    if not any(wanted.maps) and not language.has_doctests(grafted):
        return grafted
    replacements = []
    for key, docs in docs_by_item(language, grafted).items():
        if key in wanted and wanted[key][0].examples != docs.examples:
            replacements.append(Replacement(docs.start, docs.end, wanted[key][1] + docs.separator))
        elif key not in wanted and docs.examples:
            replacements.append(Replacement(docs.start, docs.end, docs.prose))
    return replace(grafted, replacements)


_HASH_COMMENTS = re.compile(r".*\.(sh|bash|toml|ini|cfg|ya?ml|mk)|.*[Mm]akefile|.*\.gitignore")


class Mixed(NamedTuple):
    """One file, as each of the two trees has it."""

    original: bytes | None  # the new source with the old tests and settings
    proof: bytes | None  # the old source with the new ones


def same_meaning(path: str, old: bytes | None, new: bytes | None) -> bool:
    """Whether two versions of a file differ in no more than comments and layout."""
    if old == new:
        return True
    if old is None or new is None or not is_text(old) or not is_text(new):
        return False
    if language := language_of(path):
        examples = [[docs.examples for docs, _ in doctests(language, data).values()] for data in (old, new)]
        return examples[0] == examples[1] and same(language.parse(old), language.parse(new))
    if _HASH_COMMENTS.fullmatch(path) and b"<<" not in old:  # a here-document may have lines that look like comments
        return _without_comments(old) == _without_comments(new)
    return False


def _without_comments(data: bytes) -> list[bytes]:
    continued = data.replace(b"\\\n", b"\\ continued\n").split(b"\n")
    after_break = [False, *(line.endswith(b"\\ continued") for line in continued)]
    return [
        line
        for line, kept in zip(continued, after_break, strict=False)
        if kept or not re.match(rb"\s*(#(?!!)|$)", line)
    ]


def reverse(edit: Edit) -> Edit:
    return Edit(edit.path, edit.old_path, edit.new, edit.old)


def mix_manifest(edit: Edit, scripts: Scripts, has_moves: bool) -> Mixed:
    if edit.old is None and edit.path.endswith("Cargo.toml"):
        return Mixed(edit.new, None)  # a new crate has no old tests
    old, new = Manifest(edit.path, edit.old), Manifest(edit.path, edit.new)
    checking = old.checking_scripts(scripts.package_scripts[edit.path])
    original, proof = new.with_settings_of(old, checking), old.with_settings_of(new, checking)
    search_path = new.value_at("tool/pytest/ini_options/pythonpath")
    if has_moves and search_path:  # the old tests must find the source where it is now
        original.setdefault("tool", {}).setdefault("pytest", {}).setdefault("ini_options", {})
        original["tool"]["pytest"]["ini_options"]["pythonpath"] = search_path
    return Mixed(new.write(original, old), old.write(proof, new))


def dependencies_for_proof(edit: Edit, mixed: Mixed, new: Files) -> Overlay:
    """The manifest with what the new tests need, and its new lock file if that then fits."""
    if edit.old is None or edit.new is None:
        return {}
    base, after = Manifest(edit.path, mixed.proof), Manifest(edit.path, edit.new)
    table = base.with_settings_of(base)
    after.take_test_dependencies(table)
    after.take_new_features(table)
    if table == base.table:
        return {}
    overlay = {edit.path: base.write(table, after)}
    if all(table.get(key) == after.table.get(key) for key in ("dependencies", "project", "package")):
        for name in after.format.locks.split():
            lock = posixpath.join(posixpath.dirname(edit.path), name)
            if data := new.read(lock):
                overlay[lock] = data
    return overlay


def dependencies_for_originals(edit: Edit, mixed: Mixed) -> Overlay:
    """Cargo builds a test only with its dev-dependencies, so the old tests keep those that were dropped."""
    base, before = Manifest(edit.path, mixed.original), Manifest(edit.path, edit.old)
    if mixed.original is None or not base.is_cargo:
        return {}
    kept = base.table.get("dev-dependencies", {})
    wanted = before.table.get("dev-dependencies", {}) | kept
    if wanted == kept:
        return {}
    return {edit.path: base.write(base.table | {"dev-dependencies": wanted}, before)}


def mix_makefile(edit: Edit, scripts: Scripts) -> Mixed:
    old, new = edit.old or b"", edit.new or b""
    # A check may reach `make test` by a way that cannot be followed.
    targets = scripts.make_targets[edit.path] | {name for name in ("test", "check") if Makefile(old).rules(name)}
    if not targets:
        return Mixed(new, old)
    return Mixed(graft_targets(new, old, targets), graft_targets(old, new, targets))


def with_old_inline_tests(edits: Sequence[Edit]) -> dict[str, bytes]:
    """Each new source file with the tests of its old side. Tests follow code that moved between files."""
    files = [(language, edit) for edit in edits if (language := language_of(edit.path))]
    strays: dict[DocsKey, tuple[Docs, bytes]] = {}
    if len(files) > 1:
        for language, edit in files:
            if found := doctests(language, edit.old or b""):
                remaining = docs_by_item(language, edit.new or b"")
                strays |= {key: value for key, value in found.items() if key not in remaining and key[0]}
    followed = _tests_that_followed_their_code(files)
    grafted = {}
    for language, edit in files:
        if edit.new is not None:
            left = (_tests(language, edit.old) & followed) - _tests(language, edit.new)
            tested = _without_tests(language, edit.old or b"", left)
            if not _tests(language, tested) and (arrived := followed & _tests(language, edit.new)):
                tested = language.with_tests_of(tested, edit.new)
                tested = _without_tests(language, tested, _tests(language, tested) - arrived)
            grafted[edit.path] = graft(language, edit.new, tested, strays)
    return grafted


def _fingerprint(part: TestCode) -> bytes:
    return squeeze(b"".join(map(text, part.nodes)))


def _tests(language: Language, data: bytes | None) -> set[bytes]:
    return {_fingerprint(part) for part in language.inline_parts(data or b"") if part.name}


def _tests_that_followed_their_code(files: Sequence[tuple[Language, Edit]]) -> set[bytes]:
    """Tests that went unchanged to another file, along with a definition. They would not build where they were."""

    @cache
    def defined(language: Language, data: bytes | None) -> set[str]:
        return {each.name for each in language.source_definitions(data)}

    left = [(language, edit, _tests(language, edit.old) - _tests(language, edit.new)) for language, edit in files]
    homes: dict[bytes, list[Edit]] = {}
    for language, edit in files if any(tests for _, _, tests in left) else ():
        for test in _tests(language, edit.new):
            homes.setdefault(test, []).append(edit)
    followed = set()
    for language, origin, tests in left:
        lost = defined(language, origin.old) - defined(language, origin.new) if tests else set()
        for test in tests:
            if any(lost & defined(language, target.new) for target in homes.get(test, ())):
                followed.add(test)
    return followed


def _without_tests(language: Language, data: bytes, unwanted: set[bytes]) -> bytes:
    if not unwanted:
        return data
    parts = [part for part in language.inline_parts(data) if _fingerprint(part) in unwanted]
    return replace(data, (Replacement(*language.extent(part), b"") for part in parts))


def with_blank_tests(path: str, data: bytes, tests: Collection[TestKey]) -> bytes:
    """These tests do nothing any more, so they can neither fail nor keep the others from building."""
    if not (language := language_of(path)) or not is_text(data):
        return data
    parts = [part for part in language.tests(data) if (path, part.scope, part.name) in tests]
    blanked = replace(data, (Replacement(*language.extent(each), encode(language.blank_test(each))) for each in parts))
    return with_imports(language, blanked, data, {})


def differing(overlay: Mapping[str, bytes | None], tree: Files) -> Overlay:
    return {path: data for path, data in sorted(overlay.items()) if data != tree.read(path)}
