"""An edit that no tree can hold, such as one inside a submodule, is never verified."""

from collections.abc import Iterator
from typing import ClassVar

from charter.events.packets import Cause
from charter.git.snapshots import edited_submodules
from charter.harness.gates.submission import Submission
from charter.rules.findings import Doubt, Finding, Hold
from charter.rules.names import some_names


class LeftBehind(Hold, frozen=True):
    cause: ClassVar[Cause] = "landing"
    submodules: tuple[str, ...]
    folder: str

    def sentence(self) -> str:
        return (
            f"its edits inside the submodule {some_names(self.submodules)} cannot be recorded, so they cannot land. "
            f"They are kept in {self.folder}"
        )


class NotRecorded(Doubt, frozen=True):
    submodules: tuple[str, ...]

    def sentence(self) -> str:
        return f"edits inside the submodule {some_names(self.submodules)} cannot be recorded"


def unrecordable(submission: Submission) -> Iterator[Finding]:
    """A person who then asks for the checks alone has chosen to go on without those edits."""
    workspace = submission.workspace
    edited = workspace.unrecordable if workspace.target else edited_submodules(workspace.git, submission.started_at)
    if submodules := tuple(edited):
        is_left_behind = workspace.target and submission.evidence.may_fix
        yield LeftBehind(submodules, submission.directory) if is_left_behind else NotRecorded(submodules)
