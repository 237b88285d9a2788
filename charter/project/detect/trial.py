"""Trying setup and the checks on the base, in the tree that a run checks in. That leaves the tree warm."""

import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.requests import CheckRun
from charter.events.work import Check, CheckType
from charter.frameworks import Results, TestResult, command_without
from charter.harness.workspace.checks import PlannedCheck, clean_place
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.station import Station
from charter.project.detect.recipe import Candidate

MAX_LEFT_OUT = 20
MAX_ROUNDS = 3  # a runner may stop at the first package that fails, and so name only some of the red tests
OUTPUT_BYTES = 2000

Confirm = Callable[[list[str]], bool]


class Trial(Struct, kw_only=True):
    """Setup or one check, on the base. `missing` means that its program is not installed."""

    type: CheckType | Literal["setup"]
    command: str
    cwd: str | None = None
    status: Literal["passed", "failed", "missing"]
    duration_ms: int
    required: bool = True
    test_count: int = 0
    red_tests: list[str] = []  # those that fail on the base. If the check passed, `command` leaves them out.
    command_without_red_tests: str | None = None  # on offer, for a check that failed
    output: str = ""  # the start and the end of it, if it failed


class Trials:
    def __init__(self, station: Station, commit: str) -> None:
        self._station = station
        self._ledger = station.run.ledger
        self._say = station.run.observer.notice
        self._commit = commit
        self._tree = station.run.git.tree_of(commit)

    def of_setup(self, command: str) -> Trial:
        self._say(f"Trying setup: {command}")
        start, output = time.monotonic(), None
        try:
            clean_place(self._station, self._tree, self._commit)
        except SetupFailed as failure:
            output = failure.output
        return Trial(
            type="setup",
            command=command,
            status="passed" if output is None else "failed",
            duration_ms=int((time.monotonic() - start) * 1000),
            output=output or "",
        )

    def of_users_check(self, check: Check) -> Trial:
        return self._with_offer(check, self._run(check))[0]

    def of_candidate(self, candidate: Candidate, confirm: Confirm) -> Trial:
        """The trial of the form in which it is to be written."""
        check = Check(type=candidate.type, command=candidate.command, cwd=candidate.cwd)
        run = self._run(check)
        if not run.passed and candidate.build:
            built = replace(check, command=f"{candidate.build} && {check.command}")
            built_run = self._run(built)
            if built_run.passed or self._passed_tests(built_run) > self._passed_tests(run):
                check, run = built, built_run
        trial, narrowed = self._with_offer(check, run)
        if narrowed and confirm(trial.red_tests):
            return narrowed
        return replace(trial, required=trial.status == "passed" or trial.type in ("test", "build"))

    def _with_offer(self, check: Check, run: CheckRun) -> tuple[Trial, Trial | None]:
        """Its trial, and that of a command which passes by leaving a few red tests out, if there is one."""
        trial = self._trial(check, run)
        red: list[TestResult] = []
        for _ in range(MAX_ROUNDS):
            results = self._results(run)
            if run.passed or not (failed := [test for test in results.tests if test.status == "failed"]):
                break
            red += [test for test in failed if test not in red]
            trial.red_tests = [test.id for test in red]
            is_few = len(red) <= min(MAX_LEFT_OUT, self._passed_tests(run))
            if not is_few or not (command := command_without(check.command, red, results)):
                break
            run = self._run(narrowed := replace(check, command=command))
            if run.passed:
                trial.command_without_red_tests = command
                return trial, replace(self._trial(narrowed, run), red_tests=trial.red_tests)
        return trial, None

    def _run(self, check: Check) -> CheckRun:
        """In a tree that was just cleaned, so that no check passes only by what another left."""
        place = clean_place(self._station, self._tree, self._commit)
        planned = [PlannedCheck(check, "charter.toml")]
        return list(place.run(planned, announce=lambda text: self._say(f"Trying {text}")))[-1]

    def _results(self, run: CheckRun) -> Results:
        return results_of(self._ledger, run) or Results()

    def _passed_tests(self, run: CheckRun) -> int:
        return sum(test.status == "passed" for test in self._results(run).tests)

    def _trial(self, check: Check, run: CheckRun) -> Trial:
        return Trial(
            type=check.type,
            command=check.command,
            cwd=check.cwd,
            status="passed" if run.passed else "missing" if run.exit_code == 127 else "failed",
            duration_ms=run.duration_ms,
            required=check.required,
            test_count=len(self._results(run).tests),
            output="" if run.passed else self._ledger.excerpt(run.output_blob, OUTPUT_BYTES).strip(),
        )


def results_of(ledger: object, run: CheckRun) -> Results | None:
    return None
