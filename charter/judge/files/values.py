"""What `split` takes and gives."""

from typing import Literal, NamedTuple

from msgspec import Struct

Overlay = dict[str, bytes | None]  # files to lay over a tree; None deletes one
TestKey = tuple[str, tuple[str, ...], str | None]  # a test's path, scope and name; with no name, its whole file


class Edit(Struct, frozen=True):
    """One file before and after. A file that was moved has two different paths."""

    old_path: str
    path: str
    old: bytes | None
    new: bytes | None


class TestChange(Struct, kw_only=True, frozen=True):
    """A test that differs in its syntax or its place."""

    __test__ = False  # pytest would collect it by its name

    path: str
    name: str | None  # None for a data file, a file of unknown kind, or the code that a file's tests share
    kind: Literal["added", "altered", "removed", "moved"]
    line: int | None = None  # in the new file, or in the old one if it was removed
    scope: tuple[str, ...] = ()  # the classes, modules or `describe` titles around it
    rewritten: bool = False  # altered by more than new lines or cases, or so that it may be skipped
    old_path: str | None = None  # of a moved test
    old_name: str | None = None
    doctest: bool = False  # `name` is then the item that it documents, or "" for the file
    allowed: bool = False  # by `may_change`, a `!pattern` or `free_tests`
    is_free: bool = False  # by `free_tests`, so its result in the originals says nothing
    in_proof: bool = True  # False if it lives in a file or on an item that the old source lacks

    @property
    def key(self) -> TestKey:
        return self.path, self.scope, self.name

    @property
    def old_key(self) -> TestKey:
        return self.old_path or self.path, self.scope, self.old_name or self.name


class Shortcut(Struct, frozen=True):
    """A way to make checks pass that no run of them would show."""

    kind: Literal["emptied_test", "asks_if_tested", "ci_check", "accepted_findings"]
    path: str
    line: int | None  # in the new file; None for something that is gone
    text: str  # one clause, such as "the test `test_add` no longer asserts anything"


class Unlinked(NamedTuple):
    """A link to the spec that was taken from a test which is still there."""

    path: str
    line: int  # of the test, in the new file
    ref: str
    name: str | None  # None in a language that Charter does not parse


class Split(Struct, kw_only=True, frozen=True):
    """A change, taken apart."""

    originals: Overlay  # over the new tree: the new source with the old tests, settings and scripts
    originals_needed: bool  # False if running that tree would tell nothing new
    proof: Overlay  # over the old tree: the old source with the new ones
    renames: dict[str, str]  # identifiers and module names, from old to new
    moves: dict[str, str]  # source files, from old path to new
    source_changed: bool  # something changed that is neither those nor a document
    code_changed: bool  # and in more than comments or layout
    documents_only: bool
    rename_only: bool
    tests: list[TestChange]
    protected_changed: list[str]  # files of tests, their data, settings and scripts, but not `allowed_changes`
    protected_by_pattern: list[str]
    scripts_changed: list[str]
    settings_changed: list[str]
    allowed_changes: list[str]  # those that `may_change` or a `!pattern` lets through
    suppressions: list[tuple[str, int]]  # new ones over old code, by path and line in the new tree
    unsuppressed: dict[str, bytes]  # over the new tree: the same files without them
    shortcuts: list[Shortcut]
    unlinked: list[Unlinked]
    only_adds_inert_tests: bool  # it adds tests, and loading their files cannot change what the old ones do
