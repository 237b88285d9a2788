"""Reading the spec folders into documents, each with an id of its own."""

import os
import re
from collections.abc import Mapping
from unicodedata import normalize

from msgspec import Struct

from charter.ledger.core import Ledger
from charter.projections.specs import SpecState
from charter.rules.validation import MAX_NAME_CHARS
from charter.specs.documents import MAX_DOCUMENT_BYTES, Document, Problem, Unreadable, text_from, version_of
from charter.specs.folders import markdown_files, spec_folders
from charter.specs.outline_cache import OutlineCache

_UNFIT_FOR_A_NAME = "[\x00-\x1f\x7f-\x9f\ud800-\udfff]"


class Scan(Struct):
    folders: list[str]
    documents: dict[str, Document]  # by id, in the order of their paths
    problems: list[Problem]


def scan(ledger: Ledger, recorded: Mapping[str, SpecState]) -> Scan:
    """Every file is read and hashed, so no clock is trusted. A file that is wrong stops no other."""
    folders = spec_folders(ledger.root, ledger.config.spec_folders)
    problems: list[Problem] = []
    cache, found, root = OutlineCache(ledger, "files"), [], str(ledger.root)
    for folder, path in markdown_files(ledger.root, folders, problems):
        try:
            content = read_file(root, path)
            text = text_from(content)
            version = version_of(text)
            outline = cache.outline(text, version)
            declared_id = str(outline.front_matter.get("id", "")).strip()
            found.append(Document(_id(declared_id, folder, path), path, content, text, version, outline))
        except Unreadable as error:
            problems.append(Problem(path, *error.args))
    cache.save()
    documents = sorted(_with_unique_ids(found, recorded, problems), key=lambda document: document.path)
    shown = [Problem(os.fsencode(p.path).decode(errors="backslashreplace"), p.code, p.message) for p in problems]
    return Scan(folders, {document.id: document for document in documents}, sorted(shown, key=str))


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


def _id(declared: str, folder: str, path: str) -> str:
    """The front matter's id, or else the path in the spec folder. A folder's `spec.md` goes by the folder's name."""
    if declared:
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
    documents: list[Document], recorded: Mapping[str, SpecState], problems: list[Problem]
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
            problems.append(Problem(document.path, "repeated_id", f"its id {document.id!r} is that of {holder.path}"))
    return list(holders.values())
