"""The folds of the specs and of the ledger itself, and which state each event goes to."""

from collections.abc import Iterable

from msgspec import Struct

from charter.events import specs as s
from charter.events.envelope import Event, PacketEvent, RequestEvent
from charter.events.ledger import BaseChecked, BlobsRedacted, LedgerCreated, LedgerUpgraded, LossAccepted
from charter.events.packets import PacketCreated
from charter.events.requests import CheckRan, CheckRun, RequestPlanned
from charter.events.specs import SpecEvent
from charter.projections.packets import PacketState, evolve_packet, new_packet
from charter.projections.requests import RequestState, evolve_request

MAX_FLAKY_TESTS = 1000
MANY_TESTS = 200
MAX_LARGE_RESULTS = 20


class SpecState(Struct, array_like=True, omit_defaults=True, gc=False):
    id: str
    path: str
    title: str
    version: str
    body_blob: str
    kind: str | None = None
    status: str | None = None
    removed: bool = False
    former_ids: dict[str, int] = {}  # each with the seq at which the document gave it up
    former_sections: dict[str, str] = {}  # each with the section's present name
    planned_packets: dict[str, str] = {}  # from `spec plan`, each with the version that it was last planned for
    judged: tuple[s.SpecAccepted | s.SpecAcknowledged | s.SpecTested, ...] = ()


def evolve_specs(specs: dict[str, SpecState], event: s.SpecEvent) -> None:
    """`specs` holds every document that the log has seen, by its latest id."""
    match event:
        case s.SpecSynced():
            _record(specs, event)
        case s.SpecRenamed():
            spec = specs[event.spec] = specs.pop(event.old_spec)
            spec.id, spec.path = event.spec, event.path
            if event.old_spec != event.spec:
                spec.former_ids[event.old_spec] = event.seq
        case s.SpecRemoved():
            specs[event.spec].removed = True
        case s.SpecPlanned():
            specs[event.spec].planned_packets[event.packet] = event.version
        case s.SpecAccepted() | s.SpecAcknowledged() | s.SpecTested():
            specs[event.spec].judged += (event,)


def _record(specs: dict[str, SpecState], event: s.SpecSynced) -> None:
    spec = specs.setdefault(event.spec, SpecState(event.spec, "", "", "", ""))
    spec.path, spec.title, spec.version, spec.body_blob = event.path, event.title, event.version, event.body_blob
    spec.kind, spec.status, spec.removed = event.kind, event.status, False
    if renamed := {each.old_section: each.section for each in event.renamed_sections}:
        spec.former_sections = {old: renamed.get(name, name) for old, name in spec.former_sections.items()} | renamed


class LedgerState(Struct, kw_only=True):
    id: str = ""
    format: int = 0
    redactions: list[BlobsRedacted] = []
    losses: list[LossAccepted] = []
    flaky_tests: list[str] = []  # the latest that gave both results on one tree
    large_results: dict[str, str] = {}  # by command, its latest blob of many tests, which the next may rest on
    hidden_tests: list[str] = []  # the blobs of those that have not landed, also if an edit replaced them

    def redacted_blobs(self) -> dict[str, int]:
        """Each with the seq of its last redaction."""
        return {name: redaction.seq for redaction in self.redactions for name in redaction.blobs}


class PacketFold:
    """Packets, specs and the ledger, in plain dictionaries. The cache substitutes ones that load on demand."""

    def __init__(self) -> None:
        self.packets: dict[str, PacketState] = {}
        self._specs: dict[str, SpecState] = {}
        self._ledger = LedgerState()

    def specs(self) -> dict[str, SpecState]:
        return self._specs

    def ledger(self) -> LedgerState:
        return self._ledger

    def apply(self, event: Event) -> None:
        if type(event) is PacketCreated:
            self.packets[event.packet] = new_packet(event)
            if event.work.hidden_blob:
                self._note_hidden(self.packets[event.packet])
        elif isinstance(event, PacketEvent):
            self.change_packet(event)
        elif isinstance(event, SpecEvent):
            evolve_specs(self.specs(), event)
        elif isinstance(event, LedgerCreated):
            self.ledger().id, self.ledger().format = event.ledger, event.format
        elif isinstance(event, LedgerUpgraded):
            self.ledger().format = event.format
        elif isinstance(event, BlobsRedacted):
            self.ledger().redactions.append(event)
        elif isinstance(event, LossAccepted):
            self.ledger().losses.append(event)
        elif isinstance(event, BaseChecked):
            self._note_run(event.check)

    def change_packet(self, event: PacketEvent) -> None:
        evolve_packet(packet := self.packets[event.packet], event)
        if packet.work.hidden_blob:
            self._note_hidden(packet)
        if type(event) is CheckRan:
            self._note_run(event.check)

    def _note_hidden(self, packet: PacketState) -> None:
        hidden, blob = self.ledger().hidden_tests, packet.work.hidden_blob or ""
        if packet.phase != "DONE" and blob not in hidden:
            hidden.append(blob)
        elif packet.phase == "DONE" and blob in hidden:
            hidden.remove(blob)

    def _note_run(self, run: CheckRun) -> None:
        if run.flaky_tests:
            ledger = self.ledger()
            ledger.flaky_tests = list(dict.fromkeys([*ledger.flaky_tests, *run.flaky_tests]))[-MAX_FLAKY_TESTS:]
        if run.test_count >= MANY_TESTS and run.tests_blob:
            ledger = self.ledger()
            others = [each for each in ledger.large_results.items() if each[0] != run.command]
            ledger.large_results = dict([*others[1 - MAX_LARGE_RESULTS :], (run.command, run.tests_blob)])


class Fold(PacketFold):
    """All state, which is that and the requests."""

    def __init__(self) -> None:
        super().__init__()
        self.requests: dict[str, RequestState] = {}

    def apply(self, event: Event) -> None:
        super().apply(event)
        self.follow_request(event)

    def follow_request(self, event: Event) -> None:
        if type(event) is RequestPlanned:
            self.requests[event.request] = RequestState(event)
        elif isinstance(event, RequestEvent):
            evolve_request(self.requests[event.request], event)


def fold(events: Iterable[Event]) -> Fold:
    state = Fold()
    for event in events:
        state.apply(event)
    return state
