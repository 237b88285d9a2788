"""Opening a ledger that is shared through PostgreSQL, and keeping its password."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.log import FileLog, remote_of
from charter.location import Location, copy_id, state_folder

if TYPE_CHECKING:
    from charter.events.postgres.connection import ServerAddress
    from charter.events.postgres.log import PostgresLog


def open_shared(location: Location) -> "PostgresLog":
    """The log of a ledger that has a remote. CHARTER_REMOTE gives it one first, and its password is never kept."""
    stored = remote_of(location.directory)
    address = server_address(os.environ.get("CHARTER_REMOTE") or stored or "")
    from charter.events.postgres.log import PostgresLog

    if address.url == stored:
        return PostgresLog(location.directory, with_kept_password(location, address))
    from charter.events.postgres.joining import attach

    attach(location.directory, address)
    password_path(location).unlink(missing_ok=True)  # it was another server's
    return PostgresLog(location.directory, address)


def holds_password(log: FileLog, text: str) -> bool:
    """For a variable such as DATABASE_URL, which CHARTER_REMOTE or PGPASSWORD is often copied from."""
    address: ServerAddress | None = getattr(log, "address", None)
    password = (address and address.password) or os.environ.get("PGPASSWORD")
    if not password:
        return False
    # A short password, such as `postgres`, is part of many values that have nothing to do with it.
    pattern = rf"://[^/@]*:{re.escape(password)}@|password={re.escape(password)}"
    return text == password or bool(re.search(pattern, unquote(text)))


def server_address(url: str) -> "ServerAddress":
    if find_spec("psycopg") is None:
        raise CharterError(
            "A shared ledger needs Charter's `postgres` extra: psycopg is not installed.",
            "Install Charter again as you did before, with [postgres] after its name or path.",
            code="missing_extra",
        )
    from charter.events.postgres.connection import parse_address

    return parse_address(url)


def password_path(location: Location) -> Path:
    return state_folder() / f"pgpass-{copy_id(location)}"


def with_kept_password(location: Location, address: "ServerAddress") -> "ServerAddress":
    kept = password_path(location)
    return replace(address, options={"passfile": str(kept)} | address.options) if kept.exists() else address


def keep_password(location: Location, address: "ServerAddress") -> Path | None:
    """As a libpq password file that only this user can read, away from the project and its backups."""
    path = password_path(location)
    if address.password and not os.environ.get("CHARTER_REMOTE"):
        with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write("*:*:*:*:" + re.sub(r"[:\\]", r"\\\g<0>", address.password) + "\n")
        return path
    if address.options.get("passfile") != str(path):
        path.unlink(missing_ok=True)
    return None
