"""The variables in a checkout's `.env` files, which agents and checks read and may print."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MAX_DEPTH = 2  # as in packages/api/.env. Every command that writes pays for this search.
MAX_FILE_BYTES = 1 << 20
_TEMPLATES = {"example", "sample", "template", "dist"}  # their values are placeholders
_ASSIGNMENT = r"""(?mx) ^ [ \t]* (?:export[ \t]+)? (?P<name>[\w.]+) [ \t]* = [ \t]*
    (?: " (?P<double>(?:\\.|[^"\\])*+) " | ' (?P<single>[^']*+) ' | (?P<bare>.*) )"""


def env_files_in(root: Path) -> Iterator[dict[str, str]]:
    """The variables of each file. One that cannot be read has none that a command of this user could print."""
    for path in _paths(str(root), MAX_DEPTH):
        with suppress(OSError), open(path, "rb") as file:
            yield variables_in(file.read(MAX_FILE_BYTES).decode("utf-8-sig", errors="surrogateescape"))


def variables_in(text: str) -> dict[str, str]:
    return {found["name"]: _value(found) for found in re.finditer(_ASSIGNMENT, text)}


def _value(assignment: re.Match[str]) -> str:
    if assignment["double"] is not None:
        return re.sub(r'\\([n"\\])', lambda escape: "\n" if escape[1] == "n" else escape[1], assignment["double"])
    if assignment["single"] is not None:
        return assignment["single"]
    return re.split(r"(?:^|\s)#", assignment["bare"])[0].strip()


def _paths(folder: str, depth: int) -> Iterator[str]:
    """Plain files only: a `.env` may also be a virtual environment, or a pipe from a password manager."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == ".env" or entry.name.startswith(".env."):
                if entry.is_file() and _TEMPLATES.isdisjoint(entry.name.split(".")):
                    yield entry.path
            elif depth and entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "node_modules")):
                yield from _paths(entry.path, depth - 1)
