"""Writing the SQLite cache. It is keyed by seq, hash and projection version, and can be deleted at any time."""

import sqlite3
from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from msgspec.msgpack import Decoder

from charter.events.envelope import PacketEvent, type_of
from charter.events.errors import LedgerDamaged
from charter.events.segments import START, Command, Position
from charter.projections import tables
from charter.projections.fold import Fold, LedgerState
from charter.projections.packets import PacketState
from charter.projections.specs import SpecState
from charter.projections.state import State
from charter.projections.tables import PACKET_COLUMNS, PACKET_VALUES, decode_packet, encode, json_list, packet_row

CACHE_NAME = f"state-{tables.PROJECTION_VERSION}.sqlite3"
BATCH_EVENTS = 20_000  # bounds the memory of a rebuild

V = TypeVar("V")
_decode_position = Decoder(Position).decode

_COUNT_WAITING = """
UPDATE packets SET waiting = (
    SELECT count(*) FROM json_each(packets.after) AS a
    WHERE NOT EXISTS (SELECT 1 FROM packets AS d WHERE d.id = a.value AND d.settled)
) WHERE seq IN (
    SELECT value FROM json_each(?)
    UNION ALL SELECT e.seq FROM json_each(?) AS j JOIN edges AS e ON e.dependency = j.value
)"""


class Cache:
    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        """With no path, a private cache that is gone once closed."""
        uri = f"{path.as_uri()}?mode={'ro' if read_only else 'rwc'}" if path else ""
        self.db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=60)
        self._exists = False
        try:
            # In WAL mode, NORMAL may forget the last commits after a power cut, but never mixes them.
            self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute("PRAGMA cache_size = -16000")
        except BaseException:
            self.db.close()
            raise

    def create(self) -> None:
        """Make the tables. The caller holds the cache's lock, as for every change."""
        self.db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {tables.SCHEMA} PRAGMA user_version = 1; COMMIT;")

    def exists(self) -> bool:
        self._exists = self._exists or bool(self.db.execute("PRAGMA user_version").fetchone()[0])
        return self._exists

    def begin(self) -> State:
        self.db.execute("BEGIN")
        row = self.db.execute("SELECT body FROM meta WHERE name = 'position'").fetchone()
        return State(self.db, _decode_position(row[0]) if row else START)

    def clear(self) -> State:
        for table in tables.TABLES:
            self.db.execute(f"DELETE FROM {table}")
        return State(self.db, START)

    def catch_up(self, state: State, commands: Iterable[Command], *, commit: bool = True) -> State:
        """Fold commands in, committing as it goes, and return the new state inside an open transaction.

        Without `commit`, the last of them are part of that transaction.
        """
        batch, start = Batch(self.db, state), state.position.seq
        for command in commands:
            batch.add(command)
            if command.end.seq - start >= BATCH_EVENTS:
                batch.save()
                self.db.commit()
                batch, start = Batch(self.db, self.begin()), command.end.seq
        batch.save()
        if not commit:
            return State(self.db, batch.end)
        self.db.commit()
        return self.begin()


class _Rows(dict[str, V]):
    def __init__(self, load: Callable[[str], V]) -> None:
        self._load = load

    def __missing__(self, key: str) -> V:
        value = self[key] = self._load(key)
        return value


class Batch(Fold):
    """A fold over the cache: it loads the rows that events touch, and saves them together."""

    def __init__(self, db: sqlite3.Connection, state: State) -> None:
        self._db, self._state, self.end = db, state, state.position
        self._places: dict[str, array[int]] = {}
        self._was_settled: set[str] = set()
        self._others: list[tuple[int, str, int]] = []
        self._loaded_specs: dict[str, SpecState] | None = None
        self._loaded_ledger: LedgerState | None = None
        self.packets = _Rows(self._load_packet)
        self.requests = _Rows(state.request)

    def _load_packet(self, packet_id: str) -> PacketState:
        sql = "SELECT body, places, settled FROM packets JOIN bodies USING (seq) WHERE id = ?"
        if (row := self._db.execute(sql, (packet_id,)).fetchone()) is None:
            raise KeyError(packet_id)
        self._places[packet_id] = array("q", row[1])
        if row[2]:
            self._was_settled.add(packet_id)
        return decode_packet(row[0])

    def specs(self) -> dict[str, SpecState]:
        if self._loaded_specs is None:
            self._loaded_specs = self._state.specs()
        return self._loaded_specs

    def ledger(self) -> LedgerState:
        if self._loaded_ledger is None:
            self._loaded_ledger = self._state.ledger()
        return self._loaded_ledger

    def add(self, command: Command) -> None:
        place, places, apply = command.first_place(), self._places, self.apply
        for event, line in zip(command.events, command.lines, strict=True):
            try:
                apply(event)
            except KeyError as error:
                raise LedgerDamaged.at(command.end.segment, event.seq, f"it names the unknown {error}") from None
            if not isinstance(event, PacketEvent):
                self._others.append((event.seq, type_of(event), place))
            elif (known := places.get(event.packet)) is not None:
                known.append(place)
            else:
                places[event.packet] = array("q", (place,))
            place += len(line)
        self.end = command.end

    def save(self) -> None:
        db, packets, places = self._db, self.packets.values(), self._places
        db.executemany(f"REPLACE INTO packets ({PACKET_COLUMNS}) VALUES ({PACKET_VALUES})", map(packet_row, packets))
        db.executemany(
            "REPLACE INTO bodies VALUES (?, ?, ?)",
            ((p.seq, bytearray(encode(p)), bytearray(places[p.id])) for p in packets),  # bytes bind more slowly
        )
        if self.requests:
            rows = ((r.planned.seq, r.id, bytearray(encode(r))) for r in self.requests.values())
            db.executemany("REPLACE INTO requests VALUES (?, ?, ?)", rows)
        if self._others:
            db.executemany("REPLACE INTO others VALUES (?, ?, ?)", self._others)
        self._save_queue()
        if any(packet.cancelled_seq or packet.cause == "children" for packet in packets):
            State(db, self.end).mark_parents_in_need("packets")
        for name, value in (("position", self.end), ("specs", self._loaded_specs), ("ledger", self._loaded_ledger)):
            if value is not None:
                db.execute("REPLACE INTO meta VALUES (?, ?)", (name, encode(value)))
        self.packets.clear()  # `_Rows` points back here, so waiting for the collector would hold the memory
        self.requests.clear()

    def _save_queue(self) -> None:
        dependent = [p for p in self.packets.values() if p.work.after]
        flipped = [p.id for p in self.packets.values() if p.settled != (p.id in self._was_settled)]
        if dependent:
            edges = ((dependency, p.seq) for p in dependent for dependency in p.work.after)
            self._db.executemany("INSERT OR IGNORE INTO edges VALUES (?, ?)", edges)
        if dependent or flipped:
            self._db.execute(_COUNT_WAITING, (json_list([p.seq for p in dependent]), json_list(flipped)))
