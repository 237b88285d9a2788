"""Paths and other names, as they stand in events and sentences."""

import os
from collections.abc import Sequence


def printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def some_names(paths: Sequence[str]) -> str:
    return ", ".join(map(printable, paths[:5])) + (f" and {len(paths) - 5} more" if paths[5:] else "")
