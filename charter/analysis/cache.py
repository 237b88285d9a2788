"""The log as Parquet: one part for each closed segment, and a few for the open one. It can be deleted at any time.

A part is never changed. Its name says which lines it holds and the hash of the last, so it serves for as long as the
log has that hash at that place.
"""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from charter.analysis import engine
from charter.analysis.engine import fields_macro
from charter.events import disk, formats
from charter.events.segments import START, Position, Segments
from charter.ledger.core import Ledger
from charter.projections.projector import Progress, private_folder

VERSION = f"{crc32(fields_macro().encode() + Path(formats.__file__).read_bytes()):08x}"  # of all that makes a row
TAIL_BYTES = 256 << 10  # less than this is quicker to parse for each query than to keep
MAX_PARTS = 16  # of the open segment, before they are written again as one
MAX_WORKERS = 4  # each takes about 300 MB
KEEP_SECONDS = 24 * 3600  # an open connection may still read a part that has been replaced

_NAME = re.compile(rf"(\d+)-(\d+)-(\d+)-(\d+)-([0-9a-f]{{64}})-{VERSION}-(\d+)-([0-9a-f]{{8}})\.parquet")


class CachePart(Struct, frozen=True):
    path: Path
    first_seq: int
    end: Position
    checksum: str


def parts_for(ledger: Ledger, end: Position, progress: Progress | None = None) -> list[CachePart]:
    """Parts that hold the log from its start, brought up to near `end` if there is anywhere to write."""
    import duckdb

    segments, folders = ledger.log.segments, _folders(ledger)
    parts = _longest_chain(_stored(segments, folders))
    if parts and parts[-1].end.seq > end.seq:
        return _mark_used(parts)
    with suppress(OSError, duckdb.IOException):  # what could not be cached is read from the log
        kept = _without_fragments(segments, parts, end)
        for part in _write_all(folders[-1], segments, covered(kept), end, progress):
            parts = kept = [*kept, part]
            _mark_used(parts)
            _sweep(folders[-1])
    return _mark_used(parts)


def events_not_cached(ledger: Ledger, end: Position) -> int:
    return max(end.seq - covered(_longest_chain(_stored(ledger.log.segments, _folders(ledger)))).seq, 0)


def covered(parts: list[CachePart]) -> Position:
    return parts[-1].end if parts else START


def scan(parts: Iterable[CachePart]) -> str:
    return (
        f"read_parquet({engine.literals(engine.pattern_for(part.path) for part in parts)}, hive_partitioning = false)"
    )


def _folders(ledger: Ledger) -> list[Path]:
    """Where parts may be. New ones go in the last."""
    directory = ledger.location.directory
    private = None if ledger.projector.writable else private_folder(directory)
    return [directory / "cache" / "sql", *([private / "sql"] if private else [])]


def _stored(segments: Segments, folders: list[Path]) -> Iterator[CachePart]:
    for path in (path for folder in folders for path in folder.glob("*.parquet")):
        if match := _NAME.fullmatch(path.name):
            first, last, segment, offset, digest, size, checksum = match.groups()
            end = Position(int(last), digest.encode(), "", int(segment), int(offset))
            with suppress(OSError):
                whole = path.stat().st_size == int(size) and os.access(path, os.R_OK)
                if whole and end.segment <= int(first) <= end.seq and segments.bytes_after(end) is not None:
                    yield CachePart(path, int(first), end, checksum)


def _longest_chain(stored: Iterable[CachePart]) -> list[CachePart]:
    starting = {part.first_seq: part for part in sorted(stored, key=lambda part: part.end.seq)}
    parts: list[CachePart] = []
    while part := starting.get(covered(parts).seq + 1):
        parts.append(part)
    return parts


def _without_fragments(segments: Segments, parts: list[CachePart], end: Position) -> list[CachePart]:
    """Leave out the last segment's parts when it is time to write them as one."""
    reached = covered(parts)
    last = sum(part.end.segment == reached.segment for part in parts)
    closed = end.segment > reached.segment
    if last > MAX_PARTS or (closed and (last > 1 or segments.bytes_after(reached))):
        return parts[: len(parts) - last]
    return parts


def _write_all(
    folder: Path, segments: Segments, after: Position, end: Position, progress: Progress | None
) -> Iterator[CachePart]:
    """A part for each segment between two positions, in order. Several are written at once."""
    pool = _workers()
    try:
        writing = []
        for start, last in pairwise(chain([after], segments.segment_ends(after, end))):
            offset = start.offset if start.segment == last.segment else 0
            if last.segment == end.segment and last.offset - offset < TAIL_BYTES:
                break
            if progress:
                progress(after.seq)
            writing.append(pool.submit(_write, folder, segments, start.seq + 1, offset, last))
        for each in writing:
            yield (part := each.result())
            if progress:
                progress(part.end.seq)
    finally:
        pool.shutdown(cancel_futures=True)


def _workers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_WORKERS))


def _write(folder: Path, segments: Segments, first_seq: int, offset: int, end: Position) -> CachePart:
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / os.urandom(8).hex()
    copy, partial = stem.with_suffix(".lines"), stem.with_suffix(".partial")
    try:
        with open(segments.path(end.segment), "rb") as segment:
            segment.seek(offset)
            copy.write_bytes(formats.as_today(segment.read(end.offset - offset)))
        source = engine.pattern_for(copy)
        with engine.start(threads="1") as db:  # each thread would hold a row group in memory
            db.execute(f"""
                COPY (
                    SELECT unnest(raw.fields(json)), json::VARCHAR AS data
                    FROM read_ndjson_objects({engine.literal(source)}, hive_partitioning = false)
                ) TO {engine.literal(partial)}
                (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUP_SIZE 30720, WRITE_BLOOM_FILTER false)
            """)
        with partial.open("rb") as file:
            disk.sync(file.fileno())
        checksum = _checksum(partial)
        place = f"{first_seq:012d}-{end.seq:012d}-{end.segment}-{end.offset}-{end.hash.decode()}"
        path = partial.replace(folder / f"{place}-{VERSION}-{partial.stat().st_size}-{checksum}.parquet")
        return CachePart(path, first_seq, end, checksum)
    finally:
        copy.unlink(missing_ok=True)
        partial.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    return f"{crc32(path.read_bytes()):08x}"


def _mark_used(parts: list[CachePart]) -> list[CachePart]:
    for part in parts:
        with suppress(OSError):
            os.utime(part.path)
    return parts


def _sweep(folder: Path) -> None:
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - KEEP_SECONDS:
                path.unlink()


def drop_corrupt(ledger: Ledger) -> bool:
    """Remove the parts whose bytes changed on disk, and say whether there were any. Too slow for every query."""
    removed = False
    for part in list(_stored(ledger.log.segments, _folders(ledger))):
        with suppress(OSError):
            if _checksum(part.path) != part.checksum:
                part.path.unlink()
                removed = True
    return removed


def drop_cache(ledger: Ledger) -> None:
    """Delete every part that this user can. The next query writes them again."""
    for folder in _folders(ledger):
        shutil.rmtree(folder, ignore_errors=True)


class Mismatch(Struct, frozen=True):
    """A part that a query could read, and the first seq at which it does not say what the log says."""

    file: Path
    seq: int


def check_cache(ledger: Ledger) -> list[Mismatch]:
    """Compare every row and column of the cache with the log. This writes nothing."""
    segments = ledger.log.segments
    parts = sorted(_stored(segments, _folders(ledger)), key=lambda part: part.first_seq)
    with _workers() as pool:
        seqs = pool.map(lambda part: _first_difference(segments, part), parts)
        return [Mismatch(part.path, seq) for part, seq in zip(parts, seqs, strict=True) if seq]


def _first_difference(segments: Segments, part: CachePart) -> int | None:
    import duckdb

    first_line = part.first_seq - part.end.segment
    with engine.start(threads="1") as db, open(segments.path(part.end.segment), "rb", buffering=1 << 20) as file:
        logged = map(formats.as_today, islice(file, first_line, part.end.seq - part.end.segment + 1))
        try:
            db.execute(f"""
                SELECT encode(data || chr(10)), struct_pack(*COLUMNS(* EXCLUDE data)) IS DISTINCT FROM raw.fields(data)
                FROM {scan([part])}
            """)
            rows = (row for batch in iter(lambda: db.fetchmany(2048), []) for row in batch)
            pairs = enumerate(zip_longest(rows, logged), part.first_seq)
            return next((seq for seq, (row, line) in pairs if row != (line, False)), None)
        except duckdb.Error:
            return part.first_seq
