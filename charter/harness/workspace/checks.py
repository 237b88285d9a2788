"""Which checks apply to some work, and running them in a check tree or in the checkout."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from msgspec.structs import replace

from charter.events.requests import CheckRun
from charter.events.work import Check, Work
from charter.git.folders import remove
from charter.git.repository import Git
from charter.harness.process.capture import store
from charter.harness.process.launcher import Finished
from charter.harness.process.site import Site
from charter.harness.process.slots import HOLDS_EXCLUSIVE, exclusively, one_of
from charter.harness.workspace.check_results import Tested, with_results
from charter.harness.workspace.checkout_paths import CheckoutPaths
from charter.harness.workspace.ignored_files import LentFiles
from charter.harness.workspace.right_tree import is_plain, variables_for
from charter.harness.workspace.station import Station
from charter.judge.frameworks import Collector, Results, TestResult
from charter.packets.hidden import HiddenFile
from charter.rules.names import matcher

Origin = Literal["test_command", "verification_spec", "charter.toml"]
Announce = Callable[[str], None]

DEFAULT_MINUTES = 60
# Python trusts a .pyc whose source has the same size and second, so one from a check could judge the next edit.
_ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": "1"}
_NOT_KEPT = "[The output of a run with hidden tests is not kept, since an agent could read it.]\n"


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
        self._has_hidden_tests = False
        self.git = git
        self.folder = site.folder

    def run(
        self, checks: Iterable[PlannedCheck], minutes: float = DEFAULT_MINUTES, announce: Announce | None = None
    ) -> Iterator[CheckRun]:
        """Every try of every check."""
        return (tested.run for planned in checks for tested in self.tries(planned, minutes, announce))

    def tries(
        self,
        planned: PlannedCheck,
        minutes: float = DEFAULT_MINUTES,
        announce: Announce | None = None,
        *,
        only: Sequence[TestResult] = (),
        earlier: Results | None = None,
    ) -> Iterator[Tested]:
        """Raises ReadsCheckout rather than run a check that would judge the wrong files.

        With `only`, other tests may be left out, and nothing is tried again. `earlier` is a run on the same tree.
        """
        check, say = planned.check, announce or (lambda _: None)
        command = self._paths.aimed(check.command)
        variables = self._variables(command, check)
        for retry in range(1 if only else check.retries + 1):
            say(f"{check.type}: {check.command}")
            with self._slot(), self._alone(say) if check.exclusive else nullcontext():
                finished, results = self._run_once(command, check, variables, check.timeout_minutes or minutes, only)
            passed = finished.exit_code == 0
            run = CheckRun(
                type=check.type,
                command=command,
                written=check.command if command != check.command else None,
                origin=planned.origin,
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
            if results and not self._has_hidden_tests:
                run = with_results(self._station.run.ledger, run, results, earlier)
            yield Tested(run, results)
            if passed:
                return
            earlier = results

    @contextmanager
    def with_hidden(self, files: Mapping[str, HiddenFile]) -> Iterator["CheckPlace"]:
        """Inside, the folder has these files too, and nothing that a check prints is kept."""
        self._has_hidden_tests = True
        try:
            write_files(self.folder, files)
            yield self
        finally:
            for path in files:
                with suppress(OSError):
                    (self.folder / path).unlink()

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

    def _slot(self) -> AbstractContextManager[None]:
        slots = self._station.run.check_slots
        return one_of(slots, self._station.guard) if slots else nullcontext()

    def _alone(self, say: Announce) -> AbstractContextManager[None]:
        return exclusively(self._station.guard, lambda: say("waiting for another exclusive check"))

    def _run_once(
        self, command: str, check: Check, variables: Mapping[str, str], minutes: float, only: Sequence[TestResult]
    ) -> tuple[Finished, Results | None]:
        run, cwd = self._station.run, self.folder / (check.cwd or "")
        collector = results = None

        def keep(output: Path) -> str:
            nonlocal results
            results = collector.results(output) if collector else None
            return run.ledger.put(_NOT_KEPT) if self._has_hidden_tests else store(run.ledger, output)

        with TemporaryDirectory(prefix="tests-", dir=self._site.scratch, ignore_cleanup_errors=True) as folder:
            if check.report or not is_plain(command):
                collector = Collector(command, self.folder, cwd, Path(folder), check.report, only=only)
                environment = run.launcher.environment(self._site) | dict(variables)
                command, variables = collector.command, {**variables, **collector.environment(environment)}
            finished = run.launcher.run_shell(command, self._site, variables, minutes, self._station.guard, cwd, keep)
        return finished, results


def write_files(folder: Path, files: Mapping[str, HiddenFile]) -> None:
    """Whatever is in the way goes, and no link is followed."""
    for name, file in files.items():
        for above in reversed(Path(name).parents[:-1]):
            if (folder / above).is_symlink() or (folder / above).is_file():
                (folder / above).unlink()
        path = folder / name
        remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.is_executable else 0o644)


def clean_place(
    station: Station,
    tree: str,
    parent: str | None = None,
    *,
    setup_from: str | None = None,
    lent_files: LentFiles | None = None,
) -> CheckPlace:
    """The station's check tree, holding `tree` as a commit on `parent`. No agent has worked in it."""
    prepared = station.check_tree
    prepared.prepare(tree, station.scratch_commit(tree, (parent,) if parent else ()), setup_from=setup_from)
    lent = lent_files.lay(prepared.folder) if lent_files else []
    site = replace(prepared.site("check"), borrows_from=lent_files.source if lent_files else None)
    return CheckPlace(station, site, prepared.git, [*prepared.links, *lent])


def place_in_checkout(station: Station, checkout: Git) -> CheckPlace:
    assert checkout.work_tree
    return CheckPlace(station, station.site_in(checkout.work_tree, "check"), checkout, None)
