"""Reading the log itself: the events that match a filter, each with its stored line."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice

from msgspec import Struct

from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import Event, type_of
from charter.events.errors import BadInput
from charter.events.segments import START, Position, Segments
from charter.ledger.core import Ledger
from charter.ledger.inputs import suggestion
from charter.ledger.moments import Moment, is_seq, position_at
from charter.packets.views import Page
from charter.projections.state import State
from charter.rules.ids import packet_of, resolve

POLL_SECONDS = 0.2


class Entry(Struct, gc=False):
    """An event, and the bytes that its hash covers."""

    event: Event
    line: bytes


class EventFilter(Struct, kw_only=True, frozen=True):
    """Which events. `packet` may also be a request's id, and `since` gives what followed that moment."""

    packet: str | None = None
    types: Sequence[str] | str = ()
    actor: str | None = None
    since: Moment | None = None
    at: Moment | None = None


EVERY_EVENT = EventFilter()


def read_events(ledger: Ledger, wanted: EventFilter = EVERY_EVENT) -> Iterator[Entry]:
    """The matching events, oldest first, read as they are asked for."""
    return _Scan(ledger, wanted).entries()


def list_events(
    ledger: Ledger, wanted: EventFilter = EVERY_EVENT, *, limit: int = 0, last: bool = False
) -> Page[Entry]:
    """The first `limit` matching events, or the last, and how many match."""
    return _Scan(ledger, wanted).page(limit, last=last)


def follow_events(ledger: Ledger, wanted: EventFilter = EVERY_EVENT, *, backlog: int | None = 0) -> Iterator[Entry]:
    """The last `backlog` matching events (None: all), and then each new one, for ever."""
    scan = _Scan(ledger, wanted)
    if backlog != 0:
        yield from scan.entries() if backlog is None else scan.page(backlog, last=True)
    seen = scan.end
    while True:
        time.sleep(POLL_SECONDS)
        end = ledger.position()
        yield from filter(scan.matches, between(ledger.log.segments, seen, end))
        seen = end


def between(segments: Segments, start: Position, end: Position) -> Iterator[Entry]:
    """Every event after `start` and up to `end`, with the chain checked."""
    for command in segments.between(start, end):
        yield from map(Entry, command.events, command.lines)


def entries_at(segments: Segments, places: Sequence[int]) -> list[Entry]:
    return list(map(Entry, segments.events_at(places), segments.lines_at(places)))


def types_named(words: Sequence[str] | str) -> set[str]:
    """The event types that each word means: a type, its noun alone, or a pattern. Commas also separate."""
    found: set[str] = set()
    for word in ",".join([words] if isinstance(words, str) else words).lower().replace(",", " ").split():
        matching = {kind for kind in EVENT_TYPES if fnmatchcase(kind, word) or kind.partition(".")[0] == word}
        if not matching:
            raise BadInput(f"There is no event type {word!r}.", suggestion(word, EVENT_TYPES))
        found |= matching
    return found


class _Scan:
    """A filter, resolved against the ledger as it stands."""

    def __init__(self, ledger: Ledger, wanted: EventFilter) -> None:
        self._segments = ledger.log.segments
        self._wanted = wanted
        self._types = types_named(wanted.types)
        self._id, self._after = "", 0
        self._places: list[int] = []
        self.start = self.end = START
        ledger.read(self._resolve)

    def _resolve(self, state: State) -> None:
        wanted, now = self._wanted, state.position
        self.end = now if wanted.at is None else position_at(self._segments, wanted.at, now)
        self.start = START if wanted.since is None else position_at(self._segments, wanted.since, now)
        # State moves a command at a time, but in the log itself a seq means that very event.
        self._after = int(wanted.since) if isinstance(wanted.since, int | str) and is_seq(str(wanted.since)) else 0
        if wanted.packet is not None:
            self._id = resolve(state, wanted.packet)
            places = state.places(packet_of(state, self._id))
            places += state.other_places("spec.planned")  # it names a packet, but is its document's event
            self._places = [place for place in sorted(places) if self.start.place <= place < self.end.place]

    def matches(self, entry: Entry) -> bool:
        event, actor = entry.event, self._wanted.actor
        return (
            event.seq > self._after
            and (not self._types or type_of(event) in self._types)
            and (not actor or actor == event.actor or (event.person is not None and actor == event.person.email))
            and (not self._id or self._id in (getattr(event, "packet", None), getattr(event, "request", None)))
        )

    def entries(self) -> Iterator[Entry]:
        if self._id:
            return filter(self.matches, entries_at(self._segments, self._places))
        return filter(self.matches, between(self._segments, self.start, self.end))

    def page(self, limit: int, *, last: bool) -> Page[Entry]:
        if limit and not (self._id or self._types or self._wanted.actor):
            return self._unfiltered_page(limit, last=last)
        kept: deque[Entry] = deque(maxlen=limit or None)
        total = 0
        for total, entry in enumerate(self.entries(), 1):
            if last or not limit or total <= limit:
                kept.append(entry)
        return Page(list(kept), total)

    def _unfiltered_page(self, limit: int, *, last: bool) -> Page[Entry]:
        """Seqs have no gaps, so this reads only what it shows."""
        start, end = self.start, self.end
        total = max(0, end.seq - max(start.seq, self._after))
        if not last or total <= limit:
            return Page(list(islice(self.entries(), limit)), total)
        near_end = position_at(self._segments, end.seq - limit, end)
        return Page(list(deque(between(self._segments, near_end, end), maxlen=limit)), total)
