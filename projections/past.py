"""State at an earlier moment. Only packets that have changed since are folded again, each from its own events."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache

from charter.events.packets import Phase
from charter.events.segments import Position, Segments
from charter.projections.fold import Fold, LedgerState, SpecState, fold
from charter.projections.packets import STATUSES, PacketState
from charter.projections.state import ORDERS, Order, Selection, State
from charter.projections.tables import PACKET_COLUMNS, decode_places, packet_row, replace_rows

BATCH_PACKETS = 2000
_SORT_COLUMNS = "id, seq, last_seq, phase, priority, created_at, needs_person"
# A packet that waits for its children changes with them, so it is always among the `changed`.
_NOT_WAITING = "cause IS NOT 'children'"


def state_at(now: State, position: Position) -> State:
    return now if position.seq == now.position.seq else PastState(now.db, position, now.segments)


class PastState(State):
    """Its temporary tables vanish when the reading transaction is rolled back."""

    def __init__(self, db: sqlite3.Connection, position: Position, segments: Segments) -> None:
        super().__init__(db, position, segments)
        self._refold = lru_cache(maxsize=256)(self._fold_packet)

    def _fold_packet(self, packet_id: str) -> Fold:
        return fold(self.segments.events_at(self.places(packet_id)))

    def _folded(self, packet_id: str) -> PacketState | None:
        now = super()._folded(packet_id)
        if now is None or now.last_seq <= self.position.seq:
            return now
        return self._refold(packet_id).packets.get(packet_id)

    def specs(self) -> dict[str, SpecState]:
        return fold(self.segments.events_at(self.other_places("spec."))).specs()

    def ledger(self) -> LedgerState:
        return fold(self.segments.events_at(self.other_places("[lb]"))).ledger()  # ledger.* and blob.*

    def packet_ids(self, selection: Selection, order: Order = "queue", limit: int = 0, offset: int = 0) -> list[str]:
        """The first of the unchanged packets come from an index, which the view would not use."""
        if selection.ready or not limit:
            return super().packet_ids(selection, order, limit, offset)
        self._listed()
        where, values = selection.sql()
        unchanged = f"{'' if order == 'updated' else '+'}last_seq <= {self.position.seq} AND {_NOT_WAITING}"
        sql = f"""
            SELECT id FROM (
                SELECT {_SORT_COLUMNS} FROM (
                    SELECT {_SORT_COLUMNS} FROM packets WHERE {unchanged} AND {where} ORDER BY {ORDERS[order]} LIMIT ?
                ) UNION ALL SELECT {_SORT_COLUMNS} FROM changed WHERE {where}
            ) ORDER BY {ORDERS[order]} LIMIT ? OFFSET ?"""
        return [row[0] for row in self.db.execute(sql, (*values, limit + offset, *values, limit, offset))]

    def phase_counts(self, selection: Selection | None = None) -> dict[Phase, int]:
        if selection and selection != Selection():
            return super().phase_counts(selection)
        self._listed()
        unchanged = f"SELECT phase, count(*) FROM packets WHERE phase IN {tuple(STATUSES)} AND last_seq <= ? GROUP BY 1"
        counts = Counter(dict(self.db.execute(unchanged, (self.position.seq,))))  # from the index, as the view is not
        changed = "SELECT c.phase FROM changed AS c JOIN packets AS p USING (seq) WHERE p.last_seq > ?"
        return dict(counts + Counter(row[0] for row in self.db.execute(changed, (self.position.seq,))))

    def _listed(self) -> str:
        return self._view

    def _changed(self) -> Iterator[PacketState]:
        """Each packet that existed then and has changed since, as it was. A batch reads the log in one sweep."""
        sql = f"""SELECT places FROM bodies WHERE seq IN (
            SELECT seq FROM packets WHERE phase IN {tuple(STATUSES)} AND last_seq > ?1 AND +seq <= ?1)"""  # by index
        rows, end = self.db.execute(sql, (self.position.seq,)).fetchall(), self.position.place
        for start in range(0, len(rows), BATCH_PACKETS):
            places = (place for (own,) in rows[start : start + BATCH_PACKETS] for place in decode_places(own))
            yield from fold(self.segments.events_at(sorted(place for place in places if place < end))).packets.values()

    @cached_property
    def _view(self) -> str:
        seq, db = self.position.seq, self.db
        db.execute(f"CREATE TEMP TABLE changed AS SELECT {PACKET_COLUMNS} FROM packets LIMIT 0")
        replace_rows(db, "changed", map(packet_row, self._changed()))
        waiting = f"SELECT {PACKET_COLUMNS} FROM packets WHERE cause = 'children' AND +last_seq <= {seq}"
        db.execute(f"INSERT INTO changed {waiting}")
        db.execute("CREATE INDEX changed_by_id ON changed (id)")
        self.mark_parents_in_need("changed")
        db.execute(f"""
            CREATE TEMP VIEW packets_then AS
            SELECT *, (
                SELECT count(*) FROM json_each(p.after) AS a
                WHERE NOT EXISTS (SELECT 1 FROM packets AS d WHERE d.id = a.value AND d.settled AND d.last_seq <= {seq})
                  AND NOT EXISTS (SELECT 1 FROM changed AS d WHERE d.id = a.value AND d.settled)
            ) AS waiting
            FROM (
                SELECT {PACKET_COLUMNS} FROM packets WHERE last_seq <= {seq} AND {_NOT_WAITING}
                UNION ALL SELECT * FROM changed
            ) AS p
        """)
        return "packets_then"
