"""What a file's name says about it. Patterns are written as in .gitignore."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from pathspec import GitIgnoreSpec

from charter.events.errors import BadInput
from charter.judges.languages import language_of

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
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise BadInput(f"{error}.", "Write it as in .gitignore.") from None


def _is_among(path: str, patterns: str) -> bool:
    return _matcher(tuple(patterns.split()))(path)


def last_match(path: str, patterns: Sequence[str]) -> bool | None:
    """True if the last of a user's patterns that matches is a plain one, False if it is a `!pattern`, else None."""
    for pattern in reversed(patterns):
        if _matcher((pattern.removeprefix("!"),))(path):
            return not pattern.startswith("!")
    return None


def is_test_file(path: str) -> bool:
    """A test, or a test's data."""
    return _is_among(path, _TESTS) or (language_of(path) is None and _is_among(path, _EXPECTED_OUTPUT))


def is_test_settings(path: str) -> bool:
    """A file that, as a whole, steers a test runner or a linter. pyproject.toml and its like do so only in part."""
    return _is_among(path, _SETTINGS) or _is_among(path, _SHADOWS)


def is_document(path: str) -> bool:
    """Prose. A Markdown file among the tests may be their data, and is not one."""
    if is_test_file(path) or language_of(path):
        return False
    return _is_among(path, _DOCUMENTS) or _is_among(path, _NOTICES)


def is_build_file(path: str) -> bool:
    return _is_among(path, _BUILD_FILES)
