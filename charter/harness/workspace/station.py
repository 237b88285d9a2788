"""A station: one job's share of the machine. It has a slot, a tree for its agent, and another for its checks.

Each is a numbered folder. `owner` in it is a link that names the run which holds it, and `keep` marks edits that could
not be recorded. With `setup_inputs`, its trees stay warm for the next job.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from charter.events.errors import CharterError
from charter.git.folders import remove
from charter.harness.context import Run
from charter.harness.process.site import Role, Site
from charter.harness.process.slots import Slot, take_slot
from charter.harness.workspace.prepared_tree import PreparedTree
from charter.ledger.location import Location, copy_id, trees_folder


class StationFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lacks_mark = False

    @property
    def owner(self) -> str | None:
        try:
            return os.readlink(self.path / "owner")
        except OSError:
            return None

    @property
    def is_kept(self) -> bool:
        return (self.path / "keep").exists()

    def keep(self, wanted: bool = True) -> None:
        """On a disk too full for the mark, the folder stays its owner's, and recovery comes back to it."""
        if not wanted:
            (self.path / "keep").unlink(missing_ok=True)
            return
        with suppress(OSError):
            (self.path / "keep").touch()
        self._lacks_mark = not self.is_kept

    def take(self, run: str) -> bool:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            (self.path / "owner").symlink_to(run)
        except FileExistsError:
            return False
        if self.is_kept:
            (self.path / "owner").unlink()
        return not self.is_kept

    def release(self, *, warm: bool) -> None:
        if self._lacks_mark:
            return
        if not warm and not self.is_kept:
            for each in self.path.iterdir() if self.path.is_dir() else ():
                if each.name != "owner":
                    with suppress(OSError):  # the next job builds from nothing anyway
                        remove(each)
        (self.path / "owner").unlink(missing_ok=True)


class _Holdings(NamedTuple):
    folder: StationFolder
    slot: Slot
    agent_tree: PreparedTree
    check_tree: PreparedTree
    review_tree: PreparedTree


class Station:
    """It takes the first free folder when it needs one, so that warm trees are used again."""

    def __init__(self, run: Run, guard: Callable[[], None]) -> None:
        self.run = run
        self.guard = guard
        self.scratch_commit = cache(run.git.commit)  # the gates come back to the same few trees
        self._holdings: _Holdings | None = None

    @property
    def folder(self) -> StationFolder:
        return self._taken().folder

    @property
    def agent_tree(self) -> PreparedTree:
        return self._taken().agent_tree

    @property
    def check_tree(self) -> PreparedTree:
        return self._taken().check_tree

    @property
    def review_tree(self) -> PreparedTree:
        return self._taken().review_tree

    def site_in(self, checkout: Path, role: Role) -> Site:
        """For work in place."""
        scratch = self.folder.path / "in-place"
        scratch.mkdir(exist_ok=True)
        return Site(role=role, folder=checkout, scratch=scratch, variables=self._taken().slot.variables)

    def give_back(self) -> None:
        if holdings := self._holdings:
            self._holdings = None
            holdings.slot.close()
            self._release(holdings.folder)

    def _taken(self) -> _Holdings:
        if self._holdings is None:
            home = _stations_folder(self.run.ledger.location)
            number = next(each for each in count() if StationFolder(home / str(each)).take(self.run.id))
            folder = StationFolder(home / str(number))
            try:
                slot = take_slot(number)
            except CharterError:
                self._release(folder)
                raise
            names = ("agent", "check", "review")
            trees = (PreparedTree(self.run, folder.path / name, slot.variables, self.guard) for name in names)
            self._holdings = _Holdings(folder, slot, *trees)
        return self._holdings

    def _release(self, folder: StationFolder) -> None:
        folder.release(warm=self.run.ledger.config.worktree.setup_inputs is not None)


@contextmanager
def open_station(run: Run, guard: Callable[[], None]) -> Iterator[Station]:
    station = Station(run, guard)
    try:
        yield station
    finally:
        station.give_back()


def station_folders(location: Location) -> list[StationFolder]:
    home = _stations_folder(location)
    return [StationFolder(path) for path in sorted(home.iterdir())] if home.is_dir() else []


def _stations_folder(location: Location) -> Path:
    return trees_folder() / copy_id(location)
