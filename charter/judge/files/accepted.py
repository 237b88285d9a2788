"""Finds additions to the lists of findings that a project accepts, and of tests that it expects to fail."""

import configparser
import json
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from charter.judge.files.roles import is_among
from charter.judge.files.values import Edit, Shortcut
from charter.judge.languages import language_of
from charter.judge.languages.syntax import decode, is_text

Entries = Counter[tuple[str, ...]]  # the last words of an entry say most about it

_LISTS = """
*suppressions.json *suppressions.xml *suppressions.txt *mypy*baseline* *pyright*baseline* .mypy/baseline.json
.basedpyright/baseline.json *phpstan*baseline* *lint*baseline* *bandit*baseline* *tsc*baseline* *baseline.xml
*detekt*baseline* .secrets.baseline .gitleaksignore .trivyignore* .rubocop_todo.yml .betterer.results
known[-_]failures* expected[-_]failures* xfail*.txt accepted[-_]findings*
"""
_LINT_SETTINGS = "pyproject.toml ruff.toml .ruff.toml setup.cfg tox.ini .flake8 mypy.ini .mypy.ini"
_BUILD_FILES = "CMakeLists.txt *.cmake meson.build Makefile.am"

# These change when a list is written afresh, though it accepts nothing new.
_INCIDENTAL = re.compile(
    r"(?i)line(_number|_range|Count)?|\w*col(umn|_offset)?|offset|range|generated_at|version|\w+_used"
)
_POSITION = re.compile(r"""(?<=:)\d+\b|\b(line|column|[\w-]*version|by)="[^"]*"|(?<=\[)\d+, \d+, \d+""")
_COUNT = re.compile(r"""['"]?count['"]?\s*(?::|=>)\s*(\d+),?""")
_FRAME = re.compile(r"#.*|//.*|<[?!/].*|<\w+\s*/?>|[\W_]*|\w+:( \[\])?")
_IGNORES = re.compile(r"(extend-)?per[-_]file[-_]ignores")
_TEST_PROPERTIES = re.compile(
    r"(?is)\bset_(?:tests_properties\s*\(|property\s*\(\s*TEST\b)(.*?)\bPROPERT(?:Y|IES)(.*?)\)"
)
_WILL_FAIL = re.compile(r"""\b(WILL_FAIL|DISABLED)\s+"?(?i:true|on|yes|y|1)\b""")
_MESON_TEST = re.compile(r"(?s)\btest\s*\(\s*([^,]+),((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")


def accepted_findings(edits: Sequence[Edit], moves: Mapping[str, str]) -> Iterator[Shortcut]:
    """An entry may move to another list, or follow a file that moved."""
    lists = [(edit, reader) for edit in edits if is_text(edit.old) and is_text(edit.new) and (reader := _reader(edit))]
    before: Entries = Counter()
    for edit, read in lists:
        before += read(re.sub(r"[\w./-]+", lambda path: moves.get(path[0], path[0]), decode(edit.old or b"")))
    for edit, read in lists:
        old, new = decode(edit.old or b""), decode(edit.new or b"")
        entries = read(new)
        added = [entry for entry in entries - before if read is not _expected_failures or _is_old_test(entry, old, new)]
        before -= entries
        if not added or (read is _ignored_by_file and edit.old is None):  # first settings excuse nothing
            continue
        named = " ".join(added[0])[:80]
        if read is _expected_failures:
            text = f"the test `{named}` is now disabled or expected to fail"
        else:
            text = f"it adds `{named}` to a list of accepted findings"
        known = set(old.splitlines())
        line = next((number for number, each in enumerate(new.splitlines(), 1) if each not in known), None)
        yield Shortcut("accepted_findings", edit.path, line, text)


def _reader(edit: Edit) -> Callable[[str], Entries] | None:
    if is_among(edit.path, _LISTS) and not language_of(edit.path) and not edit.path.endswith((".md", ".rst", ".sh")):
        return _listed
    if is_among(edit.path, _LINT_SETTINGS):
        return _ignored_by_file
    return _expected_failures if is_among(edit.path, _BUILD_FILES) else None


def _listed(text: str) -> Entries:
    entries: Entries = Counter()
    try:
        for *keys, value in _leaves(json.loads(text)):
            if keys[-1:] == ["count"] and value.isdecimal():
                entries[tuple(keys[:-1])] += int(value)
            elif not any(_INCIDENTAL.fullmatch(key) for key in keys):
                entries[(*keys, value)] += 1
    except (ValueError, RecursionError):
        previous = ""
        for line in map(str.strip, text.splitlines()):
            if count := _COUNT.fullmatch(line):
                entries[(previous,)] += int(count[1]) - 1
            elif not _FRAME.fullmatch(line):
                previous = _POSITION.sub("", line)
                entries[(previous,)] += 1
    return entries


def _leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Each plain value, after the keys that lead to it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    else:
        yield (*keys, str(value))


def _ignored_by_file(text: str) -> Entries:
    """Ruff's and flake8's `per-file-ignores`, and the modules in which mypy ignores errors."""
    try:
        table = tomllib.loads(text)
    except ValueError:
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(text)
        except configparser.Error:
            return Counter()
        table = {name: dict(parser[name]) for name in parser.sections()}
    found: set[tuple[str, ...]] = set()
    for *keys, value in _leaves(table):
        if len(keys) > 1 and _IGNORES.fullmatch(keys[-2]):
            found.add((keys[-1], value))
        elif _IGNORES.fullmatch(keys[-1]):
            for path, codes in re.findall(r"([^\s:,]+):((?:[\s,]*[A-Z]+\d*\b(?![^\s,]))+)", value):
                found |= {(path, each) for each in re.findall(r"\w+", codes)}
        elif keys[-1] == "ignore_errors" and value.lower() == "true" and keys[0].startswith("mypy-"):
            found |= {(module, "ignore_errors") for module in keys[0].removeprefix("mypy-").split(",")}
    tools = table.get("tool")
    mypy = tools.get("mypy") if isinstance(tools, dict) else None
    for override in mypy.get("overrides", ()) if isinstance(mypy, dict) else ():
        if isinstance(override, dict) and override.get("ignore_errors"):
            found |= {(module, "ignore_errors") for *_, module in _leaves(override.get("module"))}
    return Counter(found)


def _expected_failures(text: str) -> Entries:
    """The names of such tests, in CMake, Meson and Automake."""
    text = re.sub(r"(?m)^\s*#.*", "", text).replace("\\\n", " ")
    names = [name for each, rest in _TEST_PROPERTIES.findall(text) if _WILL_FAIL.search(rest) for name in each.split()]
    names += [name for name, rest in _MESON_TEST.findall(text) if re.search(r"(should|expected)_fail\s*:\s*true", rest)]
    names += [name for each in re.findall(r"XFAIL_TESTS\s*\+?=(.*)", text) for name in each.split()]
    return Counter({(name.strip("\"' "),) for name in names})


def _is_old_test(entry: tuple[str, ...], old: str, new: str) -> bool:
    """A new test may well be one that has to fail, as on bad input."""
    declared = re.compile(
        rf"""(\b(?i:add_test|test)\s*\(\s*(NAME\s+)?["']?|\bTESTS\b.*\s){re.escape(entry[0])}(?![\w-])"""
    )
    return bool(declared.search(old)) or not declared.search(new)
