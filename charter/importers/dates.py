"""Creation times. One with no zone is taken as UTC, so that a file means the same on every machine."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Literal

from charter.events.envelope import timestamp
from charter.events.errors import BadInput
from charter.importers.fields import text
from charter.importers.tasks import Reading

DateOrder = Literal["dmy", "mdy"]

MAX_DATE_CHARS = 100
_NUMERIC = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2[0-9]{2,4}\b")
_SERIAL = re.compile(r"[0-9]{5}([.,][0-9]+)?")
_SERIAL_ZERO = datetime(1899, 12, 30)
_UNIX = re.compile(r"[0-9]{10}|[0-9]{13}")


def time_of(value: object, reading: Reading, place: str, order: DateOrder | None = None) -> str | None:
    """A timestamp as the log writes them. Without `order`, 03/04/2026 is not read."""
    if not (written := text(value)):
        return None
    try:
        moment = _parse(written[:MAX_DATE_CHARS], order)
        if moment.year < 1970:  # Go writes year 1 for a time that was never set
            return None
        return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
    except (ValueError, ArithmeticError):
        reading.warn(place, f"the date {written[:60]!r} cannot be read, and is left out")
        return None


def _parse(written: str, order: DateOrder | None) -> datetime:
    if _SERIAL.fullmatch(written):
        return _SERIAL_ZERO + timedelta(seconds=round(float(written.replace(",", ".")) * 86400))
    if _UNIX.fullmatch(written):
        return datetime.fromtimestamp(int(written) / (1000 if len(written) == 13 else 1), UTC)
    try:
        return datetime.fromisoformat(written)
    except ValueError:
        return _parse_spelled(written, order)


def _parse_spelled(written: str, order: DateOrder | None) -> datetime:
    from dateutil.parser import parse

    numeric = _NUMERIC.match(written)
    if numeric and not (order := order or _proved(numeric)) and int(numeric[1]) != int(numeric[3]):
        raise ValueError("day and month could be either way round")
    # dateutil reads JavaScript's GMT+0100 as POSIX does, with the sign reversed.
    written = re.sub(r"(?:GMT|UTC)(?=[-+])|\(.*\)", "", written)
    first, second = (
        parse(written, default=default, dayfirst=bool(numeric) and order == "dmy", tzinfos=_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if first != second:
        raise ValueError("the day, month or year is missing")
    return first


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return seconds or 0


def _proved(date: re.Match[str]) -> DateOrder | None:
    if int(date[1]) > 12:
        return "dmy"
    if int(date[3]) > 12:
        return "mdy"
    return "dmy" if date[2] == "." else None


def order_of(column: Iterable[tuple[str, str]]) -> DateOrder | None:
    """Whether a column of (place, date) has the day or the month first. One date such as 14/03/2026 settles it."""
    dates = [(place, date) for place, written in column if (date := _NUMERIC.match(written))]
    if len(orders := {_proved(date) for _, date in dates} - {None}) == 1:
        return orders.pop()
    for place, date in dates:
        if not _proved(date) and int(date[1]) != int(date[3]):
            raise BadInput(
                f"{place}: the date {date[0]!r} could have the day or the month first.",
                "Say which, with --date-order dmy or --date-order mdy.",
            )
    return None
