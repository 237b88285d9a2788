"""Moments as people write them: a seq, an ISO date or time, or an age such as 2h."""

import re
from datetime import UTC, datetime, timedelta

from charter.events.envelope import timestamp
from charter.events.errors import BadInput
from charter.events.segments import Position, Segments

Moment = int | str | datetime

_UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_UNITS |= {"d": 86400, "day": 86400, "w": 604800, "week": 604800}
_HINT = "Give a seq (42), an age (90m, 2h, 3d) or an ISO date or time (2026-03-01, 2026-03-01T14:30Z)."


def parse_time(moment: str | datetime) -> str:
    """A timestamp as the log writes them. A time with no zone is local, and a bare date is its first instant."""
    try:
        if isinstance(moment, datetime):
            return timestamp(moment)
        if seconds := _age_seconds(moment):
            return timestamp(datetime.now(UTC) - timedelta(seconds=seconds))
        return timestamp(datetime.fromisoformat(moment.strip().upper().removesuffix(" UTC") + _utc(moment)))
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"{moment!r} is not a moment.", _HINT) from None


def _utc(text: str) -> str:
    return "Z" if text.strip().upper().endswith(" UTC") else ""


def _age_seconds(text: str) -> float | None:
    text = text.lower().strip().removesuffix("ago").replace(" ", "")
    parts = re.findall(r"(\d+(?:\.\d+)?)([a-z]+)", text)
    units = [_UNITS.get(unit) or _UNITS.get(unit.removesuffix("s")) if unit != "ms" else None for _, unit in parts]
    if not parts or "".join(map("".join, parts)) != text or None in units:
        return None
    return sum(float(number) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True)) or 1e-6


def assumed_zone(moment: Moment) -> str | None:
    """The local zone's name, if reading this moment had to assume it."""
    if isinstance(moment, int):
        return None
    if isinstance(moment, str) and (is_seq(moment) or _age_seconds(moment) or _utc(moment)):
        return None
    parse_time(moment)
    time = moment if isinstance(moment, datetime) else datetime.fromisoformat(moment.strip().upper())
    return None if time.tzinfo else time.astimezone().strftime("%Z (UTC%z)")


def is_seq(text: str) -> bool:
    return text.strip().isdecimal() and len(text) < 20


def position_at(segments: Segments, moment: Moment, end: Position) -> Position:
    """The last whole command at or before a moment. A seq inside a command gives the state before that command."""
    if isinstance(moment, int) or (isinstance(moment, str) and is_seq(moment)):
        seq = int(moment)
        if not 0 <= seq <= end.seq:
            raise BadInput(f"There is no seq {seq}: the ledger ends at seq {end.seq}.", _HINT)
        return segments.last_where(lambda event: event.txn_end <= seq, end)
    time = parse_time(moment)
    return segments.last_where(lambda event: event.ts <= time, end)
