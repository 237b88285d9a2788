"""One pass over the log that trusts no cache: it checks each event, and folds it into a database of its own."""

from collections.abc import Iterator, Mapping
from typing import Any

from charter.audit.anchors import Anchors
from charter.events.catalog import EVENT_TYPES, blobs_named, fields_naming, trees_named
from charter.events.envelope import Event, RequestEvent
from charter.events.errors import LedgerDamaged
from charter.events.ledger import ChangeChecked, LedgerCreated
from charter.events.packets import PacketApproved, PacketCreated, PhaseChanged, RecordedVerdict, ResultRecorded
from charter.events.requests import CheckRan, CheckRun, RequestPlanned
from charter.events.segments import Command, Position, Segments
from charter.events.work import Check
from charter.projections.cache import BATCH_EVENTS, CacheBatch, OnDemand, StateCache
from charter.projections.fold import Fold
from charter.projections.packets import PacketState
from charter.projections.projector import Progress, reporting
from charter.projections.requests import last_runs
from charter.projections.state import State
from charter.rules.lifecycle import FIRST_PHASES, TRANSITIONS

# Sets of exact types, since `match` and `isinstance` on structs would be a tenth of `verify`.
_OF_A_REQUEST = {kind for kind in EVENT_TYPES.values() if issubclass(kind, RequestEvent)}
_NAME_BLOBS = {kind for kind in EVENT_TYPES.values() if any(fields_naming(kind, "blob"))}
_NAME_TREES = {kind for kind in EVENT_TYPES.values() if any(fields_naming(kind, "tree"))} - {
    ChangeChecked
}  # it keeps none


class Refold:
    """The database is a temporary file, so memory does not grow with the state of the packets."""

    def __init__(self, segments: Segments, anchors: Anchors, progress: Progress | None) -> None:
        self._segments, self._anchors, self._progress = segments, anchors, progress
        self._cache = StateCache(None, segments)
        self._cache.create()
        self.db = self._cache.db
        self.db.execute("CREATE TEMP TABLE named (blob TEXT PRIMARY KEY, seq INTEGER) WITHOUT ROWID")
        self.state = self._cache.begin()
        self.approvals: list[PacketApproved] = []
        self.trees: dict[str, None] = {}  # every one that an event names and that Charter keeps
        self.segments_read: set[int] = set()

    def close(self) -> None:
        self.db.close()

    def advance(self, until: Position | None = None) -> None:
        """Go on to the end of the log, or to `until`."""
        if until and until.seq <= self.state.position.seq:
            return
        batch = _CheckedBatch(self.state)
        for command in reporting(self._segments.read(self.state.position), self._progress):
            end = command.end
            batch.add(command)
            self._anchors.see(command)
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
        self.approvals += batch.approvals
        self.trees |= batch.trees
        batch.requests.clear()  # the batch points to itself, so the collector would be slow to free them
        self.db.commit()
        self.state = self._cache.begin()

    def named_blobs(self) -> Iterator[tuple[str, int]]:
        """Each blob that the log names, with the seq that first does, in that order."""
        return self.db.execute("SELECT blob, seq FROM named ORDER BY seq")

    def names(self, blob: str) -> bool:
        return self.db.execute("SELECT 1 FROM named WHERE blob = ?", (blob,)).fetchone() is not None


class _CheckedBatch(CacheBatch, Fold):
    """Unlike a plain batch it folds the requests too, since the rules look at them."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.requests = OnDemand(state.request)
        self._ts = state.position.ts
        self.blobs: dict[str, int] = {}
        self.trees: dict[str, None] = {}
        self.approvals: list[PacketApproved] = []

    def add(self, command: Command) -> None:
        self._add(self._checked(command), command)

    def _checked(self, command: Command) -> Iterator[Event]:
        """Each event is checked against the state just before it, and folded while this waits."""
        for event in command.events:
            kind = type(event)
            if (event.seq == 1) != (kind is LedgerCreated):
                problem: str | None = "the first event, and no other, must be ledger.created"
            elif event.ts < self._ts:
                problem = "its time is before that of the event before it"
            else:
                problem = objection(self, event)
            if problem:
                raise LedgerDamaged.at(command.end.segment, event.seq, problem)
            yield event
            self._ts = event.ts
            if kind in _OF_A_REQUEST:
                self.follow_request(event)
            elif type(event) is PacketApproved:
                self.approvals.append(event)
            if kind in _NAME_BLOBS:
                for name in blobs_named(event):
                    self.blobs.setdefault(name, event.seq)
            if kind in _NAME_TREES:
                for tree in trees_named(event):
                    self.trees[tree] = None


def objection(state: Fold, event: Any) -> str | None:
    """What is wrong with `event`, given the state just before it."""
    kind = type(event)
    try:
        if kind is RequestPlanned:
            return f"{event.request} is planned a second time" if _has(state.requests, event.request) else None
        if kind in _OF_A_REQUEST:
            request = state.requests[event.request]
            if request.planned.packet != event.packet:
                return f"{event.request} belongs to {request.packet}, not to {event.packet}"
            judging = kind is CheckRan and event.purpose == "verdict" and (event.for_tree or event.tree)
            if judging and (request.recorded is None or request.recorded.tree != judging):
                return f"a check judged a tree that {event.request} had not recorded"
        elif kind is PhaseChanged:
            packet = state.packets[event.packet]
            if event.phase not in TRANSITIONS[packet.phase]:
                return f"{event.packet} went from {packet.phase} to {event.phase}, which the lifecycle forbids"
            if event.phase == "DONE" and packet.verdict and packet.verdict.verified:
                return _stale_verdict(state, packet, packet.verdict)
        elif kind is PacketCreated:
            if _has(state.packets, event.packet):
                return f"{event.packet} is created a second time"
            if event.phase not in FIRST_PHASES:
                return f"{event.packet} is created as {event.phase}"
        elif kind is ResultRecorded and event.verdict.verified and (lack := _why_not_verified(state, event)):
            return f"{event.packet} is marked verified, but {lack}"
    except KeyError as error:
        return f"it names the unknown {error}"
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
