"""Values as other tools and people write them: texts, ids, priorities, statuses and criteria."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from hashlib import sha256
from typing import Any
from unicodedata import normalize

from charter.events.work import Priority
from charter.importers.tasks import Reading, Standing
from charter.ledger.inputs import bare

Record = dict[str, Any]

MADE_UP_PREFIX = "item-"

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
_bare = lru_cache(1024)(bare)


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
