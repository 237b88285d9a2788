"""Copies of a ledger's events and blobs: the safety copy, which outlives the clone, and what `export` shares with it.

A safety copy is named after its ledger's path and id, so no other ledger, and no other clone, ever writes to it.
"""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from charter.events import disk
from charter.events.blobs import Blobs
from charter.events.catalog import blobs_named
from charter.events.errors import CharterError, LedgerDamaged
from charter.events.log import FileLog
from charter.events.segments import START, Command, Position, Segments
from charter.ledger.config import Config, load_config
from charter.ledger.core import Ledger, synced_position
from charter.location import Location, copy_id

FOLDER_NAME = "safety-copies"
ORIGIN_FILE = "origin.json"
MISSING_FILE = "missing-blobs"  # those that the ledger could not give, which each later copy tries again
BATCH_BYTES = 8 << 20


class CopyOrigin(Struct, kw_only=True, frozen=True):
    """What a safety copy is a copy of."""

    ledger: str
    directory: str  # where that ledger is, or was
    project: frozenset[str]  # what clones of its repository have in common
    remote: str | None = None  # a team's server


class SafetyCopy(Struct, frozen=True):
    folder: Path
    origin: CopyOrigin

    @property
    def is_abandoned(self) -> bool:
        """Its ledger is no longer where it was, or has gone on with another history."""
        if self.folder.suffix:
            return True
        with suppress(OSError), open(Segments(Path(self.origin.directory)).path(1), "rb") as file:
            return self.origin.ledger.encode() not in file.readline()
        return True


def update_safety_copy(ledger: Ledger) -> None:
    """Copy what the safety copy lacks. A failure is only a warning, since the ledger itself is unharmed."""
    try:
        if ledger.config.backup.enabled and not ledger.inside_run and not ledger.location.is_copy:
            _update(ledger)
    except Exception as error:
        ledger.warn(f"The ledger's safety copy is not up to date: {str(error).rstrip('.')}.")


def _update(ledger: Ledger) -> None:
    location, ledger_id = ledger.location, ledger.ledger_id()
    folder = _folders(location, ledger.config)[0] / f"{copy_id(location)}-{ledger_id}"
    if ledger.config.backup.folder and folder.is_relative_to(location.root):
        raise CharterError("`folder` under [backup] is inside the project, so a copy there would not outlive it.")
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    disk.make_directory(folder / "events")
    before = _origin_of(folder)
    project = (before and before.project) or _project_of(location)
    origin = CopyOrigin(ledger=ledger_id, directory=str(location.directory), project=project, remote=ledger.log.remote)
    if origin != before:
        disk.write_file(folder / ORIGIN_FILE, [json.dumps(msgspec.to_builtins(origin)).encode()])
    try:
        lost = _catch_up(ledger, folder)
    except (CannotResume, CopyDamaged):
        aside = folder.rename(folder.with_suffix(f".{os.urandom(4).hex()}"))
        ledger.warn(f"The safety copy no longer matched this ledger. It is kept in {aside}, and a new one was begun.")
        return _update(ledger)
    if lost and not ledger.log.remote:
        raise CharterError(f"the blob {min(lost)[:12]} is missing or altered. Run `charter doctor`.")
    return None


def _catch_up(ledger: Ledger, folder: Path) -> set[str]:
    """Of a team's blobs, only those that this host has fetched are copied. The server has the rest."""
    copy = FileLog(folder)
    with copy.writing():
        return Copier(ledger, copy, Blobs(ledger.location.directory)).catch_up()


def folders_to_hide(ledger: Ledger) -> list[Path]:
    """The folders of safety copies, which hold hidden tests. Each exists, so that later copies are hidden too."""
    folders = _folders(ledger.location, ledger.config)
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return [folder for folder in folders if os.path.isdir(folder)]


def abandoned_copies(ledger: Ledger) -> list[SafetyCopy]:
    """This user's safety copies, of any project, that no ledger keeps up to date. Each may be a last copy."""
    return [copy for copy in _all_copies(ledger.location, ledger.config) if copy.is_abandoned]


def copies_of(ledger: Ledger) -> list[Path]:
    """This ledger's safety copy, and those that it left behind. Another living clone answers for its own."""
    ledger_id, directory = ledger.ledger_id(), str(ledger.location.directory)
    return [
        copy.folder
        for copy in _all_copies(ledger.location, ledger.config)
        if copy.origin.ledger == ledger_id and (copy.origin.directory == directory or copy.is_abandoned)
    ]


def redact_copies(ledger: Ledger, blobs: Collection[str]) -> None:
    """Each copy gets the event too if it can, so that it still verifies. The blobs go in any case."""
    for folder in copies_of(ledger):
        with suppress(OSError, CharterError):
            _catch_up(ledger, folder)
        try:
            Blobs(folder).remove(blobs)
        except OSError as error:
            ledger.warn(f"The safety copy in {folder} may still hold what was redacted: {error.strerror}.")


def restore_safety_copy(location: Location) -> str | None:
    """For a place that has no ledger. Returns what to tell the user, if a ledger of theirs was left behind.

    Only a clone of the same project at the same path is sure to be that ledger's heir. Elsewhere the old clone may
    just have moved, and a team's ledger is on its server.
    """
    try:
        config = load_config(location.root)
    except CharterError:
        config = Config()  # `init` works beside a charter.toml that has a mistake
    copies = [copy for copy in _all_copies(location, config) if config.backup.enabled and copy.is_abandoned]
    project = _project_of(location) if copies else frozenset()

    def fit(copy: SafetyCopy) -> tuple[bool, bool]:
        return bool(copy.origin.project & project), copy.origin.directory == str(location.directory)

    copies = [copy for copy in copies if any(fit(copy)) and (copy.folder / "head").exists()]
    if not copies:
        return None
    copy = max(copies, key=lambda each: (fit(each), (each.folder / "head").stat().st_mtime_ns))
    if copy.origin.remote:
        command = shlex.join(["charter", "remote", "set", copy.origin.remote])
        return f"An earlier clone shared its ledger with a team. To join it again:\n  {command}"
    if all(fit(copy)):
        try:
            _restore(copy.folder, location.directory)
        except (OSError, LedgerDamaged) as error:
            return f"The safety copy in {copy.folder} is kept, but could not be restored: {error}"
        return f"Restored this project's ledger from its safety copy, {copy.folder}."
    here, new, source = (
        shlex.quote(str(each)) for each in (location.directory, f"{location.directory}.new", copy.folder)
    )
    return (
        f"This is a new ledger. An earlier one, which was in {copy.origin.directory}, has a safety copy. "
        f"Unless that project has only moved, this restores it here:\n  mv {here} {new} && cp -R {source} {here}"
    )


def _restore(folder: Path, directory: Path) -> None:
    """Whole or not at all, so that an interrupted `init` can be repeated."""
    partial = directory.with_name(f".{directory.name}.{os.urandom(4).hex()}.partial")
    try:
        with disk.Lock(folder / "lock"):
            shutil.copytree(folder, partial, ignore=shutil.ignore_patterns(ORIGIN_FILE, MISSING_FILE, "cache", "tails"))
        if damage := Segments(partial).readable_end()[1]:
            raise damage
        disk.rename(partial, directory)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _folders(location: Location, config: Config) -> list[Path]:
    """First the one for new copies. The default one may hold earlier copies, and other projects'."""
    from platformdirs import user_data_path

    chosen = [location.root / os.path.expanduser(config.backup.folder)] if config.backup.folder else []
    return [folder.resolve() / FOLDER_NAME for folder in (*chosen, user_data_path("charter"))]


def _all_copies(location: Location, config: Config) -> list[SafetyCopy]:
    found: set[Path] = set()
    for folder in _folders(location, config):
        with suppress(OSError):
            found.update(folder.iterdir())
    return [SafetyCopy(folder, origin) for folder in sorted(found) if (origin := _origin_of(folder))]


def _origin_of(folder: Path) -> CopyOrigin | None:
    with suppress(OSError, ValueError, msgspec.ValidationError):
        return msgspec.convert(json.loads((folder / ORIGIN_FILE).read_bytes()), CopyOrigin)  # a path need not be UTF-8
    return None


def _project_of(location: Location) -> frozenset[str]:
    """Its first commits, and for a shallow clone, which lacks those, its origin's address. That may hold a token."""
    words: list[bytes] = []
    for question in ("rev-list --max-parents=0 HEAD --", "config remote.origin.url") if location.git_dir else ():
        command = ["git", f"--git-dir={location.git_dir}", *question.split()]
        words += subprocess.run(command, capture_output=True, check=False).stdout.splitlines()
    return frozenset(sha256(word).hexdigest()[:16] for word in words)


class CannotResume(CharterError):
    """A copy is not the start of its ledger, so writing to it could destroy history."""

    code = "backup_differs"


class CopyDamaged(LedgerDamaged):
    """The damage is in a copy, and not in its ledger."""


class Copier:
    """A backup is written as any log is: blobs first, then whole commands, then `head`. The caller holds its lock."""

    def __init__(self, ledger: Ledger, backup: FileLog, blobs: Blobs) -> None:
        self._ledger, self._backup, self._blobs = ledger, backup, blobs
        self._missing_path = backup.directory / MISSING_FILE
        self._missing = set(self._missing_path.read_text().split()) if self._missing_path.exists() else set()
        self.new_blobs = 0
        self.end = self._resume()

    def _resume(self) -> Position:
        """Where the backup ends, which must be a position of the ledger too."""
        source, copy, now = self._ledger.log.segments, self._backup.segments, self._ledger.position()
        head = copy.head()
        end = source.last_where(lambda event: event.txn_end <= head.seq, now) if head else START
        if not head or head.hash == end.hash:
            if copy.bytes_after(end) is None:
                raise CopyDamaged("it ends before its `head`", file=f"the backup {self._backup.directory}")
            for command in copy.read(end):  # what an interrupted backup had written
                end = command.end
            if source.bytes_after(end) is not None:
                self._backup.settle(end)
                return end
        raise CannotResume(
            f"The backup in {self._backup.directory} has history that this ledger does not have.",
            "It is another ledger's, or this one was cut or rewritten. Keep it, and back up to a new folder.",
        )

    def catch_up(self) -> set[str]:
        """Returns the blobs that could not be copied, and were never redacted."""
        self._missing = {name for name in self._missing if not self._copy_blob(name)}
        while True:
            for batch in self._batches(synced_position(self._ledger)):
                self._write(batch)
            redacted = self._ledger.read(lambda state: set(state.ledger().redacted_blobs()), self.end.seq)
            self._backup.blobs.remove(
                name for name in redacted if self._backup.blobs.find(name) and not self._blobs.find(name)
            )
            # A blob that went while we copied has its redaction further on, and the backup needs that event too.
            if self._missing <= redacted or not self._redacted_later():
                self._missing -= redacted
                self._note_missing()
                return self._missing

    def _note_missing(self) -> None:
        if self._missing:
            disk.write_file(self._missing_path, (f"{name}\n".encode() for name in sorted(self._missing)))
        else:
            self._missing_path.unlink(missing_ok=True)

    def _redacted_later(self) -> bool:
        redactions = self._ledger.read(lambda state: state.ledger().redactions, synced_position(self._ledger).seq)
        return any(each.seq > self.end.seq for each in redactions)

    def _batches(self, until: Position) -> Iterator[list[Command]]:
        """Runs of commands that lie in one segment."""
        batch: list[Command] = []
        for command in self._ledger.log.segments.between(self.end, until):
            if batch and command.end.place - batch[0].end.place > BATCH_BYTES:  # as it is across two segments
                yield batch
                batch = []
            batch.append(command)
        if batch:
            yield batch

    def _write(self, batch: list[Command]) -> None:
        for name in {name for command in batch for event in command.events for name in blobs_named(event)}:
            if not self._backup.blobs.find(name) and not self._copy_blob(name):
                self._missing.add(name)
        self._note_missing()
        self._backup.write(b"".join(line for command in batch for line in command.lines), batch[-1].end)
        self.end = batch[-1].end

    def _copy_blob(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            if (path := self._blobs.find(name)) and self._blobs.is_whole(name):
                self._backup.blobs.put_file(path)
                self.new_blobs += 1
                return True
        return False
