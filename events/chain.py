"""The line format and its hash chain. No I/O."""

from collections.abc import Callable, Sequence
from hashlib import sha256

import msgspec

from charter.events.catalog import EVENT_TYPES, AnyEvent
from charter.events.envelope import NEWEST_FORMAT, Event, type_of
from charter.events.errors import BadInput, UpgradeNeeded
from charter.events.formats import RELABELLED_TYPES, as_today
from charter.events.ledger import LedgerCreated, LedgerUpgraded

GENESIS = b"0" * 64
SUFFIX_BYTES = len(b',"hash":""}\n') + 64

_encode = msgspec.json.Encoder().encode
_decode: Callable[[bytes], Event] = msgspec.json.Decoder(AnyEvent).decode


class BadLine(Exception):
    """A line is not the next link of the chain."""


def link(previous: bytes, line: bytes) -> bytes:
    """The hash of a stored line, LF included, if it follows the line whose hash is `previous`."""
    digest = sha256(previous + line[:-SUFFIX_BYTES]).hexdigest().encode()
    if line[-SUFFIX_BYTES:] != b',"hash":"%b"}\n' % digest:
        raise BadLine("its hash does not match" if line.endswith(b"\n") else "the line is cut short")
    return digest


def hash_of(line: bytes) -> bytes:
    """The hash that a stored line states."""
    return line[-67:-3]


def without_hashes(lines: Sequence[bytes]) -> bytes:
    """All that the events of these lines say."""
    return b"".join([line[:-SUFFIX_BYTES] for line in lines])


def decode(line: bytes) -> Event:
    try:
        event = _as_read(line)
    except msgspec.ValidationError as error:
        stated = _stated_type(line)
        if stated is not None and stated not in EVENT_TYPES:
            raise UpgradeNeeded(f"it has an event of the unknown type {stated!r}") from None
        raise BadLine(f"it is not a valid event ({error})") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadLine(f"it is not JSON ({error})") from None
    if (type(event) is LedgerCreated or type(event) is LedgerUpgraded) and event.format > NEWEST_FORMAT:
        raise UpgradeNeeded(f"its format is {event.format}, and this version reads up to {NEWEST_FORMAT}")
    return event


def _as_read(line: bytes) -> Event:
    event = _decode(line)
    if type(event) in RELABELLED_TYPES and (today := as_today(line)) is not line:
        return _decode(today)
    return event


def _stated_type(line: bytes) -> str | None:
    try:
        return msgspec.json.decode(line, type=_Typed).type
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


class _Typed(msgspec.Struct):
    type: str


def seal(
    events: Sequence[Event], seq: int, previous: bytes, ts: str, clock_at: str | None = None
) -> tuple[list[Event], list[bytes]]:
    """Make one command of `events`, to follow the line `seq` whose hash is `previous`.

    Returns the events as a reader will decode them, and their lines. Constructors do not validate, so this
    round trip is what keeps a bad value out of the log.
    """
    end = seq + len(events)
    stored: list[Event] = []
    lines = []
    for event in events:
        seq += 1
        event.seq, event.ts, event.txn_end, event.clock_at = seq, ts, end, clock_at
        try:
            body = _encode(event)
            stored.append(_as_read(body))
        except (msgspec.MsgspecError, UnicodeError, TypeError, OverflowError) as error:
            raise BadInput(f"This cannot be recorded as {type_of(event)}: {error}.") from None
        body = body[:-1]
        previous = sha256(previous + body).hexdigest().encode()
        lines.append(b'%b,"hash":"%b"}\n' % (body, previous))
    return stored, lines
