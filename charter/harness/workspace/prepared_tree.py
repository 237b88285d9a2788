"""A folder outside the checkout that holds a recorded tree, what setup made for it, and nothing else."""

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from charter.events.errors import CharterError
from charter.git import folders
from charter.git.folders import (
    Listing,
    list_tree,
    not_ignored,
    open_folder,
    rules_for_untracked,
    switch,
    users_exclusions,
)
from charter.git.repository import Git, GitError
from charter.harness.context import Run
from charter.harness.process.site import Role, Site
from charter.harness.workspace.build_folders import own_build_folders
from charter.harness.workspace.sweep import Stamp, Sweep
from charter.rules.names import matcher

SETUP_MINUTES = 60
# A hard link into a package cache would let one tree's edit reach the others.
_NO_HARD_LINKS = {
    "UV_LINK_MODE": "copy",
    "npm_config_package_import_method": "clone-or-copy",
    "pnpm_config_package_import_method": "clone-or-copy",
}


class SetupFailed(CharterError):
    code = "setup_failed"

    def __init__(self, command: str, exit_code: int | None, output: str) -> None:
        super().__init__(
            f"The worktree setup command failed ({exit_code}): {command}\n{output}".strip(),
            "Mend `setup` under [worktree] in charter.toml. No attempt was spent.",
        )
        self.command = command
        self.output = output


class Preparation(Struct):
    """What one run of setup made. `key` is a digest of all that it depended on."""

    key: str
    made: dict[str, Stamp]


class PreparedTree:
    """Beside the files, `home` holds Charter's own index of them and its record of setup. A sandbox guards those."""

    def __init__(self, run: Run, home: Path, variables: Mapping[str, str], guard: Callable[[], None]) -> None:
        self._run = run
        self._home = home
        self._variables = variables
        self._guard = guard
        self.made: Mapping[str, Stamp] = {}  # by setup
        self._listing = Listing()
        self.folder = home / "files" / (run.ledger.root.name.replace(" ", "-") or "project")
        self.scratch = home / "scratch"
        self.git = open_folder(run.git, self.folder, home)

    def site(self, role: Role) -> Site:
        variables = {**self._variables, **own_build_folders(self.folder, self.scratch)}
        return Site(role=role, folder=self.folder, scratch=self.scratch, variables=variables)

    @property
    def links(self) -> list[Path]:
        """The symbolic links in it: recorded, or made by setup."""
        made = [path for path, stamp in self.made.items() if stat.S_ISLNK(stamp[0])]
        return [self.folder / path for path in (*self._listing.links, *made)]

    def prepare(self, tree: str, head: str, *, setup_from: str | None = None, with_setup: bool = True) -> Git:
        """Returns its own repository, at the commit `head`. Setup sees the tree `setup_from`, by default `tree`."""
        settings = self._run.ledger.config.worktree
        command, source = settings.setup if with_setup else None, setup_from or tree
        self._listing = list_tree(self._run.git, tree)
        sources = self._listing if source == tree else list_tree(self._run.git, source)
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
        folders.clear_repository(self.folder)
        return self.write_repository(head)

    def write_repository(self, head: str) -> Git:
        return folders.write_repository(self.git, head, self._run.users_refs, self._run.ledger.location.directory)

    def _reset(self, tree: str, preparation: Preparation) -> bool:
        """Says whether what setup made is intact. Only files that differ get a new time, so that builds stay warm."""
        if not self.folder.is_dir() or self.folder.is_symlink():
            return False
        try:
            folders.clear_repository(self.folder)
            sweep = self._sweep(self._listing)
            is_intact = sweep.remove_all_but(preparation.made)  # first, or a left-over .gitattributes would apply
            switch(self.git, tree)
            self._note_users_exclusions()
            for path in not_ignored(self.git, sweep.caches):  # it has a cache's name, but it is somebody's work
                folders.remove(self.folder / path)
        except (OSError, GitError):  # such as a folder that was made unreadable
            return False
        return is_intact

    def _build(self, command: str | None, tree: str, listing: Listing, head: str, key: str) -> Preparation:
        folders.remove(self._home)
        self.folder.mkdir(parents=True)
        self.scratch.mkdir()
        switch(self.git, tree)
        made: dict[str, Stamp] = {}
        if command:
            self._set_up(command, head)
        if command or listing.submodules:
            folders.clear_repository(self.folder)
            made = self._sweep(listing).stamps()
        self._note_users_exclusions()
        (self._home / "made-by-setup").write_bytes(rules_for_untracked(self.git) if command else b"")
        preparation = Preparation(key, made)
        (self._home / "preparation").write_bytes(_encode(preparation))
        return preparation

    def _note_users_exclusions(self) -> None:
        """As they stand before an agent can change them."""
        (self._home / "users-exclusions").write_bytes(users_exclusions(self._run.git))

    def _set_up(self, command: str, head: str) -> None:
        ledger = self._run.ledger
        self.write_repository(head)
        variables = {"CHARTER_CHECKOUT": str(ledger.root), **_NO_HARD_LINKS}
        finished = self._run.launcher.run_shell(command, self.site("setup"), variables, SETUP_MINUTES, self._guard)
        if finished.exit_code != 0:
            raise SetupFailed(command, finished.exit_code, ledger.excerpt(finished.output_blob, 2000).strip())

    def _key(self, command: str | None, tree: str, listing: Listing) -> str:
        """Without `setup_inputs`, setup may depend on any file."""
        settings, files = self._run.ledger.config.worktree, listing.files
        inputs: object = tree if command else None
        if command and settings.setup_inputs is not None:
            is_input = matcher(settings.setup_inputs)
            inputs = [(path, entry) for path, entry in files.items() if is_input(path)]
        attributes = [entry for path, entry in files.items() if path.endswith(".gitattributes")]
        slot = [value for name, value in self._variables.items() if name in (command or "")]
        parts = (command, inputs, listing.submodules, attributes, slot, settings.build_caches)
        return sha256(ascii(parts).encode()).hexdigest()

    def _sweep(self, listing: Listing) -> Sweep:
        return Sweep(self.folder, listing.files, self._run.ledger.config.worktree.build_caches)

    def _read_preparation(self) -> Preparation | None:
        with suppress(OSError, msgspec.DecodeError):
            key, made = msgspec.msgpack.decode((self._home / "preparation").read_bytes(), type=_Stored)
            return Preparation(key, {os.fsdecode(path): stamp for path, stamp in made.items()})
        return None


_Stored = tuple[str, dict[bytes, Stamp]]  # a file's name need not be valid Unicode


def _encode(preparation: Preparation) -> bytes:
    made = {os.fsencode(path): stamp for path, stamp in preparation.made.items()}
    return msgspec.msgpack.encode((preparation.key, made))
