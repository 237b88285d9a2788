"""What every event has, and the one spelling of time."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Struct

NEWEST_FORMAT = 3  # the only one that is written. `formats.py` reads the older ones.


class FreeText:
    """Marks what a person, an agent or a program wrote, and so may hold a secret."""


# It is masked before it is stored. A plain `str` is an id, a hash or a path, which would lose its meaning if masked.
Text = Annotated[str, FreeText]


class Record(Struct, kw_only=True, frozen=True, gc=False):
    """A value nested in an event. All of its fields are always written."""


class Person(Record, kw_only=True, frozen=True):
    """Who typed a command, as their own machine declares it."""

    email: str | None = None
    user: str | None = None
    host: str | None = None


class Event(Struct, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    """The envelope, which the log fills in. An event's own field is left out of the line when at its default."""

    seq: int = 0
    ts: str = ""
    actor: str = ""
    txn_end: int = 0
    person: Person | None = None
    clock_at: str | None = None  # the writer's clock, if that was behind `ts`

    @property
    def happened_at(self) -> str:
        """The time for ages and durations. After a clock has run ahead, `ts` stands still and this does not."""
        return self.clock_at or self.ts

    @property
    def declared_by(self) -> str:
        """The person's address, by their own word, or else the actor."""
        return (self.person and self.person.email) or self.actor


class PacketEvent(Event, kw_only=True):
    """An event about one packet. A packet and its requests are a fold of these alone."""

    packet: str


class RequestEvent(PacketEvent, kw_only=True):
    """An event about one attempt at a packet."""

    request: str


def timestamp(moment: datetime | None = None) -> str:
    """UTC with six fractional digits, so that text order is time order."""
    moment = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return moment.isoformat(timespec="microseconds").replace("+00:00", "Z")


def type_of(event: Event) -> str:
    return str(event.__struct_config__.tag)


def seconds_between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
