"""Linked worktrees that a run of the first release left when it died. Their edits are recorded like any others."""

import re
from pathlib import Path

from charter.git.folders import remove
from charter.git.repository import Git
from charter.ledger.location import Location, copy_id, state_folder


class OldWorktree:
    def __init__(self, path: Path, user: Git) -> None:
        self.path = path
        self.git = Git(user.common_dir / "worktrees" / path.name, path, user.env)
        self.git.made_by_setup = self.git.git_dir / "charter-exclude"
        self.owner = path.name[-len("run-00000000") :]
        self._mark = Path(f"{path}.keep")

    @property
    def is_kept(self) -> bool:
        return self._mark.exists() and self.path.exists()

    def keep(self, wanted: bool = True) -> None:
        if wanted:
            self._mark.touch()
        else:
            self._mark.unlink(missing_ok=True)

    def release(self, *, warm: bool) -> None:
        if not self.is_kept:
            remove(self.git.git_dir)
            remove(self.path)


def old_worktrees(location: Location, user: Git) -> list[OldWorktree]:
    paths = (state_folder() / "worktrees" / copy_id(location)).glob("*")
    return [OldWorktree(path, user) for path in paths if re.search(r"run-[0-9a-f]{8}$", path.name)]
