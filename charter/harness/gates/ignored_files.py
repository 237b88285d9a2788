"""Work that passes only beside ignored files is never verified, since no recorded tree holds those files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse

from msgspec.structs import replace

from charter.events.work import Check
from charter.harness.gates.checks import CheckFailed
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.ignored_files import LentFiles, written_since
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.judge.files import is_test_settings
from charter.rules.findings import Doubt, Finding, Objection
from charter.rules.names import some_names


class NeedsIgnoredFiles(Objection, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return _only_beside(self.paths)

    def advice(self) -> str:
        return (
            "The checks run on the files that git does not ignore, after the project's setup command. Move what they "
            "need into such files, and declare any dependency where that command will install it."
        )


class PassesOnlyBesideIgnored(Doubt, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return _only_beside(self.paths)


def _only_beside(paths: Sequence[str]) -> str:
    return f"the checks pass only beside ignored files: {some_names(paths)}"


def ignored_files(submission: Submission) -> Iterator[Finding]:
    has_failed = bool(submission.evidence.found(CheckFailed))
    if submission.checks_in_checkout and not has_failed:
        yield from _try_without_them(submission)
    elif has_failed and not submission.checks_in_checkout:
        yield from _try_beside_them(submission)


def _try_beside_them(submission: Submission) -> Iterator[Finding]:
    """The checks failed in the clean tree. Lend it what it lacks, and what the agent wrote over setup's files."""
    evidence, workspace, clean = submission.evidence, submission.workspace, submission.station.check_tree.folder
    ignored = workspace.ignored_files()
    lacking = [path for path in ignored if not (clean / path).exists()]
    in_both = [path for path in ignored if path not in lacking]
    if not (paths := (*lacking, *written_since(workspace.directory, in_both, submission.started_at))):
        return
    lent_files = LentFiles(workspace.directory, paths)
    if not (runs := _passing_runs(submission, submission.checks(), lent_files)):
        return
    if workspace.target and submission.job.ledger.config.worktree.setup:
        yield NeedsIgnoredFiles(paths)
        return
    submission.lent_files = replace(lent_files, paths=tuple(filterfalse(is_test_settings, paths)))
    submission.tested = runs
    evidence.checks = [tested.run for tested in runs.values()]
    evidence.checked_in = "beside_ignored_files"
    evidence.withdraw(CheckFailed)
    yield PassesOnlyBesideIgnored(paths)


def _try_without_them(submission: Submission) -> Iterator[Finding]:
    """The checks passed in the checkout. Its ignored files are the user's, except those that the agent wrote."""
    lent_files, required = submission.lent_files, submission.required_checks()
    if not (lent_files and lent_files.without and required) or _passing_runs(submission, required, lent_files):
        return
    whole = replace(lent_files, without=frozenset())
    if _passing_runs(submission, required, whole):  # or else it is the other folder that they cannot bear
        submission.lent_files = whole
        yield PassesOnlyBesideIgnored(tuple(sorted(lent_files.without)))


def _passing_runs(submission: Submission, checks: Sequence[PlannedCheck], lent_files: LentFiles) -> dict[Check, Tested]:
    """Empty unless every required one passed."""
    tree = submission.evidence.tree
    with suppress(ReadsCheckout):
        place = submission.clean_place(tree, lent_files=lent_files)
        runs = {planned.check: submission.run(place, planned, tree, "ignored_files") for planned in checks}
        if all(tested.run.passed for check, tested in runs.items() if check.required):
            return runs
    return {}
