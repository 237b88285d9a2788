"""The one reader of older formats. Stored lines are never rewritten, so they are relabelled whenever they are read.

A line does not state its format. Each rule here therefore matches only what today's Charter never writes.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from charter.events.envelope import NEWEST_FORMAT, Event
from charter.events.packets import PhaseChanged
from charter.events.requests import CheckRan

RELABELLED_TYPES = (CheckRan, PhaseChanged)

_WITHDRAWN = "cancelled: its spec needs no work any more"
_MARKS = (b',"question":"', _WITHDRAWN.encode())


def as_today(lines: bytes) -> bytes:
    """Stored lines, one or a whole segment, as the JSON that today's Charter would write. SQL must read these too.

    If no line changes, the result equals `lines`, and finding that out is about as quick as reading them.
    A changed line keeps its `hash`, which no longer fits it: check the chain on the stored lines.
    """
    for mark in _MARKS:
        if mark in lines:
            return b"\n".join(map(_relabelled, lines.split(b"\n")))
    return lines


def _relabelled(line: bytes) -> bytes:
    if not any(mark in line for mark in _MARKS):
        return line
    stored = msgspec.json.decode(line)
    event = _relabel(dict(stored))
    return line if event == stored else msgspec.json.encode(event)


def _relabel(event: dict[str, Any]) -> dict[str, Any]:
    match event:
        case {"type": "check.ran", "purpose": "originals", "question": str()}:
            event["purpose"] = event.pop("question")
        case {"type": "packet.phase_changed", "phase": "CANCELLED", "reason": reason} if reason == _WITHDRAWN:
            event["withdrawn"] = True
    return event


def format_needed(events: Iterable[Event]) -> int:
    return NEWEST_FORMAT
