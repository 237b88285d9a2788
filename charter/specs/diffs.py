"""The difference between two texts of a document."""

import os
import re
from difflib import unified_diff
from pathlib import Path

MAX_DIFFLIB_LINES = 1000  # difflib needs no process, but its time grows with the square of the lines, or faster


def text_diff(before: str, after: str, old_path: str | None, new_path: str | None) -> str:
    """A unified diff. Like a version, it leaves out the blank lines at the end."""
    old, new = (text.rstrip().split("\n") if text.strip() else [] for text in (before, after))
    short = max(len(old), len(new)) <= MAX_DIFFLIB_LINES or not old or not new
    hunks = list(unified_diff(old, new, lineterm=""))[2:] if short else _git_hunks(old, new)
    names = f"--- a/{old_path}" if old_path else "--- /dev/null", f"+++ b/{new_path}" if new_path else "+++ /dev/null"
    return "".join(f"{line}\n" for line in (*names, *hunks)) if hunks else ""


def _git_hunks(old: list[str], new: list[str]) -> list[str]:
    from tempfile import TemporaryDirectory

    from charter.git.repository import Git

    plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIFF_OPTS": "-u3"}
    with TemporaryDirectory() as folder:
        for name, lines in (("old", old), ("new", new)):
            Path(folder, name).write_bytes("".join(f"{line}\n" for line in lines).encode())
        flags = "--no-index", "--no-ext-diff", "--no-color", "--text"
        patch = Git(Path(folder)).run("diff", *flags, "old", "new", ok=(0, 1), env=plain).stdout
    hunks = re.sub(rb"(?m)^(@@ .*? @@).*", rb"\1", patch)  # git quotes an earlier line there, and may cut a letter
    return hunks.decode().split("\n")[4:-1]
