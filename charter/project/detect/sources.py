"""A project's committed files, as seen from one of its folders."""

import json
import posixpath
import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterable
from configparser import ConfigParser
from configparser import Error as IniError
from copy import copy
from typing import Any

import yaml

from charter.events.errors import BadInput
from charter.names import matcher

Table = dict[str, Any]


class Sources:
    """A file that is not there reads as empty."""

    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes]) -> None:
        self.top, self.folder, self.paths = self, "", set(paths)
        self._read, self._sorted = read, sorted(self.paths)
        # Every script of a workspace asks the same of each member, so places and answers are kept.
        self._places = {"": self}
        self._matches: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        self._tables: dict[str, Table] = {}

    def at(self, folder: str) -> "Sources":
        """`folder` is from the top of the repository."""
        if folder not in self._places:
            prefix = posixpath.join(folder, "")
            within = self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, prefix + "\U0010ffff")]
            place = self._places[folder] = copy(self)
            place.folder, place.paths = folder, {path.removeprefix(prefix) for path in within}
        return self._places[folder]

    def from_top(self, path: str) -> str:
        return joined(self.folder, path)

    def has(self, *paths: str) -> bool:
        """Whether any of these files is there."""
        return not self.paths.isdisjoint(paths)

    def matching(self, *patterns: str) -> list[str]:
        if (key := (self.folder, patterns)) not in self._matches:
            self._matches[key] = sorted(filter(matcher(patterns), self.paths))
        return list(self._matches[key])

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

    def yaml(self, path: str) -> Table:
        """Every scalar is a string, so a workflow's `on` is no boolean, and a tag of GitLab's is no error."""
        return self._parsed(path, lambda text: yaml.load(text, yaml.BaseLoader) or {})

    def members(self, globs: object, manifest: str) -> list[str]:
        """The folders of a workspace's members, from the top."""
        patterns = []
        for glob in strings(globs):
            sign = "!" if glob.startswith("!") else ""
            patterns.append(f"{sign}/{joined(glob.removeprefix('!'), manifest)}")
        return [self.from_top(posixpath.dirname(path)) for path in self.matching(*patterns) if path != manifest]

    def _parsed(self, path: str, parse: Callable[[str], object]) -> Table:
        if path not in self.paths:
            return {}
        name, hint = posixpath.join(self.folder, path), "Mend it, and commit."
        if name in self._tables:
            return self._tables[name]
        try:
            parsed = parse(self.text(path))
        except (ValueError, IniError, yaml.YAMLError) as error:
            raise BadInput(f"{name} cannot be read: {error}.", hint) from None
        if not isinstance(parsed, dict):
            raise BadInput(f"{name} does not hold an object.", hint)
        return self._tables.setdefault(name, parsed)


def joined(folder: str, path: str) -> str:
    """The top is the empty path."""
    whole = posixpath.normpath(posixpath.join(folder, path))
    return "" if whole == "." else whole


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(posixpath.join(folder, ""))


def exactly(path: str) -> str:
    """The pattern for one file, or for all that is in one folder."""
    path = posixpath.normpath(path)
    return "*" if path == "." else "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path)


def table(parent: Table, *keys: str) -> Table:
    """The table at these keys, or an empty one."""
    for key in keys:
        child = parent.get(key)
        parent = child if isinstance(child, dict) else {}
    return parent


def tables(value: object) -> list[Table]:
    """The tables in a parsed list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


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
