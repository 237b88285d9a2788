"""A folder outside the checkout that holds a recorded tree, what setup made for it, and nothing else."""

import os
import posixpath
import stat
import threading
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from charter.events.errors import CharterError
from charter.events.requests import CheckPurpose
from charter.git import folders
from charter.git.contents import Listing, list_tree
from charter.git.folders import (
    clear_repository,
    not_ignored,
    open_folder,
    remove,
    rules_for_untracked,
    switch,
    users_exclusions,
    users_refs,
)
from charter.git.objects import GitError
from charter.git.repository import Git
from charter.judge.answers import Answers, Ran
from charter.names import matcher, start_and_end
from charter.process.launcher import Ended, Launcher
from charter.process.sandbox import ProcessRole, Site

_CARGO_SETTINGS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}


def own_build_folders(tree: Path, scratch: Path) -> dict[str, str]:
    """Variables that win over Cargo's settings. In a shared build folder, a job could run another job's binary."""
    shared = {name for name in _CARGO_SETTINGS.values() if os.environ.get(name)}
    if os.environ.get("CARGO_BUILD_TARGET_DIR"):
        shared.add("CARGO_TARGET_DIR")
    users = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for folder in (users, tree / ".cargo"):
        with suppress(OSError, tomllib.TOMLDecodeError, UnicodeError):
            build = tomllib.loads((folder / "config.toml").read_text(encoding="utf-8")).get("build", {})
            for key, name in _CARGO_SETTINGS.items():
                if key in build and not (folder.parent / build[key]).resolve().is_relative_to(tree):
                    shared.add(name)
    return {name: str(scratch / name.lower()) for name in shared}


Stamp = tuple[int, int, int, int]  # mode, size, and when it was written and changed. Nobody can set the last back.

_FOLDER: Stamp = (0, 0, 0, 0)


class Sweep:
    """One pass over what `folder` holds beside the `recorded` files. All that is in a submodule counts."""

    def __init__(self, folder: Path, recorded: Listing, cache_names: Collection[str]) -> None:
        self._folder = folder
        self._recorded_in = recorded.names_in
        self._with_recorded_files = _with_those_above(recorded.names_in)
        self._cache_endings = tuple(f"/{name.strip('/')}" for name in cache_names)
        self.caches: list[str] = []  # the folders that it has passed over for their names

    def stamps(self) -> dict[str, Stamp]:
        return dict(self._unrecorded(lambda _: True))

    def remove_all_but(self, made: Mapping[str, Stamp]) -> bool:
        """Says whether what setup made is as setup left it."""
        intact = 0
        for path, stamp in self._unrecorded(made.__contains__):
            if path not in made:
                remove(self._folder / path)
            elif made[path] == stamp:
                intact += 1
            else:
                return False
        return intact == len(made.keys() - self._with_recorded_files)

    def _unrecorded(self, should_enter: Callable[[str], bool]) -> Iterator[tuple[str, Stamp]]:
        """A cache lies beside recorded files. A folder of that name inside an installed package is none."""
        top, waiting = str(self._folder), [""]
        while waiting:
            above = waiting.pop()
            may_hold_caches = not above or above in self._with_recorded_files
            for name in set(os.listdir(f"{top}/{above}")).difference(self._recorded_in.get(above, ())):
                path = f"{above}/{name}" if above else name
                status = os.lstat(f"{top}/{path}")
                is_folder = stat.S_ISDIR(status.st_mode)
                if is_folder and (path == ".git" or path in self._with_recorded_files):
                    waiting.append(path)
                elif is_folder and self._is_cache(path, may_hold_caches):
                    self.caches.append(path)
                else:
                    yield path, _stamp(path, status)
                    if is_folder and should_enter(path):
                        waiting.append(path)

    def _is_cache(self, path: str, is_beside_recorded_files: bool) -> bool:
        """A name with a slash, such as `node_modules/.cache`, counts wherever it is."""
        endings = (each for each in self._cache_endings if is_beside_recorded_files or each.count("/") > 1)
        return f"/{path}".endswith(tuple(endings))


def _with_those_above(folders: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for folder in folders:
        while folder and folder not in found:
            found.add(folder)
            folder = posixpath.dirname(folder)
    return found


def _stamp(path: str, status: os.stat_result) -> Stamp:
    is_submodules_index = path.startswith(".git/modules/") and path.endswith("/index")  # `git status` rewrites it
    if is_submodules_index or stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


SETUP_MINUTES = 60
# A hard link into a package cache would let one tree's edit reach the others.
_NO_HARD_LINKS = {
    "UV_LINK_MODE": "copy",
    "npm_config_package_import_method": "clone-or-copy",
    "pnpm_config_package_import_method": "clone-or-copy",
}


class Setup(Struct, kw_only=True, frozen=True):
    """How a tree is made ready. These are the settings under [worktree]."""

    command: str | None = None
    inputs: tuple[str, ...] | None = None
    lock: str | None = None
    build_caches: tuple[str, ...] = ()

    @property
    def is_reusable(self) -> bool:
        return self.command is None or self.inputs is not None

    def needs_lock(self, changed: Iterable[str]) -> bool:
        return bool(self.lock) and any(map(matcher(["*"] if self.inputs is None else self.inputs), changed))


class SetupFailed(CharterError):
    code = "setup_failed"

    def __init__(self, command: str, ended: Ended) -> None:
        self.command, self.output = command, start_and_end(ended.output, 2000)
        super().__init__(
            f"The worktree setup command failed ({ended.exit_code}): {command}\n{self.output}".strip(),
            "Mend `setup` under [worktree] in charter.toml. No attempt was spent.",
        )


class Listener:
    """Hears what is done in a tree on someone's behalf."""

    def guard(self) -> None:
        """Called often while waiting. It raises when the work must stop."""

    def step(self, text: str) -> None:
        """For a progress line."""

    def setup_ran(self, ended: Ended) -> None:
        """The setup command has ended."""

    def check_ran(self, tree: str, purpose: CheckPurpose, ran: Ran) -> None:
        """One try of a check has ended."""


class Machine:
    """What one run of Charter prepares trees and runs commands with."""

    def __init__(
        self, git: Git, launcher: Launcher, setup: Setup, home: Path, owner: str, check_jobs: int | None = None
    ) -> None:
        """`home` has the slots' folders, and `owner` names the run in those that it holds.

        `check_jobs` is how many checks may run at once.
        """
        self.git, self.launcher, self.setup, self.home, self.owner = git, launcher, setup, home, owner
        self.check_limit = threading.Semaphore(check_jobs) if check_jobs else None
        self.answers: Answers = Answers()
        self.scratch_commit = lru_cache(maxsize=64)(git.commit)  # the gates come back to the same few trees

    @cached_property
    def users_refs(self) -> dict[str, str]:
        """What each tree's own repository starts with. Unlanded work is not among them."""
        return {name: commit for name, commit in users_refs(self.git).items() if "/charter/wp-" not in name}


class Preparation(Struct):
    """What one run of setup made. `key` is a digest of all that it depended on."""

    key: str
    made: dict[str, Stamp]


class PreparedTree:
    """Beside the files, `home` holds Charter's own index of them and its record of setup. A sandbox guards those."""

    def __init__(self, machine: Machine, home: Path, variables: Mapping[str, str], listener: Listener) -> None:
        self._machine = machine
        self._home = home
        self._variables = variables
        self._listener = listener
        self.made: Mapping[str, Stamp] = {}  # by setup
        self._listing = Listing()
        self.folder = home / "files" / (machine.launcher.location.root.name.replace(" ", "-") or "project")
        self.scratch = home / "scratch"
        self.git = open_folder(machine.git, self.folder, home)

    def site(self, role: ProcessRole) -> Site:
        variables = {**self._variables, **own_build_folders(self.folder, self.scratch)}
        return Site(role=role, folder=self.folder, scratch=self.scratch, variables=variables)

    @property
    def links(self) -> list[Path]:
        """The symbolic links in it: recorded, or made by setup."""
        made = [path for path, stamp in self.made.items() if stat.S_ISLNK(stamp[0])]
        return [self.folder / path for path in (*self._listing.links, *made)]

    def prepare(self, tree: str, head: str, *, setup_from: str | None = None, with_setup: bool = True) -> Git:
        """Returns its own repository, at the commit `head`. Setup sees the tree `setup_from`, by default `tree`."""
        command, source = self._machine.setup.command if with_setup else None, setup_from or tree
        self._listing = list_tree(self._machine.git, tree)
        sources = self._listing if source == tree else list_tree(self._machine.git, source)
        key = self._key(command, source, sources)
        preparation = self._read_preparation()
        if preparation is None or preparation.key != key or not self._reset(tree, preparation):
            preparation = self._build(command, source, sources, head, key)
            if command or source != tree:  # setup may have changed recorded files
                self._reset(tree, preparation)
        self.made = preparation.made
        return self.write_repository(head)

    def show(self, tree: str, head: str) -> Git:
        """Switch the recorded files alone, and start its repository afresh. What is ignored stays."""
        switch(self.git, tree)
        clear_repository(self.folder)
        return self.write_repository(head)

    def write_repository(self, head: str) -> Git:
        return folders.write_repository(
            self.git, head, self._machine.users_refs, self._machine.launcher.location.directory
        )

    def _reset(self, tree: str, preparation: Preparation) -> bool:
        """Says whether what setup made is intact. Only files that differ get a new time, so that builds stay warm."""
        if not self.folder.is_dir() or self.folder.is_symlink():
            return False
        try:
            clear_repository(self.folder)
            sweep = self._sweep(self._listing)
            is_intact = sweep.remove_all_but(preparation.made)  # first, or a left-over .gitattributes would apply
            switch(self.git, tree)
            self._note_users_exclusions()
            for path in not_ignored(self.git, sweep.caches):  # it has a cache's name, but it is somebody's work
                remove(self.folder / path)
        except (OSError, GitError):  # such as a folder that was made unreadable
            return False
        return is_intact

    def _build(self, command: str | None, tree: str, listing: Listing, head: str, key: str) -> Preparation:
        remove(self._home)
        self.folder.mkdir(parents=True)
        self.scratch.mkdir()
        switch(self.git, tree)
        made: dict[str, Stamp] = {}
        if command:
            self._set_up(command, head)
        if command or listing.submodules:
            clear_repository(self.folder)
            made = self._sweep(listing).stamps()
        self._note_users_exclusions()
        (self._home / "made-by-setup").write_bytes(rules_for_untracked(self.git) if command else b"")
        preparation = Preparation(key, made)
        (self._home / "preparation").write_bytes(_encode(preparation))
        return preparation

    def _note_users_exclusions(self) -> None:
        """As they stand before an agent can change them."""
        (self._home / "users-exclusions").write_bytes(users_exclusions(self._machine.git))

    def _set_up(self, command: str, head: str) -> None:
        self.write_repository(head)
        self._listener.step(f"setup: {command}")
        ended = self.run_as_setup(command)
        self._listener.setup_ran(ended)
        if ended.exit_code != 0:
            raise SetupFailed(command, ended)

    def run_as_setup(self, command: str) -> Ended:
        launcher = self._machine.launcher
        variables = {"CHARTER_CHECKOUT": str(launcher.location.root), **_NO_HARD_LINKS}
        return launcher.run_shell(command, self.site("setup"), variables, SETUP_MINUTES, self._listener.guard)

    def _key(self, command: str | None, tree: str, listing: Listing) -> str:
        """Without `setup_inputs`, setup may depend on any file."""
        settings, files = self._machine.setup, listing.files
        inputs: object = tree if command else None
        if command and settings.inputs is not None:
            is_input = matcher(settings.inputs)
            inputs = sorted((path, files[path]) for path in files if is_input(path))
        attributes = sorted((path, files[path]) for path in listing.named(".gitattributes"))
        slot = [value for name, value in self._variables.items() if name in (command or "")]
        parts = (command, inputs, sorted(listing.submodules.items()), attributes, slot, settings.build_caches)
        return sha256(ascii(parts).encode()).hexdigest()

    def _sweep(self, listing: Listing) -> Sweep:
        return Sweep(self.folder, listing, self._machine.setup.build_caches)

    def _read_preparation(self) -> Preparation | None:
        with suppress(OSError, msgspec.DecodeError):
            key, made = msgspec.msgpack.decode((self._home / "preparation").read_bytes(), type=_Stored)
            return Preparation(key, {os.fsdecode(path): stamp for path, stamp in made.items()})
        return None


_Stored = tuple[str, dict[bytes, Stamp]]  # a file's name need not be valid Unicode


def _encode(preparation: Preparation) -> bytes:
    made = {os.fsencode(path): stamp for path, stamp in preparation.made.items()}
    return msgspec.msgpack.encode((preparation.key, made))
