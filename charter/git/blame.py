"""Which commit last changed each line of a working file."""

from typing import NamedTuple

from charter.git.patches import unquoted
from charter.git.repository import Git


class Blamed(NamedTuple):
    """Where that commit has the line. `offset` counts lines from 0."""

    commit: str
    path: bytes
    offset: int


def blame_lines(git: Git, path: str, first: int, last: int) -> dict[int, Blamed]:
    """By line number, for the lines that are committed. `blame.ignoreRevsFile` hides no commit from it."""
    options = ("--line-porcelain", "--no-ignore-revs-file", "--no-textconv", f"-L{first},{last}")
    done = git.run("blame", *options, "--", path, ok=None)
    found: dict[int, Blamed] = {}
    heading: list[str] = []
    for line in done.stdout.split(b"\n") if done.returncode == 0 else ():  # it fails on an untracked file
        if not heading:
            heading = line.decode().split()
        elif line.startswith(b"filename ") and heading[0].strip("0"):
            commit, original, final = heading[:3]
            found[int(final)] = Blamed(commit, unquoted(line.removeprefix(b"filename ")), int(original) - 1)
        elif line.startswith(b"\t"):  # the line's own text ends its entry
            heading = []
    return found
