"""Work is judged together with all that has landed, so it must merge with that."""

from collections.abc import Iterator

from charter.harness.gates.submission import Submission
from charter.rules.findings import Conflict


def conflicts(submission: Submission) -> Iterator[Conflict]:
    workspace = submission.workspace
    if workspace.conflicts:
        yield Conflict(workspace.conflicts, is_new=submission.has_moved, branch=workspace.branch)
