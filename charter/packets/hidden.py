"""Hidden tests: a folder that is stored with a packet, and laid over its tree only while that is checked.

The blob is compressed, so that no view of blobs as text shows it.
"""

import io
import os
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from charter.events.errors import BadInput, CharterError
from charter.git.repository import open_git
from charter.judge.checks import HiddenFile
from charter.ledger.core import Ledger
from charter.names import printable

MAX_FILES = 2000
MAX_BYTES = 32 << 20
_ORIGIN = "CHARTER.origin"
_LEFT_OUT = {".git", "__pycache__", ".pytest_cache", ".DS_Store", "node_modules"}


class HiddenOrigin(Struct, frozen=True):
    """Where they were taken from, and the git object of each committed file that they were written to replace."""

    folder: str | None = None
    replaces: dict[str, str] = {}


def store_hidden(ledger: Ledger, folder: Path | str) -> str:
    """Returns the blob's name. Each file's place in the folder is its place in the repository."""
    top = Path(folder).expanduser().resolve()
    if not top.is_dir():
        raise BadInput(f"--hidden needs a folder, and {folder} is none.", "Lay it out like the repository.")
    if top.is_relative_to(ledger.root) or ledger.root.is_relative_to(top):
        raise BadInput(f"{folder} overlaps the checkout, where agents can read it.", "Keep hidden tests outside.")
    paths = _files_in(top)
    if not paths:
        raise BadInput(f"{folder} has no files.", "Put each test where it belongs in the repository, as in tests/.")
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", pax_headers={_ORIGIN: _origin_of(ledger, top, paths)}) as tar:
        for path in paths:
            entry = tarfile.TarInfo(str(path.relative_to(top)))
            entry.size, entry.mode = path.stat().st_size, 0o755 if path.stat().st_mode & 0o100 else 0o644
            with path.open("rb") as file:
                tar.addfile(entry, file)
    return ledger.log.blobs.put(zlib.compress(archive.getvalue()))


def read_hidden(ledger: Ledger, blob: str) -> dict[str, HiddenFile]:
    if (path := ledger.log.blobs.find(blob)) is None:
        hint = "Give them again with `charter edit ID --hidden DIR`."
        raise CharterError("The packet's hidden tests are redacted or missing.", hint, code="no_hidden_tests")
    files = {}
    with tarfile.open(fileobj=io.BytesIO(zlib.decompress(path.read_bytes()))) as tar:
        for entry in tar:
            is_inside = not entry.name.startswith("/") and {"..", ".git"}.isdisjoint(entry.name.split("/"))
            if is_inside and (file := tar.extractfile(entry)):
                files[entry.name] = HiddenFile(file.read(), bool(entry.mode & 0o100))
    return files


def hidden_origin(ledger: Ledger, blob: str) -> HiddenOrigin:
    path = ledger.log.blobs.find(blob)
    return _origin_in(path) if path else HiddenOrigin()


def hidden_places(ledger: Ledger) -> Iterator[Path]:
    """The copies of those that have not landed, which a sandbox hides."""
    for path in filter(None, map(ledger.log.blobs.find, ledger.read(lambda state: state.ledger().hidden_tests))):
        yield path
        if folder := _origin_in(path).folder:
            yield Path(folder)


@lru_cache(maxsize=1024)
def _origin_in(blob: Path) -> HiddenOrigin:
    with tarfile.open(fileobj=io.BytesIO(zlib.decompress(blob.read_bytes()))) as tar:
        return msgspec.json.decode(tar.pax_headers.get(_ORIGIN, "{}"), type=HiddenOrigin)


def _origin_of(ledger: Ledger, top: Path, paths: Sequence[Path]) -> str:
    found = open_git(ledger.location).objects.ids(f"HEAD:{path.relative_to(top)}" for path in paths)
    replaces = {name.removeprefix("HEAD:"): blob for name, blob in found.items()}
    return msgspec.json.encode(HiddenOrigin(printable(str(top)), replaces)).decode()


def _files_in(top: Path) -> list[Path]:
    paths: list[Path] = []
    size = 0
    for folder, folders, names in os.walk(top):
        folders[:] = [name for name in folders if name not in _LEFT_OUT]
        for path in (Path(folder, name) for name in (*names, *folders) if name not in _LEFT_OUT):
            if path.is_symlink() or not (path.is_dir() or (path.is_file() and os.access(path, os.R_OK))):
                raise BadInput(f"{path} is not a plain file that can be read.", "Put a copy of it there.")
            if path.is_file():
                paths.append(path)
                size += path.stat().st_size
            if len(paths) > MAX_FILES or size > MAX_BYTES:
                raise BadInput(f"Hidden tests are limited to {MAX_FILES:,} files and {MAX_BYTES >> 20} MB.")
    return sorted(paths)
