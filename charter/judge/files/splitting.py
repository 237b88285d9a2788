"""Splits a change into its source and its judges."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from charter.events.work import Check
from charter.judge.files import overlays
from charter.judge.files.accepted import accepted_findings
from charter.judge.files.assertions import emptied_tests
from charter.judge.files.changed_tests import Comparison, contents
from charter.judge.files.ci import weakened_ci
from charter.judge.files.manifests import Manifest
from charter.judge.files.overlays import Mixed, graft, reverse, same_meaning
from charter.judge.files.renames import find_renames, pair_moved_files, substitute
from charter.judge.files.roles import WHOLE, Role, is_among, is_document, is_test_settings, last_match, role_of
from charter.judge.files.scripts import Scripts
from charter.judge.files.suppressions import find_suppressions
from charter.judge.files.values import Edit, Overlay, Shortcut, Split, TestChange
from charter.judge.languages import language_of
from charter.judge.languages.syntax import Files, decode, line_at, squeeze

# What a revision may change without a person's leave.


class ThreadTests(Struct):
    """The tests that a thread added, and the git object of each test file that it alone wrote."""

    tests: list[TestChange] = []
    files: dict[str, str] = {}

    def has(self, change: TestChange) -> bool:
        """Whether the test that this changes is one of them."""
        before = (change.old_path or change.path, change.old_name or change.name, change.scope, change.doctest)
        return any((each.path, each.name, each.scope, each.doctest) == before for each in self.tests)

    def marked(self, changes: list[TestChange]) -> list[TestChange]:
        return [replace(each, allowed=True, of_thread=True) if self.has(each) else each for each in changes]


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
) -> Split:
    """`changed` has both paths of a moved file. `root` is the checkout's absolute path, which a check may name."""
    change = _Change(_Remembered(old), _Remembered(new), changed, checks, protected, may_change, root)
    judges = change.old_judges()
    originals = {path: data for path, data in judges.items() if not change.is_allowed(path)}
    judges_changed = [path for path in originals if change.roles[path] in WHOLE or change.differs(path, judges[path])]
    proof = change.new_judges()
    sources = change.sources()
    code = [edit for edit in sources if not change.is_same_source(edit)]
    has_renames = bool(change.renames or change.moves)
    suppressions, unsuppressed = find_suppressions(change.lintable())
    return Split(
        originals=originals | change.dependencies_for_originals() if originals else {},
        originals_needed=any(change.differs(path, data) for path, data in originals.items()) and change.had_a_project(),
        proof=proof,
        renames=change.renames,
        moves=change.moves,
        source_changed=bool(sources),
        code_changed=bool(code),
        documents_only=bool(change.roles) and all(role is Role.DOCUMENT for role in change.roles.values()),
        rename_only=has_renames and all(change.is_same_source(change.renamed(edit), moved=True) for edit in code),
        tests=change.tests(proof),
        judges_changed=judges_changed,
        protected_by_pattern=[path for path in judges_changed if last_match(path, protected)],
        scripts_changed=[path for path in judges_changed if change.is_script(path)],
        settings_changed=[path for path in judges_changed if change.is_settings(path)],
        allowed_changes=[path for path in judges if path not in originals],
        suppressions=suppressions,
        unsuppressed=unsuppressed,
        shortcuts=change.shortcuts(),
    )


class _Remembered:
    """Asks a tree each question once."""

    def __init__(self, files: Files) -> None:
        self._read, self._paths, self._contains = cache(files.read), cache(files.paths), cache(files.contains)

    def read(self, path: str) -> bytes | None:
        return self._read(path)

    def paths(self) -> Sequence[str]:
        return self._paths()

    def contains(self, word: str) -> bool:
        return self._contains(word)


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
    ) -> None:
        self.old, self.new, self.protected, self.may_change = old, new, protected, may_change
        self.scripts = Scripts(old, checks, root)
        self.edits = {path: Edit(path, path, old.read(path), new.read(path)) for path in sorted(changed)}
        self.roles = {path: role_of(edit, old, new, self.scripts, protected) for path, edit in self.edits.items()}
        self.code = pair_moved_files(self.having(Role.CODE))
        self.moves = {edit.old_path: edit.path for edit in self.code if edit.old_path != edit.path}
        self.renames = find_renames(self.code, old, new)
        self.mixed = {
            edit.path: overlays.mix_manifest(edit, self.scripts, bool(self.moves))
            for edit in self.having(Role.MANIFEST)
        }
        self.mixed |= {edit.path: overlays.mix_makefile(edit, self.scripts) for edit in self.having(Role.MAKEFILE)}

    def having(self, *roles: Role) -> list[Edit]:
        return [edit for path, edit in self.edits.items() if self.roles[path] in roles]

    def is_allowed(self, path: str) -> bool:
        return bool(last_match(path, self.may_change)) or last_match(path, self.protected) is False

    def renamed(self, edit: Edit) -> Edit:
        """The edit that is left once the renames are made on its old side."""
        return msgspec.structs.replace(edit, old=substitute(edit, self.renames, self.moves))

    def undone(self, edit: Edit) -> Edit:
        """The edit that undoes this one, but for the renames."""
        back = reverse(edit)
        return msgspec.structs.replace(back, old=substitute(back, _inverse(self.renames), _inverse(self.moves)))

    def old_judges(self) -> Overlay:
        overlay: Overlay = {path: mixed.original for path, mixed in self.mixed.items()}
        for edit in self.having(*WHOLE):
            overlay[edit.path] = edit.old if self.roles[edit.path] is Role.PROTECTED else self.renamed(edit).old
        grafted = overlays.with_old_inline_tests([self.renamed(edit) for edit in self.code])
        for edit in self.code:
            if edit.path in grafted and (language := language_of(edit.path)):
                overlay[edit.path] = language.without_test_switches(grafted[edit.path], edit.old or b"")
        return overlays.differing(overlay, self.new)

    def new_judges(self) -> Overlay:
        """The renames are undone in them, so that a test does not fail on the old source for a name alone."""
        overlay: Overlay = {path: mixed.proof for path, mixed in self.mixed.items()}
        for edit in self.edits.values():
            is_new_and_protected = edit.old is None and last_match(edit.path, self.protected)
            if self.roles[edit.path] in WHOLE or is_new_and_protected:
                overlay[edit.path] = self.undone(edit).old
        overlay |= overlays.with_old_inline_tests([self.undone(edit) for edit in self.code])
        if overlays.differing(overlay, self.old):
            for edit in self.having(Role.MANIFEST):
                overlay |= overlays.dependencies_for_proof(edit, self.mixed[edit.path], self.new)
        return overlays.differing(overlay, self.old)

    def dependencies_for_originals(self) -> Overlay:
        overlay: Overlay = {}
        for edit in self.having(Role.MANIFEST):
            mixed = Mixed(edit.new, None) if self.is_allowed(edit.path) else self.mixed[edit.path]
            overlay |= overlays.dependencies_for_originals(edit, mixed)
        return overlay

    def differs(self, path: str, original: bytes | None) -> bool:
        return self.roles[path] is Role.PROTECTED or not same_meaning(path, original, self.new.read(path))

    def had_a_project(self) -> bool:
        """False if the base had nothing that a check could judge, or judge by."""
        if any(edit.old is not None for edit in self.having(*WHOLE, Role.MANIFEST, Role.MAKEFILE, Role.CODE)):
            return True
        others = (path for path in self.old.paths() if not is_document(path) and not is_test_settings(path))
        return any(path != "charter.toml" and not path.startswith(".") for path in others)

    def sources(self) -> list[Edit]:
        """The edits to source, with the judges inside them left out."""
        found = self.having(Role.OTHER)
        for path, mixed in self.mixed.items():
            edit = self.edits[path]
            if mixed.original != edit.old and mixed.proof != edit.new:
                found.append(msgspec.structs.replace(edit, new=mixed.original))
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
        if self.roles[path] is Role.MANIFEST:
            return Manifest(path, self.mixed[path].original).scripts != Manifest(path, self.new.read(path)).scripts
        return self.roles[path] in (Role.SCRIPT, Role.MAKEFILE) or (
            path in self.scripts.programs and language_of(path) is None
        )

    def is_settings(self, path: str) -> bool:
        if self.roles[path] is Role.MANIFEST:
            after = Manifest(path, self.new.read(path))
            return after.with_judges_of(Manifest(path, self.mixed[path].original)) != after.table
        return self.roles[path] is Role.SETTINGS

    def lintable(self) -> list[Edit]:
        others = pair_moved_files(self.having(*WHOLE)) + self.having(Role.OTHER)
        return [self.renamed(edit) for edit in (*self.code, *others) if not self.is_allowed(edit.path)]

    @cached_property
    def comparison(self) -> Comparison:
        files = [self.renamed(edit) for edit in self.having(Role.TEST)]
        return Comparison(files, [self.renamed(edit) for edit in self.code])

    def shortcuts(self) -> list[Shortcut]:
        edits = list(self.edits.values())
        found = [
            *emptied_tests(self.comparison, lambda test: self.is_allowed(test.path)),
            *_new_test_questions(self.code),
            *weakened_ci(edits),
            *accepted_findings(edits, self.moves),
        ]
        return [each for each in found if not self.is_allowed(each.path)]

    def tests(self, proof: Overlay) -> list[TestChange]:
        changes = self.comparison.changes()
        old_paths, old_names = _inverse(self.moves), _inverse(self.renames)

        @cache
        def inline_names(path: str) -> set[str | None]:
            data = proof.get(path, self.old.read(path))
            return {None, *(test.name for test in contents(path, data, is_inline=True).tests)}

        def is_in_proof(test: TestChange) -> bool:
            if self.roles[test.path] is not Role.CODE:
                return True
            return old_names.get(test.name or "", test.name) in inline_names(old_paths.get(test.path, test.path))

        return [
            msgspec.structs.replace(test, allowed=self.is_allowed(test.path), in_proof=is_in_proof(test))
            for test in changes
        ]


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
