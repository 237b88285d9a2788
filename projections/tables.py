"""The cache's tables, and how state is kept in them."""

import sqlite3
from collections.abc import Collection, Iterable, Sequence
from itertools import starmap
from zlib import crc32

import msgspec
from msgspec.msgpack import Decoder, Encoder

from charter.events.catalog import field_names
from charter.events.envelope import NEWEST_FORMAT
from charter.events.packets import PacketCreated
from charter.events.segments import START, Position
from charter.events.work import Work
from charter.projections.fold import LedgerState, SpecState
from charter.projections.packets import PacketState

FOLD_VERSION = 2  # raise this when a fold gives another state for the same events
SEARCH_CHARS = 1000

# `packets` is narrow, so that a scan of it is quick; the state itself is in `bodies`. A row's `seq` is that of the
# event that made it. `waiting` counts the dependencies that are not `settled`. `places` locates the events of a
# packet or a request in the log, and `others` those of no packet. A request is folded from its events when it is read.
# So is an untouched packet: it has no row in `bodies`, and `place` locates its one event.
SCHEMA = """
CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, body BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS packets (
    seq INTEGER PRIMARY KEY, id TEXT, last_seq INTEGER, phase TEXT DEFAULT 'PENDING', priority TEXT, created_at TEXT,
    updated_at TEXT, agent TEXT, settled INTEGER DEFAULT 0, needs_person INTEGER DEFAULT 0, with_specs INTEGER,
    left_edits INTEGER DEFAULT 0, search TEXT, cause TEXT, parent TEXT, key TEXT, source TEXT, after TEXT,
    waiting INTEGER DEFAULT 0, place INTEGER
);
CREATE UNIQUE INDEX IF NOT EXISTS packets_by_id ON packets (id);
CREATE INDEX IF NOT EXISTS packets_in_order ON packets (phase, priority, created_at, seq, waiting);
CREATE INDEX IF NOT EXISTS packets_by_change ON packets (phase, last_seq);
CREATE INDEX IF NOT EXISTS packets_by_parent ON packets (parent) WHERE parent IS NOT NULL;
CREATE INDEX IF NOT EXISTS packets_by_key ON packets (key) WHERE key IS NOT NULL;
CREATE INDEX IF NOT EXISTS packets_by_source ON packets (source) WHERE source IS NOT NULL;
CREATE INDEX IF NOT EXISTS packets_for_people ON packets (seq) WHERE needs_person;
CREATE INDEX IF NOT EXISTS packets_divided ON packets (seq) WHERE cause = 'children';
CREATE INDEX IF NOT EXISTS packets_with_specs ON packets (seq) WHERE with_specs;
CREATE INDEX IF NOT EXISTS packets_with_edits ON packets (last_seq) WHERE left_edits;
CREATE TABLE IF NOT EXISTS bodies (seq INTEGER PRIMARY KEY, body BLOB, places BLOB);
CREATE TABLE IF NOT EXISTS edges (dependency TEXT, seq INTEGER, PRIMARY KEY (dependency, seq)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS requests (seq INTEGER PRIMARY KEY, id TEXT, places BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS requests_by_id ON requests (id);
CREATE TABLE IF NOT EXISTS others (seq INTEGER PRIMARY KEY, type TEXT, place INTEGER);
"""
TABLES = ("meta", "packets", "bodies", "edges", "requests", "others")
PACKET_COLUMNS = (
    "seq, id, last_seq, phase, priority, created_at, updated_at, agent, settled, needs_person, with_specs, "
    "left_edits, search, cause, parent, key, source, after"
)
_UNTOUCHED_COLUMNS = "seq, id, last_seq, priority, created_at, updated_at, agent, with_specs, search, place"
_SET_LINKS = "UPDATE packets SET key = ?, source = ?, after = ? WHERE seq = ?"

_STATES = (PacketState, SpecState, LedgerState)
# Two versions of Charter share a cache only if they read the same. Otherwise the older would drop fields from it, and
# would answer from it without ever meeting `ledger.upgraded`.
_SHAPE = [SCHEMA, NEWEST_FORMAT, field_names(), [state.__struct_fields__ for state in _STATES]]
PROJECTION_VERSION = f"{FOLD_VERSION}-{crc32(repr(_SHAPE).encode()):08x}"

encode = Encoder().encode
decode_packet = Decoder(PacketState).decode
decode_places = Decoder(list[int]).decode
_decode_position = Decoder(Position).decode

CORRUPT = (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError)


def saved_position(db: sqlite3.Connection) -> Position:
    row = db.execute("SELECT body FROM meta WHERE name = 'position'").fetchone()
    return _decode_position(row[0]) if row else START


def packet_places(places: bytes | None, place: int) -> list[int]:
    """From a row of `bodies`, or for an untouched packet, from its row in `packets`."""
    return decode_places(places) if places else [place]


def packet_row(packet: PacketState) -> tuple[object, ...]:
    work = packet.work
    return (
        packet.seq,
        packet.id,
        packet.last_seq,
        packet.phase,
        work.priority,
        packet.created_at,
        packet.updated_at,
        work.agent,
        packet.settled,
        packet.needs_person,
        bool(work.specs),
        packet.left_edits,
        _searchable(work),
        packet.cause,
        work.parent or None,
        *_links(packet),
    )


def _untouched_row(event: PacketCreated, place: int) -> tuple[str | int, ...]:
    """What `packet_row` would give for a queued packet with no parent, at a third of the cost of folding it."""
    work, at = event.work, event.clock_at or event.ts
    return (
        event.seq,
        event.packet,
        event.seq,
        work.priority,
        event.created_at or at,
        at,
        work.agent,
        bool(work.specs),
        _searchable(work),
        place,
    )


def _links(packet: PacketState | PacketCreated) -> tuple[str | None, ...]:
    source, after = packet.source, packet.work.after
    return packet.key or None, source.id.casefold() if source else None, json_list(after) if after else None


def save_untouched(db: sqlite3.Connection, created: Collection[tuple[PacketCreated, int]]) -> None:
    """Each comes with its place. Most have no links, and binding those for all would add a third."""
    replace_rows(db, f"packets ({_UNTOUCHED_COLUMNS})", starmap(_untouched_row, created))
    links = [(*_links(event), event.seq) for event, _ in created if event.key or event.source or event.work.after]
    db.executemany(_SET_LINKS, links)


def replace_rows(db: sqlite3.Connection, into: str, rows: Iterable[Sequence[object]]) -> None:
    if rows := list(rows):
        db.executemany(f"REPLACE INTO {into} VALUES ({', '.join('?' * len(rows[0]))})", rows)


def json_list(values: object) -> str:
    """Many values as one SQL parameter, for `json_each`."""
    return msgspec.json.encode(values).decode()


def label_mark(label: str) -> str:
    """How a label stands in a packet's searchable text."""
    return f"\x1f{label.strip().casefold()}\x1f"


def _searchable(work: Work) -> str:
    text = work.instruction[:SEARCH_CHARS].casefold()
    if work.title or work.labels:
        return "\n".join([text, (work.title or "").casefold(), *map(label_mark, work.labels)])
    return text
