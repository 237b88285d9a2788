"""Reading a user's repository without writing to it. What a check makes goes into a folder of Charter's own."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path

from charter.events import disk
from charter.events.errors import CharterError
from charter.git.folders import remove, write_repository
from charter.git.repository import Git
from charter.location import Location, jobs_folder, trees_folder

KEEP_SECONDS = 30 * 86_400


class Store(Git):
    """It has the checkout's refs, index and settings, but its new objects go into `folder`.

    Only one process has a store of this `name` at a time, so whatever else is kept under that name is its own too.
    """

    def __init__(self, location: Location, name: str, folder: Path) -> None:
        assert location.git_dir and location.git_common_dir
        objects = folder / ".git" / "objects"
        (objects / "info").mkdir(parents=True)
        (objects / "info" / "alternates").write_bytes(os.fsencode(location.git_common_dir / "objects") + b"\n")
        super().__init__(location.git_dir, location.root, {"GIT_OBJECT_DIRECTORY": str(objects)})
        self.settings = ("core.fsync=none", f"lfs.storage={folder / '.git' / 'lfs'}")
        self.location, self.name, self.folder = location, name, folder

    @cached_property
    def empty_tree(self) -> str:
        return self.text("mktree")

    @cached_property
    def common_dir(self) -> Path:
        """The repository that check trees borrow from. It borrows the user's objects, settings and exclusions."""
        users = Git(self.git_dir, self.folder, self.env)
        users.own_index = self.folder / "index"
        users.run("read-tree", "--empty")
        return write_repository(users, self.commit(self.empty_tree), {}, self.location.directory).git_dir

    @contextmanager
    def private_index(self) -> Iterator[dict[str, str]]:
        yield {"GIT_INDEX_FILE": str(self.folder / f"index-{os.urandom(6).hex()}")}


@contextmanager
def open_store(location: Location) -> Iterator[Store]:
    """The first that is free, so that its warm trees are used again. It is empty, and is emptied afterwards."""
    if location.git_dir is None:
        raise CharterError(
            "This folder is not in a git repository, so it has no change to check.",
            "Run `git init`, and commit the files as they were before the change.",
            code="no_repository",
        )
    home = home_of(location)
    for number in count():
        with disk.Lock(home / f"{number}.lock", wait=False) as is_taken:
            if is_taken:
                (home / f"{number}.lock").touch()
                folder = home / str(number)
                shutil.rmtree(folder, ignore_errors=True)  # what a killed check left
                try:
                    yield Store(location, _name_of(folder), folder)
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
                return


def home_of(location: Location) -> Path:
    """This checkout's place in Charter's state folder. A sandbox lets a check read it, but not write it."""
    home = jobs_folder() / "checks" / sha256(os.fsencode(location.root)).hexdigest()[:10]
    home.mkdir(parents=True, exist_ok=True)
    return home


def forget_unused() -> None:
    """Delete the warm trees and the hook's sessions that no check has used for a month. Their checkout may be gone."""
    for file in (jobs_folder() / "checks").glob("*/*.*"):
        with suppress(OSError):
            if time.time() - file.stat().st_mtime < KEEP_SECONDS:
                continue
            if file.suffix == ".json":
                file.unlink()
                continue
            with disk.Lock(file, wait=False) as is_taken:
                if is_taken:
                    remove(trees_folder() / _name_of(file.with_suffix("")))


def _name_of(folder: Path) -> str:
    return f"check-{folder.parent.name}-{folder.name}"
