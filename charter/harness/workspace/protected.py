"""Protected files: those that judge the work, and so must not be edited into passing."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from charter.events.work import Check
from charter.git.repository import Change
from charter.rules.patterns import matcher

TESTS = """
test/ tests/ Tests/ __tests__/ e2e/ features/**/*.feature test_*.* test.* tests.* *_test.* *_tests.* *.test.* *.spec.*
*_spec.rb *Test.java *Test.kt *Tests.cs *Test.php *.bats fixtures/ __fixtures__/ testdata/ test-data/ __snapshots__/
__mocks__/ *.snap *.golden
""".split()  # noqa: SIM905

# Even a new one of these can change what the checks do.
CONFIGURATION = """
conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini setup.cfg noxfile.py .coveragerc sitecustomize.py
usercustomize.py /pytest.py /pytest/ /unittest.py /unittest/ ruff.toml .ruff.toml .flake8 .pylintrc mypy.ini .mypy.ini
pyrightconfig.json jest.config.* jest.setup.* vitest.config.* vitest.setup.* playwright.config.* karma.conf.* .mocharc.*
eslint.config.* .eslintrc* .eslintignore tsconfig*.json bunfig.toml .rspec phpunit.xml* .golangci.* .cargo/config.toml
GNUmakefile pyproject.toml .gitignore
""".split()  # noqa: SIM905

# These say what `npm test` or `make test` runs. A first one is a project being started.
BUILD_FILES = "package.json Makefile makefile justfile Rakefile Cargo.toml pom.xml build.gradle*".split()  # noqa: SIM905

_EMPTY_BLOBS = (
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
)
_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|bun|deno|tsx|ruby|perl|php|pytest|bats|source|\.")
_WRAPPER = re.compile(r"env|exec|time|timeout|nice|uv|poetry|pdm|npx|run|!|if|then|-.*|[\d.]+[smh]?|\w+=.*", re.DOTALL)
_SEPARATOR = re.compile(r"[;&|()\n]+")


def scripts_named(checks: Iterable[Check]) -> Iterator[str]:
    """Paths that a check runs, as a program or through an interpreter. Those that it only reads are the work."""
    for check in checks:
        yield from _scripts(check.command, check.cwd or "")


def _scripts(command: str, cwd: str) -> Iterator[str]:
    lexer = shlex.shlex(command.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = command.split()
    expecting, previous = True, ""
    for word in words:
        if _SEPARATOR.fullmatch(word):
            expecting = True
        elif previous == "cd":
            cwd = posixpath.join(cwd, word)
        elif expecting and previous == "-c":
            yield from _scripts(word, cwd)
            expecting = False
        elif expecting and not _WRAPPER.fullmatch(word):
            names = [word, word.replace(".", "/") + ".py"] if previous == "-m" else [word]
            yield from (posixpath.normpath(posixpath.join(cwd, name.partition("::")[0])) for name in names)
            expecting = bool(_INTERPRETER.fullmatch(posixpath.basename(word)))
        previous = word


def tampered(changes: Sequence[Change], checks: Iterable[Check], patterns: Sequence[str], root: str) -> list[Change]:
    """The changes to protected files, and the additions of test configuration. A new test is neither."""
    scripts = {path.removeprefix(f"{root}/") for path in scripts_named(checks)}
    named = ["/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", change.path) for change in changes if change.path in scripts]
    exemptions = [pattern for pattern in patterns if pattern.startswith("!")]
    if_changed = matcher([*TESTS, *CONFIGURATION, *BUILD_FILES, *named, *patterns])
    if_added = matcher([*CONFIGURATION, *exemptions])

    def is_test_hook(change: Change) -> bool:
        return (
            change.path.endswith("/__init__.py") and not change.new.endswith(_EMPTY_BLOBS) and if_changed(change.path)
        )

    found = [c for c in changes if (if_added(c.path) or is_test_hook(c) if c.status == "A" else if_changed(c.path))]
    # A test that was moved goes back: pytest refuses two modules of one name.
    gone = {posixpath.basename(change.path) for change in found if change.status == "D"}
    return found + [c for c in changes if c.status == "A" and posixpath.basename(c.path) in gone and c not in found]
