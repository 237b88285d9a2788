"""Finding the Markdown files in the spec folders, without ever leaving the checkout."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from charter.events.errors import BadInput
from charter.ledger.config import CONFIG_NAME, Config
from charter.specs.documents import Problem

SUFFIXES = (".md", ".markdown", ".mdx")


def spec_folders(root: Path, configured: Sequence[str]) -> list[str]:
    """The folders as paths from the top of the checkout, however they were typed."""
    folders = []
    for typed in configured:
        folder = os.path.relpath(os.path.join(root, typed.strip().replace("\\", "/")), root)
        if not typed.strip() or "\0" in typed or folder.split("/")[0] == "..":
            raise BadInput(
                f"{CONFIG_NAME}: spec_folders has {typed!r}, which is not a folder in the checkout.",
                'Give a path from its top, such as "docs/spec".',
            )
        try:
            os.fsencode(folder)
        except UnicodeEncodeError:
            raise BadInput(f"This locale cannot spell the spec folder {typed!r}.", "Set LANG to C.UTF-8.") from None
        folders.append(folder)
    return list(dict.fromkeys(folders))


def inside(root: Path, path: str) -> bool:
    """Whether a path is in the checkout, and not in git's own folder, once its links are followed."""
    real = Path(os.path.realpath(root / path))
    return real.is_relative_to(root) and ".git" not in real.relative_to(root).parts


def markdown_files(root: Path, folders: Sequence[str], problems: list[Problem]) -> Iterator[tuple[str, str]]:
    """Each file's spec folder and path. A file or folder that can be reached in two ways is read once."""
    walk = _Walk(root, problems)
    for folder in folders:
        if not os.path.lexists(root / folder) and (folder,) != Config().spec_folders:
            problems.append(Problem(folder, "no_folder", f"{CONFIG_NAME} names it in spec_folders, but it is missing"))
        else:
            yield from walk.follow(folder, folder)
    while walk.links:  # last, so that a file goes by its own name when it has one in the spec
        yield from walk.follow(*walk.links.pop(0))


class _Walk:
    def __init__(self, root: Path, problems: list[Problem]) -> None:
        self.root, self.problems = root, problems
        self.links: list[tuple[str, str]] = []
        self._seen: set[str] = set()

    def follow(self, folder: str, path: str) -> Iterator[tuple[str, str]]:
        real = os.path.realpath(self.root / path)
        is_folder = os.path.isdir(real)
        if not (is_folder or path.lower().endswith(SUFFIXES)):
            return
        if not inside(self.root, path):
            self.problems.append(Problem(path, "outside", "it links out of the repository, and was not followed"))
        elif is_folder:
            if path == folder or not (self.root / folder).resolve().is_relative_to(real):  # no link back upwards
                yield from self._folder(folder, path, real)
        elif not os.path.isfile(real):
            self.problems.append(Problem(path, "unreadable", "it does not lead to a file"))
        elif self._first(real):
            yield folder, path

    def _folder(self, folder: str, top: str, real_top: str) -> Iterator[tuple[str, str]]:
        pending = [("" if top == "." else f"{top}/", real_top)]
        while pending:
            prefix, real = pending.pop()
            if not self._first(real):
                continue
            try:
                entries = sorted(os.scandir(real), key=lambda entry: entry.name)
            except OSError as error:
                self.problems.append(Problem(prefix.rstrip("/"), "unreadable", f"it cannot be read: {error.strerror}"))
                continue
            for entry in entries:
                if entry.name.startswith(".") or entry.name == "node_modules":
                    continue
                if entry.is_symlink():
                    self.links.append((folder, prefix + entry.name))
                elif entry.is_dir():
                    pending.append((f"{prefix}{entry.name}/", entry.path))
                elif entry.name.lower().endswith(SUFFIXES) and entry.is_file() and self._first(entry.path):
                    yield folder, prefix + entry.name

    def _first(self, real: str) -> bool:
        first = real not in self._seen
        self._seen.add(real)
        return first
