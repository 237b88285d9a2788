"""`gc`: say what would go, record it, and then remove it."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from charter.events import disk
from charter.events.errors import CharterError
from charter.events.ledger import DroppedRef, GarbageCollected
from charter.events.log import require_no_runs
from charter.git import kept
from charter.git.folders import remove
from charter.git.remote_target import RemoteTarget
from charter.harness.context import Run, start_run
from charter.harness.kept_refs import History, Sorting, read_history, sort_local_refs, sort_remote_refs, trees_to_drop
from charter.judge.slots import SlotFolder, slot_folders
from charter.ledger.copies import abandoned_copies
from charter.ledger.core import Ledger
from charter.location import ignored_folder, slots_folder
from charter.names import printable
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.ids import packet_named


class Leftover(Struct, kw_only=True):
    """One thing that `gc` removes or keeps. `remote` is the git remote that has it, if this repository does not."""

    kind: Literal["folder", "branch", "ref", "tree", "ignored", "copy"]
    name: str
    remote: str | None = None
    bytes: int = 0
    reason: str = ""  # why it is kept


class Collection(Struct, kw_only=True):
    """What `gc` would do, or with `done` what it did. `archived_refs` give way to a few that keep the same objects."""

    done: bool = False
    removed: list[Leftover]
    kept: list[Leftover]
    archived_refs: int
    loose_bytes: int  # of git's objects, which it packs
    freed_bytes: int  # by the folders, and once it is done by the packing too

    @property
    def is_empty(self) -> bool:
        return not self.removed and not self.archived_refs


def gc(
    ledger: Ledger,
    packets: Sequence[str] | str = (),
    *,
    yes: bool = False,
    confirm: Callable[[Collection], bool] | None = None,
) -> Collection:
    """List what finished work no longer needs, and what `packets` have that never landed. With `yes`, remove it.

    `confirm` is shown the list, and says whether to remove it.
    """
    named = _stopped_packets(ledger, [packets] if isinstance(packets, str) else packets)
    shown = _Plan(Run(ledger), named).collection()
    if shown.is_empty or not (yes or (confirm and confirm(shown))):
        return shown
    if any(map(_may_lose_work, named)):
        require_no_runs(ledger.location.directory)  # one may be about to record a tree that is dropped here
    with disk.Lock(ledger.location.directory / "gc.lock"), start_run(ledger) as run:
        plan = _Plan(run, named)  # again, since a person may have been slow to answer
        if not yes and not _names(plan.collection()) <= _names(shown):
            raise _changed_meanwhile()
        return plan.carry_out()


def _stopped_packets(ledger: Ledger, names: Sequence[str]) -> list[PacketState]:
    packets = ledger.read(lambda state: [packet_named(state, name) for name in names])
    for packet in packets:
        has_ignored = packet.phase in ("DONE", "CANCELLED") and ignored_folder(ledger.location, packet.id).exists()
        if not (_may_lose_work(packet) or has_ignored):
            is_evidence = packet.phase in ("DONE", "CANCELLED")
            raise CharterError(
                f"{packet.id} is {packet.phase}. Only the unlanded work of a failed or cancelled packet can go.",
                "Its trees are evidence, and stay." if is_evidence else f"Run `charter cancel {packet.id}` first.",
            )
    return packets


def _may_lose_work(packet: PacketState) -> bool:
    return packet.phase in ("FAILED", "CANCELLED") and not packet.has_landed


def _names(collection: Collection) -> set[str]:
    return {each.name for each in collection.removed}


def _changed_meanwhile() -> CharterError:
    return CharterError("Work went on meanwhile, so nothing was removed.", "Run it again.", code="changed_meanwhile")


class _Plan:
    def __init__(self, run: Run, packets: Sequence[PacketState]) -> None:
        self._run, self._git, self._packets = run, run.git, packets
        self._named = {each.id for each in packets}
        self._ignored = sorted(ignored_folder(run.ledger.location).glob("wp-*"))
        named, history = {each.id for each in packets if _may_lose_work(each)}, read_history(run.ledger)
        self._local = sort_local_refs(run.git, history, named)
        self._trees = trees_to_drop(run.git, history, named)
        self._remote = _remote_of(run)
        self._shared = self._sort_remote(history, named)
        self._folders = {
            each: size for each in slot_folders(slots_folder(run.ledger.location)) if (size := _size_of(each.path))
        }
        self._warm = [each for each in self._folders if not _why_kept(each)]

    def _sort_remote(self, history: History, named: set[str]) -> Sorting:
        if self._remote is None:
            return Sorting()
        tip_of = cache(lambda branch: self._run.target(branch).find_tip())
        return sort_remote_refs(self._remote.charters_refs(), history, named, tip_of)

    def _sortings(self) -> list[tuple[str | None, Sorting]]:
        return [(None, self._local), *([(self._remote.remote, self._shared)] if self._remote else [])]

    def collection(self) -> Collection:
        removed = [self._folder(each) for each in self._warm]
        staying = [self._folder(each, _why_kept(each)) for each in self._folders if each not in self._warm]
        for remote, sorting in self._sortings():
            removed += [_ref(name, remote) for name in sorting.drop]
            staying += [_ref(name, remote, reason) for name, reason in sorting.stay.items()]
        removed += [Leftover(kind="tree", name=tree) for tree in self._trees]
        for folder in self._ignored:
            if folder.name in self._named:
                removed.append(_leftover("ignored", folder))
            else:
                reason = f"files that git ignores, which its agents made. `charter gc {folder.name}` drops them"
                staying.append(_leftover("ignored", folder, reason))
        for copy in abandoned_copies(self._run.ledger):
            reason = f"a safety copy that {copy.origin.directory} no longer updates. It may be the last one"
            staying.append(_leftover("copy", copy.folder, printable(reason)))
        return Collection(
            removed=removed,
            kept=staying,
            archived_refs=len(self._local.archive) + len(self._shared.archive),
            loose_bytes=kept.loose_bytes(self._git),
            freed_bytes=sum(each.bytes for each in removed),
        )

    def _folder(self, folder: SlotFolder, reason: str = "") -> Leftover:
        return Leftover(kind="folder", name=printable(str(folder.path)), bytes=self._folders[folder], reason=reason)

    def _event(self) -> GarbageCollected | None:
        """Warm trees are a cache, so those alone leave the log as it is."""
        refs = [
            DroppedRef(name=printable(name), commit=commit, remote=remote, archived=name in sorting.archive)
            for remote, sorting in self._sortings()
            for name, commit in (sorting.drop | sorting.archive).items()
        ]
        if not refs and not self._trees and self._named.isdisjoint(each.name for each in self._ignored):
            return None
        packets = tuple(each.id for each in self._packets)
        return GarbageCollected(dropped_refs=tuple(refs), dropped_trees=tuple(self._trees), named_packets=packets)

    def carry_out(self) -> Collection:
        collection = self.collection()
        self._record()
        kept.drop_trees(self._git, self._trees)
        kept.archive_commits(self._git, self._local.archive)
        kept.delete_refs(self._git, self._local.drop)
        if self._remote:
            self._remote.tidy(drop=self._shared.drop, archive=self._shared.archive)
        for packet in self._named:
            remove(ignored_folder(self._run.ledger.location, packet))
        for folder in self._warm:
            if folder.take(self._run.id):
                folder.release(warm=False)
            else:  # a run took it meanwhile
                collection.removed.remove(self._folder(folder))
        collection.freed_bytes = sum(each.bytes for each in collection.removed) + kept.pack(self._git)
        collection.done = True
        return collection

    def _record(self) -> None:
        def decide(state: State) -> list[GarbageCollected]:
            if any(state.packet(each.id).last_seq != each.last_seq for each in self._packets):
                raise _changed_meanwhile()
            return [event] if (event := self._event()) else []

        self._run.ledger.transact(decide)


def _remote_of(run: Run) -> RemoteTarget | None:
    target = run.target(run.ledger.config.worktree.target)
    return target if isinstance(target, RemoteTarget) and target.has_remote() else None


def _ref(name: str, remote: str | None, reason: str = "") -> Leftover:
    short = printable(name.removeprefix("refs/heads/"))
    return Leftover(
        kind="branch" if name.startswith("refs/heads/") else "ref", name=short, remote=remote, reason=reason
    )


def _leftover(kind: Literal["ignored", "copy"], folder: Path, reason: str = "") -> Leftover:
    return Leftover(kind=kind, name=printable(str(folder)), bytes=_size_of(folder), reason=reason)


def _why_kept(folder: SlotFolder) -> str:
    if folder.is_kept:
        return "it has edits that git could not record"
    return f"{folder.owner} holds it" if folder.owner else ""


def _size_of(folder: Path) -> int:
    """The disk space of all that is in it. Links are not followed."""
    size = 0
    for above, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(OSError):
                size += os.lstat(os.path.join(above, name)).st_blocks * 512
    return size
