"""A backup: a copy of the ledger that is consistent while writers run, and that opens through CHARTER_DIR."""

import os
from contextlib import suppress
from hashlib import file_digest
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import DecodeError, Struct, json

from charter.events import disk
from charter.events.errors import BadInput, CharterError, LedgerDamaged
from charter.events.log import FileLog
from charter.git.kept import TREES_REF, kept_trees, move_out_of_refs
from charter.git.repository import TREES_REPOSITORY, Git, open_git
from charter.ledger.copies import MISSING_FILE, Copier
from charter.ledger.core import Ledger
from charter.location import Location

TREES_LIST = "trees.json"
TREES_BUNDLE = "trees.bundle"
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
        copier = Copier(ledger, backup, ledger.log.blobs)
        start = copier.end
        lost = copier.catch_up()
        trees = _bundle_trees(ledger.location, folder / TREES_BUNDLE)
    if lost:
        problem = f"it is missing or altered, so the backup has everything but {len(lost):,} such"
        raise LedgerDamaged(problem, file=f"blobs/{min(lost)[:2]}/{min(lost)}")
    return Backup(
        folder=folder,
        ledger=ledger.ledger_id(),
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


def _bundle_trees(location: Location, bundle: Path) -> int:
    """Write the bundle again if trees were recorded since, and return how many it has."""
    if location.git_dir is None and not (location.directory / TREES_REPOSITORY).exists():
        return _copy_bundle(location.directory / TREES_BUNDLE, bundle)
    git = open_git(location)
    if location.git_dir is None:
        take_in_bundle(location)
    recorded, bundled = kept_trees(git), _trees_in(bundle)
    if recorded <= bundled:
        return len(bundled)
    partial = bundle.with_name(f".{TREES_BUNDLE}.partial")
    try:
        _write_bundle(git, recorded, partial)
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
        if not bundled <= kept_trees(git):
            git.run("fetch", "--quiet", "--no-write-fetch-head", bundle, "refs/charter/*:refs/charter/*")
            move_out_of_refs(git)


def _write_bundle(git: Git, trees: set[str], path: Path) -> None:
    """A bundle needs a ref, so an archive of the trees gets one in a scratch repository that borrows the objects."""
    with TemporaryDirectory(prefix="charter-bundle-") as folder, path.open("wb") as file:
        scratch, object_format = Git(Path(folder), env=git.env), git.text("rev-parse", "--show-object-format")
        scratch.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        Path(folder, "objects/info/alternates").write_bytes(os.fsencode(git.common_dir / "objects"))
        archive = scratch.text("mktree", stdin="".join(f"040000 tree {each}\t{each}\n" for each in trees).encode())
        scratch.run("update-ref", ref := f"{TREES_REF}/archive-{archive}", archive)
        scratch.run("bundle", "create", "--quiet", "-", ref, stdout=file)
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
