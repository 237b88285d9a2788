"""A backup: a copy of the ledger that is consistent while writers run, and that opens through CHARTER_DIR."""

import os
from collections.abc import Iterator
from contextlib import suppress
from hashlib import file_digest
from itertools import takewhile
from pathlib import Path

from msgspec import DecodeError, Struct, json

from charter.events import disk
from charter.events.catalog import blobs_named
from charter.events.errors import BadInput, CharterError, LedgerDamaged
from charter.events.log import FileLog
from charter.events.segments import START, Command, Position
from charter.git.kept import refs_under, trees_under
from charter.git.repository import TREES_REF, TREES_REPOSITORY, Git, open_git
from charter.ledger.core import Ledger, synced_position
from charter.ledger.location import Location

TREES_LIST = "trees.json"
TREES_BUNDLE = "trees.bundle"
MISSING_FILE = "missing-blobs"  # those that the ledger could not give, which each later backup tries again
BATCH_BYTES = 8 << 20
_OWN_NAMES = {"lock", "events", "blobs", MISSING_FILE, "lost+found"}  # all that a first backup makes before its `head`


class Backup(Struct, kw_only=True):
    """The backup now ends at `seq`, and its bundle has this many `trees`."""

    folder: Path
    ledger: str
    seq: int
    hash: str
    new_events: int
    new_blobs: int
    trees: int


def export_ledger(ledger: Ledger, folder: Path | str) -> Backup:
    """Copy what the backup in `folder` lacks. One that has history which the ledger lacks is never overwritten."""
    folder = Path(folder).expanduser().resolve()
    _require_fit(ledger, folder)
    disk.make_directory(folder / "events")
    backup = FileLog(folder)
    with backup.writing():
        copier = _Copier(ledger, backup)
        start = copier.end
        lost = copier.catch_up()
        trees = _bundle_trees(ledger.location, folder / TREES_BUNDLE)
    if lost:
        problem = f"it is missing or altered, so the backup has everything but {len(lost):,} such"
        raise LedgerDamaged(problem, file=f"blobs/{min(lost)[:2]}/{min(lost)}")
    return Backup(
        folder=folder,
        ledger=ledger.read(lambda state: state.ledger().id),
        seq=copier.end.seq,
        hash=copier.end.hash.decode(),
        new_events=copier.end.seq - start.seq,
        new_blobs=copier.new_blobs,
        trees=trees,
    )


def _require_fit(ledger: Ledger, folder: Path) -> None:
    if (ledger.inside_run or ledger.is_agent) and ledger.read(lambda state: state.ledger().hidden_tests):
        raise CharterError("A backup would hold hidden tests.", "Only a person may make one now.", code="hidden")
    if folder.is_relative_to(ledger.location.directory.resolve()):
        raise BadInput(f"{folder} is inside the ledger.", "A backup needs a folder of its own, best on another disk.")
    if not folder.exists() or (folder / "head").exists():
        return
    if not folder.is_dir():
        raise BadInput(f"{folder} is a file.", "Name a folder.")
    names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    if names - _OWN_NAMES and not (folder / "events" / f"{1:012d}.jsonl").exists():
        raise BadInput(f"{folder} has other files, and no backup.", "Name a new or empty folder.")


class _Copier:
    """The backup is written as any log is: blobs first, then whole commands, then `head`."""

    def __init__(self, ledger: Ledger, backup: FileLog) -> None:
        self._ledger, self._backup = ledger, backup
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
                raise LedgerDamaged("it ends before its `head`", file=f"the backup {self._backup.directory}")
            for command in copy.read(end):  # what an interrupted backup had written
                end = command.end
            if source.bytes_after(end) is not None:
                self._backup.settle(end)
                return end
        raise CharterError(
            f"The backup in {self._backup.directory} has history that this ledger does not have.",
            "It is another ledger's, or this one was cut or rewritten. Keep it, and back up to a new folder.",
            code="backup_differs",
        )

    def catch_up(self) -> set[str]:
        """Returns the blobs that could not be copied, and were never redacted."""
        self._missing = {name for name in self._missing if not self._copy_blob(name)}
        while True:
            for batch in self._batches(synced_position(self._ledger)):
                self._write(batch)
            redacted = self._ledger.read(lambda state: set(state.ledger().redacted_blobs()), self.end.seq)
            self._backup.blobs.remove(name for name in redacted if not self._ledger.log.blobs.find(name))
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
        for command in self._ledger.log.segments.read(self.end):
            if command.end.seq > until.seq:
                break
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
            if (path := self._ledger.log.blobs.find(name)) and self._ledger.log.blobs.is_whole(name):
                self._backup.blobs.put_file(path)
                self.new_blobs += 1
                return True
        return False


def _bundle_trees(location: Location, bundle: Path) -> int:
    """Write the bundle again if trees were recorded since, and return how many it has."""
    if location.git_dir is None and not (location.directory / TREES_REPOSITORY).exists():
        return _copy_bundle(location.directory / TREES_BUNDLE, bundle)
    git = open_git(location)
    if location.git_dir is None:
        take_in_bundle(location)
    refs = refs_under(git, TREES_REF)
    recorded, bundled = trees_under(git, refs), _trees_in(bundle)
    if recorded <= bundled:
        return len(bundled)
    partial = bundle.with_name(f".{TREES_BUNDLE}.partial")
    try:
        _write_bundle(git, set(refs), partial)
        if bundled - recorded:  # the repository has lost trees, so the old bundle may be their last copy
            with bundle.open("rb") as file:
                name = f"trees-{file_digest(file, 'sha256').hexdigest()[:12]}.bundle"
            disk.rename(bundle, bundle.with_name(name))
        disk.rename(partial, bundle)
        _list_trees(bundle, recorded)
    finally:
        partial.unlink(missing_ok=True)
    return len(recorded)


def take_in_bundle(location: Location) -> None:
    """A restored backup has its trees in a bundle, where git does not look for them."""
    if bundled := _trees_in(bundle := location.directory / TREES_BUNDLE):
        git = open_git(location)
        if not bundled <= trees_under(git, refs_under(git, TREES_REF)):
            git.run("fetch", "--quiet", bundle, "refs/charter/*:refs/charter/*")


def _write_bundle(git: Git, refs: set[str], path: Path) -> None:
    with path.open("wb") as file:
        git.run("bundle", "create", "--quiet", "-", "--stdin", stdin=os.fsencode("\n".join(sorted(refs))), stdout=file)
        disk.sync(file.fileno())


def _copy_bundle(source: Path, bundle: Path) -> int:
    """For a backup of a backup, which has a bundle and no repository."""
    if not (trees := _trees_in(source)) <= _trees_in(bundle):
        with source.open("rb") as file:
            disk.write_file(bundle, iter(lambda: file.read(1 << 20), b""))
        _list_trees(bundle, trees)
    return len(_trees_in(bundle))


def _list_trees(bundle: Path, trees: set[str]) -> None:
    """A bundle's header names only the archive that a tree is in, so a list of the trees stands beside it."""
    disk.write_file(
        bundle.with_name(TREES_LIST), [json.encode({"refs": sorted(_refs_in(bundle)), "trees": sorted(trees)})]
    )
    disk.sync_directory(bundle.parent)


def _trees_in(bundle: Path) -> set[str]:
    """Without a list that fits the bundle, an archive counts as one tree that no repository has."""
    refs = _refs_in(bundle)
    with suppress(OSError, DecodeError, KeyError):
        listed = json.decode(bundle.with_name(TREES_LIST).read_bytes(), type=dict[str, set[str]])
        if listed["refs"] == refs:
            return listed["trees"]
    return {name.removeprefix(f"{TREES_REF}/") for name in refs}


def _refs_in(bundle: Path) -> set[str]:
    """A bundle starts with a line `OBJECT REF` for each ref, and an empty line ends those."""
    if not bundle.exists():
        return set()
    with bundle.open("rb") as file:
        words = (os.fsdecode(line).split() for line in takewhile(bytes.strip, file))
        return {line[-1] for line in words if line[-1].startswith(TREES_REF)}
