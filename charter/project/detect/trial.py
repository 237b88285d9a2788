"""Trying setup and the checks on the base, in the tree that a run checks in. That leaves the tree warm."""

import time
from collections.abc import Callable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.work import Check, CheckType
from charter.harness.workspace.check_results import Tested
from charter.harness.workspace.checks import PlannedCheck, clean_place
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.red_tests import find_red_tests, tests_that
from charter.harness.workspace.station import Station
from charter.project.detect.recipe import Candidate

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
        tested = self._run(check)
        for build in candidate.builds:
            if tested.run.passed:
                break
            built = replace(check, command=f"{build} && {candidate.command}")
            after = self._run(built)
            if after.run.passed or len(tests_that("passed", after)) > len(tests_that("passed", tested)):
                check, tested = built, after
        trial, narrowed = self._with_offer(check, tested)
        if narrowed and confirm(trial.red_tests):
            return narrowed
        return replace(trial, required=trial.status == "passed" or trial.type in ("test", "build"))

    def _with_offer(self, check: Check, tested: Tested) -> tuple[Trial, Trial | None]:
        """Its trial, and that of a command which passes by leaving a few red tests out, if there is one."""
        red = find_red_tests(check, tested, self._run)
        trial = replace(self._trial(check, tested), red_tests=red.ids)
        if not red.offer:
            return trial, None
        trial.command_without_red_tests = red.offer.check.command
        return trial, replace(self._trial(*red.offer), red_tests=red.ids)

    def _run(self, check: Check) -> Tested:
        """In a tree that was just cleaned, so that no check passes only by what another left."""
        place = clean_place(self._station, self._tree, self._commit)
        planned = PlannedCheck(check, "charter.toml")
        return list(place.tries(planned, announce=lambda text: self._say(f"Trying {text}")))[-1]

    def _trial(self, check: Check, tested: Tested) -> Trial:
        run = tested.run
        return Trial(
            type=check.type,
            command=check.command,
            cwd=check.cwd,
            status="passed" if run.passed else "missing" if run.exit_code == 127 else "failed",
            duration_ms=run.duration_ms,
            required=check.required,
            test_count=run.test_count,
            output="" if run.passed else self._ledger.excerpt(run.output_blob, OUTPUT_BYTES).strip(),
        )
