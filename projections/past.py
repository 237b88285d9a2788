"""State at an earlier moment. Only packets that have changed since are folded again, each from its own events."""

import sqlite3
from collections import Counter
from functools import cached_property, lru_cache

from charter.events.packets import Phase
from charter.events.segments import Position, Segments
from charter.projections.fold import Fold, LedgerState, fold
from charter.projections.packets import STATUSES, PacketState
from charter.projections.requests import RequestState
from charter.projections.specs import SpecState
from charter.projections.state import Selection, State
from charter.projections.tables import PACKET_COLUMNS, PACKET_VALUES, packet_row


class PastState(State):
    """Its temporary tables vanish when the reading transaction is rolled back."""

    def __init__(self, db: sqlite3.Connection, position: Position, segments: Segments) -> None:
        super().__init__(db, position)
        self._segments = segments
        self._refold = lru_cache(maxsize=256)(self._fold_packet)

    def _fold_packet(self, packet_id: str) -> Fold:
        return fold(self._segments.events_at(self.places(packet_id)))

    def find_packet(self, packet_id: str) -> PacketState | None:
        now = super().find_packet(packet_id)
        if now is None or now.last_seq <= self.position.seq:
            return now
        return self._refold(packet_id).packets.get(packet_id)

    def find_request(self, request_id: str) -> RequestState | None:
        now = super().find_request(request_id)
        return self._refold(now.packet).requests.get(request_id) if now else None

    def specs(self) -> dict[str, SpecState]:
        return fold(self._segments.events_at(self.other_places("spec."))).specs()

    def ledger(self) -> LedgerState:
        return fold(self._segments.events_at(self.other_places("[lb]"))).ledger()  # ledger.* and blob.*

    def phase_counts(self, selection: Selection | None = None) -> dict[Phase, int]:
        if selection and selection != Selection():
            return super().phase_counts(selection)
        self._listed()
        unchanged = f"SELECT phase, count(*) FROM packets WHERE phase IN {tuple(STATUSES)} AND last_seq <= ? GROUP BY 1"
        counts = Counter(dict(self._db.execute(unchanged, (self.position.seq,))))  # from the index, as the view is not
        return dict(counts + Counter(row[0] for row in self._db.execute("SELECT phase FROM changed")))

    def _listed(self) -> str:
        return self._view

    @cached_property
    def _view(self) -> str:
        seq, db = self.position.seq, self._db
        sql = f"SELECT id FROM packets WHERE phase IN {tuple(STATUSES)} AND last_seq > ?1 AND +seq <= ?1"  # by index
        changed = [row[0] for row in db.execute(sql, (seq,))]
        db.execute(f"CREATE TEMP TABLE changed AS SELECT {PACKET_COLUMNS} FROM packets LIMIT 0")
        db.executemany(
            f"INSERT INTO changed VALUES ({PACKET_VALUES})",
            (packet_row(self._fold_packet(each).packets[each]) for each in changed),
        )
        db.execute("CREATE INDEX changed_by_id ON changed (id)")
        db.execute(f"""
            CREATE TEMP VIEW packets_then AS
            SELECT *, (
                SELECT count(*) FROM json_each(p.after) AS a
                WHERE NOT EXISTS (SELECT 1 FROM packets AS d WHERE d.id = a.value AND d.settled AND d.last_seq <= {seq})
                  AND NOT EXISTS (SELECT 1 FROM changed AS d WHERE d.id = a.value AND d.settled)
            ) AS waiting
            FROM (SELECT {PACKET_COLUMNS} FROM packets WHERE last_seq <= {seq} UNION ALL SELECT * FROM changed) AS p
        """)
        return "packets_then"
