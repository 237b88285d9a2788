"""Running checks. They run outside any sandbox, and without the request's variables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from charter.events.errors import BadInput
from charter.events.requests import CheckRun
from charter.events.work import Check, Work
from charter.harness.context.run import Run
from charter.harness.workspace.checkout_paths import aimed_at

Origin = Literal["test_command", "verification_spec", "charter.toml"]
PlannedCheck = tuple[Check, Origin]

DEFAULT_MINUTES = 60
# Python trusts a .pyc whose source has the same size and second, so one from a check could judge the next edit.
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1"}


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise BadInput(f"{error}.", "Write it as in .gitignore.") from None


def checks_for(work: Work | None, project: Sequence[Check], files: Sequence[str] | None = None) -> list[PlannedCheck]:
    """A packet's checks and then the project's, each once. With `files`, only those whose `paths` they touch."""
    found: dict[Check, Origin] = {}
    for index, check in enumerate(work.checks() if work else ()):
        found.setdefault(check, "test_command" if index == 0 and work and work.test_command else "verification_spec")
    for check in project:
        found.setdefault(check, "charter.toml")
    return [
        (check, origin)
        for check, origin in found.items()
        if files is None or not check.paths or any(map(matcher(check.paths), files))
    ]


def run_checks(
    run: Run,
    checks: Iterable[PlannedCheck],
    directory: Path,
    guard: Callable[[], None],
    minutes: float = DEFAULT_MINUTES,
    announce: Callable[[str], None] | None = None,
) -> Iterator[CheckRun]:
    """Every run of every check."""
    for check, origin in checks:
        command = aimed_at(directory, check.command, run.git)
        for retry in range(check.retries + 1):
            if announce:
                announce(f"{check.type}: {check.command}")
            limit = check.timeout_minutes or minutes
            finished = run.launcher.run_shell(
                command,
                directory / (check.cwd or ""),
                limit,
                guard,
                _ENVIRONMENT | {"CHARTER_TREE": str(directory)},
            )
            passed = finished.exit_code == 0
            yield CheckRun(
                type=check.type,
                command=command,
                written=check.command if command != check.command else None,
                origin=origin,
                required=check.required,
                passed=passed,
                exit_code=finished.exit_code,
                duration_ms=finished.duration_ms,
                output_blob=finished.output_blob,
                cwd=check.cwd,
                criterion=check.criterion,
                retry=retry,
                flaky=passed and retry > 0,
            )
            if passed:
                break
