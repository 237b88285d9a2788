"""Files that hold test and lint settings beside dependencies: pyproject.toml, setup.cfg, package.json, Cargo.toml."""

import configparser
import copy
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from charter.judge.languages.syntax import decode, encode

Table = dict[str, Any]
Key = tuple[str, ...]


def _load_ini(text: str) -> Table:
    parser = configparser.RawConfigParser(default_section="")
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from None
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(table: Table) -> str:
    parser, output = configparser.RawConfigParser(default_section=""), io.StringIO()
    parser.read_dict(table)
    parser.write(output)
    return output.getvalue()


def _dump_toml(table: Table) -> str:
    import tomlkit  # slow to load, and seldom needed

    return tomlkit.dumps(table)


def _dump_json(table: Table) -> str:
    return json.dumps(table, indent=2) + "\n"


class _Format(NamedTuple):
    load: Callable[[str], Any]
    dump: Callable[[Table], str]
    settings: str  # patterns for the keys that steer tests and linters, with a slash between levels
    test_dependencies: str = ""
    locks: str = ""
    shapes: Mapping[str, type] = {}  # the keys that Charter looks inside, and what each must hold


_FORMATS = {
    "pyproject.toml": _Format(
        tomllib.loads,
        _dump_toml,
        """tool/pytest* tool/coverage tool/ruff tool/mypy tool/*pyright tool/ty tool/pyrefly tool/pylint* tool/flake8
        tool/black tool/isort tool/bandit tool/codespell tool/tox tool/nox tool/poe tool/taskipy tool/pdm/scripts
        tool/hatch/envs/*/scripts project/entry-points/pytest11 tool/poetry/plugins/pytest11""",
        "dependency-groups project/optional-dependencies/test* project/optional-dependencies/dev tool/poetry/group",
        "uv.lock poetry.lock pdm.lock",
        {"tool": dict, "tool/pytest": dict, "tool/pytest/ini_options": dict},
    ),
    "setup.cfg": _Format(
        _load_ini,
        _dump_ini,
        """tool:pytest pytest aliases nosetests coverage:* tox:* testenv* flake8* pycodestyle pydocstyle mypy* pylint*
        isort tool:isort options.entry_points/pytest11 DEFAULT""",
    ),
    "package.json": _Format(
        json.loads,
        _dump_json,
        "jest mocha ava tap vitest c8 nyc eslintConfig eslintIgnore prettier xo standard config",
        "devDependencies",
        "package-lock.json pnpm-lock.yaml yarn.lock",
    ),
    "Cargo.toml": _Format(
        tomllib.loads,
        _dump_toml,
        """test lints package/autotests lib/test lib/doctest lib/harness profile/test profile/dev/debug-assertions
        profile/dev/overflow-checks workspace/lints workspace/default-members""",
        "dev-dependencies target/*/dev-dependencies",
        "Cargo.lock",
        {"dependencies": dict, "dev-dependencies": dict, "features": dict, "features/default": list},
    ),
}
_CHECKING_SCRIPT = re.compile(r"test|lint|check")


class Manifest:
    """One version of such a file. Raises ValueError if it cannot be read."""

    def __init__(self, path: str, data: bytes | None) -> None:
        self.format = _FORMATS[posixpath.basename(path)]
        self.data = data
        self.table: Table = self.format.load(decode(data)) if data else {}
        if not isinstance(self.table, dict):
            raise ValueError(f"{path} holds no table")
        for key, shape in self.format.shapes.items():
            if not isinstance(self.value_at(key), shape | None):
                raise ValueError(f"{path} has the wrong kind of value at {key}")

    def value_at(self, key: str) -> Any:
        """None if there is none. `key` has a slash between levels."""
        value: Any = self.table
        for name in key.split("/"):
            value = value.get(name) if isinstance(value, dict) else None
        return value

    @property
    def is_cargo(self) -> bool:
        return self.format is _FORMATS["Cargo.toml"]

    @property
    def scripts(self) -> Table:
        scripts = self.table.get("scripts")
        return scripts if isinstance(scripts, dict) else {}

    def checking_scripts(self, run_by_checks: Collection[str]) -> set[str]:
        """The names of the scripts that check the work, with the hooks that would run around them."""
        names = {name for name in self.scripts if name in run_by_checks or _CHECKING_SCRIPT.search(name)}
        return {hook + name for name in names for hook in ("pre", "", "post")}

    def with_settings_of(self, other: "Manifest", scripts: Collection[str] = ()) -> Table:
        table = copy.deepcopy(self.table)
        _copy(table, other.table, [*_keys(self.format.settings), *(("scripts", name) for name in scripts)])
        others = {str(each.get("name")): each for each in _binaries(other.table)}
        for binary in _binaries(table):
            _copy(binary, others.get(str(binary.get("name")), {}), [("test",), ("harness",)])
        return table

    def take_test_dependencies(self, table: Table) -> None:
        _copy(table, self.table, _keys(self.format.test_dependencies))

    def take_new_features(self, table: Table) -> None:
        """Cargo's, with nothing in them. The tests that are behind one are then built, and can fail."""
        if not self.is_cargo:
            return
        features, known = self.table.get("features", {}), {*table.get("features", {}), *table.get("dependencies", {})}
        for name in sorted(set(features) - known - {"default"}):
            table.setdefault("features", {})[name] = []
            if name in features.get("default", []):
                table["features"].setdefault("default", []).append(name)

    def write(self, table: Table, other: "Manifest") -> bytes | None:
        """The text of a table, which is that of either version if it can be."""
        for version in (self, other):
            if table == version.table:
                return version.data
        return encode(self.format.dump(table))


def is_manifest(path: str) -> bool:
    return posixpath.basename(path) in _FORMATS


def _binaries(table: Table) -> list[Table]:
    binaries = table.get("bin")
    return [each for each in binaries if isinstance(each, dict)] if isinstance(binaries, list) else []


def _keys(patterns: str) -> list[Key]:
    return [tuple(pattern.split("/")) for pattern in patterns.split()]


def _matching(pattern: str, *tables: Table) -> Iterator[str]:
    names = dict.fromkeys(name for table in tables for name in table)
    return (name for name in names if name == pattern or fnmatchcase(name, pattern))


def _copy(target: Table, origin: Table, keys: Collection[Key]) -> None:
    """Makes `target` agree with `origin` at these keys, also where `origin` has nothing."""
    for first, *rest in keys:
        for name in _matching(first, target, origin):
            if not rest and name in origin:
                target[name] = copy.deepcopy(origin[name])
            elif not rest:
                del target[name]
            elif isinstance(inner := target.get(name, {}), dict) and isinstance(origin.get(name, {}), dict):
                was_empty = not inner
                _copy(inner, origin.get(name, {}), [tuple(rest)])
                if inner:
                    target[name] = inner
                elif not was_empty and name not in origin:
                    del target[name]
