"""Paths and other names, as they stand in events and sentences."""

import os
import re
from collections.abc import Sequence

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
