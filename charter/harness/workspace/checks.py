"""Which checks apply to some work, and running them in a check tree or in the checkout."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple

from charter.events.requests import CheckRun
from charter.events.work import Check, Work
from charter.git.repository import Git
from charter.harness.process.launcher import Finished
from charter.harness.process.site import Site
from charter.harness.process.slots import HOLDS_EXCLUSIVE, exclusively
from charter.harness.workspace.checkout_paths import CheckoutPaths
from charter.harness.workspace.ignored_files import Loan
from charter.harness.workspace.right_tree import variables_for
from charter.harness.workspace.station import Station
from charter.rules.patterns import matcher

Origin = Literal["test_command", "verification_spec", "charter.toml"]
Announce = Callable[[str], None]

DEFAULT_MINUTES = 60
# Python trusts a .pyc whose source has the same size and second, so one from a check could judge the next edit.
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1"}


class PlannedCheck(NamedTuple):
    check: Check
    origin: Origin


def checks_for(work: Work | None, project: Sequence[Check], files: Sequence[str] | None = None) -> list[PlannedCheck]:
    """A packet's checks and then the project's, each once. With `files`, only those whose `paths` they touch."""
    found: dict[Check, Origin] = {}
    for index, check in enumerate(work.checks() if work else ()):
        found.setdefault(check, "test_command" if index == 0 and work and work.test_command else "verification_spec")
    for check in project:
        found.setdefault(check, "charter.toml")
    return [
        PlannedCheck(check, origin)
        for check, origin in found.items()
        if files is None or not check.paths or any(map(matcher(check.paths), files))
    ]


class CheckPlace:
    """A folder that is ready for checks. It serves until the station's check tree is prepared again."""

    def __init__(self, station: Station, site: Site, git: Git, links: Sequence[Path] | None) -> None:
        """`links` is None in the checkout, where reading the checkout is right."""
        self._station = station
        self._site = site
        self._links = links
        self._paths = CheckoutPaths(station.run.git, site.folder)
        self.git = git
        self.folder = site.folder

    def run(
        self, checks: Iterable[PlannedCheck], minutes: float = DEFAULT_MINUTES, announce: Announce | None = None
    ) -> Iterator[CheckRun]:
        """Every run of every check. Raises ReadsCheckout rather than run one that would judge the wrong files."""
        say = announce or (lambda _: None)
        for check, origin in checks:
            command = self._paths.aimed(check.command)
            variables = self._variables(command, check)
            for retry in range(check.retries + 1):
                say(f"{check.type}: {check.command}")
                finished = self._run_once(command, check, variables, minutes, say)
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

    def _variables(self, command: str, check: Check) -> dict[str, str]:
        variables = _ENVIRONMENT | {"CHARTER_TREE": str(self.folder)}
        if check.exclusive:
            variables[HOLDS_EXCLUSIVE] = "1"
        if self._links is None:
            return variables
        environment = self._station.run.launcher.environment(self._site)
        variables |= self._paths.aimed_variables(environment)
        cwd = self.folder / (check.cwd or "")
        return variables | variables_for(
            command, cwd, environment | variables, self._paths, self._links, self._site.scratch
        )

    def _run_once(
        self, command: str, check: Check, variables: Mapping[str, str], minutes: float, say: Announce
    ) -> Finished:
        launcher, guard = self._station.run.launcher, self._station.guard
        alone = exclusively(guard, lambda: say("waiting for another exclusive check")) if check.exclusive else None
        with alone or nullcontext():
            cwd = self.folder / (check.cwd or "")
            return launcher.run_shell(command, self._site, variables, check.timeout_minutes or minutes, guard, cwd)


def clean_place(
    station: Station, tree: str, parent: str | None = None, *, setup_from: str | None = None, loan: Loan | None = None
) -> CheckPlace:
    """The station's check tree, holding `tree` as a commit on `parent`. No agent has worked in it."""
    prepared = station.check_tree
    prepared.prepare(tree, station.run.git.commit(tree, [parent] if parent else []), setup_from=setup_from)
    lent = loan.lay(prepared.folder) if loan else []
    return CheckPlace(station, prepared.site("check"), prepared.git, [*prepared.links, *lent])


def place_in_checkout(station: Station, checkout: Git) -> CheckPlace:
    assert checkout.work_tree
    return CheckPlace(station, station.site_in(checkout.work_tree, "check"), checkout, None)
