"""`remote set` and `remote unset`: sharing a ledger through PostgreSQL, and going back to local files."""

import os
import re
from collections.abc import Callable
from contextlib import closing, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.log import REMOTE_FILE, remote_of, require_no_runs
from charter.harness.places import place_of
from charter.ledger import Ledger, open_ledger
from charter.location import Location, locate, state_folder

if TYPE_CHECKING:
    from charter.events.postgres.address import Address
    from charter.events.postgres.log import PostgresLog

Progress = Callable[[str], None]


class Remote(Struct, kw_only=True):
    """`url` has no password. `password_file` is where one that was given in the URL is kept."""

    url: str
    action: Literal["uploaded", "joined", "left"]
    ledger: str
    seq: int
    hash: str
    password_file: Path | None = None


def set_remote(url: str, path: Path | str | None = None, *, progress: Progress | None = None) -> Remote:
    """Upload the ledger of the checkout at `path` to an empty database, or join the one that is there.

    A `Ledger` that is already open must be opened again.
    """
    from charter.project import link_ledger

    location, address, say = locate(path), _address(url), progress or _quiet
    _require_free_hand(address.url)
    if location.has_ledger:
        Ledger(location, connect=False).require_writable()
    from charter.events.postgres.joining import attach

    if remote_of(location.directory) == address.url:
        address = _with_kept_password(location, address)
    say(f"Comparing this ledger with {address.url}")
    uploaded = attach(location.directory, address)
    password_file = _keep_password(location, address)
    link_ledger(location)
    with open_ledger(location.root) as ledger:
        say("Bringing the mirror up to date")
        ledger.log.look_ahead()
        return replace(_outcome(ledger, address.url, "uploaded" if uploaded else "joined"), password_file=password_file)


def unset_remote(path: Path | str | None = None, *, force: bool = False, progress: Progress | None = None) -> Remote:
    """Fetch every event, blob and shared tree, and go on with local files. The server's ledger stays as it is.

    With `force`, what cannot be fetched is done without.
    """
    location, say = locate(path), progress or _quiet
    _require_free_hand(None)
    if (url := remote_of(location.directory)) is None:
        raise CharterError("This ledger has no remote.", "It is in local files already.", code="no_remote")
    Ledger(location, connect=False).require_writable()

    def attempt(text: str, fetch: Callable[[Location], None]) -> None:
        say(text)
        try:
            fetch(location)
        except CharterError as error:
            if not force:
                error.hint += " --force leaves with only what can be fetched."
                raise
            say(f"Going on without: {error.message}")

    require_no_runs(location.directory)
    attempt("Fetching the events", _fetch_events)
    with disk.locked(location.directory / "lock"):  # so that the mirror gains no event whose blobs it would lack
        attempt("Fetching the blobs", _fetch_blobs)
        attempt("Fetching the target and the recorded trees", _fetch_code)
        (location.directory / REMOTE_FILE).unlink(missing_ok=True)
        disk.sync_directory(location.directory)
    _password_file(location).unlink(missing_ok=True)
    with open_ledger(location.root) as ledger:
        return _outcome(ledger, url, "left")


def open_shared(location: Location) -> "PostgresLog":
    """The log of a ledger that has a remote. CHARTER_REMOTE gives it one first, and its password is never kept."""
    stored = remote_of(location.directory)
    address = _address(os.environ.get("CHARTER_REMOTE") or stored or "")
    from charter.events.postgres.log import PostgresLog

    if address.url == stored:
        return PostgresLog(location.directory, _with_kept_password(location, address))
    from charter.events.postgres.joining import attach

    attach(location.directory, address)
    _password_file(location).unlink(missing_ok=True)  # it was another server's
    return PostgresLog(location.directory, address)


def holds_password(ledger: Ledger, text: str) -> bool:
    """For a variable such as DATABASE_URL, which CHARTER_REMOTE or PGPASSWORD is often copied from."""
    address: Address | None = getattr(ledger.log, "address", None)
    password = (address and address.password) or os.environ.get("PGPASSWORD")
    if not password:
        return False
    # A short password, such as `postgres`, is part of many values that have nothing to do with it.
    pattern = rf"://[^/@]*:{re.escape(password)}@|password={re.escape(password)}"
    return text == password or bool(re.search(pattern, unquote(text)))


def _address(url: str) -> "Address":
    if find_spec("psycopg") is None:
        raise CharterError(
            "A shared ledger needs Charter's `postgres` extra: psycopg is not installed.",
            "In Charter's source folder, run: pip install '.[postgres]'",
            code="missing_extra",
        )
    from charter.events.postgres.address import parse_address

    return parse_address(url)


def _require_free_hand(url: str | None) -> None:
    if (fixed := os.environ.get("CHARTER_REMOTE")) and _address(fixed).url != url:
        raise CharterError("CHARTER_REMOTE is set, and would undo this.", "Unset that variable first.")


def _password_file(location: Location) -> Path:
    return state_folder() / f"pgpass-{place_of(location)}"


def _with_kept_password(location: Location, address: "Address") -> "Address":
    kept = _password_file(location)
    return replace(address, options={"passfile": str(kept)} | address.options) if kept.exists() else address


def _keep_password(location: Location, address: "Address") -> Path | None:
    """As a libpq password file that only this user can read, away from the project and its backups."""
    path = _password_file(location)
    if address.password and not os.environ.get("CHARTER_REMOTE"):
        with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write("*:*:*:*:" + re.sub(r"[:\\]", r"\\\g<0>", address.password) + "\n")
        return path
    if address.options.get("passfile") != str(path):
        path.unlink(missing_ok=True)
    return None


def _fetch_events(location: Location) -> None:
    with closing(open_shared(location)) as log:
        log.pull()


def _fetch_blobs(location: Location) -> None:
    with closing(open_shared(location)) as log:
        for name in log.blobs.names():
            log.blobs.find(name)


def _fetch_code(location: Location) -> None:
    from charter.config import load_config
    from charter.git.remote_target import RemoteTarget
    from charter.git.repository import open_git

    settings = load_config(location.root).worktree
    if location.git_dir and settings.remote in (git := open_git(location)).text("remote").split():
        RemoteTarget(git, settings.target, settings.remote, lambda: nullcontext(True), lambda: None).bring_home()


def _outcome(ledger: Ledger, url: str, action: Literal["uploaded", "joined", "left"]) -> Remote:
    ledger_id, end = ledger.read(lambda state: (state.ledger().id, state.position))
    return Remote(url=url, action=action, ledger=ledger_id, seq=end.seq, hash=end.hash.decode())


def _quiet(_: str) -> None:
    pass
