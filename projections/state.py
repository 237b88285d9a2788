"""Questions about state. Each reads only the rows that it needs."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal

from msgspec import Struct, msgpack

from charter.events.envelope import Event
from charter.events.packets import Cause, PacketCreated, Phase
from charter.events.segments import E, Position, Segments
from charter.projections.fold import LedgerState, SpecState
from charter.projections.packets import ACTIVE, PacketState, new_packet
from charter.projections.requests import RequestState, fold_request
from charter.projections.tables import decode_packet, decode_places, json_list, label_mark, packet_places

MIN_ID_CHARS = 4  # a shorter word, such as "2", is in many ids by chance

Order = Literal["queue", "created", "updated", "attention"]
ORDERS: dict[Order, str] = {
    "queue": "priority, created_at, seq",
    "created": "seq",
    "updated": "last_seq DESC",
    "attention": "needs_person DESC, phase = 'PENDING', priority, created_at, seq",
}


class Selection(Struct, kw_only=True, frozen=True):
    """Which packets. Every field that is set must match."""

    phases: Sequence[Phase] = ()
    cause: Cause | None = None
    ready: bool = False
    open: bool = False  # active, or stopped short of DONE and not cancelled, or in need of a person
    needs_person: bool = False
    with_specs: bool = False
    left_edits: bool = False
    linked: bool = False  # it is after another packet
    agent: str | None = None
    label: str | None = None
    priority: str | None = None
    parent: str | None = None
    search: str | None = None
    words: Sequence[str] = ()  # each is searched for by itself
    since: str | None = None
    key_prefix: str | None = None

    def sql(self) -> tuple[str, list[str]]:
        terms: list[tuple[object, str, Sequence[str | None]]] = [
            (self.phases, f"phase IN ({', '.join('?' * len(self.phases))})", self.phases),
            (self.cause, "phase = 'BLOCKED' AND cause = ?", [self.cause]),
            (self.ready, "phase = 'PENDING' AND waiting = 0", []),
            (self.open, f"(phase IN {(*ACTIVE, 'BLOCKED')} OR needs_person)", []),
            (self.needs_person, "needs_person", []),
            (self.with_specs, "with_specs", []),
            (self.left_edits, "left_edits", []),
            (self.linked, "after IS NOT NULL", []),
            (self.agent, "agent = ?", [self.agent]),
            (self.label, "instr(search, ?)", [label_mark(self.label or "")]),
            (self.priority, "priority = ?", [self.priority]),
            (self.parent, "parent = ?", [self.parent]),
            (self.since, "updated_at >= ?", [self.since]),
            (self.key_prefix, "key >= ? AND key < ? || char(1114111)", [self.key_prefix] * 2),
        ]
        for text in (self.search or "", *(word for word in self.words if len(word) >= MIN_ID_CHARS)):
            terms.append((text, "(instr(search, ?) OR instr(id, ?) OR instr(source, ?))", [text.casefold()] * 3))
        for word in (word for word in self.words if len(word) < MIN_ID_CHARS):
            terms.append((word, "(instr(search, ?) OR source = ?)", [word.casefold()] * 2))
        used = [(sql, values) for wanted, sql, values in terms if wanted]
        return " AND ".join(sql for sql, _ in used) or "1", [str(value) for _, values in used for value in values]


class State:
    """State at `position`. It is valid only inside the `Ledger.read` or `Ledger.transact` call that gave it."""

    def __init__(self, db: sqlite3.Connection, position: Position, segments: Segments) -> None:
        self.db = db
        self.segments = segments
        self.position = position
        self.free_ids: set[str] = set()  # packet ids that are known not to be taken

    def _listed(self) -> str:
        """The table that lists packets."""
        return "packets"

    def find_packet(self, packet_id: str) -> PacketState | None:
        packet = self._folded(packet_id)
        if packet and packet.cause == "children":
            self._note_cancelled_children(packet)
        return packet

    def _note_cancelled_children(self, parent: PacketState) -> None:
        sql = "SELECT 1 FROM packets WHERE parent = ? AND (+phase = 'CANCELLED' OR +last_seq > ?)"
        if not self.db.execute(sql, (parent.id, self.position.seq)).fetchone():
            return  # none is cancelled, or can have been at this position
        children = [child for child in map(self._folded, self.children(parent.id)) if child]
        parent.cancelled_children = tuple(
            child.id for child in children if child.phase == "CANCELLED" and not parent.goes_on_without(child)
        )
        cancelled = set(parent.cancelled_children)
        unfinished = [child for child in children if child.phase not in ("DONE", "CANCELLED")]
        parent.stranded_children = tuple(child.id for child in unfinished if cancelled.intersection(child.work.after))

    def mark_parents_in_need(self, table: str) -> None:
        """Set `needs_person` in the rows of divided packets, where it depends on other rows."""
        parents = self.db.execute(f"SELECT id FROM {table} WHERE cause = 'children'").fetchall()
        marks = [(self.packet(packet_id).needs_person, packet_id) for (packet_id,) in parents]
        self.db.executemany(f"UPDATE {table} SET needs_person = ?1 WHERE id = ?2 AND needs_person <> ?1", marks)

    def _folded(self, packet_id: str) -> PacketState | None:
        """The packet as its own events leave it."""
        sql = "SELECT body, place, seq FROM packets LEFT JOIN bodies USING (seq) WHERE id = ?"
        row = self.db.execute(sql, (packet_id,)).fetchone()
        return self.packet_from(*row) if row else None

    def packet_from(self, body: bytes | None, place: int, seq: int) -> PacketState:
        """The packet of a row in the cache."""
        return decode_packet(body) if body else new_packet(self.segments.checked_event_at(place, seq, PacketCreated))

    def find_request(self, request_id: str) -> RequestState | None:
        row = self.db.execute("SELECT places FROM requests WHERE id = ?", (request_id,)).fetchone()
        places = self._so_far(decode_places(row[0])) if row else []
        return fold_request(self.segments.events_at(places)) if places else None

    def packet(self, packet_id: str) -> PacketState:
        if (packet := self.find_packet(packet_id)) is None:
            raise KeyError(packet_id)
        return packet

    def request(self, request_id: str) -> RequestState:
        if (request := self.find_request(request_id)) is None:
            raise KeyError(request_id)
        return request

    def packet_ids(self, selection: Selection, order: Order = "queue", limit: int = 0, offset: int = 0) -> list[str]:
        where, values = selection.sql()
        sql = f"SELECT id FROM {self._listed()} WHERE {where} ORDER BY {ORDERS[order]} LIMIT ? OFFSET ?"
        return [row[0] for row in self.db.execute(sql, (*values, limit or -1, offset))]

    def packets(
        self, selection: Selection, order: Order = "queue", limit: int = 0, offset: int = 0
    ) -> Iterator[PacketState]:
        return map(self.packet, self.packet_ids(selection, order, limit, offset))

    def count(self, selection: Selection) -> int:
        where, values = selection.sql()
        return int(self.db.execute(f"SELECT count(*) FROM {self._listed()} WHERE {where}", values).fetchone()[0])

    def phase_counts(self, selection: Selection | None = None) -> dict[Phase, int]:
        where, values = (selection or Selection()).sql()
        group = "+phase" if values else "phase"  # a filter needs each row, and a scan is quicker than the index then
        sql = f"SELECT phase, count(*) FROM {self._listed()} WHERE {where} GROUP BY {group}"
        return dict(self.db.execute(sql, values))

    def agents(self) -> list[str]:
        return [row[0] for row in self.db.execute(f"SELECT DISTINCT agent FROM {self._listed()} ORDER BY agent")]

    def waiting_for(self, packet: PacketState) -> list[PacketState]:
        """The dependencies that are not yet DONE and landed."""
        return [dependency for dependency in map(self.packet, packet.work.after) if not dependency.settled]

    def dependants(self, packet_id: str, limit: int = 0) -> list[PacketState]:
        # An edit leaves its old edges behind, so each is confirmed against the packet.
        rows = self.db.execute("SELECT id FROM edges JOIN packets USING (seq) WHERE dependency = ?", (packet_id,))
        found = (self.find_packet(row[0]) for row in rows.fetchall())
        return list(islice((packet for packet in found if packet and packet_id in packet.work.after), limit or None))

    def children(self, packet_id: str) -> list[str]:
        sql = "SELECT id FROM packets WHERE parent = ? AND +seq <= ? ORDER BY seq"
        return [row[0] for row in self.db.execute(sql, (packet_id, self.position.seq))]

    def request_ids(self, limit: int = 0, offset: int = 0) -> list[str]:
        sql = "SELECT id FROM requests WHERE seq <= ? ORDER BY seq LIMIT ? OFFSET ?"
        return [row[0] for row in self.db.execute(sql, (self.position.seq, limit or -1, offset))]

    def count_requests(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM requests WHERE +seq <= ?", (self.position.seq,)).fetchone()[0])

    def ids_starting(self, prefix: str, limit: int) -> list[str]:
        """Packet ids for a prefix that starts with `wp-`, and otherwise request ids."""
        table = "packets" if prefix.startswith("wp-") else "requests"
        sql = f"SELECT id FROM {table} WHERE id >= ?1 AND id < ?1 || 'z' AND +seq <= ?2 ORDER BY id LIMIT ?3"
        return [row[0] for row in self.db.execute(sql, (prefix, self.position.seq, limit))]

    def ids_from_source(self, source_id: str) -> list[str]:
        sql = "SELECT id FROM packets WHERE source = ? AND +seq <= ?"
        return [row[0] for row in self.db.execute(sql, (source_id.casefold(), self.position.seq))]

    def ids_by_key(self, keys: Iterable[str]) -> dict[str, str]:
        sql = "SELECT p.key, p.id FROM json_each(?) AS j JOIN packets AS p ON p.key = j.value WHERE +p.seq <= ?"
        return dict(self.db.execute(sql, (json_list(list(keys)), self.position.seq)))

    def taken(self, ids: Sequence[str]) -> set[str]:
        """Those of these packet ids that exist."""
        sql = "SELECT p.id FROM json_each(?) AS j JOIN packets AS p ON p.id = j.value"
        return {row[0] for row in self.db.execute(sql, (json_list(ids),))}

    def places(self, packet_id: str) -> list[int]:
        """Where all of a packet's events are in the log, for `Segments.events_at`."""
        sql = "SELECT places, place FROM packets LEFT JOIN bodies USING (seq) WHERE id = ?"
        row = self.db.execute(sql, (packet_id,)).fetchone()
        return self._so_far(packet_places(*row)) if row else []

    def _so_far(self, places: Iterable[int]) -> list[int]:
        end = self.position.place
        return [place for place in places if place < end]

    def other_places(self, type_prefix: str = "") -> list[int]:
        """Where the events of no packet are: all, or those whose type starts with a prefix."""
        sql = "SELECT place FROM others WHERE seq <= ? AND type GLOB ? || '*' ORDER BY seq"
        return [row[0] for row in self.db.execute(sql, (self.position.seq, type_prefix))]

    def events_of_type(self, kind: type[E]) -> list[E]:
        """For a type whose events belong to no packet."""
        events = self.segments.events_at(self.other_places(str(kind.__struct_config__.tag)))
        return [event for event in events if isinstance(event, kind)]

    def events_of(self, packet_id: str) -> Iterator[Event]:
        """A packet's events, read as they are asked for, which may be after this state has ended."""
        return self.segments.events_at(self.places(packet_id))

    def specs(self) -> dict[str, SpecState]:
        row = self.db.execute("SELECT body FROM meta WHERE name = 'specs'").fetchone()
        return msgpack.decode(row[0], type=dict[str, SpecState]) if row else {}

    def ledger(self) -> LedgerState:
        row = self.db.execute("SELECT body FROM meta WHERE name = 'ledger'").fetchone()
        return msgpack.decode(row[0], type=LedgerState) if row else LedgerState()
