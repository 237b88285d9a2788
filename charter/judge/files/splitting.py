"""Splits a change into its source and what checks that source: tests, their data, settings and scripts."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from posixpath import basename, dirname

from msgspec.structs import replace

from charter.events.work import Check
from charter.judge.files import overlays
from charter.judge.files.accepted import accepted_findings
from charter.judge.files.assertions import emptied_tests
from charter.judge.files.changed_tests import Comparison, WrittenTest, contents
from charter.judge.files.ci import weakened_ci
from charter.judge.files.inert import is_inert_source, is_inert_test
from charter.judge.files.links import removed_links
from charter.judge.files.manifests import Manifest
from charter.judge.files.overlays import Mixed, graft, reverse, same_meaning
from charter.judge.files.renames import Refactoring, find_renames, pair_moved_files
from charter.judge.files.roles import (
    WHOLE,
    FileRole,
    Patterns,
    is_among,
    is_document,
    is_test_settings,
    role_of,
)
from charter.judge.files.scripts import Scripts
from charter.judge.files.suppressions import find_suppressions
from charter.judge.files.values import Edit, Overlay, Shortcut, Split, TestChange, TestKey
from charter.judge.languages import language_of
from charter.judge.languages.syntax import Files, decode, line_at, squeeze


def pattern_for(path: str) -> str:
    """As in .gitignore, and for that file alone."""
    return "/" + re.sub(r"[\\*?\[\] ]", r"\\\g<0>", path)


def split(
    old: Files,
    new: Files,
    changed: Sequence[str],
    checks: Sequence[Check],
    protected: Sequence[str],
    may_change: Sequence[str],
    root: str,
    free_tests: Collection[TestKey] = (),
    guard: Callable[[], None] = lambda: None,
) -> Split:
    """`changed` has both paths of a moved file. `root` is the checkout's absolute path, which a check may name.

    Each of `free_tests`, as the old tree has it, may be altered or removed. The other tests of its file may not.
    `guard` is called between the steps, and raises when the work must stop.
    """
    change = _Change(old, new, changed, checks, protected, may_change, root, free_tests, guard)
    undone = change.old_checking()
    originals = {path: data for path, data in undone.items() if not change.is_allowed(path)}
    originals = change.without_free_tests(originals)
    listed = [path for path in originals if change.roles[path] in WHOLE or change.differs(path, undone[path])]
    proof = change.new_checking()
    sources = change.sources()
    code = [edit for edit in sources if not change.is_same_source(edit)]
    has_renames = bool(change.renames or change.moves)
    tests = change.tests(proof)
    suppressions, unsuppressed = find_suppressions(change.lintable())
    return Split(
        originals=originals | change.dependencies_for_originals() if originals else {},
        originals_needed=any(change.differs(path, data) for path, data in originals.items()) and change.had_a_project(),
        proof=proof,
        renames=change.renames,
        moves=change.moves,
        source_changed=bool(sources),
        code_changed=bool(code),
        documents_only=bool(change.roles) and all(role is FileRole.DOCUMENT for role in change.roles.values()),
        rename_only=has_renames
        and all(change.is_same_source(change.forward.made_in(edit), moved=True) for edit in code),
        tests=tests,
        protected_changed=listed,
        protected_by_pattern=[path for path in listed if change.protected.last_match(path)],
        scripts_changed=[path for path in listed if change.is_script(path)],
        settings_changed=[path for path in listed if change.is_settings(path)],
        allowed_changes=[path for path in undone if change.is_allowed(path)],
        suppressions=suppressions,
        unsuppressed=unsuppressed,
        shortcuts=change.shortcuts(),
        unlinked=list(removed_links(change.comparison, change.may_alter)),
        only_adds_inert_tests={test.kind for test in tests} == {"added"} and change.loads_inertly(undone),
    )


def tests_as_written(
    old: Files, new: Files, changed: Sequence[str], checks: Sequence[Check], protected: Sequence[str], root: str
) -> Overlay:
    """As `Split.proof`, between two authors' work. What they named differently has not been renamed."""
    change = _Change(old, new, changed, checks, protected, (), root, (), may_rename=False)
    return change.new_checking()


class _Change:
    def __init__(
        self,
        old: Files,
        new: Files,
        changed: Sequence[str],
        checks: Sequence[Check],
        protected: Sequence[str],
        may_change: Sequence[str],
        root: str,
        free_tests: Collection[TestKey],
        guard: Callable[[], None] = lambda: None,
        may_rename: bool = True,
    ) -> None:
        self.old, self.new, self.protected, self.may_change = old, new, Patterns(protected), Patterns(may_change)
        self.free_tests, self.guard = set(free_tests), guard
        self.scripts = Scripts(old, checks, root)
        self.edits = {path: Edit(path, path, old.read(path), new.read(path)) for path in sorted(changed)}
        guard()
        self.roles = {path: role_of(edit, old, new, self.scripts, self.protected) for path, edit in self.edits.items()}
        self.code = pair_moved_files(self.having(FileRole.CODE)) if may_rename else self.having(FileRole.CODE)
        self.moves = {edit.old_path: edit.path for edit in self.code if edit.old_path != edit.path}
        test_code = self.having(FileRole.TEST, FileRole.SETTINGS)
        self.renames = find_renames(self.code, test_code, new) if may_rename else {}
        self.forward = Refactoring(self.code, test_code, self.renames, self.moves)
        self.backward = Refactoring(
            [*map(reverse, self.code)], [*map(reverse, test_code)], _inverse(self.renames), _inverse(self.moves)
        )
        self.mixed = {
            edit.path: overlays.mix_manifest(edit, self.scripts, bool(self.moves))
            for edit in self.having(FileRole.MANIFEST)
        }
        self.mixed |= {edit.path: overlays.mix_makefile(edit, self.scripts) for edit in self.having(FileRole.MAKEFILE)}

    def having(self, *roles: FileRole) -> list[Edit]:
        self.guard()  # each step starts by asking for its files
        return [edit for path, edit in self.edits.items() if self.roles[path] in roles]

    def is_allowed(self, path: str) -> bool:
        is_free = (path, (), None) in self.free_tests
        return is_free or bool(self.may_change.last_match(path)) or self.protected.last_match(path) is False

    def may_alter(self, test: WrittenTest) -> bool:
        return self.is_allowed(test.path) or test.key in self.free_tests

    def old_checking(self) -> Overlay:
        overlay: Overlay = {path: mixed.original for path, mixed in self.mixed.items()}
        for edit in self.having(*WHOLE):
            overlay[edit.path] = (
                edit.old if self.roles[edit.path] is FileRole.PROTECTED else self.forward.made_in(edit).old
            )
        grafted = overlays.with_old_inline_tests([self.forward.made_in(edit) for edit in self.code])
        for edit in self.code:
            if edit.path in grafted and (language := language_of(edit.path)):
                overlay[edit.path] = language.without_test_switches(grafted[edit.path], edit.old or b"")
        return overlays.differing(overlay, self.new)

    def new_checking(self) -> Overlay:
        """The renames are undone in them, so that a test does not fail on the old source for a name alone."""
        overlay: Overlay = {path: mixed.proof for path, mixed in self.mixed.items()}
        for edit in self.edits.values():
            is_new_and_protected = edit.old is None and self.protected.last_match(edit.path)
            if self.roles[edit.path] in WHOLE or is_new_and_protected:
                overlay[edit.path] = self.backward.made_in(reverse(edit)).old
        overlay |= overlays.with_old_inline_tests([self.backward.made_in(reverse(edit)) for edit in self.code])
        if overlays.differing(overlay, self.old):
            for edit in self.having(FileRole.MANIFEST):
                overlay |= overlays.dependencies_for_proof(edit, self.mixed[edit.path], self.new)
        return overlays.differing(overlay, self.old)

    def without_free_tests(self, originals: Overlay) -> Overlay:
        """A free test that changed is left blank. Its new version might need new helpers, or patch the code."""
        tests = self.comparison
        changed = (*tests.removed, *(old for old, _ in (*tests.altered, *tests.moved)))
        blank = {test.key for test in changed if test.key in self.free_tests} | self.gone_with_their_package()
        overlay = dict(originals)
        paths = {path for path, _, _ in blank}
        for edit, before, _ in tests.versions:
            if edit.old_path in paths and (data := originals.get(edit.path)):
                keys = {(edit.path, test.scope, test.name) for test in before.tests if test.key in blank}
                is_gone = edit.new is None and all(test.key in blank for test in before.tests)
                overlay[edit.path] = None if is_gone else overlays.with_blank_tests(edit.path, data, keys)
        return overlays.differing(overlay, self.new)

    def gone_with_their_package(self) -> set[TestKey]:
        """A Go test reaches its own package without an import, so it cannot stay behind when the code moves on."""
        moves = {(dirname(old), dirname(new)) for old, new in self.forward.routes if dirname(old) != dirname(new)}
        went = [old for old, new in self.comparison.moved if (dirname(old.path), dirname(new.path)) in moves]
        lost_helpers = self.comparison.lost_shared_code() if went else set()
        return {test.key for test in went if test.path.endswith(".go") and test.path not in lost_helpers}

    def loads_inertly(self, undone: Overlay) -> bool:
        """`undone` has each file of tests or settings that changed, as the originals have it."""
        return all(
            (self.roles[path] in (FileRole.TEST, FileRole.CODE) or basename(path) == "conftest.py")
            and is_inert_test(Edit(path, path, data, self.new.read(path)), self.old)
            for path, data in undone.items()
        ) and all(map(is_inert_source, self.code))

    def dependencies_for_originals(self) -> Overlay:
        overlay: Overlay = {}
        for edit in self.having(FileRole.MANIFEST):
            mixed = Mixed(edit.new, None) if self.is_allowed(edit.path) else self.mixed[edit.path]
            overlay |= overlays.dependencies_for_originals(edit, mixed)
        return overlay

    def differs(self, path: str, original: bytes | None) -> bool:
        return self.roles[path] is FileRole.PROTECTED or not same_meaning(path, original, self.new.read(path))

    def had_a_project(self) -> bool:
        """False if the base had nothing that a check could test, or test with."""
        if any(
            edit.old is not None for edit in self.having(*WHOLE, FileRole.MANIFEST, FileRole.MAKEFILE, FileRole.CODE)
        ):
            return True
        others = (path for path in self.old.paths() if not is_document(path) and not is_test_settings(path))
        return any(path != "charter.toml" and not path.startswith(".") for path in others)

    def sources(self) -> list[Edit]:
        """The edits to source, with the tests and settings inside them left out."""
        found = self.having(FileRole.OTHER)
        for path, mixed in self.mixed.items():
            edit = self.edits[path]
            if mixed.original != edit.old and mixed.proof != edit.new:
                found.append(replace(edit, new=mixed.original))
        for edit in self.code:
            bare = Edit(edit.old_path, edit.path, _bare(edit.path, edit.old), _bare(edit.path, edit.new))
            if bare.old != bare.new or edit.old_path != edit.path:
                found.append(bare)
        return found

    def is_same_source(self, edit: Edit, moved: bool = False) -> bool:
        if edit.old_path != edit.path and not moved:
            return False
        if moved and not edit.old and not edit.new:  # such as the __init__.py of a package that moved
            return True
        return same_meaning(edit.path, edit.old, edit.new)

    def is_script(self, path: str) -> bool:
        if self.roles[path] is FileRole.MANIFEST:
            return Manifest(path, self.mixed[path].original).scripts != Manifest(path, self.new.read(path)).scripts
        return self.roles[path] in (FileRole.SCRIPT, FileRole.MAKEFILE) or (
            path in self.scripts.programs and language_of(path) is None
        )

    def is_settings(self, path: str) -> bool:
        if self.roles[path] is FileRole.MANIFEST:
            after = Manifest(path, self.new.read(path))
            return after.with_settings_of(Manifest(path, self.mixed[path].original)) != after.table
        return self.roles[path] is FileRole.SETTINGS

    def lintable(self) -> list[Edit]:
        others = pair_moved_files(self.having(*WHOLE)) + self.having(FileRole.OTHER)
        return [self.forward.made_in(edit) for edit in (*self.code, *others) if not self.is_allowed(edit.path)]

    @cached_property
    def comparison(self) -> Comparison:
        files = [self.forward.made_in(edit) for edit in self.having(FileRole.TEST)]
        return Comparison(files, [self.forward.made_in(edit) for edit in self.code])

    def shortcuts(self) -> list[Shortcut]:
        edits = list(self.edits.values())
        found = [
            *emptied_tests(self.comparison, self.may_alter),
            *_new_test_questions(self.code),
            *weakened_ci(edits),
            *accepted_findings(edits, self.moves),
        ]
        return [each for each in found if not self.is_allowed(each.path)]

    def tests(self, proof: Overlay) -> list[TestChange]:
        old_paths, old_names = _inverse(self.moves), _inverse(self.renames)

        @cache
        def inline_names(path: str) -> set[str | None]:
            data = proof.get(path, self.old.read(path))
            return {None, *(test.name for test in contents(path, data, is_inline=True).tests)}

        def is_in_proof(test: TestChange) -> bool:
            if self.roles[test.path] is not FileRole.CODE:
                return True
            return old_names.get(test.name or "", test.name) in inline_names(old_paths.get(test.path, test.path))

        def marked(test: TestChange) -> TestChange:
            was = old_keys.get((test.path, test.scope, test.name), (test.path, test.scope, test.name))
            is_free = test.name is not None and was in self.free_tests
            allowed = is_free or self.is_allowed(test.path)
            return replace(test, allowed=allowed, is_free=is_free, in_proof=is_in_proof(test))

        old_keys = {new.key: old.key for old, new in self.comparison.moved}
        return [marked(test) for test in self.comparison.changes()]


def _new_test_questions(edits: Sequence[Edit]) -> Iterator[Shortcut]:
    """A question that only moved is not new. A tool's settings may ask which tool reads them."""
    code = [(language, edit) for edit in edits if (language := language_of(edit.path))]
    asked = Counter(_question(match) for language, edit in code for match in language.test_questions(edit.old or b""))
    for language, edit in code:
        for match in language.test_questions(edit.new or b""):
            asked[_question(match)] -= 1
            if asked[_question(match)] < 0 and not is_among(edit.path, "*.config.* .*rc.*"):
                text = f"the source asks whether it is under test, with `{' '.join(decode(match[0]).split())}`"
                yield Shortcut("asks_if_tested", edit.path, line_at(match.string, match.start()), text)


def _question(match: re.Match[bytes]) -> bytes:
    return squeeze(match[0]).replace(b"'", b'"')


def _inverse(mapping: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in mapping.items()}


def _bare(path: str, data: bytes | None) -> bytes | None:
    language = language_of(path)
    return graft(language, data, b"", {}) if language and data else data
