"""How an agent reaches the ledger from inside a sandbox: it leaves synced messages, and its run appends them."""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.ledger.descent import started_by
from charter.packets.results import MAX_FOLLOW_UPS, WorkResult
from charter.rules.creation import Draft

MESSAGES = ".messages"  # hidden, since the inbox is also the agent's TMPDIR
CLOSED = ".closed"
MAX_MESSAGE_BYTES = 64 << 20
REPLY_SECONDS = 60


class Message(Struct):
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

    def post(self, message: Message, request: str) -> Path:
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

    def unread(self) -> Iterator[tuple[str, Message]]:
        """New messages, oldest first. The agent can put anything here, so all else is passed over."""
        for path in sorted([*self.folder.glob(f"{MESSAGES}/*.json"), *self.folder.glob(f"{CLOSED}/*.json")]):
            if path.stem not in self._seen and (message := _read(path)):
                yield path.stem[:64], message
            self._seen.add(path.stem)

    def reply(self, name: str, reply: Reply) -> None:
        with suppress(OSError):
            disk.write_file(self.folder / MESSAGES / f"{name}.reply", [msgspec.json.encode(reply)])


def _read(path: Path) -> Message | None:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if not path.stem.isascii() or not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return None
            return msgspec.json.decode(file.read(MAX_MESSAGE_BYTES), type=Message)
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
    posted = inbox.post(Message(drafts=drafts), request)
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
