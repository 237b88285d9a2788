"""Telling a failure of the model's service, or of the client's set-up, from a failure of the work.

A client's own error report is trusted, and `classify` reads it loosely. Free text may be the agent's, which can well
be about rate limits, so there only a client's exact notice counts, at the start of a line at the end of the output.
"""

import re
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from charter.runners.base import Fault, FaultKind

MAX_MESSAGE_CHARS = 500
CLOSING_LINES = 4  # clients print a token count or a hint after their error


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_STATUS = re.compile(r"(?:^|status:? |error:? |code\W{1,3}|rejected \()([45]\d\d)\b", re.IGNORECASE)
_BY_STATUS: dict[int, FaultKind] = {401: "auth", 402: "auth", 403: "auth", 404: "missing", 408: "network", 429: "limit"}
# The account's owner can lift these while a run waits, whatever HTTP status they came with.
_ACCOUNT_HELD = _any_of(
    r"out of (usage )?credits|spend (cap|limit)|credit limit|to use codex with your chatgpt plan|usage.not.included",
    r"organization has been disabled|disabled organization|(account|organization).(is.)?on.hold|org is out of usage",
    r"(requires|needs) usage credits|extra usage is required|usage limit is set to|usage-exceeded",
)
_NO_CREDIT = _any_of(
    r"credit balance|insufficient.(quota|credits|funds|balance)|plan and billing|billing_error",
    r"does not have credits|not-enough-credits|no payment method",
)
_BY_WORDS: dict[FaultKind, re.Pattern[str]] = {
    "limit": _any_of(
        r"(hit|reached) your [\w -]{0,30}limit|out of (extra )?usage|(hour|daily|weekly|session) limit",
        r"temporarily limiting requests",
        r"(rate|usage).?limit|too many requests|quota|resource.exhausted|exhausted your capacity",
    ),
    "auth": _any_of(
        r"api.?key|not logged in|/login|unauthori[sz]ed|authenticat|auth method|ProviderAuthError",
        r"(access|refresh|oauth) token|missing environment variable",
        r"login expired|sign in again|sign-in was not accepted|(aws|cloud|default) credentials|could not load cred",
        r"account credential|consumer terms|organization doesn't allow|GOOGLE_CLOUD_PROJECT|IneligibleTier",
    ),
    "missing": _any_of(
        r"model.?not.?found|issue with the selected model|agent \S+ not found",
        r"is not available with the [\w ]{0,20}plan|(have|requires an) access (to the model|grant)",
        r"model is not supported when using codex|requires a newer version of codex|codex-linux-sandbox was required",
    ),
    "overload": _any_of(
        r"overloaded|at capacity|capacity is unavailable|high (demand|load)",
        r"server.error|service.unavailable|bad gateway|provider returned error",
    ),
    "network": _any_of(
        r"connection.?(error|refused|reset|closed|failed|lost)|(unable to|cannot) connect|network|fetch failed",
        r"mid-response|before a response was produced|response (stopped arriving|never arrived|stream was malformed)",
        r"no response from api|error while reading the server response|socket (hang up|connection was closed)",
        r"\bE(CONN[A-Z]+|NOTFOUND|TIMEDOUT|AI_AGAIN)\b|request timed out|stream disconnected|error sending request",
    ),
}

_PREFIX = r"(?:error: )?"
_END = r"(?=$|[.!,:|]| ?[·∙•(-])"
_LIMIT_NOTICE = _any_of(
    rf"{_PREFIX}you['’]ve (hit|reached) your [\w -]{{0,30}}limit{_END}",
    rf"{_PREFIX}you['’]re out of (extra )?usage( credits)?{_END}",
    rf"{_PREFIX}(claude (ai )?usage|usage|\d+-hour|weekly|session) limit reached{_END}",
)
_ERROR_NOTICE = _any_of(
    _LIMIT_NOTICE.pattern,
    r"\[?API Error: |Error when talking to Gemini API|(openai|anthropic|litellm)\.[\w.]+Error: ",
    rf"{_PREFIX}(invalid api key|credit balance is too low|quota exceeded|rate limit (exceeded|reached)){_END}",
    rf"{_PREFIX}(429 too many requests|selected model is at capacity){_END}",
    rf"{_PREFIX}we['’]re currently experiencing high demand{_END}",
    rf"{_PREFIX}(your workspace is out of credits|you hit your spend cap|to use codex with your chatgpt plan)\b",
    rf"{_PREFIX}(this organization has been disabled|your account is on hold|your org(anization)? is out of usage)\b",
    rf"{_PREFIX}(your ANTHROPIC_API_KEY belongs to a disabled|your access token could not be refreshed)\b",
    r"(not logged in|login expired) ·",
    r"error: (unexpected status \d|exceeded retry limit|stream disconnected before completion)",
    r"error: missing environment variable: `\w+_KEY`",
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def one_line(text: str, limit: int = MAX_MESSAGE_CHARS) -> str:
    line = " ".join(text[: limit * 4].split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def closing_lines(text: str) -> list[str]:
    """The last few lines that say something, last first."""
    lines = (line.rstrip() for line in reversed(_COLOUR.sub("", text[-16384:]).splitlines()))
    return [line for line in lines if line][:CLOSING_LINES]


def classify(error: str, status: int | None = None, otherwise: FaultKind | None = None) -> Fault | None:
    """The fault that a client's own error report shows, if any.

    `status` is the HTTP status, where it is known. `otherwise` is what the client's own code for the error means.
    """
    error = error[:4096]
    if not status and (stated := _STATUS.search(error)):
        status = int(stated[1])
    resets_at = reset_time(error)
    kind: FaultKind | None
    if _ACCOUNT_HELD.search(error):
        kind = "limit"
    elif _NO_CREDIT.search(error) and resets_at is None:
        kind = "auth"  # waiting adds no credit
    elif status and status >= 500:
        kind = "overload"
    else:
        kind = _BY_STATUS.get(status or 0) or next((k for k, words in _BY_WORDS.items() if words.search(error)), None)
    kind = kind or otherwise
    if kind is None:
        return None
    return Fault(kind=kind, message=one_line(error), resets_at=None if kind in ("auth", "missing") else resets_at)


def fault_in_text(output: str, *, failed: bool) -> Fault | None:
    """The fault that free text ends with. Clients exit 0 on a usage limit, so that one counts without `failed`."""
    lines = list(takewhile(lambda line: line != "```", closing_lines(output)))
    if failed:
        return next(filter(None, (classify(line) for line in lines if _ERROR_NOTICE.match(line))), None)
    quoted = len(lines) > 1 and lines[1].endswith(":")
    return classify(lines[0], 429) if lines and not quoted and _LIMIT_NOTICE.match(lines[0]) else None


# When a limit lifts, in the words of clients and model APIs.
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
