"""Writing the SQLite cache. It is keyed by seq, hash and projection version, and can be deleted at any time."""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import Event, PacketEvent, RequestEvent, type_of
from charter.events.errors import LedgerDamaged
from charter.events.packets import PacketCreated
from charter.events.requests import RequestPlanned
from charter.events.segments import START, Command, Segments
from charter.projections.fold import LedgerState, PacketFold, SpecState
from charter.projections.packets import PacketState, new_packet
from charter.projections.state import State
from charter.projections.tables import (
    PACKET_COLUMNS,
    PROJECTION_VERSION,
    SCHEMA,
    TABLES,
    decode_places,
    encode,
    json_list,
    packet_places,
    packet_row,
    replace_rows,
    save_untouched,
    saved_position,
)

V = TypeVar("V")

CACHE_NAME = f"state-{PROJECTION_VERSION}.sqlite3"
BATCH_EVENTS = 100_000  # bounds the memory of a rebuild

# `isinstance` is slow on structs, and would be a twentieth of a replay.
_CHANGE_A_PACKET = {kind for kind in EVENT_TYPES.values() if issubclass(kind, PacketEvent)} - {PacketCreated}
_CHANGE_A_REQUEST = {kind for kind in _CHANGE_A_PACKET if issubclass(kind, RequestEvent)}

_COUNT_WAITING = """
UPDATE packets SET waiting = (
    SELECT count(*) FROM json_each(packets.after) AS a
    WHERE NOT EXISTS (SELECT 1 FROM packets AS d WHERE d.id = a.value AND d.settled)
) WHERE seq IN (
    SELECT value FROM json_each(?)
    UNION ALL SELECT e.seq FROM json_each(?) AS j JOIN edges AS e ON e.dependency = j.value
)"""


class StateCache:
    def __init__(self, path: Path | None, segments: Segments, *, read_only: bool = False) -> None:
        """With no path, a private cache that is gone once closed."""
        uri = f"{path.as_uri()}?mode={'ro' if read_only else 'rwc'}" if path else ""
        self.db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=60)
        self._segments = segments
        try:
            # In WAL mode, NORMAL may forget the last commits after a power cut, but never mixes them.
            self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute("PRAGMA cache_size = -16000")
        except BaseException:
            self.db.close()
            raise

    def create(self) -> None:
        """Make the tables. The caller holds the cache's lock, as for every change."""
        self.db.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} PRAGMA user_version = 1; COMMIT;")

    def exists(self) -> bool:
        return bool(self.db.execute("PRAGMA user_version").fetchone()[0])

    def begin(self) -> State:
        self.db.execute("BEGIN")
        return State(self.db, saved_position(self.db), self._segments)

    def copy(self) -> "StateCache":
        """A private cache that starts as this one is."""
        copy = StateCache(None, self._segments)
        self.db.backup(copy.db)
        return copy

    def clear(self) -> State:
        for table in TABLES:
            self.db.execute(f"DELETE FROM {table}")
        return State(self.db, START, self._segments)

    def catch_up(self, state: State, commands: Iterable[Command], *, commit: bool = True) -> State:
        """Fold commands in, committing as it goes, and return the new state inside an open transaction.

        Without `commit`, the last of them are part of that transaction.
        """
        batch = CacheBatch(state)
        for command in commands:
            batch.add(command)
            if batch.unsaved >= BATCH_EVENTS:
                batch.save()
                self.db.commit()
        batch.save()
        if not commit:
            return batch.saved
        self.db.commit()
        return self.begin()


def _needs_no_body(new: PacketCreated | PacketState) -> bool:
    """A child needs one, since saving its parent reads it before its line is in the log."""
    return new.phase == "PENDING" and not (new.cause or new.work.parent or new.work.hidden_blob)


class OnDemand(dict[str, V]):
    def __init__(self, load: Callable[[str], V]) -> None:
        self._load = load

    def __missing__(self, key: str) -> V:
        value = self[key] = self._load(key)
        return value


class CacheBatch(PacketFold):
    """A fold over the cache: it loads the rows that events touch, and saves them together.

    `saved` is the state in the tables, and `end` is how far this has folded beyond it.

    A new packet stays in `untouched`, as its event and that one's place, and is folded only if something asks for it.
    """

    def __init__(self, saved: State) -> None:
        self._start_from(saved)

    def _start_from(self, saved: State) -> None:
        self.saved, self.end = saved, saved.position
        self.packets = OnDemand(self._load_packet)
        self.untouched: dict[str, tuple[PacketCreated, int]] = {}
        self._places: dict[str, list[int]] = {}
        self._was_settled: dict[str, bool] = {}  # for each packet that came from the tables
        self._request_rows = OnDemand(self._load_request_row)
        self._others: list[tuple[int, str, int]] = []
        self._loaded_specs: dict[str, SpecState] | None = None
        self._loaded_ledger: LedgerState | None = None

    @property
    def unsaved(self) -> int:
        """A number of events."""
        return self.end.seq - self.saved.position.seq

    def _load_packet(self, packet_id: str) -> PacketState:
        if packet_id in self.untouched:
            event, place = self.untouched[packet_id]
            self._places[packet_id] = [place]
            return new_packet(event)
        sql = "SELECT body, place, seq, places, settled FROM packets LEFT JOIN bodies USING (seq) WHERE id = ?"
        if (row := self.saved.db.execute(sql, (packet_id,)).fetchone()) is None:
            raise KeyError(packet_id)
        body, place, seq, places, settled = row
        self._places[packet_id] = packet_places(places, place)
        self._was_settled[packet_id] = bool(settled)
        return self.saved.packet_from(body, place, seq)

    def _load_request_row(self, request_id: str) -> tuple[int, list[int]]:
        sql = "SELECT seq, places FROM requests WHERE id = ?"
        if (row := self.saved.db.execute(sql, (request_id,)).fetchone()) is None:
            raise KeyError(request_id)
        return row[0], decode_places(row[1])

    def specs(self) -> dict[str, SpecState]:
        if self._loaded_specs is None:
            self._loaded_specs = self.saved.specs()
        return self._loaded_specs

    def ledger(self) -> LedgerState:
        if self._loaded_ledger is None:
            self._loaded_ledger = self.saved.ledger()
        return self._loaded_ledger

    def add(self, command: Command) -> None:
        self._add(command.events, command)

    def _add(self, events: Iterable[Event], command: Command) -> None:
        """`events` are the command's. Each is folded before the next is taken."""
        place, places, requests = command.first_place(), self._places, self._request_rows
        event: Any
        try:
            for event, line in zip(events, command.lines, strict=True):
                if (kind := type(event)) in _CHANGE_A_PACKET:
                    self.change_packet(event)
                    places[event.packet].append(place)
                    if kind is RequestPlanned:
                        requests[event.request] = event.seq, [place]
                    elif kind in _CHANGE_A_REQUEST:
                        requests[event.request][1].append(place)
                elif kind is PacketCreated:
                    self._add_packet(event, place)
                else:
                    self.apply(event)
                    self._others.append((event.seq, type_of(event), place))
                place += len(line)
        except KeyError as error:
            raise LedgerDamaged.at(command.end.segment, event.seq, f"it names the unknown {error}") from None
        self.end = command.end

    def _add_packet(self, event: PacketCreated, place: int) -> None:
        self.saved.free_ids.discard(event.packet)
        if _needs_no_body(event):
            self.untouched[event.packet] = event, place
        else:
            self.apply(event)
            self._places[event.packet] = [place]

    def save(self) -> None:
        """Write all that is unsaved, for the caller to commit. The batch can then go on."""
        if not self.unsaved:
            return
        db, places = self.saved.db, self._places
        packets = [
            packet for packet in self.packets.values() if packet.last_seq > packet.seq or not _needs_no_body(packet)
        ]
        for packet in packets:
            self.untouched.pop(packet.id, None)
        if not db.in_transaction:
            self._begin_again()
        save_untouched(db, self.untouched.values())
        replace_rows(db, f"packets ({PACKET_COLUMNS})", map(packet_row, packets))
        bodies = ((p.seq, encode(p), encode(places[p.id])) for p in packets)
        replace_rows(db, "bodies", bodies)
        requests = ((seq, request_id, encode(own)) for request_id, (seq, own) in self._request_rows.items())
        replace_rows(db, "requests", requests)
        replace_rows(db, "others", self._others)
        self._save_queue()
        state = State(db, self.end, self.saved.segments)
        if any(packet.cancelled_seq or packet.cause == "children" for packet in packets):
            state.mark_parents_in_need("packets")
        for name, value in (("position", self.end), ("specs", self._loaded_specs), ("ledger", self._loaded_ledger)):
            if value is not None:
                db.execute("REPLACE INTO meta VALUES (?, ?)", (name, encode(value)))
        self._start_from(state)

    def _begin_again(self) -> None:
        """Since the last save a reader may have moved the tables on, or refilled them from another copy of the log."""
        saved = self.saved
        saved.db.execute("BEGIN")
        if (found := saved_position(saved.db)) == saved.position:
            return
        if found.seq < saved.position.seq or saved.segments.bytes_after(found) is None:
            raise sqlite3.DatabaseError("it was filled from another log meanwhile")

    def _save_queue(self) -> None:
        dependent: list[PacketState | PacketCreated] = [p for p in self.packets.values() if p.work.after]
        dependent += [event for event, _ in self.untouched.values() if event.work.after]
        flipped = [each for each, was in self._was_settled.items() if self.packets[each].settled != was]
        if dependent:
            edges = ((dependency, p.seq) for p in dependent for dependency in p.work.after)
            replace_rows(self.saved.db, "edges", edges)
        if dependent or flipped:
            self.saved.db.execute(_COUNT_WAITING, (json_list([p.seq for p in dependent]), json_list(flipped)))


class TablesNeeded(Exception):
    """A question cannot be answered until the batch is saved."""


class UnsavedState(State):
    """The state at the end of a batch that is not saved. It can tell only what adding a plain packet needs."""

    def __init__(self, batch: CacheBatch) -> None:
        self._batch, self.position, self.segments = batch, batch.end, batch.saved.segments
        self.free_ids = batch.saved.free_ids

    @property
    def db(self) -> NoReturn:  # type: ignore[override]
        raise TablesNeeded

    def taken(self, ids: Sequence[str]) -> set[str]:
        batch = self._batch
        return batch.saved.taken(ids) | (batch.packets.keys() & ids) | (batch.untouched.keys() & ids)
