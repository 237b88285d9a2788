"""`redact`: take blobs out of the store, and say in the log who did and why."""

import json
import mmap
import os
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import msgspec
from msgspec import Struct

from charter.analysis.cache import drop_cache
from charter.audit.entries import read_events
from charter.events.blobs import Blobs, drop_text_caches, is_blob_name
from charter.events.catalog import blobs_named
from charter.events.envelope import Event
from charter.events.errors import BadInput
from charter.events.ledger import BlobsRedacted
from charter.events.requests import WorkspacePrepared
from charter.git.kept import TREES_REF, Refs, kept_trees, refs_under
from charter.git.repository import TREES_REPOSITORY, Git, open_git
from charter.ledger.copies import copies_of, redact_copies
from charter.ledger.core import SHORT_CHARS, Ledger
from charter.packets.hidden import MAX_BYTES
from charter.projections.state import State

MIN_SECRET_CHARS = 4  # anything shorter is in nearly every blob
MIN_PREFIX_CHARS = 6
OWN_REFS = ("refs/charter", "refs/notes/charter", "refs/heads/charter")


class Redaction(Struct, kw_only=True):
    """`seq` is null when nothing was appended. `still_in_events` lists the seqs whose own lines hold the secret.

    `still_in_refs` lists Charter's git refs, its target, and the ids of recorded trees that reach the secret.
    """

    blobs: list[str]
    packets: list[str]
    seq: int | None
    still_in_events: list[int]
    still_in_files: list[Path]
    still_in_refs: list[str] = []
    dry_run: bool


def redact(
    ledger: Ledger,
    blobs: Sequence[str] | str = (),
    *,
    reason: str,
    containing: str | None = None,
    dry_run: bool = False,
) -> Redaction:
    """Remove these blobs, by any unique prefix, and every blob that contains a secret. It cannot be undone."""
    typed = [blobs] if isinstance(blobs, str) else blobs
    _validate(typed, reason, containing, dry_run=dry_run)
    if not dry_run:
        ledger.require_writable()
    ledger.log.refresh()
    forms = _forms(containing) if containing else set()
    store = ledger.log.blobs
    names = {_blob_named(ledger, each) for each in typed}
    if forms:
        names |= {name for name in store.names() if (path := store.find(name)) and _holds(path, forms)}
        for copy in map(Blobs, copies_of(ledger)):  # one may have a blob that the ledger has lost
            names |= {name for name in copy.names() if not store.path(name).exists() and _holds(copy.path(name), forms)}
    if ledger.inside_run or ledger.is_agent:  # or it could learn what they hold, one guess at a time
        names -= set(ledger.read(lambda state: state.ledger().hidden_tests))
    packets, in_events = _trace(ledger, names, forms)
    seq = None
    if not dry_run:
        seq = _record(ledger, names, reason)
        store.remove(names)  # only after the event, or a crash would leave a blob that is missing for no reason
        redact_copies(ledger, names)
        _clear_leftovers(ledger, forms)
    return Redaction(
        blobs=sorted(names),
        packets=packets,
        seq=seq,
        still_in_events=in_events,
        still_in_files=_other_files(ledger, forms),
        still_in_refs=_refs(ledger, forms),
        dry_run=dry_run,
    )


def _validate(typed: Sequence[str], reason: str, secret: str | None, *, dry_run: bool) -> None:
    if not typed and secret is None:
        raise BadInput("Name a blob, or a secret to look for.", "As in: charter redact --containing - --reason leaked")
    if secret is not None and len(secret.strip()) < MIN_SECRET_CHARS:
        raise BadInput(f"The secret must have at least {MIN_SECRET_CHARS} characters.", "Give more of it.")
    if not reason.strip() and not dry_run:
        raise BadInput("A redaction needs a reason, which stays in the log.", 'Add --reason "why".')
    if len(reason) > SHORT_CHARS:
        raise BadInput(f"The reason is longer than the limit of {SHORT_CHARS:,} characters.", "Shorten it.")
    if secret and secret.strip() in reason:
        raise BadInput("The reason holds the secret, and would keep it in the log for ever.", "Describe it instead.")


def _forms(secret: str) -> set[bytes]:
    """A secret as typed, and as JSON spells it: in an event, in an agent's stream, or in JSON inside that."""
    secret = secret.strip()
    forms = {os.fsencode(secret)}
    for _ in range(2):
        texts = [form.decode(errors="replace") for form in forms]
        forms |= {form[1:-1] for text in texts for form in (msgspec.json.encode(text), json.dumps(text).encode())}
    # A secret of several lines is never whole in a diff, which marks each line.
    lines = secret.replace("\r\n", "\n")
    return forms | {os.fsencode(lines.replace("\n", ending)) for ending in ("\n", "\r\n", "\n+", "\n-", "\n ")}


def _holds(path: Path, forms: set[bytes]) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return _file_holds(file, forms)
    return False


def _file_holds(file: IO[bytes], forms: set[bytes]) -> bool:
    if not os.fstat(file.fileno()).st_size:
        return False
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(text.find(form, 0) >= 0 for text in (content, _unpacked(content)) for form in forms)


def _unpacked(content: mmap.mmap) -> bytes:
    """Hidden tests are stored as a compressed archive. Any other content gives nothing."""
    with suppress(zlib.error):
        return zlib.decompressobj().decompress(content, 2 * MAX_BYTES)
    return b""


def _blob_named(ledger: Ledger, typed: str) -> str:
    prefix = typed.strip().lower().removeprefix("sha256:")
    hint = "`charter events --packet ID --json` shows a packet's blobs, in the fields that end in _blob."
    if len(prefix) < MIN_PREFIX_CHARS or not is_blob_name(prefix.ljust(64, "0")):
        raise BadInput(f"A blob is named by {MIN_PREFIX_CHARS} to 64 hex digits.", hint)  # it may be a secret: no echo
    found = list(islice(ledger.log.blobs.names(prefix), 2))
    if not found:  # one that is lost may be redacted too, which lets `verify` pass again
        named = (name for entry in read_events(ledger) for name in blobs_named(entry.event))
        found = sorted({name for name in named if name.startswith(prefix)})
    if len(found) > 1:
        raise BadInput(f"{prefix} fits more than one blob.", "Type more of its name.", code="ambiguous_id")
    if not found:
        raise BadInput(f"There is no blob {prefix}.", hint, code="unknown_id")
    return found[0]


def _trace(ledger: Ledger, names: set[str], forms: set[bytes]) -> tuple[list[str], list[int]]:
    """The packets that lose a blob, and the events that hold the secret themselves."""
    packets: dict[str, None] = {}
    in_events = []
    for entry in read_events(ledger):
        packet = getattr(entry.event, "packet", None)
        if packet and b"_blob" in entry.line and not names.isdisjoint(blobs_named(entry.event)):
            packets[packet] = None
        if any(form in entry.line for form in forms):
            in_events.append(entry.event.seq)
    return list(packets), in_events


def _record(ledger: Ledger, names: set[str], reason: str) -> int | None:
    present = {name for name in names if ledger.log.blobs.find(name)}

    def decide(state: State) -> list[Event]:
        done = set(state.ledger().redacted_blobs())
        due = present | (names - done)
        return [BlobsRedacted(blobs=tuple(sorted(due)), reason=reason)] if due else []

    appended = ledger.transact(decide)
    return appended[0].seq if appended else None


def _clear_leftovers(ledger: Ledger, forms: set[bytes]) -> None:
    """The SQLite cache stays: it holds only what events do."""
    drop_cache(ledger)
    drop_text_caches(ledger.location.directory / "cache")  # an unsynced spec has an outline, but no blob
    for folder in (ledger.location.directory, *copies_of(ledger)):
        for path in folder.glob("blobs/*/.*.partial"):  # left by a crash while a blob was being stored
            if _holds(path, forms):
                path.unlink(missing_ok=True)


def _refs(ledger: Ledger, forms: set[bytes]) -> list[str]:
    if not forms or ledger.location.git_dir is None:
        return []
    events = (entry.event for entry in read_events(ledger))
    worktrees = [event for event in events if isinstance(event, WorkspacePrepared) and event.target]
    targets = {event.target for event in worktrees if event.target}
    return _refs_holding(open_git(ledger.location), forms, targets, worktrees[0].base_commit if worktrees else None)


def _other_files(ledger: Ledger, forms: set[bytes]) -> list[Path]:
    """Saved tails, the output of agents that still run, and trees. None is Charter's to delete unasked."""
    directory = ledger.location.directory
    paths = [*directory.glob("tails/*"), *directory.glob("live/*/*")]
    found = [path for path in paths if path.is_file() and _holds(path, forms)]
    if forms and (store := directory / TREES_REPOSITORY).exists():
        with TemporaryFile() as objects:  # git compresses them, so no search of its files would find the secret
            Git(store).run("cat-file", "--batch-all-objects", "--batch", "--unordered", stdout=objects)
            if _file_holds(objects, forms):
                found.append(store)
    return sorted(found)


def _refs_holding(git: Git, forms: Collection[bytes], branches: Collection[str], start: str | None) -> list[str]:
    """Of Charter's own refs and these branches, those that reach a file, name or commit message with the secret.

    The history up to the commit `start` is not Charter's, and may be huge. Only recorded trees are searched whole.
    """
    refs = refs_under(git, *OWN_REFS, *(f"refs/heads/{branch}" for branch in branches))
    refs = {name: tip for name, tip in refs.items() if not name.startswith(TREES_REF)}
    trees = {tree: tree for tree in kept_trees(git)}
    earlier = [f"^{start}"] if start and git.resolve(start) else []
    return sorted([*_among(git, trees, [], forms), *_among(git, refs, earlier, forms)])


def _among(git: Git, refs: Refs, left_out: list[str], forms: Collection[bytes]) -> list[str]:
    def reached(*tips: str) -> list[str]:
        names = "".join(f"{each}\n" for each in (*tips, *left_out)).encode()
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
        return git.text("rev-list", *options, stdin=names).split()

    holders = set(_holding(git, reached(*refs.values()), forms))
    return [name for name, tip in refs.items() if holders and not holders.isdisjoint(reached(tip))]


def _holding(git: Git, objects: list[str], forms: Collection[bytes]) -> Iterator[str]:
    if not objects:
        return
    with TemporaryFile() as file:
        git.run("cat-file", "--batch", "--buffer", stdin="\n".join(objects).encode(), stdout=file)
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            while header := content.readline():
                name, _, size = header.split()
                start = content.tell()
                if any(content.find(form, start, start + int(size)) >= 0 for form in forms):
                    yield name.decode()
                content.seek(int(size) + 1, 1)
