"""An open ledger, and the one write path: lock, catch up, decide, append, sync, unlock."""

import os
import pwd
import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from charter.events.blobs import excerpt_of
from charter.events.chain import without_hashes
from charter.events.envelope import NEWEST_FORMAT, Event, Person
from charter.events.errors import CharterError, Unreachable
from charter.events.ledger import LedgerUpgraded
from charter.events.log import FileLog, remote_of
from charter.events.segments import Command, Position
from charter.events.work import Work
from charter.ledger.config import Config, load_config
from charter.ledger.moments import Moment, position_at
from charter.location import Location, locate, locate_named, no_ledger, started_by
from charter.names import clipped
from charter.projections.packets import PacketState
from charter.projections.projector import Projector
from charter.projections.state import State
from charter.rules.lifecycle import check_moves
from charter.rules.validation import validate_name

if TYPE_CHECKING:
    from charter.masking import Masker


T = TypeVar("T")
Decide = Callable[[State], Sequence[Event]]

HUMAN = "human"
# A longer text is kept in a blob, since nothing can be removed from an event.
SHORT_CHARS = 2000
MAX_INLINE_CHARS = 8000  # for the texts of a packet together


class Ledger:
    """Many processes may have one ledger open, and many threads may share one of these."""

    def __init__(
        self, location: Location, actor: str | None = None, *, is_agent: bool = False, connect: bool = True
    ) -> None:
        """`is_agent` is for a door that only agents use: it records no person, and holds the commands they add.

        Without `connect`, a shared ledger is read from its mirror as that is.
        """
        self.is_agent = is_agent
        self.location = location
        self.root = location.root
        self.actor = actor or os.environ.get("CHARTER_ACTOR") or HUMAN
        validate_name(self.actor, "The actor")
        self.log = open_log(location) if connect and not self.inside_run else FileLog(location.directory)
        self.projector = Projector(self.log)
        self._thread_lock = threading.RLock()
        self._has_warned_of_clock = False
        self._has_newest_format = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._thread_lock:
            self.projector.close()
            self.log.close()

    @cached_property
    def config(self) -> Config:
        """charter.toml as it was when first needed, so that a run is not changed by its own agents."""
        return load_config(self.root)

    def reload_settings(self) -> None:
        self.use_settings(load_config(self.root))

    def use_settings(self, config: Config) -> None:
        self.config = config
        vars(self).pop("masker", None)

    @cached_property
    def masker(self) -> "Masker":
        from charter.masking import Masker, env_files_in

        from_config = {name: value for runner in self.config.runners.values() for name, value in runner.env.items()}
        return Masker([*env_files_in(self.root), os.environ, from_config], self.config.mask)

    @cached_property
    def person(self) -> Person:
        """Who is at the keyboard. All of it is self-declared."""
        email = user = None
        with suppress(OSError):
            found = subprocess.run(["git", "-C", self.root, "config", "user.email"], capture_output=True, check=False)
            email = found.stdout.decode(errors="replace").strip() or None
        with suppress(KeyError):
            user = pwd.getpwuid(os.getuid()).pw_name
        return Person(email=email, user=user, host=os.uname().nodename)

    def read(self, query: Callable[[State], T], at: Moment | None = None) -> T:
        """Answer from the present state, or from that at a seq or time. `query` may be called twice."""

        def checked(state: State) -> T:
            if not state.position.seq:
                raise no_ledger(self.location)
            if at is None:
                return query(state)
            from charter.projections.past import state_at

            return query(state_at(state, position_at(self.log.segments, at, state.position)))

        with self._thread_lock:
            self.log.refresh()
            return self.projector.read(checked)

    def position(self, at: Moment | None = None) -> Position:
        return self.read(lambda state: state.position, at)

    def ledger_id(self) -> str:
        """The id that every copy of this ledger has."""
        return self.read(lambda state: state.ledger().id)

    def events_of(self, packet_id: str) -> list[Event]:
        return self.read(lambda state: list(state.events_of(packet_id)))

    def rebuild(self, progress: Callable[[int], None] | None = None) -> Position:
        """Throw the cache away and fold the whole log again, calling `progress` with each seq reached."""
        with self._thread_lock:
            self.log.refresh()
            return self.projector.rebuild(progress)

    def transact(self, decide: Decide, *, actor: str | None = None) -> list[Event]:
        """Append the events that `decide` returns as one command, and return them as stored.

        `decide` is pure and quick: it runs under the lock, and may be called twice. `actor` is for events that no
        person typed, such as an agent's or a run's.

        In a ledger of an older format, `ledger.upgraded` goes before them.
        """
        self.require_writable()
        person, name, masker = None if actor or self.is_agent else self.person, actor or self.actor, self.masker

        def prepare(state: State) -> Command | None:
            events = decide(state)
            if not events:
                return None
            check_moves(state, events)
            if state.position.seq and not self._has_newest_format:
                self._has_newest_format = state.ledger().format == NEWEST_FORMAT
                if not self._has_newest_format:
                    events = [LedgerUpgraded(format=NEWEST_FORMAT), *events]
            for event in events:
                if not event.actor:
                    event.actor, event.person = name, person
            command = self.log.prepare(state.position, events)
            if masker.may_change(without_hashes(command.lines)):
                command = self.log.prepare(state.position, [masker.mask_event(event) for event in command.events])
            return command

        def write() -> Command | None:
            with self._thread_lock:
                if self.log.look_ahead():
                    self.projector.read(lambda state: None)  # folds the backlog while other hosts can still write
                with self.log.writing():
                    return self.projector.write(prepare)

        command = self.log.persist(write)
        stored = command.events if command else []
        if stored and stored[0].clock_at and not self._has_warned_of_clock:
            self._has_warned_of_clock = True
            self.warn(_clock_notice(stored[0]))
        return stored[1:] if stored and isinstance(stored[0], LedgerUpgraded) else stored

    def warn(self, text: str) -> None:
        """Tell the observer of a run, or else `logging`."""
        (self.log.observe or _log_warning)(text)

    def require_writable(self) -> None:
        if self.inside_run:
            raise CharterError(
                "Inside a run, a check may only read, and an agent may also `charter report` and `charter add`.",
                "Say what you need in a report with --status blocked.",
                code="inside_run",
            )
        if not self.projector.writable:
            raise CharterError(
                f"The ledger in {self.location.directory} is read-only.", "Work on the original.", code="read_only"
            )

    @cached_property
    def inside_run(self) -> bool:
        """Whether a run of this very ledger started this process. A project's tests may have ledgers of their own."""
        return started_by(self.location.directory) is not None

    def require_sight(self) -> None:
        """Of two agents that solve one packet, neither is shown the other's work."""
        agent = started_by(self.location.directory) if self.inside_run else None

        def has_second(state: State) -> bool:
            request = state.find_request(agent.request if agent else "")
            return request is not None and state.packet(request.packet).wants_second

        if agent and self.read(has_second):
            raise CharterError(
                "Two agents solve this packet independently, so neither may read the ledger.",
                "Your prompt has all that you need. `charter report` still works.",
                code="inside_run",
            )

    def put(self, content: bytes | str) -> str:
        """Mask and store a blob, and return its name."""
        self.require_writable()
        data = content.encode(errors="replace") if isinstance(content, str) else content
        return self.log.blobs.put(self.masker.mask(data))

    def text(self, name: str) -> str:
        """A blob as text for people and prompts. This does not ask why one is gone; `verify` does."""
        try:
            path = self.log.blobs.find(name)
        except Unreachable:
            return f"[blob {name[:12]} is on the server, which cannot be reached]"
        return path.read_bytes().decode(errors="replace") if path else f"[blob {name[:12]} is redacted or missing]"

    def excerpt(self, name: str, limit_bytes: int) -> str:
        path = None
        with suppress(Unreachable):
            path = self.log.blobs.find(name)
        return excerpt_of(path, name, limit_bytes) if path else self.text(name)


def _clock_notice(event: Event) -> str:
    return (
        f"This clock says {event.happened_at[:19]}Z, but the log has already reached {event.ts[:19]}Z. "
        "Set the clock if it is wrong. Ages and durations go by it meanwhile."
    )


def _log_warning(text: str) -> None:
    """Unless a program has set up logging, this goes to standard error."""
    import logging

    logging.getLogger("charter").warning(text)


def open_log(location: Location) -> FileLog:
    """A mirror that this user cannot write is read as it is."""
    directory = location.directory
    is_shared = os.environ.get("CHARTER_REMOTE") or remote_of(directory)
    if not is_shared or (directory.exists() and not os.access(directory, os.W_OK)):
        return FileLog(directory)
    from charter.ledger.shared import open_shared

    return open_shared(location)


def open_ledger(path: Path | str | None = None, *, actor: str | None = None, is_agent: bool = False) -> Ledger:
    """The ledger of the checkout that holds `path`, by default the working directory. CHARTER_DIR overrides it.

    `path` may also be a backup's folder, which nothing overrides.
    """
    location = locate_named(path) if path else locate()
    if not location.has_ledger and not os.environ.get("CHARTER_REMOTE"):
        raise no_ledger(location)
    return Ledger(location, actor, is_agent=is_agent)


open = open_ledger  # its public name


class LedgerFacts(Struct, kw_only=True):
    """What can be said of a ledger without reading its history, and so of a damaged one too."""

    directory: Path
    head_seq: int | None  # null if the head file cannot be read
    writable: bool
    old_mirror: str | None = None  # if a team's server was away at the last read: why, and the age of what was read


def has_ledger(path: Path | str | None = None) -> bool:
    """Whether the checkout that holds `path`, by default the working directory, has a ledger."""
    return locate(path).has_ledger


def ledger_facts(ledger: Ledger) -> LedgerFacts:
    """The ledger's folder, its last acknowledged seq, and whether this process may write it. This reads no history."""
    head = ledger.log.segments.head()
    return LedgerFacts(
        directory=ledger.location.directory,
        head_seq=head.seq if head else None,
        writable=ledger.projector.writable and not ledger.inside_run,
        old_mirror=ledger.log.stale,
    )


def synced_position(ledger: Ledger) -> Position:
    """The last command known to be on disk. Evidence of a later one would call a power cut tampering."""
    end, head = ledger.position(), ledger.log.segments.head()
    if head and head.seq >= end.seq:
        return end
    if ledger.projector.writable and not ledger.inside_run:
        ledger.transact(lambda state: [])  # waits for a live writer, and syncs what a dead one left
        return end
    return ledger.position(head.seq) if head else end


class Texts(Struct):
    """The content of a `work_blob`."""

    instruction: str
    notes: str
    description: str


def short_text(ledger: Ledger, text: str) -> tuple[str, str | None]:
    """Text short enough for an event, and a blob with all of it if that is not all."""
    text = ledger.masker.mask_text(text)
    if len(text) <= SHORT_CHARS:
        return text, None
    return clipped(text, SHORT_CHARS), ledger.put(text)


def shortened(ledger: Ledger, work: Work) -> tuple[Work, str | None]:
    """The work as its event holds it, and the blob with the rest."""
    texts = (work.instruction, work.context.notes, work.expected_output.description)
    if sum(map(len, texts)) <= MAX_INLINE_CHARS:
        return work, None
    masked = [ledger.masker.mask_text(text) for text in texts]
    blob = ledger.log.blobs.put(msgspec.json.encode(Texts(*masked)))
    return _with(work, Texts(*(text[:SHORT_CHARS] for text in masked))), blob


def whole_work(ledger: Ledger, packet: PacketState) -> Work:
    """The packet's work in full, or as far as its event has it if the blob was redacted."""
    path = ledger.log.blobs.find(packet.work_blob) if packet.work_blob else None
    return _with(packet.work, msgspec.json.decode(path.read_bytes(), type=Texts)) if path else packet.work


def _with(work: Work, texts: Texts) -> Work:
    return replace(
        work,
        instruction=texts.instruction,
        context=replace(work.context, notes=texts.notes),
        expected_output=replace(work.expected_output, description=texts.description),
    )
