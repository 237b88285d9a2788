"""How an agent reaches the ledger from inside a sandbox: it leaves synced messages, and its run appends them."""

import os
import re
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.events.requests import ReportStatus
from charter.ledger.inputs import bare, typed
from charter.location import started_by
from charter.packets.views import Result
from charter.rules.creation import Draft
from charter.rules.validation import MAX_RESULT_BYTES, encoded_size

MESSAGES = ".messages"  # hidden, since the inbox is also the agent's TMPDIR
CLOSED = ".closed"
MAX_MESSAGE_BYTES = 64 << 20
REPLY_SECONDS = 60
MAX_FOLLOW_UPS = 50

_OPENING = re.compile(r"(`{3,}|~{3,})[ \t]*(?:json[ \t]+)?workresult[ \t]*\r?\n?", re.IGNORECASE)
_STATED = re.compile(r"""["']?status["']?\s*:\s*["']?(failed|blocked)["']?\s*[,}\n]""", re.IGNORECASE)
_SYNONYMS = {"success": "done", "complete": "done", "completed": "done", "failure": "failed", "error": "failed"}


class WorkResult(Struct, kw_only=True):
    """An agent's own account of its work. It is only a report: Charter runs the checks."""

    status: ReportStatus
    summary: str = ""
    result_text: str = ""
    output_files: tuple[str, ...] = ()
    criteria_met: dict[str, bool | None] = {}
    criteria_tests: dict[str, tuple[str, ...]] = {}
    title: str | None = None
    same_behaviour: bool = False
    changed_tests: str | None = None
    follow_up_packets: tuple[Any, ...] = ()

    @property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(filter(None, (self.summary, self.result_text))))


# Charter finds these out for itself. They are allowed so that a whole result, as `show --json` prints one, fits.
_CHARTERS_OWN = frozenset(map(bare, set(Result.__struct_fields__) - set(WorkResult.__struct_fields__)))


def result_of(fields: object, where: str) -> WorkResult:
    """A result as a caller wrote it, who can be told of a mistake."""
    if isinstance(fields, Mapping):
        fields = {key: value for key, value in fields.items() if bare(str(key)) not in _CHARTERS_OWN}
    result = typed(fields, WorkResult, where)
    if len(result.follow_up_packets) > MAX_FOLLOW_UPS:
        raise BadInput(f"{where} is over the limit of {MAX_FOLLOW_UPS} follow-ups.", "Hand on fewer, larger packets.")
    if encoded_size(result, where) > MAX_RESULT_BYTES:
        raise BadInput(f"{where} is over the limit of {MAX_RESULT_BYTES >> 20} MB.", "Put the rest in a file.")
    return result


def result_in(message: str, prompt: str) -> WorkResult | None:
    """The last result block that is not an echo of the prompt. Its agent is gone, so it is read leniently."""
    echoes = {"".join(body.split()) for body in _blocks(prompt)}
    for body in reversed(list(_blocks(message))):
        if "".join(body.split()) not in echoes and (result := _read_block(body)):
            return result
    return None


def _blocks(text: str) -> Iterator[str]:
    at = 0
    while opening := _OPENING.search(text, at):
        # JSON has no raw line end inside a string, so a fence at the start or end of a line is not part of it.
        fence = re.escape(opening[1][:3])
        closing_fence = re.compile(rf"^[ \t>]*{fence}|(?<=\}})[ \t]*{fence}+[ \t]*\r?$", re.MULTILINE)
        closing = closing_fence.search(text, opening.end())
        at = closing.start() if closing else len(text)
        yield text[opening.end() : at]


def _read_block(body: str) -> WorkResult | None:
    try:
        fields = {bare(key): value for key, value in msgspec.json.decode(body, type=dict[str, Any]).items()}
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # Falling back on an exit code of 0 would turn a plainly stated failure into a success.
        if not (stated := _STATED.search(body)):
            return None
        return result_of({"status": stated[1], "summary": body[:2000].encode(errors="replace").decode()}, "")
    status = str(fields.get("status")).strip().lower()
    try:
        result = typed({"status": _SYNONYMS.get(status, status)}, WorkResult, "")
    except BadInput:
        return None
    for name in WorkResult.__struct_fields__[1:]:
        with suppress(BadInput):
            with_field = typed({"status": "done", name: fields.get(bare(name))}, WorkResult, "")
            setattr(result, name, getattr(with_field, name))
    if isinstance(criteria := fields.get("criteriamet"), dict):
        result.criteria_met = {text: _truth(met) for text, met in criteria.items()}
    return result


def _truth(value: object) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())


class InboxMessage(Struct):
    result: WorkResult | None = None
    drafts: Sequence[Draft] = ()


class Reply(Struct):
    ids: list[str] = []
    error: tuple[int, str, str, str] | None = None  # exit status, code, message, hint


def not_current(request: str) -> CharterError:
    return CharterError(
        f"{request} is no longer the current attempt, so nothing was recorded.",
        "It was finished, cancelled or replaced. Stop working on it.",
        code="not_current",
    )


class Inbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._seen: set[str] = set()

    def post(self, message: InboxMessage, request: str) -> Path:
        path = self.folder / MESSAGES / f"{time.time_ns():020d}-{os.urandom(4).hex()}.json"
        try:
            disk.write_file(path, [msgspec.json.encode(message)])
        except FileNotFoundError:
            raise not_current(request) from None
        return path

    def close(self) -> None:
        """Refuse further messages. Those already here can still be read."""
        with suppress(OSError):
            (self.folder / MESSAGES).rename(self.folder / CLOSED)

    def unread(self) -> Iterator[tuple[str, InboxMessage]]:
        """New messages, oldest first. The agent can put anything here, so all else is passed over."""
        for path in sorted([*self.folder.glob(f"{MESSAGES}/*.json"), *self.folder.glob(f"{CLOSED}/*.json")]):
            if path.stem not in self._seen and (message := _read(path)):
                yield path.stem[:64], message
            self._seen.add(path.stem)

    def reply(self, name: str, reply: Reply) -> None:
        with suppress(OSError):
            disk.write_file(self.folder / MESSAGES / f"{name}.reply", [msgspec.json.encode(reply)])


def _read(path: Path) -> InboxMessage | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if not path.stem.isascii() or not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return None
            return msgspec.json.decode(file.read(MAX_MESSAGE_BYTES), type=InboxMessage)
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def own_inbox(ledger: Path | None) -> tuple[Inbox, str]:
    """The inbox and the request of the agent that this process belongs to."""
    ancestor = started_by(ledger)
    if not (ancestor and ancestor.inbox):
        raise CharterError("Inside a run, only an agent may report or add packets.", code="inside_run")
    return Inbox(Path(ancestor.inbox)), ancestor.request


def add_through_inbox(ledger: Path, drafts: Sequence[Draft]) -> list[str]:
    """`charter add` inside a run. It waits for the ids."""
    if len(drafts) > MAX_FOLLOW_UPS:
        raise BadInput(f"An attempt may add {MAX_FOLLOW_UPS} packets.", "Hand on fewer, larger packets.")
    inbox, request = own_inbox(ledger)
    posted = inbox.post(InboxMessage(drafts=drafts), request)
    answer, deadline = posted.with_suffix(".reply"), time.monotonic() + REPLY_SECONDS
    while not answer.exists():
        if not posted.exists():
            raise not_current(request)
        if time.monotonic() > deadline:
            raise CharterError("The run did not answer. The next run adds the packet.", "Go on without its id.")
        time.sleep(0.02)
    reply = msgspec.json.decode(answer.read_bytes(), type=Reply)
    if reply.error:
        status, code, message, hint = reply.error
        raise (BadInput if status == BadInput.exit_status else CharterError)(message, hint, code=code)
    return reply.ids
