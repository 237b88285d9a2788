"""Decides what each changed file is."""

import posixpath
import re
from collections.abc import Sequence
from enum import Enum, auto

from charter.judges import names
from charter.judges.languages import language_of
from charter.judges.makefile import is_makefile
from charter.judges.manifests import Manifest, is_manifest
from charter.judges.scripts import Scripts
from charter.judges.text import encode, is_text
from charter.judges.values import Edit, Files


class Role(Enum):
    # These judge as a whole.
    TEST = auto()
    SETTINGS = auto()
    SCRIPT = auto()
    PROTECTED = auto()
    # These may judge in part.
    MANIFEST = auto()
    MAKEFILE = auto()
    CODE = auto()
    # These do not judge.
    DOCUMENT = auto()
    OTHER = auto()


WHOLE = (Role.TEST, Role.SETTINGS, Role.SCRIPT, Role.PROTECTED)


def role_of(edit: Edit, old: Files, new: Files, scripts: Scripts, protected: Sequence[str]) -> Role:
    path, existed = edit.path, edit.old is not None
    by_pattern = names.last_match(path, protected)
    if names.is_test_settings(path) or _is_vite_test_settings(edit):
        return Role.SETTINGS
    if _is_test(edit, old, new) or (existed and path in scripts.expected_output):
        return Role.TEST
    is_run = path in scripts.hooks or (existed and path in scripts.programs)
    if is_run and by_pattern is not False:  # with a `!pattern`, it is the program that the packet is to change
        return Role.SCRIPT
    if by_pattern and (existed or (edit.new and path.endswith("/__init__.py"))):
        return Role.PROTECTED
    if is_manifest(path):
        return Role.MANIFEST if _is_readable_manifest(edit) else Role.SETTINGS
    if existed and (is_makefile(path) or path in scripts.make_targets):
        return Role.MAKEFILE if edit.new is not None and is_text(edit.old) and is_text(edit.new) else Role.SCRIPT
    if existed and names.is_build_file(path):
        return Role.SCRIPT
    if names.is_document(path):
        return Role.TEST if existed and _has_changed_doctests(edit, old) else Role.DOCUMENT
    return Role.CODE if language_of(path) and is_text(edit.old) and is_text(edit.new) else Role.OTHER


def _is_test(edit: Edit, old: Files, new: Files) -> bool:
    language = language_of(edit.path)
    said = language.is_only_for_tests(edit.path, new if edit.old is None else old) if language else None
    if said is False and edit.old is None:
        return False
    return said or names.is_test_file(edit.path)


def _is_vite_test_settings(edit: Edit) -> bool:
    is_vite = posixpath.basename(edit.path).startswith("vite.config.")
    return is_vite and any(re.search(rb"\btest\b", data or b"") for data in (edit.old, edit.new))


def _is_readable_manifest(edit: Edit) -> bool:
    try:
        Manifest(edit.path, edit.old)
        Manifest(edit.path, edit.new)
    except ValueError:
        return False
    return True


def _has_changed_doctests(edit: Edit, old: Files) -> bool:
    """Whether the examples changed in a document that is run as a test."""

    def changed(examples: bytes) -> bool:
        return re.findall(examples, edit.old or b"") != re.findall(examples, edit.new or b"")

    if changed(rb"(?m)^[ \t]*>>> .*(?:\n[ \t]*[^\s`].*)*") and old.contains("doctest-glob"):
        return True
    folder, name = posixpath.split(edit.path)
    included = re.compile(rb'include_str!\("[^"]*%b"\)' % re.escape(encode(name)))
    return changed(rb"(?s)```.*?```") and bool(included.search(old.read(posixpath.join(folder, "src/lib.rs")) or b""))
