"""One pass over the log that trusts no cache: it checks each event, and folds it into a database of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from charter.events.catalog import blobs_named
from charter.events.envelope import Event, RequestEvent
from charter.events.errors import LedgerDamaged
from charter.events.ledger import LedgerCreated
from charter.events.packets import PacketApproved, PacketCreated, PhaseChanged, RecordedVerdict, ResultRecorded
from charter.events.requests import CheckRan, CheckRun, RequestPlanned
from charter.events.segments import Command, Position, Segments
from charter.events.work import Check
from charter.projections.batch import Batch, OnDemand
from charter.projections.cache import BATCH_EVENTS, Cache
from charter.projections.fold import Fold
from charter.projections.packets import PacketState
from charter.projections.requests import last_runs
from charter.projections.state import State
from charter.rules.lifecycle import FIRST_PHASES, TRANSITIONS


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

    def _save(self, batch: "_CheckedBatch") -> None:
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
        if (event.seq == 1) != (type(event) is LedgerCreated):
            raise _Unlawful(event, "the first event, and no other, must be ledger.created")
        if event.ts < self._ts:
            raise _Unlawful(event, "its time is before that of the event before it")
        if problem := objection(self, event):
            raise _Unlawful(event, problem)
        self._ts = event.ts
        if type(event) is PacketApproved and (event.signature or event.statement):
            self.signed.append(event)
        for name in blobs_named(event):
            self.blobs.setdefault(name, event.seq)


def objection(state: Fold, event: Event) -> str | None:
    """What is wrong with `event`, given the state just before it. An unknown packet or request raises KeyError."""
    match event:
        case PhaseChanged():
            packet = state.packets[event.packet]
            if event.phase not in TRANSITIONS[packet.phase]:
                return f"{event.packet} went from {packet.phase} to {event.phase}, which the lifecycle forbids"
            if event.phase == "DONE" and packet.verdict and packet.verdict.verified:
                return _stale_verdict(state, packet, packet.verdict)
        case RequestPlanned():
            if _has(state.requests, event.request):
                return f"{event.request} is planned a second time"
        case RequestEvent():
            request = state.requests[event.request]
            if request.packet != event.packet:
                return f"{event.request} belongs to {request.packet}, not to {event.packet}"
            judging = isinstance(event, CheckRan) and event.purpose == "verdict" and (event.for_tree or event.tree)
            if judging and (request.recorded is None or request.recorded.tree != judging):
                return f"a check judged a tree that {event.request} had not recorded"
        case PacketCreated():
            if _has(state.packets, event.packet):
                return f"{event.packet} is created a second time"
            if event.phase not in FIRST_PHASES:
                return f"{event.packet} is created as {event.phase}"
        case ResultRecorded() if event.verdict.verified:
            if lack := _why_not_verified(state, event):
                return f"{event.packet} is marked verified, but {lack}"
    return None


def _has(rows: Mapping[str, object], key: str) -> bool:
    """`in` would miss the rows that a cache has not loaded."""
    try:
        rows[key]
    except KeyError:
        return False
    return True


def _stale_verdict(state: Fold, packet: PacketState, verdict: RecordedVerdict) -> str | None:
    recorded = state.requests[packet.worked].recorded if packet.worked else None
    if recorded is None or recorded.tree != verdict.tree:
        return f"{packet.id} is DONE and verified, but its files were recorded again after its checks"
    return None


def _why_not_verified(state: Fold, result: ResultRecorded) -> str | None:
    packet = state.packets[result.packet]
    if result.request not in packet.requests or result.request is None:
        return "its result names no request of its own"
    request = state.requests[result.request]
    if request.recorded is None or request.recorded.tree != result.verdict.tree:
        return "its checks did not run on the tree of its result"
    if request.checked_tree != result.verdict.checked_tree:
        return "its result does not name the tree that its batch was checked on"
    runs = last_runs(request.checks)
    if not any(run.required for run in runs):
        return "no required check ran"
    if failed := [run for run in runs if run.required and (not run.passed or run.exit_code != 0)]:
        return f"the required check {failed[0].command!r} failed"
    passed = [run for run in runs if run.passed]
    if skipped := [check for check in _always_due(packet) if not _among(passed, check, packet)]:
        return f"the required check {skipped[0].command!r} did not run"
    return None


def _always_due(packet: PacketState) -> list[Check]:
    checks = (*packet.work.checks(), *(packet.policy.checks if packet.policy else ()))
    return [check for check in checks if check.required and not check.paths]


def _among(runs: list[CheckRun], check: Check, packet: PacketState) -> bool:
    """A run's command may differ from its check's by a secret that was masked in only one of them."""
    return any(
        check.command in (run.command, run.written)
        or (run.origin == "test_command" and check.command == packet.work.test_command)
        or ("[masked" in run.command and check.command.startswith(run.command.partition("[masked")[0]))
        for run in runs
    )
