"""A new `noqa` or the like that silences a finding which the base had waits for a person."""

from collections.abc import Iterator, Sequence

from charter.harness.gates.inherited import before_change, with_inherited_edits
from charter.harness.gates.submission import Submission
from charter.rules.findings import Hold
from charter.rules.names import some_names


class Silenced(Hold, frozen=True):
    command: str
    lines: tuple[tuple[str, int], ...]

    def sentence(self) -> str:
        places = some_names([f"{path}:{line}" for path, line in self.lines])
        return f"it silences what `{self.command[:100]}` found, at {places}"

    def files_to_read(self) -> Sequence[str]:
        return list(dict.fromkeys(path for path, _ in self.lines))


def suppressions(submission: Submission) -> Iterator[Hold]:
    if submission.is_approved or not submission.required_checks():
        return
    change, _ = with_inherited_edits(submission)
    if not change.split.suppressions:
        return
    tree = change.over_new(change.split.unsuppressed)
    for planned in submission.required_checks():
        if before_change(submission, change, planned).run.passed:
            continue
        place = submission.clean_place(tree, setup_from=change.new.tree)
        if not submission.run(place, planned, tree, "suppressions").run.passed:
            yield Silenced(planned.check.command, tuple(change.split.suppressions))
            return
