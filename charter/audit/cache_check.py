"""Whether the cache that commands answer from holds what the log says."""

import sqlite3
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from msgspec import DecodeError, msgpack

from charter.analysis.cache import check_cache
from charter.events.errors import LedgerDamaged
from charter.ledger.core import Ledger
from charter.projections.tables import TABLES, decode_packet

_SCHEMA = "SELECT name, sql FROM main.sqlite_master WHERE name NOT LIKE 'sqlite_stat%' ORDER BY name"
# An edit leaves old edges behind, which readers ignore, so only a missing edge matters.
_MISSING_EDGE = """
SELECT p.id FROM packets AS p, json_each(p.after) AS a
WHERE NOT EXISTS (SELECT 1 FROM edges AS e WHERE e.dependency = a.value AND e.seq = p.seq)"""
_DECODERS: dict[str, Callable[[bytes], Any]] = {"bodies": decode_packet, "meta": msgpack.decode}


class CacheDiffers(LedgerDamaged):
    code = "cache_differs"

    def __init__(self, problem: str) -> None:
        super().__init__(problem, file="cache")
        self.message = f"The log is sound, but the cache disagrees with it: {problem}."
        self.hint = "`charter replay` rebuilds the cache. In a read-only copy, leave out the folder cache/."
        self.args = (self.message,)


def compare_caches(served: sqlite3.Connection, rebuilt: sqlite3.Connection) -> None:
    """Both are at the same position."""
    if served.execute(_SCHEMA).fetchall() != rebuilt.execute(_SCHEMA).fetchall():
        raise CacheDiffers("its tables are not the ones that Charter makes")
    if (finding := served.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise CacheDiffers(f"SQLite says {finding!r}")
    for table in TABLES:
        if table != "edges":
            sql = f"SELECT * FROM {table} ORDER BY 1"
            for found, expected in zip_longest(served.execute(sql), rebuilt.execute(sql)):
                if found != expected and not _same_values(table, found, expected):
                    key = min(row[0] for row in (found, expected) if row)
                    raise CacheDiffers(f"its table `{table}` differs at {key if table == 'meta' else f'seq {key}'}")
    if row := served.execute(_MISSING_EDGE).fetchone():
        raise CacheDiffers(f"it lacks a dependency of {row[0]}")


def compare_sql_cache(ledger: Ledger) -> None:
    if mismatches := check_cache(ledger):
        raise CacheDiffers(f"{mismatches[0].file} differs at seq {mismatches[0].seq}")


def _same_values(table: str, found: tuple[Any, ...] | None, expected: tuple[Any, ...] | None) -> bool:
    """One state has several encodings, as a field at its default may be written or left out."""
    if found is None or expected is None or table not in _DECODERS:
        return False
    try:
        first, second = ((row[0], _DECODERS[table](row[1]), *row[2:]) for row in (found, expected))
    except (DecodeError, TypeError, UnicodeDecodeError):
        return False
    return first == second
