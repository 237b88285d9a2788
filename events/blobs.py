"""Long text and output, stored once under the SHA-256 of its content."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from charter.events import disk
from charter.events.errors import LedgerDamaged


def is_blob_name(text: str) -> bool:
    return len(text) == 64 and not text.strip("0123456789abcdef")


def drop_text_caches(cache_folder: Path) -> None:
    """Delete the cache files that hold text from blobs: the outlines of specs. The others hold only events."""
    for path in cache_folder.glob("outlines-*"):
        path.unlink(missing_ok=True)


class Blobs:
    def __init__(self, directory: Path) -> None:
        self.folder = directory / "blobs"

    def path(self, name: str) -> Path:
        if not is_blob_name(name):
            raise LedgerDamaged(f"{name!r} is not the name of a blob", file="blobs")
        return self.folder / name[:2] / name

    def put(self, content: bytes) -> str:
        """Store and sync. Call this before appending the event that names the blob."""
        return self._store(sha256(content).hexdigest(), [content])

    def put_file(self, source: Path) -> str:
        with source.open("rb") as file:
            name = file_digest(file, "sha256").hexdigest()
            file.seek(0)
            return self._store(name, iter(lambda: file.read(1 << 20), b""))

    def _store(self, name: str, chunks: Iterable[bytes]) -> str:
        path = self.path(name)
        if path.exists():
            disk.sync_directory(path.parent)  # its writer may have died between the rename and this sync
        else:
            disk.make_directory(path.parent)
            disk.write_file(path, chunks)
        return name

    def find(self, name: str) -> Path | None:
        """The blob's file, or None if it was redacted or lost."""
        path = self.path(name)
        return path if path.exists() else None

    def is_whole(self, name: str) -> bool | None:
        """Whether the blob's content still has its name as its hash. None if it is gone."""
        with suppress(FileNotFoundError):
            if path := self.find(name):
                with path.open("rb", buffering=0) as file:
                    return file_digest(file, "sha256").hexdigest() == name
        return None

    def names(self, prefix: str = "") -> Iterator[str]:
        """The blobs in the store whose names start with these hex digits, in order."""
        for folder in sorted(self.folder.glob(prefix[:2].ljust(2, "?"))):
            names = (path.name for path in folder.glob(f"{folder.name}*"))
            yield from sorted(name for name in names if is_blob_name(name) and name.startswith(prefix))

    def remove(self, names: Iterable[str]) -> None:
        """Delete blobs for good, once the log says that they are redacted. Every redaction comes through here."""
        paths = [self.path(name) for name in names]
        for path in paths:
            path.unlink(missing_ok=True)
        for folder in {path.parent for path in paths if path.parent.exists()}:
            disk.sync_directory(folder)
        if paths:
            drop_text_caches(self.folder.with_name("cache"))


def excerpt_of(path: Path, name: str, limit_bytes: int) -> str:
    """A blob's whole text, or its start and its end if it is long. Failures are mostly at the end."""
    if (size := path.stat().st_size) <= limit_bytes:
        return path.read_bytes().decode(errors="replace")
    with path.open("rb") as file:
        start = file.read(limit_bytes // 4)
        file.seek(len(start) - limit_bytes, os.SEEK_END)
        gap = f"\n[... {size - limit_bytes:,} bytes left out; `charter show {name[:12]}` prints all ...]\n"
        return (start + gap.encode() + file.read()).decode(errors="replace")
