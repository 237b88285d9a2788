"""`replay`: state rebuilt from the log alone, one packet's story, and what changed between two moments."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from charter.analysis.cache import drop_cache
from charter.audit.entries import between
from charter.audit.sentences import describe
from charter.events.blobs import drop_text_caches
from charter.events.envelope import Event, PacketEvent, Person, type_of
from charter.events.errors import BadInput
from charter.events.ledger import LedgerCreated
from charter.events.packets import PacketCreated, Phase, Proof
from charter.events.requests import RequestExited, ReviewRecorded, SecondAttempted
from charter.events.segments import START, Position
from charter.ledger.core import Ledger
from charter.ledger.moments import Moment
from charter.packets.views import Packet, Request, packet_view, request_view, title_of
from charter.projections.projector import Progress
from charter.projections.state import State
from charter.rules.ids import packet_of, resolve


class Replayed(Struct, kw_only=True):
    """The ledger at `seq`. `phases` counts its packets."""

    ledger: str
    seq: int
    hash: str
    first_ts: str
    last_ts: str
    packets: int
    phases: dict[Phase, int]
    requests: int
    specs: int


class StoryStep(Struct, kw_only=True):
    """One event, in words."""

    seq: int
    ts: str
    type: str
    actor: str
    person: Person | None
    request: str | None
    text: str


class Spending(Struct):
    """The sums over `runs` of agents and reviewers. `unknown_cost` counts those that `cost_usd` lacks."""

    runs: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    unknown_cost: int = 0

    def add(self, event: Event) -> None:
        if isinstance(event, RequestExited | ReviewRecorded | SecondAttempted):
            usage = event.usage
            self.runs += 1
            self.input_tokens += usage.input_tokens or 0
            self.output_tokens += usage.output_tokens or 0
            self.cost_usd += usage.cost_usd or 0
            self.unknown_cost += usage.cost_usd is None


class Story(Struct, kw_only=True):
    """`asked` is the step that created the packet."""

    packet: Packet
    asked: StoryStep
    requests: list[Request]
    steps: list[StoryStep]
    spending: Spending


class PacketChange(Struct, kw_only=True, gc=False):
    """`before` is null for a packet that is new."""

    id: str
    title: str
    before: Phase | None
    after: Phase
    verified: bool
    recheck_holds: bool | None
    events: int
    proof: Proof | None = None


class Changes(Struct, kw_only=True):
    """What followed `from_seq`, up to `to_seq`. `types` counts the events, and `others` are those of no packet."""

    from_seq: int
    to_seq: int
    types: dict[str, int]
    packets: list[PacketChange]
    others: list[StoryStep]
    spending: Spending


def replay(ledger: Ledger, *, at: Moment | None = None, progress: Progress | None = None) -> Replayed:
    """Throw the caches away and fold the whole log again, checking its chain. Then sum up the state, or that `at`."""

    def summary(state: State) -> Replayed:
        first = state.events_of_type(LedgerCreated)
        phases = state.phase_counts()
        return Replayed(
            ledger=state.ledger().id,
            seq=state.position.seq,
            hash=state.position.hash.decode(),
            first_ts=first[0].ts if first else "",
            last_ts=state.position.ts,
            packets=sum(phases.values()),
            phases=phases,
            requests=state.count_requests(),
            specs=sum(not spec.removed for spec in state.specs().values()),
        )

    drop_cache(ledger)
    ledger.rebuild(progress)
    if folder := ledger.projector.folder:
        drop_text_caches(folder)
    return ledger.read(summary, at)


def story(ledger: Ledger, any_id: str, *, since: Moment | None = None, at: Moment | None = None) -> Story:
    """All that happened to a packet, or to a request's packet. `since` leaves out the steps up to that moment."""
    start, end = _span(ledger, since, at)

    def tell(state: State) -> Story:
        packet = state.packet(packet_of(state, resolve(state, any_id)))
        events = list(state.events_of(packet.id))
        told = [event for event in events if event.seq > start.seq]
        return Story(
            packet=packet_view(ledger, state, packet),
            asked=_step(events[0]),
            requests=[request_view(ledger, state.request(each)) for each in packet.requests],
            steps=list(map(_step, told)),
            spending=spending_of(told),
        )

    return ledger.read(tell, end.seq)


def changes(ledger: Ledger, *, since: Moment | None = None, at: Moment | None = None) -> Changes:
    """What changed after one moment and up to another: by default from the start, and until now."""
    start, end = _span(ledger, since, at)
    types, touched, spending = Counter[str](), Counter[str](), Spending()
    new, others = set[str](), list[StoryStep]()
    for entry in between(ledger.log.segments, start, end):
        event = entry.event
        types[type_of(event)] += 1
        spending.add(event)
        if not isinstance(event, PacketEvent):
            others.append(_step(event))
            continue
        touched[event.packet] += 1
        if isinstance(event, PacketCreated):
            new.add(event.packet)
    before = ledger.read(lambda state: {p: state.packet(p).phase for p in touched if p not in new}, start.seq)

    def compare(state: State) -> list[PacketChange]:
        return [
            PacketChange(
                id=packet.id,
                title=title_of(packet.work),
                before=before.get(packet.id),
                after=packet.phase,
                verified=packet.verified,
                recheck_holds=packet.recheck_holds,
                events=touched[packet.id],
                proof=packet.verdict.proof if packet.verdict and packet.phase == "DONE" else None,
            )
            for packet in map(state.packet, touched)
        ]

    packets = ledger.read(compare, end.seq)
    return Changes(
        from_seq=start.seq, to_seq=end.seq, types=dict(types), packets=packets, others=others, spending=spending
    )


def _span(ledger: Ledger, since: Moment | None, at: Moment | None) -> tuple[Position, Position]:
    start, end = START if since is None else ledger.position(since), ledger.position(at)
    if start.seq > end.seq:
        raise BadInput(f"The span starts at seq {start.seq}, after its end at seq {end.seq}.", "Swap the two moments.")
    return start, end


def _step(event: Event) -> StoryStep:
    return StoryStep(
        seq=event.seq,
        ts=event.ts,
        type=type_of(event),
        actor=event.actor,
        person=event.person,
        request=getattr(event, "request", None),
        text=describe(event),
    )


def spending_of(events: Iterable[Event]) -> Spending:
    spending = Spending()
    for event in events:
        spending.add(event)
    return spending
