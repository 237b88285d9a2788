"""Paths that lead into the user's checkout. A check in another tree must not read recorded files through one."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from charter.git.repository import Git
from charter.ledger.location import trees_folder

_AFTER_ROOT = r"(/[\w./@+-]*)?(?![\w.-])"


class CheckoutPaths:
    """The checkout, as seen from the folder `tree`."""

    def __init__(self, checkout: Git, tree: Path) -> None:
        assert checkout.work_tree
        self._git = checkout
        self.root = checkout.work_tree
        self.tree = tree

    @cached_property
    def files(self) -> list[str]:
        """Those that a snapshot would take."""
        return self._git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    @cached_property
    def _tracked(self) -> set[str]:
        files = self._git.paths("ls-files", "-z")
        return {*files, *(str(folder) for file in files for folder in PurePosixPath(file).parents)} | {"."}

    def is_tracked(self, path: Path) -> bool:
        """Whether a real path is a file that the checkout tracks, or a folder with such files."""
        return path.is_relative_to(self.root) and str(path.relative_to(self.root)) in self._tracked

    def in_other_copy(self, path: Path) -> Path | None:
        """The relative path, if a real path leads to recorded files in the checkout or in a job's other tree.

        An agent's `pip install -e .` into a shared environment leaves such a path to its own tree.
        """
        if self.is_tracked(path):
            return path.relative_to(self.root)
        if path.is_relative_to(self.tree) or not path.is_relative_to(trees := trees_folder()):
            return None
        depth = len(self.tree.relative_to(trees).parts)
        below = Path(*path.relative_to(trees).parts[depth:])
        return below if self.is_tracked(self.root / below) else None

    def aimed(self, command: str) -> str:
        """`command` with the tree's path for the checkout's, but for what only the checkout has, such as `.venv`."""
        if self.tree == self.root or str(self.root) not in command:
            return command
        from charter.shell import substitute

        def aim(found: re.Match[str]) -> str:
            below = found[1] or ""
            return found[0] if self._only_in_checkout(below.lstrip("/")) else "\0" + below

        marked = re.sub(rf"(?<![\w/.]){re.escape(str(self.root))}{_AFTER_ROOT}", aim, command)
        return substitute(marked, "\0", str(self.tree), "CHARTER_TREE")

    def aimed_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The same for each variable that is a path, or a list of paths. Only those that change are returned."""
        aimed = {
            name: os.pathsep.join(map(self._aimed_path, value.split(os.pathsep)))
            for name, value in variables.items()
            if name.endswith("PATH") or (value.startswith("/") and not name.startswith("CHARTER_"))
        }
        return {name: value for name, value in aimed.items() if value != variables[name]}

    def _aimed_path(self, text: str) -> str:
        if not text.startswith("/"):
            return text
        inside = f"{self.root}/"  # plain strings, since every check asks about every folder on PATH
        spelling = text if f"{text}/".startswith(inside) else os.path.realpath(text)
        if not f"{spelling}/".startswith(inside) or (path := Path(spelling)).is_relative_to(self.tree):
            return text
        below = path.relative_to(self.root)
        return text if self._only_in_checkout(str(below)) else str(self.tree / below)

    def _only_in_checkout(self, path: str) -> bool:
        """Whether the path leads into something that the tree lacks and git does not track."""
        parts = PurePosixPath(path).parts
        if parts[:1] in ((".git",), (".charter",), ("..",)):
            return True
        steps = (Path(*parts[:length]) for length in range(1, len(parts) + 1))
        lacking = next((step for step in steps if not os.path.lexists(self.tree / step)), None)
        return lacking is not None and os.path.lexists(self.root / lacking) and not self.is_tracked(self.root / lacking)
