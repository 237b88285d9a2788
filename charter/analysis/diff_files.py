"""The files in a recorded diff, for the view `file_changes`."""

from collections.abc import Iterable

from msgspec import Struct

from charter.git.patches import unquoted

SQL_TYPE = "STRUCT(path VARCHAR, change VARCHAR, old_path VARCHAR, lines_added BIGINT, lines_removed BIGINT)[]"
_HEADER = b"diff --git "


class FileChange(Struct):
    path: str
    change: str = "modified"
    old_path: str | None = None
    lines_added: int | None = 0
    lines_removed: int | None = 0


def files_in(diff: Iterable[bytes]) -> list[FileChange]:
    """`diff` is the lines of `git diff-tree -p -M`."""
    files: list[FileChange] = []
    in_hunks = False
    for line in diff:
        if line.startswith(_HEADER):
            in_hunks, path = False, _path_in(line.removeprefix(_HEADER).rstrip(b"\n"))
            if files and (files[-1].path, files[-1].change) == (path, "deleted"):
                files[-1].change = "retyped"  # git shows a file that became a link as deleted, and then added
            else:
                files.append(FileChange(path))
        elif files and in_hunks:
            _count(files[-1], line)
        elif files:
            in_hunks = line.startswith(b"@@ ")
            _describe(files[-1], line.rstrip(b"\n"))
    return files


def _count(file: FileChange, line: bytes) -> None:
    if line.startswith(b"+") and file.lines_added is not None:
        file.lines_added += 1
    elif line.startswith(b"-") and file.lines_removed is not None:
        file.lines_removed += 1


def _describe(file: FileChange, line: bytes) -> None:
    if line.startswith(b"new file mode "):
        file.change = "modified" if file.change == "retyped" else "added"
    elif line.startswith(b"deleted file mode "):
        file.change = "deleted"
    elif line.startswith(b"rename from "):
        file.change, file.old_path = "renamed", _text(line.removeprefix(b"rename from "))
    elif line.startswith(b"rename to "):
        file.path = _text(line.removeprefix(b"rename to "))
    elif line.startswith(b"Binary files "):
        file.lines_added = file.lines_removed = None


def _path_in(names: bytes) -> str:
    """`a/PATH b/PATH`. The two differ only in a rename, whose later lines name both."""
    first, second = names[: len(names) // 2], names[len(names) // 2 + 1 :]
    return _text(second).removeprefix("b/") if first.replace(b"a/", b"b/", 1) == second else ""


def _text(name: bytes) -> str:
    return unquoted(name).decode(errors="replace")
