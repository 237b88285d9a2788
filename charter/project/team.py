"""`remote set` and `remote unset`: sharing a ledger through PostgreSQL, and going back to local files."""

import os
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.log import REMOTE_FILE, remote_of, require_no_runs
from charter.ledger.copies import update_safety_copy
from charter.ledger.core import Ledger, open_ledger
from charter.ledger.shared import keep_password, open_shared, password_path, server_address, with_kept_password
from charter.location import Location, locate
from charter.project.creation import link_ledger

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
    location, address, say = locate(path), server_address(url), progress or _quiet
    _require_environment_agrees(address.url)
    if location.has_ledger:
        Ledger(location, connect=False).require_writable()
    from charter.events.postgres.joining import attach

    if remote_of(location.directory) == address.url:
        address = with_kept_password(location, address)
    say(f"Comparing this ledger with {address.url}")
    uploaded = attach(location.directory, address)
    password_file = keep_password(location, address)
    link_ledger(location)
    with open_ledger(location.root) as ledger:
        say("Bringing the mirror up to date")
        ledger.log.look_ahead()
        update_safety_copy(ledger)
        return replace(_outcome(ledger, address.url, "uploaded" if uploaded else "joined"), password_file=password_file)


def unset_remote(path: Path | str | None = None, *, force: bool = False, progress: Progress | None = None) -> Remote:
    """Fetch every event, blob and shared tree, and go on with local files. The server's ledger stays as it is.

    With `force`, what cannot be fetched is done without.
    """
    location, say = locate(path), progress or _quiet
    _require_environment_agrees(None)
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
    with disk.Lock(location.directory / "lock"):  # so that the mirror gains no event whose blobs it would lack
        attempt("Fetching the blobs", _fetch_blobs)
        attempt("Fetching the target and the recorded trees", _fetch_code)
        (location.directory / REMOTE_FILE).unlink(missing_ok=True)
        disk.sync_directory(location.directory)
    password_path(location).unlink(missing_ok=True)
    with open_ledger(location.root) as ledger:
        update_safety_copy(ledger)
        return _outcome(ledger, url, "left")


def _require_environment_agrees(url: str | None) -> None:
    if (fixed := os.environ.get("CHARTER_REMOTE")) and server_address(fixed).url != url:
        raise CharterError("CHARTER_REMOTE is set, and would undo this.", "Unset that variable first.")


def _fetch_events(location: Location) -> None:
    with closing(open_shared(location)) as log:
        log.pull()


def _fetch_blobs(location: Location) -> None:
    with closing(open_shared(location)) as log:
        for name in log.blobs.names():
            log.blobs.find(name)


def _fetch_code(location: Location) -> None:
    from charter.git.remote_target import RemoteTarget
    from charter.git.repository import open_git
    from charter.ledger.config import load_config

    settings = load_config(location.root).worktree
    if location.git_dir and settings.remote in (git := open_git(location)).text("remote").split():
        RemoteTarget(git, settings.target, settings.remote, lambda: nullcontext(True), lambda: None).bring_home()


def _outcome(ledger: Ledger, url: str, action: Literal["uploaded", "joined", "left"]) -> Remote:
    ledger_id, end = ledger.read(lambda state: (state.ledger().id, state.position))
    return Remote(url=url, action=action, ledger=ledger_id, seq=end.seq, hash=end.hash.decode())


def _quiet(_: str) -> None:
    pass
