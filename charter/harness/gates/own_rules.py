"""An agent may not rewrite what it is told to do or how it is judged: its spec, and the project's settings."""

from collections.abc import Iterator, Sequence

from charter.harness.gates.inherited import with_inherited_edits
from charter.harness.gates.submission import Submission
from charter.ledger.config import CONFIG_NAME
from charter.rules.findings import Hold
from charter.rules.names import matcher, some_names


class SettingsChanged(Hold, frozen=True):
    def sentence(self) -> str:
        return f"it changes {CONFIG_NAME}"

    def files_to_read(self) -> Sequence[str]:
        return [CONFIG_NAME]


class SpecChanged(Hold, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"it changes its own spec: {some_names(self.paths)}"

    def files_to_read(self) -> Sequence[str]:
        return self.paths


def own_rules(submission: Submission) -> Iterator[Hold]:
    if submission.is_approved:
        return
    changed, work = submission.change.paths, submission.packet.work
    if CONFIG_NAME in changed:
        yield SettingsChanged()
    pinned = {pin.path for pin in submission.job.request().planned.pins}
    if pinned:
        changed = with_inherited_edits(submission)[0].paths
    if specs := [path for path in changed if path in pinned and not matcher(work.may_change)(path)]:
        yield SpecChanged(tuple(specs))
