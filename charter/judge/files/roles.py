"""Decides what each changed file is."""

import posixpath
import re
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cache, lru_cache
from itertools import accumulate

from pathspec import GitIgnoreSpec

from charter.judge.files.makefiles import is_makefile
from charter.judge.files.manifests import Manifest, is_manifest
from charter.judge.files.scripts import Scripts
from charter.judge.files.values import Edit
from charter.judge.languages import language_of
from charter.judge.languages.syntax import Files, encode, is_text
from charter.names import matcher

# Patterns are written as in .gitignore.
_TESTS = """
test/ tests/ Tests/ __test__/ __tests__/ e2e/ features/**/*.feature test_*.* test.* tests.* *_test.* *_tests.* *.test.*
*.test-d.* *.spec.* *_spec.rb *Test.java *Test.kt *Tests.cs *Test.php *.bats fixtures/ __fixtures__/ testdata/
test-data/ test_data/ __snapshots__/ __mocks__/ *.snap *.golden *.ambr *.snapshot
"""

# Code may have these names too, and is then source.
_EXPECTED_OUTPUT = """
expected expected.* expected_* expected-* *.expected *.expected.* *_expected.* *-expected.* golden goldens/ golden.*
golden_* *.golden.* snapshots/ *.approved.* *.stdout *.stderr
"""

# Even a new one of these can change what the checks do.
_SETTINGS = """
conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc sitecustomize.py
sitecustomize/ usercustomize.py usercustomize/ /*.pth /*.dist-info/ /*.egg-info/entry_points.txt ruff.toml .ruff.toml
.flake8 .pylintrc pylintrc mypy.ini .mypy.ini pyrightconfig.json ty.toml jest.config.* jest.setup.* vitest.config.*
vitest.setup.* vitest.workspace.* setupTests.* playwright.config.* karma.conf.* ava.config.* .mocharc.* .nycrc* .c8rc*
.taprc eslint.config.* .eslintrc* .eslintignore biome.json biome.jsonc .oxlintrc.json .prettierrc* .prettierignore
prettier.config.* tsconfig*.json bunfig.toml .npmrc .rspec phpunit.xml* .golangci.* **/.cargo/config
**/.cargo/config.toml **/.config/nextest.toml clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml .gitignore .ignore
GNUmakefile
"""

# `python -m pytest` takes a module of that name from its folder before the installed one.
_PYTHON_TOOLS = "pytest _pytest pluggy unittest doctest mypy ruff flake8 pylint pyright tox nox"
_SHADOWS = " ".join(f"/{tool}.py /{tool}/" for tool in _PYTHON_TOOLS.split())

# These say what a build tool's `test` runs, and are not taken apart. A first one is a project being started.
_BUILD_FILES = "justfile Justfile Rakefile pom.xml build.gradle* Taskfile.yml"

_NOTICES = "README README.md README.rst README.txt LICENSE LICENSE-* LICENSE.txt COPYING NOTICE AUTHORS CHANGELOG"
_DOCUMENTS = """
*.md *.markdown *.rst *.adoc CHANGES.txt CHANGELOG.txt doc/**/*.txt docs/**/*.txt docs/**/*.mdx docs/**/*.png
docs/**/*.jpg docs/**/*.gif docs/**/*.svg docs/**/*.pdf
"""


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> Callable[[str], bool]:
    return matcher([pattern])


@cache
def _any_of(patterns: str) -> re.Pattern[str]:
    """One expression is many times quicker than a pattern at a time."""
    expressions = (each.regex.pattern for each in GitIgnoreSpec.from_lines(patterns.split()).patterns if each.regex)
    return re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", each) for each in expressions))


def is_among(path: str, patterns: str) -> bool:
    """`patterns` are as in .gitignore, with spaces between them and no `!`."""
    return bool(_any_of(patterns).search(path))


class Patterns:
    """A user's patterns. There may be one for each of thousands of files, so plain paths are looked up."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._paths: dict[str, int] = {}
        self._others: dict[int, Callable[[str], bool]] = {}
        for index, pattern in enumerate(patterns):
            if plain := re.fullmatch(r"!?/((?:[^\\*?\[\s]|\\.)+(?<!/))", pattern):
                self._paths[re.sub(r"\\(.)", r"\1", plain[1])] = index
            else:
                self._others[index] = _matcher(pattern.removeprefix("!"))

    def last_match(self, path: str) -> bool | None:
        """True if the last that matches is a plain one, False if it is a `!pattern`, else None."""
        matches = [self._paths.get(each, -1) for each in accumulate(path.split("/"), posixpath.join)]
        matches += [index for index, fits in self._others.items() if fits(path)]
        return None if max(matches) < 0 else not self._patterns[max(matches)].startswith("!")


def last_match(path: str, patterns: Sequence[str]) -> bool | None:
    return Patterns(patterns).last_match(path)


def is_test_file(path: str) -> bool:
    """A test, or a test's data."""
    return is_among(path, _TESTS) or (language_of(path) is None and is_among(path, _EXPECTED_OUTPUT))


def is_test_settings(path: str) -> bool:
    """A file that, as a whole, steers a test runner or a linter. pyproject.toml and its like do so only in part."""
    return is_among(path, _SETTINGS) or is_among(path, _SHADOWS)


def is_document(path: str) -> bool:
    """Prose. A Markdown file among the tests may be their data, and is not one."""
    if is_test_file(path) or language_of(path):
        return False
    return is_among(path, _DOCUMENTS) or is_among(path, _NOTICES)


def is_build_file(path: str) -> bool:
    return is_among(path, _BUILD_FILES)


class FileRole(Enum):
    # These say, as a whole, what the checks ask.
    TEST = auto()
    SETTINGS = auto()
    SCRIPT = auto()
    PROTECTED = auto()
    # These may do so in part.
    MANIFEST = auto()
    MAKEFILE = auto()
    CODE = auto()
    # These do not.
    DOCUMENT = auto()
    OTHER = auto()


WHOLE = (FileRole.TEST, FileRole.SETTINGS, FileRole.SCRIPT, FileRole.PROTECTED)


def role_of(edit: Edit, old: Files, new: Files, scripts: Scripts, protected: Patterns) -> FileRole:
    path, existed = edit.path, edit.old is not None
    by_pattern = protected.last_match(path)
    if is_test_settings(path) or _is_vite_test_settings(edit):
        return FileRole.SETTINGS
    if is_test(edit, old, new) or (existed and path in scripts.expected_output):
        return FileRole.TEST
    is_run = path in scripts.hooks or (existed and path in scripts.programs)
    if is_run and by_pattern is not False:  # with a `!pattern`, it is the program that the packet is to change
        return FileRole.SCRIPT
    if by_pattern and (existed or (edit.new and path.endswith("/__init__.py"))):
        return FileRole.PROTECTED
    if is_manifest(path):
        return FileRole.MANIFEST if _is_readable_manifest(edit) else FileRole.SETTINGS
    if existed and (is_makefile(path) or path in scripts.make_targets):
        return (
            FileRole.MAKEFILE if edit.new is not None and is_text(edit.old) and is_text(edit.new) else FileRole.SCRIPT
        )
    if existed and is_build_file(path):
        return FileRole.SCRIPT
    if is_document(path):
        return FileRole.TEST if existed and _has_changed_doctests(edit, old) else FileRole.DOCUMENT
    return FileRole.CODE if language_of(path) and is_text(edit.old) and is_text(edit.new) else FileRole.OTHER


def is_test(edit: Edit, old: Files, new: Files) -> bool:
    language = language_of(edit.path)
    said = language.is_only_for_tests(edit.path, new if edit.old is None else old) if language else None
    if said is False and edit.old is None:
        return False
    return said or is_test_file(edit.path)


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
