"""One pass over the log that trusts no cache: it checks each event, and folds it into a database of its own."""

from collections.abc import Callable, Iterable, Iterator

from charter.audit.legality import objection
from charter.events.catalog import blobs_named
from charter.events.envelope import Event
from charter.events.errors import LedgerDamaged
from charter.events.ledger import LedgerCreated
from charter.events.packets import PacketApproved
from charter.events.segments import Command, Position, Segments
from charter.projections.batch import Batch, OnDemand
from charter.projections.cache import BATCH_EVENTS, Cache
from charter.projections.fold import Fold
from charter.projections.state import State


class _Unlawful(Exception):
    def __init__(self, event: Event, problem: str) -> None:
        self.seq, self.problem = event.seq, problem


class _CheckedBatch(Batch, Fold):
    """Unlike a plain batch it folds the requests too, since the rules look at them."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.requests = OnDemand(state.request)
        self._ts = state.position.ts
        self.blobs: dict[str, int] = {}
        self.signed: list[PacketApproved] = []

    def add(self, command: Command) -> None:
        self._add(self._checked(command.events), command)

    def _checked(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            try:
                self._check(event)
                yield event
                self.follow_request(event)
            except KeyError as error:
                raise _Unlawful(event, f"it names the unknown {error}") from None

    def _check(self, event: Event) -> None:
        if (event.seq == 1) != isinstance(event, LedgerCreated):
            raise _Unlawful(event, "the first event, and no other, must be ledger.created")
        if event.ts < self._ts:
            raise _Unlawful(event, "its time is before that of the event before it")
        if problem := objection(self, event):
            raise _Unlawful(event, problem)
        self._ts = event.ts
        if isinstance(event, PacketApproved) and (event.signature or event.statement):
            self.signed.append(event)
        for name in blobs_named(event):
            self.blobs.setdefault(name, event.seq)


class Refold:
    """The database is a temporary file, so memory does not grow with the log."""

    def __init__(self, segments: Segments, on_command: Callable[[Command], None]) -> None:
        self._segments, self._on_command = segments, on_command
        self._cache = Cache(None, segments)
        self._cache.create()
        self.db = self._cache.db
        self.db.execute("CREATE TEMP TABLE named (blob TEXT PRIMARY KEY, seq INTEGER) WITHOUT ROWID")
        self.state = self._cache.begin()
        self.signed_approvals: list[PacketApproved] = []
        self.segments_read: set[int] = set()

    def close(self) -> None:
        self.db.close()

    def advance(self, until: Position | None = None) -> None:
        """Go on to the end of the log, or to `until`."""
        if until and until.seq <= self.state.position.seq:
            return
        batch = _CheckedBatch(self.state)
        for command in self._segments.read(self.state.position):
            end = command.end
            try:
                batch.add(command)
            except _Unlawful as error:
                raise LedgerDamaged.at(end.segment, error.seq, error.problem) from None
            self._on_command(command)
            self.segments_read.add(end.segment)
            if until and end.seq >= until.seq:
                break
            if batch.unsaved >= BATCH_EVENTS:
                self._save(batch)
                batch = _CheckedBatch(self.state)
        self._save(batch)

    def _save(self, batch: _CheckedBatch) -> None:
        batch.save()
        self.db.executemany("INSERT OR IGNORE INTO named VALUES (?, ?)", sorted(batch.blobs.items()))
        self.signed_approvals += batch.signed
        batch.requests.clear()  # the batch points to itself, so the collector would be slow to free them
        self.db.commit()
        self.state = self._cache.begin()

    def named_blobs(self) -> Iterator[tuple[str, int]]:
        """Each blob that the log names, with the seq that first does, in that order."""
        return self.db.execute("SELECT blob, seq FROM named ORDER BY seq")

    def names(self, blob: str) -> bool:
        return self.db.execute("SELECT 1 FROM named WHERE blob = ?", (blob,)).fetchone() is not None
