"""Changing a check's command, so that it runs other files or leaves some tests out."""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence

from charter.judge.frameworks.results import Results, TestResult
from charter.shell import plain_commands

TAKES_A_FILE = (
    "--ignore",
    "--deselect",
    "-c",
    "--config",
    "-r",
    "--require",
    "--import",
    "--loader",
    "--exclude",
    "--file",
)
SCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")

Words = list[str]


def _words(command: str) -> Words:
    """The words of a single command, as written. One with anything else in it, such as a pipe, has none."""
    found = plain_commands(command)
    if len(found) != 1 or found[0].redirections or found[0].text != command.strip():
        return []
    return [word.text for word in (*found[0].assignments, *found[0].words)]


def _after(words: Words, word: str) -> int | None:
    """The position after the last mention of a program or flag."""
    return next((n for n in range(len(words), 0, -1) if posixpath.basename(words[n - 1]) == word), None)


def _insert(words: Words, position: int | None, arguments: Sequence[str]) -> str | None:
    if position is None:
        return None
    return " ".join([*words[:position], shlex.join(arguments), *words[position:]])


def _has(words: Words, *flags: str) -> bool:
    return any(word.partition("=")[0] in flags for word in words)


def _add_to_script(words: Words, program: str, arguments: Sequence[str]) -> str | None:
    """Add arguments to a JavaScript program, or to the package script that starts it."""
    if words and not _after(words, program):
        if not _has(words, "npm", "pnpm", "yarn"):
            return None
        if "npm" in words and "--" not in words:
            words = [*words, "--"]
    return _insert(words, len(words) or None, arguments)


def _add_to_pytest(command: str, arguments: Sequence[str]) -> str | None:
    words = _words(command)
    if position := _after(words, "pytest"):
        return _insert(words, position, arguments)
    if "PYTEST_ADDOPTS" in command:
        return None
    setting = f"PYTEST_ADDOPTS={shlex.quote(shlex.join(arguments))}"
    return f"{setting} {command}" if words else f"export {setting}; {command}"


def _any_of(names: Sequence[str]) -> str:
    """A regular expression that JavaScript and Go read alike."""
    return "|".join(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in names)


def _pytest_without(command: str, selectors: Sequence[str]) -> str | None:
    return _add_to_pytest(command, [f"--deselect={selector}" for selector in selectors])


def _jest_without(command: str, selectors: Sequence[str], program: str = "jest") -> str | None:
    words = _words(command)
    if _has(words, "-t", "--testNamePattern"):
        return None
    names = _any_of(selectors).replace(" > ", " (?:> )?")  # versions differ in how they join a suite and a test
    return _add_to_script(words, program, [f"--testNamePattern=^(?! ?(?:{names})$)"])


def _vitest_without(command: str, selectors: Sequence[str]) -> str | None:
    return _jest_without(command, selectors, "vitest")


def _mocha_without(command: str, selectors: Sequence[str]) -> str | None:
    words = _words(command)
    if _has(words, "-g", "--grep", "-f", "--fgrep", "-i", "--invert"):
        return None
    return _add_to_script(words, "mocha", [f"--grep=^(?!(?:{_any_of(selectors)})$)"])


def _node_without(command: str, selectors: Sequence[str]) -> str | None:
    words = _words(command)
    return _insert(words, _after(words, "--test"), [f"--test-skip-pattern=^(?:{_any_of(selectors)})$"])


def _cargo_without(command: str, selectors: Sequence[str]) -> str | None:
    words = _words(command)
    if not _after(words, "cargo") or not _has(words, "test", "nextest"):
        return None
    skips = [word for selector in selectors for word in ("--skip", selector)]
    return _insert(words, len(words), skips if "--" in words else ["--", *skips])


def _go_without(command: str, selectors: Sequence[str]) -> str | None:
    words = _words(command)
    if not _after(words, "go") or "test" not in words or _has(words, "-skip", "-args"):
        return None
    return _insert(words, len(words), [f"-skip=^({_any_of(selectors)})$"])


WITHOUT: dict[str, Callable[[str, Sequence[str]], str | None]] = {
    "pytest": _pytest_without,
    "jest": _jest_without,
    "vitest": _vitest_without,
    "mocha": _mocha_without,
    "node": _node_without,
    "cargo": _cargo_without,
    "go": _go_without,
}


def _also_leaves_out(test: TestResult, other: TestResult) -> bool:
    """pytest skips by the start of a name, and cargo by any part of it."""
    if test.framework == "pytest":
        return other.selector.startswith(test.selector)
    if test.framework == "cargo":
        return test.selector in other.selector
    return test.framework != "go" and test.selector == other.selector  # Go's subtests go with their parent


def command_without(command: str, tests: Sequence[TestResult], results: Results | None = None) -> str | None:
    """A command that leaves these tests out, or None. Given all `results`, it is None if others would go too."""
    frameworks = {test.framework for test in tests}
    if len(frameworks) != 1 or not frameworks <= WITHOUT.keys() or not all(test.selector for test in tests):
        return None
    unwanted = {test.id for test in tests}
    others = [other for other in results.tests if other.id not in unwanted] if results else []
    if any(_also_leaves_out(test, other) for test in tests for other in others):
        return None
    return WITHOUT[frameworks.pop()](command, sorted({test.selector for test in tests}))


def _without_files(words: Words, start: int, suffixes: tuple[str, ...]) -> Words:
    """The files that a check names may not exist in the tree where the others are to run."""
    kept = words[:start]
    for before, word in zip(words[start - 1 :], words[start:], strict=False):
        is_file = not word.startswith("-") and word.strip("'\"").partition("::")[0].endswith(suffixes)
        if not is_file or before in TAKES_A_FILE:
            kept.append(word)
    return kept


def command_for_files(results: Results, command: str, files: Sequence[str]) -> str | None:
    """A command that runs these test files as the check runs its own, or None. Paths are from the check's folder.

    It may run more. A script or a filter in the check may also make it run less, so look at the results.
    """
    words = _words(command)
    paths = [f"./{file}" if file.startswith(("-", "@")) else file for file in files]
    if not paths:
        return None
    if all(path.endswith(".py") for path in paths):
        if start := _after(words, "pytest"):
            kept = _without_files(words, start, (".py",))
            return _insert(kept, len(kept), [*paths, "-k", ""] if "-k" in kept[start:] else paths)
        if start := _after(words, "unittest"):
            return _insert(words[:start], start, paths)
        return _add_to_pytest(command, paths) if "pytest" in results.frameworks else None
    if all(path.endswith(SCRIPT_SUFFIXES) for path in paths):
        for framework, program in (("node", "--test"), ("jest", "jest"), ("vitest", "vitest"), ("mocha", "mocha")):
            if start := _after(words, program):
                return _add_to_script(_without_files(words, start, SCRIPT_SUFFIXES), program, paths)
            if framework in results.frameworks:
                return _add_to_script(_without_files(words, 1, SCRIPT_SUFFIXES), program, paths)
    if "nextest" in words:
        start = words.index("nextest") + 2  # after `run`
    elif "test" in words:
        start = words.index("test") + 1
    else:
        return None
    if _after(words[:start], "go") and all(path.endswith(".go") for path in paths):
        packages = sorted({f"./{posixpath.dirname(path)}" for path in paths})
        return _insert(words[:start], start, [*(word for word in words if word.startswith("-tags=")), *packages])
    if _after(words[:start], "cargo") and all(path.endswith(".rs") for path in paths):
        features = [word for word in words if word in ("--offline", "--locked", "--all-features", "--release")]
        return _insert(words[:start], start, ["--workspace", *features])  # cargo runs targets, not files
    return None
