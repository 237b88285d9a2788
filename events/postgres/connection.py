"""One connection to the server: opened when needed, never waited on for long, and its failures put in our words."""

import os
import re
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import psycopg
from msgspec import Struct
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from charter.events.errors import BadInput, CharterError, Unreachable

SILENCE_SECONDS = 8
LOCK_SECONDS = 3  # shorter than the silence, so that a busy server is told from a dead one
STALL_SECONDS = 10  # how long the server lets a silent client keep a transaction, and so the ledger's lock
MAX_REST_SECONDS = 6

_URL = re.compile(r"(postgres(?:ql)?)://(?:([^:@/?]*)(?::([^@/]*))?@)?([^?]*)(?:\?(.*))?", re.IGNORECASE)
_NAME = re.compile(r"[a-z0-9_-]{1,48}")
_OTHER_SECRETS = {"sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}
# Each gives way to the URL, and to libpq's variable if it has one.
_DEFAULTS = {
    "connect_timeout": ("3", "PGCONNECT_TIMEOUT"),
    "target_session_attrs": ("primary", "PGTARGETSESSIONATTRS"),  # a standby that lags would look like lost history
    "fallback_application_name": ("charter", ""),
    "keepalives_idle": ("15", ""),
    "keepalives_interval": ("5", ""),
    "keepalives_count": ("3", ""),
}
_SESSION = f"""
SET lock_timeout = '{LOCK_SECONDS}s';
SET idle_in_transaction_session_timeout = '{STALL_SECONDS}s';
SET default_transaction_isolation = 'read committed';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
"""
_CONNECTION_STATES = ("08", "57P", "25P03")  # SQLSTATE: broken, shut down, or ended as stalled


class ServerAddress(Struct, frozen=True):
    """Where a shared ledger is: a libpq URL, with `ledger=NAME` to choose among several in one database."""

    url: str  # without the password, so it is safe to store and to print
    schema: str
    options: dict[str, str]  # for libpq

    def __repr__(self) -> str:
        return f"ServerAddress({self.url!r})"

    @property
    def password(self) -> str | None:
        return self.options.get("password")


def parse_address(text: str) -> ServerAddress:
    """No message repeats `text`: in a URL that is wrong, the password could be anywhere."""
    if not (found := _URL.fullmatch(text.strip())) or not found[0].isprintable():
        raise _bad("It must start with postgresql:// and be one line.")
    scheme, user, password, place, query = found.groups()
    if "@" in place or ("/" not in place and "@" in (query or "")):  # libpq would take a password for a host's name
        raise _bad("It has an @ that does not end the user's name or password.")
    pairs = [(unquote(pair.partition("=")[0]), pair) for pair in (query or "").split("&") if pair]
    if secrets := _OTHER_SECRETS.intersection(key for key, _ in pairs):
        raise BadInput(
            f"The URL may not hold {min(secrets)}.", "Put it in a libpq service file, and use ?service=NAME."
        )

    def spelled(login: str, without: str) -> str:
        kept = "&".join(pair for key, pair in pairs if key != without)
        return f"{scheme.lower()}://{login and login + '@'}{place}{kept and '?' + kept}"

    try:
        parsed = conninfo_to_dict(spelled(f"{user}:{password}" if password else user or "", without="ledger"))
    except (psycopg.Error, UnicodeError):
        raise _bad("libpq does not accept it. Check the names of its parameters.") from None
    options = {key: str(value) for key, value in parsed.items()}
    if not re.fullmatch(r"[\d,]*", options.get("port", "")):
        raise _bad("Its port is not a number.")
    name = unquote(dict(pairs).get("ledger", "").partition("=")[2]).lower()
    if "ledger" in dict(pairs) and not _NAME.fullmatch(name):
        raise BadInput("A ledger's name is 1 to 48 letters, digits, `-` and `_`.", "As in postgresql://db/x?ledger=web")
    return ServerAddress(spelled(user or "", without="password"), f"charter_{name}" if name else "charter", options)


def _bad(problem: str) -> BadInput:
    hint = "Write postgresql://USER@HOST:PORT/DATABASE. In a password, percent-encode @ / ? & and %."
    return BadInput(f"That is not a PostgreSQL URL. {problem}", hint)


class Dropped(Unreachable):
    """A connection that had worked is gone. A new one may well work."""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """TCP's time-outs miss a frozen server, or a proxy that accepts bytes and passes none on."""

    silence_seconds: float = SILENCE_SECONDS
    can_append = False  # whether the statements for that are prepared

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        return super().wait(self._impatient(gen), *args, **options)

    def _impatient(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.silence_seconds:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {self.silence_seconds:g} seconds")
                wanted = steps.send(ready)
        except StopIteration as done:
            return done.value


class ServerLink:
    """Threads take turns at it. Its statements name tables alone, since the search path is the ledger's schema."""

    def __init__(self, address: ServerAddress, setup: str = "", *, rests: bool = True) -> None:
        """With `rests`, a slow failure to connect is remembered briefly, so that one command waits for only one."""
        self.address, self._rests = address, rests
        self._setup = f'{_SESSION} SET search_path = "{address.schema}"; {setup}'.encode()
        self._one_thread = threading.RLock()
        self._db: Connection | None = None
        self._failure, self._rest_until = "", 0.0

    @contextmanager
    def open(self) -> Iterator[Connection]:
        """A transaction that the block leaves open is rolled back."""
        with self._one_thread:
            db = self._db = self._db or self._connect()
            try:
                yield db
            except psycopg.Error as error:
                raise self.explain(error) from None
            finally:
                with suppress(psycopg.Error):
                    if db.pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
                        db.rollback()
                if db is self._db and db.pgconn.transaction_status != TransactionStatus.IDLE:
                    self.close()

    def close(self) -> None:
        with self._one_thread:
            if self._db:
                self._db.close()
                self._db = None

    def _connect(self) -> Connection:
        if (start := time.monotonic()) >= self._rest_until:
            defaults = {key: value for key, (value, variable) in _DEFAULTS.items() if variable not in os.environ}
            options: dict[str, Any] = defaults | self.address.options
            try:
                # If psycopg prepared statements, it would deallocate ours with its own at every rollback.
                db = Connection.connect(autocommit=True, prepare_threshold=None, **options)
                self._refuse_shared_session(db, options)  # first, or our settings would reach other clients
                db.execute(self._setup)
                return db
            except psycopg.Error as error:
                self._failure, took = self._words(error), time.monotonic() - start
                if self._rests and took > 1:
                    self._rest_until = time.monotonic() + min(2 * took, MAX_REST_SECONDS)
        raise Unreachable(self.address.url, self._failure)

    def _refuse_shared_session(self, db: Connection, options: dict[str, Any]) -> None:
        """A pooler in transaction mode moves a client between sessions, or lends an idle client's to the next."""
        session = _session_of(db)
        if session == db.info.backend_pid:  # a pooler makes this number up
            return
        with Connection.connect(autocommit=True, prepare_threshold=None, **options) as other:
            is_shared = _session_of(db) != session or _session_of(other) == session
        if is_shared:
            db.close()
            raise CharterError(
                f"{self.address.url} is a pooler, such as PgBouncer, in transaction or statement mode.",
                "Charter needs a session of its own. Connect directly, or set pool_mode = session for this database.",
                code="remote_pooled",
            )

    def explain(self, error: psycopg.Error) -> CharterError:
        url, said, state = self.address.url, self._words(error), error.sqlstate
        if state.startswith(_CONNECTION_STATES) if state else isinstance(error, psycopg.OperationalError):
            return Dropped(url, said)
        if isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction):
            hint = "Nothing was recorded. Use a role that may do this: docs/team.md lists the grants."
            return CharterError(f"{url} refused: {said}.", hint, code="remote_denied")
        if isinstance(error, errors.UndefinedTable):
            hint = f"Its schema {self.address.schema} was dropped, or this role lacks USAGE on it."
            return CharterError(f"{url} shows no ledger.", hint, code="remote_missing")
        return CharterError(f"{url} failed: {said}.", "See the server's log.", code="remote_failed")

    def _words(self, error: psycopg.Error) -> str:
        text = (error.diag.message_primary or str(error)).strip().partition("\n")[0].rpartition("failed: ")[2]
        return "".join(filter(str.isprintable, " ".join(text.split()))).rstrip(".")[:300]


def _session_of(db: Connection) -> int:
    return int(db.execute("SELECT pg_backend_pid()").fetchall()[0][0])
