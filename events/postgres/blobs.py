"""Blobs on the server. A host uploads each one before any event names it, and fetches others' as it needs them."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from heapq import merge
from itertools import count, groupby
from pathlib import Path

from charter.events import disk
from charter.events.blobs import Blobs
from charter.events.errors import LedgerDamaged
from charter.events.postgres.connection import Connection, ServerLink
from charter.events.postgres.leases import Leases

PART_BYTES = 4 << 20


class SharedBlobs(Blobs):
    """`remove` stays local: the server's copy goes in the very transaction that appends the redaction."""

    def __init__(self, directory: Path, link: ServerLink, leases: Leases) -> None:
        super().__init__(directory)
        self._link, self._persist = link, leases.persist

    def _store(self, name: str, chunks: Iterable[bytes]) -> str:
        def send() -> None:
            with self._link.open() as db:
                if not db.execute("SELECT FROM blobs WHERE name = %s AND part = 0", (name,)).rowcount:
                    with db.transaction():
                        for row in parts_of(self.path(name)):
                            db.execute("INSERT INTO blobs VALUES (%s, %s, %b) ON CONFLICT DO NOTHING", row)

        super()._store(name, chunks)
        self._persist(send)
        return name

    def find(self, name: str) -> Path | None:
        """Raises Unreachable if only the server can tell."""
        return super().find(name) or self._persist(lambda: self._fetch(name))

    def _fetch(self, name: str) -> Path | None:
        path = self.path(name)
        with self._link.open() as db:
            if (first := _part(db, name, 0)) is None:
                return None
            disk.make_directory(path.parent)
            try:
                disk.write_file(path, _checked(db, name, first))
            except LedgerDamaged:
                if _part(db, name, 0) is not None:
                    raise
            # If it was redacted on the way, this host may have applied that before the file was here.
            if not db.execute("SELECT FROM blobs WHERE name = %s AND part = 0", (name,)).rowcount:
                self.remove([name])
        return super().find(name)

    def names(self, prefix: str = "") -> Iterator[str]:
        def listed() -> list[str]:
            with self._link.open() as db:
                query = "SELECT name FROM blobs WHERE name >= %s AND name < %s AND part = 0 ORDER BY name"
                return [row[0] for row in db.execute(query, (prefix, prefix + "g"))]

        return (name for name, _ in groupby(merge(self._persist(listed), super().names(prefix))))


def parts_of(path: Path) -> Iterator[tuple[str, int, bytes]]:
    """A blob's rows. The last part is always short, even if that leaves it empty."""
    with path.open("rb") as file:
        for part in count():
            yield path.name, part, (content := file.read(PART_BYTES))
            if len(content) < PART_BYTES:
                return


def _part(db: Connection, name: str, part: int) -> bytes | None:
    row = db.execute("SELECT content FROM blobs WHERE name = %s AND part = %s", (name, part), binary=True).fetchone()
    return row[0] if row else None


def _checked(db: Connection, name: str, content: bytes) -> Iterator[bytes]:
    digest = sha256()
    for part in count(1):
        digest.update(content)
        yield content
        if len(content) < PART_BYTES:
            break
        content = _part(db, name, part) or b""
    if digest.hexdigest() != name:
        raise LedgerDamaged("it was altered", file=f"the server's blob {name}")
