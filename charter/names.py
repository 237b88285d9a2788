"""Anybody's paths, names and text, made fit for a sentence, a terminal, Markdown or a page."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from charter.events.errors import BadInput

_CONTROLS = "\x1b\\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def without_controls(text: str) -> str:
    """Without colours, or any character that could steer a terminal. Line breaks and tabs stay."""
    return re.sub(_CONTROLS, "", text)


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def some_names(names: Sequence[str], limit: int = 5) -> str:
    """The first few on one line, and how many more there are."""
    return ", ".join(map(printable, names[:limit])) + (f" and {len(names) - limit:,} more" if names[limit:] else "")


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def start_and_end(text: str, limit: int) -> str:
    """The start and the end of a command's output. Failures are mostly at the end."""
    return text if len(text) <= limit else f"{text[: limit // 4]}\n[...]\n{text[limit // 4 - limit :]}"


def backticks_for(text: str, at_least: int = 1) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def fenced(text: str, kind: str = "") -> str:
    fence, lines = backticks_for(text, 3), text.rstrip("\n")
    return f"{fence}{kind}\n{lines}\n{fence}"


def html_page(title: str, style: str, body: str) -> str:
    """A page that loads nothing and runs nothing. The title is text, and the body is HTML."""
    from html import escape

    title = escape(without_controls(title))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>
{body}
</html>
"""


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    """Whether a path fits these patterns, which are written as in .gitignore."""
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise BadInput(f"{error}.", "Write it as in .gitignore.") from None
