"""Paths, patterns of paths, and other names, as they stand in events and sentences."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from charter.events.errors import BadInput

# Setting anybody's text as code in Markdown, so that it cannot end the code and become markup.


def backticks_for(text: str, at_least: int = 1) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def fenced(text: str, kind: str = "") -> str:
    fence, lines = backticks_for(text, 3), text.rstrip("\n")
    return f"{fence}{kind}\n{lines}\n{fence}"


# Patterns of paths, written as in .gitignore.


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise BadInput(f"{error}.", "Write it as in .gitignore.") from None


# Paths and other names, as they stand in events and sentences.

_CONTROLS = "\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"


def without_controls(text: str) -> str:
    """Without colours, or any character that could steer a terminal. Line breaks and tabs stay."""
    return re.sub(_CONTROLS, "", text)


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def some_names(paths: Sequence[str]) -> str:
    return ", ".join(map(printable, paths[:5])) + (f" and {len(paths) - 5} more" if paths[5:] else "")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def start_and_end(text: str, limit: int) -> str:
    """The start and the end of a command's output. Failures are mostly at the end."""
    return text if len(text) <= limit else f"{text[: limit // 4]}\n[...]\n{text[limit // 4 - limit :]}"
