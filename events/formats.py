"""The one reader of older formats. Stored lines are never rewritten, so they are relabelled whenever they are read.

A line does not state its format. Each rule here therefore matches only what today's Charter never writes.
"""

import re
from typing import Any

import msgspec

from charter.events.packets import PhaseChanged
from charter.events.requests import CheckRan

RELABELLED_TYPES = (CheckRan, PhaseChanged)

_WITHDRAWN = "cancelled: its spec needs no work any more"
_MARKS = (b',"question":"', b'"phase":"BLOCKED"', b',"asked_for_proof":true', _WITHDRAWN.encode())
# Format 2 had two causes for six kinds of hold. Its reason starts with the sentence of the hold that gave the cause.
_TRUE_CAUSES = (
    ("protected", r"it needs a proof or a person", "proof"),
    ("protected", r"the change to .+ needs \d+ signed approvals? from ", "approvals"),
    ("landing", r"`.+` would read your checkout instead of the recorded files", "environment"),
    ("landing", r"its edits inside the submodule .+ cannot be recorded", "unrecordable"),
)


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
        case {"type": "packet.phase_changed", "asked_for_proof": True}:
            del event["asked_for_proof"]
            event["asked"] = ["proof"]
        case {"type": "packet.phase_changed", "phase": "CANCELLED", "reason": reason} if reason == _WITHDRAWN:
            event["withdrawn"] = True
        case {"type": "packet.phase_changed", "cause": cause, "reason": str(reason)}:
            true = (new for old, start, new in _TRUE_CAUSES if old == cause and re.match(start, reason, re.DOTALL))
            event["cause"] = next(true, cause)
    return event
