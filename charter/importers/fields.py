"""Tasks in the one shape that every reader returns, and their values as other tools and people write them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal
from unicodedata import normalize

from msgspec import Struct, field

from charter.events.envelope import timestamp
from charter.events.errors import BadInput
from charter.events.packets import Cause, RecordedVerdict, Source
from charter.events.work import Priority, Work
from charter.ledger.inputs import bare
from charter.rules.validation import MAX_NAME_CHARS

Standing = Literal["open", "done", "deferred", "blocked", "failed", "cancelled"]
Record = dict[str, Any]

MADE_UP_PREFIX = "item-"
MAX_TITLE_CHARS = 120

_STANDING_WORDS: dict[Standing, str] = {
    "open": "open opened new todo pending queued ready backlog planned notstarted unstarted reopened incomplete "
    "selectedfordevelopment next triage accepted claimed hooked active started doing wip inprogress ongoing running "
    "executing verifying fixing review inreview codereview testing qa no false ☐ ❌",
    "done": "done closed complete completed finished resolved fixed shipped released merged implemented passed "
    "yes true x ✓ ✔ ✅ ☑",
    "deferred": "deferred postponed later someday icebox onhold hold paused parked draft",
    "blocked": "blocked waiting stuck",
    "failed": "failed",
    "cancelled": "cancelled canceled wontdo wontfix notplanned rejected declined dropped abandoned obsolete duplicate "
    "superseded skipped invalid archived",
}
_PRIORITY_WORDS: dict[Priority, str] = {
    "P0": "critical urgent blocker highest veryhigh high must musthave",
    "P1": "medium med normal major moderate should shouldhave none nopriority",
    "P2": "low lowest verylow minor trivial could couldhave nicetohave backlog",
}
_STANDINGS = {word: standing for standing, words in _STANDING_WORDS.items() for word in words.split()}
_PRIORITIES = {word: priority for priority, words in _PRIORITY_WORDS.items() for word in words.split()}
_BULLET = re.compile(r"(?:[-*+•]|\d+[.)])\s+(?:\[.\]\s*(?:#\d+\s+)?)?|\[.\]\s+")
_HEADING = re.compile(r"(#{1,6}) +(.*)|\*\*(.*)\*\*:?\s*$")
_CRITERIA = re.compile(r"\W*(acceptance|success) criteria( \(optional\))?\W*", re.I)
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\S")
_bare = lru_cache(1024)(bare)


DateOrder = Literal["dmy", "mdy"]
MAX_DATE_CHARS = 100
_NUMERIC = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2[0-9]{2,4}\b")
_SERIAL = re.compile(r"[0-9]{5}([.,][0-9]+)?")
_SERIAL_ZERO = datetime(1899, 12, 30)
_UNIX = re.compile(r"[0-9]{10}|[0-9]{13}")


class Posted(Struct, kw_only=True):
    """What a board knows of a packet, beyond a task."""

    invoked_by: str | None
    key: str | None
    source: Source | None
    reason: str
    cause: Cause | None
    verdict: RecordedVerdict | None
    result_text: str


class Task(Struct, kw_only=True, eq=False):
    """One record of another tool. A link is the id that the file gives, or the task itself where the reader knows."""

    id: str
    place: str  # where a person finds it, such as "line 7"
    scope: str  # the list in which `id` means something: a file or project, then any `#tag`
    work: Work  # without `after` and `parent`
    standing: Standing = "open"
    status: str = ""  # in the tool's own word
    created_at: str | None = None
    summary: str = ""  # what came of it, if it is done
    after: "list[Task | str]" = []
    parent: "Task | str | None" = None
    posted: Posted | None = None


class Skip(Struct):
    """A record that added no packet. `packet` is the one that an earlier import made of it."""

    place: str
    source_id: str | None
    reason: str
    packet: str | None = None


class Reading(Struct):
    """All of one file or folder. Each record is in `tasks` or in `skips`."""

    format: str
    tasks: list[Task] = []
    skips: list[Skip] = []
    warnings: list[str] = []
    dropped_links: Counter[str] = field(default_factory=Counter)

    def add(self, task: Task) -> bool:
        """False if it is skipped, for having no title."""
        if not task.work.instruction.strip():
            self.skip(task.place, task.id, "no title")
            return False
        self.tasks.append(task)
        return True

    def skip(self, place: str, source_id: str, reason: str) -> None:
        self.skips.append(Skip(place, source_id or None, reason))

    def warn(self, place: str, problem: str) -> None:
        self.warnings.append(f"{place}: {problem}.")


def record_of(value: object) -> Record:
    """An object with its keys in one spelling, so that `createdAt` is `createdat`. Anything else has no keys."""
    return {_bare(str(key)): item for key, item in value.items()} if isinstance(value, Mapping) else {}


def text(value: object) -> str:
    """Files that models write have lists and objects where the tool has a string, so those become lines."""
    if isinstance(value, list):
        return "\n".join(texts(value))
    if isinstance(value, dict):
        return labelled(value.items())
    plain = "" if value is None else str(value)
    if not plain.isascii():
        plain = plain.encode(errors="replace").decode()  # JavaScript can write half of an emoji
    return plain.replace("\r\n", "\n").strip()


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def texts(value: object) -> tuple[str, ...]:
    return tuple(filter(None, map(text, items(value))))


def is_true(value: object) -> bool:
    return value is not None and text(value).lower() in ("true", "yes", "1")


def ident(value: object) -> str:
    """An id on one line. A spreadsheet's 12.0 is 12."""
    name = " ".join(text(value).split())
    return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name


def idents(value: object) -> list[str]:
    return list(filter(None, map(ident, items(value))))


def digest(words: str) -> str:
    """The same for texts that differ only in case, spacing or Unicode form."""
    return sha256(" ".join(normalize("NFKC", words).casefold().split()).encode(errors="replace")).hexdigest()[:12]


def made_up_id(instruction: str) -> str:
    """For a task with no id. It comes from the title, so that it survives a reordering of the file."""
    return MADE_UP_PREFIX + digest(instruction.partition("\n")[0])


def instruction(title: object, description: object, *sections: tuple[str, object]) -> str:
    """The title on the first line, the description, and the other texts under their headings."""
    first, body = " ".join(text(title).split()), text(description)
    headed = [f"## {heading}\n\n{content}" for heading, value in sections if (content := text(value))]
    return "\n\n".join(filter(None, [first, body if body != first else "", *headed]))


def title(value: object) -> str | None:
    """It becomes the subject of a commit, so one that is too long for that is left for the agent to give."""
    line = " ".join(text(value).split())
    return line if 0 < len(line) <= MAX_TITLE_CHARS and line.isprintable() else None


def labels(value: object) -> tuple[str, ...]:
    """From a list, or from a text with commas, semicolons or line breaks between them."""
    names = idents(re.split(r"[,;\n]", value) if isinstance(value, str) else value)
    return tuple(dict.fromkeys(name for name in names if len(name) <= MAX_NAME_CHARS and name.isprintable()))


def labelled(pairs: Iterable[tuple[object, object]]) -> str:
    """`Label: value` lines, for what a packet has no field for."""
    lines = []
    for label, value in pairs:
        if parts := texts(value):
            long = any(" " in part for part in parts) and len(parts) > 1
            lines.append(f"{text(label)}:" + ("\n- " + "\n- ".join(parts) if long else " " + ", ".join(parts)))
    return "\n".join(lines)


def others(value: Mapping[str, object], used: str) -> str:
    """Notes from the fields of a record whose bare names are not among the words of `used`."""
    names = used.split()
    return labelled((key, item) for key, item in value.items() if _bare(str(key)) not in names)


def criteria(value: object) -> tuple[str, ...]:
    """One for each item of a list, or each line of a text. A line that is indented under another goes on with it."""
    if isinstance(value, list):
        return tuple(dict.fromkeys(texts(value)))
    found: list[str] = []
    for line in text(value).split("\n"):
        bullet = _BULLET.match(content := line.strip())
        if found and content and line[0].isspace() and not bullet:
            found[-1] += " " + content
        elif content := content[bullet.end() if bullet else 0 :]:
            found.append(content)
    return tuple(dict.fromkeys(found))


@lru_cache(1024)
def word(words: str) -> str:
    """`Won't Do` is `wontdo`, and `✅ Done` is `done`."""
    return re.sub(r"[\W_]", "", normalize("NFKC", words).casefold()) or words.strip("\ufe0f")


def standing_named(status: str) -> Standing | None:
    return _STANDINGS.get(word(status)) if status else "open"


def standing_of(status: str, reading: Reading, place: str) -> Standing:
    """An unknown status may mean finished, so such work waits for a person and is not run."""
    if (standing := standing_named(status)) is None:
        reading.warn(place, f"the status {status[:60]!r} is unknown, so the task is deferred")
    return standing or "deferred"


def priority_named(words: str) -> Priority | None:
    """A word, or a level where 0 is the most urgent. In `1 - High`, the word decides."""
    name = word(ident(words))
    if level := re.fullmatch(r"p?([0-9]{1,9})", name):
        return "P0" if int(level[1]) == 0 else "P1" if int(level[1]) == 1 else "P2"
    return _PRIORITIES.get(name) or _PRIORITIES.get(re.sub(r"^p?\d+|priority", "", name))


def priority_of(value: object, reading: Reading, place: str, default: Priority = "P1") -> Priority:
    if not (words := text(value)):
        return default
    if (priority := priority_named(words)) is None:
        reading.warn(place, f"the priority {words[:60]!r} is unknown, so it is {default}")
    return priority or default


def split_criteria(markdown: str) -> tuple[str, tuple[str, ...]]:
    """The text without the list items under its criteria headings, and those items. Prose there stays in the text."""
    kept: list[str] = []
    listed: list[str] = []
    level, heading, fence, in_item = 0, "", "", False
    for line in markdown.split("\n"):
        if (mark := line.lstrip()[:3]) in ("```", "~~~") and fence in ("", mark):
            fence, in_item = "" if fence else mark, False
        elif not fence and (found := _HEADING.match(line)):
            depth, in_item = len(found[1] or "#######"), False
            if _CRITERIA.fullmatch((found[2] or found[3] or "")[:100]):
                level, heading = depth, line
                continue
            if depth <= level:
                level, heading = 0, ""
        elif not fence and level:
            in_item = bool(_ITEM.match(line)) or (in_item and line[:1] in ("", " ", "\t"))
            if in_item:
                listed.append(line)
                continue
        if heading and line.strip():
            kept += [heading, ""]
            heading = ""
        if not heading:
            kept.append(line)
    return "\n".join(kept).strip(), criteria("\n".join(listed))


def time_of(value: object, reading: Reading, place: str, order: DateOrder | None = None) -> str | None:
    """A timestamp as the log writes them. Without `order`, 03/04/2026 is not read.

    A time with no zone is taken as UTC, so that a file means the same on every machine.
    """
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
