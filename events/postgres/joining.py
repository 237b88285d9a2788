"""Tying a ledger's folder to a server: upload to an empty one, or join one that has this history and maybe more."""

import os
from importlib.resources import files
from pathlib import Path

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.log import REMOTE_FILE, FileLog, remote_of, require_no_runs
from charter.events.postgres import mirror as history
from charter.events.postgres.blobs import parts_of
from charter.events.postgres.connection import Connection, ServerAddress, ServerLink
from charter.events.postgres.mirror import Mirror
from charter.events.segments import Position

UPLOAD_SILENCE_SECONDS = 600
MIN_SERVER_VERSION = 14


def attach(directory: Path, address: ServerAddress) -> bool:
    """Returns whether it uploaded. A folder that joined gets its lines from the next `pull`."""
    link = ServerLink(address)
    try:
        with link.open() as db:
            if db.info.server_version < MIN_SERVER_VERSION * 10_000:
                raise CharterError(f"Charter needs PostgreSQL {MIN_SERVER_VERSION} or later.", "Upgrade the server.")
            if not (directory / "events").is_dir() and not (_has_tables(db, address) and history.head(db).seq):
                hint = "Check the URL. To start a ledger there, run `charter init`, then `charter remote set URL`."
                raise CharterError(f"There is no ledger here, and none at {address.url}.", hint, code="no_ledger")
            disk.make_directory(directory / "events")
            mirror = Mirror(directory)
            with disk.Lock(mirror.files.lock_path):
                if remote_of(directory) != address.url:
                    require_no_runs(directory)
                elif (head := mirror.files.segments.head()) and history.has(db, head):
                    mirror.drop_damage()
                uploaded = _reconcile(db, address, mirror.files, mirror.settle())
                disk.write_file(directory / REMOTE_FILE, [address.url.encode(), b"\n"])
            return uploaded
    finally:
        link.close()


def _has_tables(db: Connection, address: ServerAddress) -> bool:
    query = "SELECT FROM pg_tables WHERE schemaname = %s AND tablename = 'head'"
    return bool(db.execute(query, (address.schema,)).rowcount)


def _reconcile(db: Connection, address: ServerAddress, local: FileLog, end: Position) -> bool:
    db.silence_seconds = UPLOAD_SILENCE_SECONDS
    db.execute("BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min'")
    db.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (address.schema,))  # one upload at a time
    if exists := _has_tables(db, address):
        history.require_layout(db.execute("SELECT layout FROM head").fetchall())
    if not exists or not (head := history.head(db)).seq:
        if end.seq and (former := remote_of(local.directory)):
            raise CharterError(
                f"{address.url} is empty, and this ledger is a mirror of {former}.",
                "To move it, run `charter remote unset` first, which fetches every blob.",
                code="remote_differs",
            )
        _upload(db, address, local, create=not exists)
        return True
    if history.has(db, end):
        return False
    if end.seq > 1:
        raise CharterError(
            f"This ledger ends at {history.spell(end)}, which {address.url} does not have. "
            f"That one ends at {history.spell(head)}.",
            "Logs are never merged. Add ?ledger=NAME to upload this one beside it, or join from a fresh clone.",
            code="remote_differs",
        )
    Path(local.segments.head_path).unlink(missing_ok=True)  # a fresh ledger: it has only its own creation to lose
    os.unlink(local.segments.path(1))
    disk.sync_directory(local.segments.folder)
    return False


def _upload(db: Connection, address: ServerAddress, local: FileLog, *, create: bool) -> None:
    """In one transaction, so that an upload which is cut short leaves the database empty."""
    if create:
        # IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
        if not db.execute("SELECT FROM pg_namespace WHERE nspname = %s", (address.schema,)).rowcount:
            db.execute(f'CREATE SCHEMA "{address.schema}"'.encode())
        db.execute(files(__package__).joinpath("schema.sql").read_bytes())
    history.copy_in(db, enumerate((line for command in local.segments.read() for line in command.lines), 1))
    with db.cursor().copy("COPY blobs FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["text", "integer", "bytea"])
        for name in local.blobs.names():
            for row in parts_of(local.blobs.path(name)):
                copy.write_row(row)
    db.commit()
