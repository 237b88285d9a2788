"""Patterns of paths, written as in .gitignore."""

from collections.abc import Callable, Iterable

from charter.events.errors import BadInput


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise BadInput(f"{error}.", "Write it as in .gitignore.") from None
