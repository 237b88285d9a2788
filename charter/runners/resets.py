"""When a limit lifts, from the words in which clients and model APIs state it."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

MAX_WAIT = timedelta(days=35)  # a monthly limit; anything later was misread
JUST_PASSED = timedelta(minutes=10)  # "resets 5pm", read at 5:01, does not mean tomorrow

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}

_LEAD = r"\b(?:resets?|try\sagain|retry)\s+"
_AMOUNT = r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_FLAGS = re.IGNORECASE | re.ASCII
_EPOCH = re.compile(r"(?:limit reached\||resets_?at\W{1,4})(\d{10})\b", _FLAGS)
_SPAN = re.compile(rf"{_LEAD}(?:in|after) ((?:{_AMOUNT},? ?(?:and )?)+)", _FLAGS)
_ISO = re.compile(rf"{_LEAD}(?:at |on |after )?(\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)", _FLAGS)
_CLOCK = re.compile(
    rf"""{_LEAD}(?:(?:at|on)\s)?
    (?:(?P<tomorrow>tomorrow)\s | (?P<weekday>{"|".join(_WEEKDAYS)})[a-z]*,?\s)?
    (?:(?P<month>{"|".join(_MONTHS)})[a-z]*\s(?P<day>\d\d?)(?:st|nd|rd|th)?,?\s(?:(?P<year>\d{{4}}),?\s)?)?
    (?:at\s)?(?P<hour>\d\d?)(?=:\d\d|\s?[ap]m)(?::(?P<minute>\d\d))?\s?(?:(?P<half>[ap])m)?
    (?:\s?\((?P<zone>[\w/+-]+)\) | \s?(?P<utc>UTC|GMT)\b)?""",
    _FLAGS | re.VERBOSE,
)


def reset_time(message: str, now: datetime | None = None) -> datetime | None:
    """The moment in UTC, if `message` states one that is still to come. A time with no zone is this machine's."""
    now = now or datetime.now(UTC)
    try:
        moment = _stated(" ".join(message.split()), now)
        return moment.astimezone(UTC) if moment and now < moment <= now + MAX_WAIT else None
    except (ValueError, OverflowError, KeyError, OSError):  # no such time, or no such zone
        return None


def _stated(message: str, now: datetime) -> datetime | None:
    if match := _EPOCH.search(message):
        return datetime.fromtimestamp(int(match[1]), UTC)
    if match := _SPAN.search(message):
        amounts = re.findall(_AMOUNT, match[1].lower())
        return now + timedelta(seconds=sum(float(n) * _SECONDS.get(unit, _SECONDS[unit[0]]) for n, unit in amounts))
    if match := _ISO.search(message):
        return datetime.fromisoformat(match[1].rstrip(".").upper()).astimezone(UTC)
    if match := _CLOCK.search(message):
        return _next_on_the_clock(match, now)
    return None


def _next_on_the_clock(stated: re.Match[str], now: datetime) -> datetime | None:
    zone = ZoneInfo(stated["zone"]) if stated["zone"] else UTC if stated["utc"] else None
    hour = int(stated["hour"])
    if stated["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if stated["half"].lower() == "p" else 0)
    # With no zone this stays naive, so that each day gets the local offset of that day.
    today = now.astimezone(zone).replace(hour=hour, minute=int(stated["minute"] or 0), second=0, microsecond=0)
    today = today.replace(tzinfo=zone)
    for days in range(1 if stated["tomorrow"] else -1, MAX_WAIT.days + 1):
        day = today + timedelta(days=days)
        names = {"weekday": _WEEKDAYS[day.weekday()], "month": _MONTHS[day.month - 1], "day": day.day, "year": day.year}
        fits = all(not stated[key] or stated[key].lower().lstrip("0") == str(name) for key, name in names.items())
        if fits and (moment := day.astimezone(UTC)) > now - JUST_PASSED:
            return moment
    return None
