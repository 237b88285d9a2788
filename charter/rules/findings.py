"""What can be found about a piece of work. The kind of a finding says what becomes of its packet.

A gate defines its own findings by extending one of the four kinds. Only `sentence` turns them into words.
"""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from charter.events.packets import Cause
from charter.rules.names import some_names


class Finding(Struct, frozen=True):
    def sentence(self) -> str:
        """For people and prompts: one clause, with no capital and no full stop."""
        raise NotImplementedError


class Failure(Finding, frozen=True):
    """The packet fails, with no further attempt."""


class Objection(Finding, frozen=True):
    """The work goes back to its agent."""

    def advice(self) -> str:
        """What the next prompt says of it, beyond its sentence."""
        return ""


class Hold(Finding, frozen=True):
    """The packet waits, most often for a person."""

    cause: ClassVar[Cause] = "protected"

    def files_to_read(self) -> Sequence[str]:
        """What a person should read before approving it. With none, the whole change."""
        return ()

    def tests_concerned(self) -> Sequence[str]:
        return ()


class Doubt(Finding, frozen=True):
    """The work may be DONE, but it is not verified."""


class Conflict(Objection, frozen=True):
    """The work does not merge with what has landed. `is_new` is false for markers that the agent left in."""

    paths: tuple[str, ...]
    is_new: bool
    branch: str | None = None

    def sentence(self) -> str:
        return f"merge conflict in {some_names(self.paths)}"

    def advice(self) -> str:
        listing = "\n".join(f"- {path}" for path in self.paths[:200])
        return (
            "Other work landed while you worked, and your edits now lie on top of it. Resolve the conflicts in "
            "these files, keeping what both sides meant, and remove every marker. A file with no marker is binary, "
            f"or was deleted or moved on one side; your own version is on the branch {self.branch}.\n\n{listing}"
        )


class Divided(Hold, frozen=True):
    """The architect has added the packet's children, which do its work."""

    cause: ClassVar[Cause] = "children"

    def sentence(self) -> str:
        return "waits for its children"
