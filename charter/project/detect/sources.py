"""A project's committed files, as seen from one of its folders."""

import json
import posixpath
import tomllib
from collections.abc import Callable, Collection
from configparser import ConfigParser
from configparser import Error as IniError
from typing import Any

from charter.events.errors import BadInput
from charter.rules.names import matcher

Table = dict[str, Any]

_CI_FILES = ("/.github/workflows/", "/.gitlab-ci.yml", "/.circleci/", "/.pre-commit-config.yaml", "/Makefile")


class Sources:
    """A file that is not there reads as empty."""

    def __init__(self, paths: Collection[str], read: Callable[[str], bytes], folder: str = "") -> None:
        self._all_paths = paths
        self._read = read
        self.folder = folder
        prefix = posixpath.join(folder, "")
        self.paths = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}

    def below(self, folder: str) -> "Sources":
        return Sources(self._all_paths, self._read, posixpath.join(self.folder, folder))

    def has(self, *paths: str) -> bool:
        """Whether any of these files is there."""
        return not self.paths.isdisjoint(paths)

    def matching(self, *patterns: str) -> list[str]:
        return sorted(filter(matcher(patterns), self.paths))

    def text(self, path: str) -> str:
        if path not in self.paths:
            return ""
        content = self._read(posixpath.join(self.folder, path))
        return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def toml(self, path: str) -> Table:
        return self._parsed(path, tomllib.loads)

    def json(self, path: str) -> Table:
        return self._parsed(path, json.loads)

    def ini(self, path: str) -> Table:
        return self._parsed(path, _read_ini)

    def automation(self) -> str:
        """The text of what the whole project runs in CI and before a commit. It shows which linters are in use."""
        top = Sources(self._all_paths, self._read)
        return "\n".join(map(top.text, top.matching(*_CI_FILES)))

    def _parsed(self, path: str, parse: Callable[[str], object]) -> Table:
        if path not in self.paths:
            return {}
        name, hint = posixpath.join(self.folder, path), "Mend it, and commit."
        try:
            parsed = parse(self.text(path))
        except (ValueError, IniError) as error:
            raise BadInput(f"{name} cannot be read: {error}.", hint) from None
        if not isinstance(parsed, dict):
            raise BadInput(f"{name} does not hold an object.", hint)
        return parsed


def table(parent: Table, *keys: str) -> Table:
    """The table at these keys, or an empty one."""
    for key in keys:
        child = parent.get(key)
        parent = child if isinstance(child, dict) else {}
    return parent


def strings(value: object) -> list[str]:
    """Every string in a parsed value, however deep. Keys do not count."""
    if isinstance(value, dict):
        return strings(list(value.values()))
    if isinstance(value, list):
        return [text for each in value for text in strings(each)]
    return [value] if isinstance(value, str) else []


def _read_ini(text: str) -> Table:
    parser = ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}
