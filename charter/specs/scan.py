"""Reading the spec folders into documents, each with an id of its own, without ever leaving the checkout."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from msgspec import Struct

from charter.events.errors import BadInput
from charter.ledger.config import Config
from charter.ledger.core import Ledger
from charter.location import CONFIG_NAME
from charter.projections.fold import SpecState
from charter.rules.validation import MAX_NAME_CHARS
from charter.specs.cache import OutlineCache
from charter.specs.documents import (
    MAX_DOCUMENT_BYTES,
    Document,
    Outline,
    SpecProblem,
    Unreadable,
    text_from,
    version_of,
)

SUFFIXES = (".md", ".markdown", ".mdx")
_UNFIT_FOR_A_NAME = "[\x00-\x1f\x7f-\x9f\ud800-\udfff]"


class Scan(Struct):
    folders: list[str]
    documents: dict[str, Document]  # by id, in the order of their paths
    problems: list[SpecProblem]


def scan(root: Path, configured: Sequence[str], recorded: Mapping[str, SpecState], cache: OutlineCache) -> Scan:
    """Every file is read and hashed, so no clock is trusted. A file that is wrong stops no other."""
    folders, found = spec_folders(root, configured), []
    problems: list[SpecProblem] = []
    for folder, path in markdown_files(root, folders, problems):
        try:
            content = read_file(str(root), path)
            text = text_from(content)
            version = version_of(text)
            outline = cache.outline(text, version)
            found.append(Document(document_id(outline, folder, path), path, content, text, version, outline))
        except Unreadable as error:
            problems.append(SpecProblem(path, *error.args))
    cache.save()
    documents = sorted(_with_unique_ids(found, recorded, problems), key=lambda document: document.path)
    shown = [SpecProblem(os.fsencode(p.path).decode(errors="backslashreplace"), p.code, p.message) for p in problems]
    return Scan(folders, {document.id: document for document in documents}, sorted(shown, key=str))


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


def spec_folder_of(ledger: Ledger, path: str) -> str | None:
    """The spec folder in which a file at this path would be a document."""
    folders = spec_folders(ledger.root, ledger.config.spec_folders) if path.lower().endswith(SUFFIXES) else []
    return next((each for each in folders if each == "." or f"{path}/".startswith(f"{each}/")), None)


def inside(root: Path, path: str) -> bool:
    """Whether a path is in the checkout, and not in git's own folder, once its links are followed."""
    real = Path(os.path.realpath(root / path))
    return real.is_relative_to(root) and ".git" not in real.relative_to(root).parts


def markdown_files(root: Path, folders: Sequence[str], problems: list[SpecProblem]) -> Iterator[tuple[str, str]]:
    """Each file's spec folder and path. A file or folder that can be reached in two ways is read once."""
    walk = _Walk(root, problems)
    for folder in folders:
        if not os.path.lexists(root / folder) and (folder,) != Config().spec_folders:
            problems.append(
                SpecProblem(folder, "no_folder", f"{CONFIG_NAME} names it in spec_folders, but it is missing")
            )
        else:
            yield from walk.follow(folder, folder)
    while walk.links:  # last, so that a file goes by its own name when it has one in the spec
        yield from walk.follow(*walk.links.pop(0))


class _Walk:
    def __init__(self, root: Path, problems: list[SpecProblem]) -> None:
        self.root, self.problems = root, problems
        self.links: list[tuple[str, str]] = []
        self._seen: set[str] = set()

    def follow(self, folder: str, path: str) -> Iterator[tuple[str, str]]:
        real = os.path.realpath(self.root / path)
        is_folder = os.path.isdir(real)
        if not (is_folder or path.lower().endswith(SUFFIXES)):
            return
        if not inside(self.root, path):
            self.problems.append(SpecProblem(path, "outside", "it links out of the repository, and was not followed"))
        elif is_folder:
            if path == folder or not (self.root / folder).resolve().is_relative_to(real):  # no link back upwards
                yield from self._folder(folder, path, real)
        elif not os.path.isfile(real):
            self.problems.append(SpecProblem(path, "unreadable", "it does not lead to a file"))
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
                self.problems.append(
                    SpecProblem(prefix.rstrip("/"), "unreadable", f"it cannot be read: {error.strerror}")
                )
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


def read_file(root: str, path: str) -> bytes:
    if re.search(_UNFIT_FOR_A_NAME, path):
        raise Unreadable("bad_name", "its name has a control character, or is not UTF-8")
    try:
        with open(f"{root}/{path}", "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MAX_DOCUMENT_BYTES:
                raise Unreadable("too_large", f"it is over the limit of {MAX_DOCUMENT_BYTES >> 20} MB for a document")
            return file.readall()
    except OSError as error:
        raise Unreadable("unreadable", f"it cannot be read: {error.strerror}") from None


def document_id(outline: Outline, folder: str, path: str) -> str:
    """The front matter's id, or else the path in the spec folder. A folder's `spec.md` goes by the folder's name."""
    if declared := str(outline.front_matter.get("id", "")).strip():
        if "#" in declared or re.search(_UNFIT_FOR_A_NAME, declared) or len(declared) > MAX_NAME_CHARS:
            raise Unreadable(
                "front_matter", f"its id must be one line of at most {MAX_NAME_CHARS} characters, with no `#`"
            )
        return normalize("NFC", declared)
    stem = _stem(os.path.basename(path) if path == folder else path.removeprefix(f"{folder}/"))
    parent, _, name = stem.rpartition("/")
    return parent if parent and name.lower() == "spec" else stem


def _stem(path: str) -> str:
    return normalize("NFC", path.rpartition(".")[0])


def _with_unique_ids(
    documents: list[Document], recorded: Mapping[str, SpecState], problems: list[SpecProblem]
) -> list[Document]:
    """An id stays with the file that is recorded under it. A file that only shares a name goes by its whole path."""

    def precedence(document: Document) -> tuple[bool, bool]:
        spec = recorded.get(document.id)
        return not (spec and spec.path == document.path and not spec.removed), not document.outline.field("id")

    holders: dict[str, Document] = {}
    for document in sorted(documents, key=precedence):
        if document.id.casefold() in holders and not document.outline.field("id"):
            document.id = _stem(document.path)
        if (holder := holders.setdefault(document.id.casefold(), document)) is not document:
            problems.append(
                SpecProblem(document.path, "repeated_id", f"its id {document.id!r} is that of {holder.path}")
            )
    return list(holders.values())
