"""Trying setup and the checks on the base, in the tree that a run checks in. That leaves the tree warm."""

import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.work import Check, CheckType
from charter.harness.context import Run
from charter.judge.answers import Ran
from charter.judge.checks import Checks
from charter.judge.red_tests import find_red_tests
from charter.judge.trees import SetupFailed
from charter.location import CONFIG_NAME
from charter.names import start_and_end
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
    def __init__(self, run: Run, checks: Checks, commit: str) -> None:
        self._checks = checks
        self._git = run.git
        self._say = run.observer.notice
        self._tree = run.git.tree_of(commit)

    def of_setup(self, command: str) -> Trial:
        self._say(f"Trying setup: {command}")
        start, output = time.monotonic(), None
        try:
            self._checks.prepare(self._tree)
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
        check = candidate.check
        tested = self._run(check)
        for build in candidate.builds:
            if tested.run.passed:
                break
            built = replace(check, command=f"{build} && {candidate.check.command}")
            after = self._run(built)
            if after.run.passed or len(after.tests_that("passed")) > len(tested.tests_that("passed")):
                check, tested = built, after
        trial, narrowed = self._with_offer(check, tested)
        if narrowed and confirm(trial.red_tests):
            return narrowed
        return replace(trial, required=trial.status == "passed" or trial.type in ("test", "build"))

    def of_settings(self, text: str, linters: list[Check]) -> tuple[str, list[Trial]]:
        """Linters read charter.toml too. Returns it as their fixes leave it, and the trials of those that refuse it."""
        refusals = []
        for check in linters:
            if (tree := self._with_settings(text)) == self._tree:
                break
            tested = self._run(check, tree)
            if check.fix and not tested.passed:
                fixed = self._git.run("cat-file", "blob", f"{self._checks.mend(tree, check)}:{CONFIG_NAME}").stdout
                with suppress(ValueError):
                    text = fixed.decode() if tomllib.loads(fixed.decode()) == tomllib.loads(text) else text
                tested = self._run(check, self._with_settings(text))
            if not tested.passed:
                refusals.append(self._trial(check, tested))
        return text, refusals

    def _with_settings(self, text: str) -> str:
        blob = self._git.text("hash-object", "-w", "--stdin", stdin=text.encode())
        return self._git.overlay(self._tree, [(CONFIG_NAME, f"100644 {blob}")])

    def _with_offer(self, check: Check, tested: Ran) -> tuple[Trial, Trial | None]:
        """Its trial, and that of a command which passes by leaving a few red tests out, if there is one."""
        red = find_red_tests(tested, self._run)
        trial = replace(self._trial(check, tested), red_tests=red.ids)
        if not red.offer:
            return trial, None
        trial.command_without_red_tests = red.offer.check.command
        return trial, replace(self._trial(red.offer.check, red.offer), red_tests=red.ids)

    def _run(self, check: Check, tree: str | None = None) -> Ran:
        """In a tree that was just cleaned, so that no check passes only by what another left."""
        self._say(f"Trying {check.type}{f' with {CONFIG_NAME}' if tree else ''}: {check.command}")
        self._checks.prepare(tree or self._tree)
        return self._checks.run(tree or self._tree, check, "base", again=True)

    def _trial(self, check: Check, tested: Ran) -> Trial:
        run = tested.run
        return Trial(
            type=check.type,
            command=check.command,
            cwd=check.cwd,
            status="passed" if run.passed else "missing" if run.exit_code == 127 else "failed",
            duration_ms=run.duration_ms,
            required=check.required,
            test_count=run.test_count,
            output="" if run.passed else start_and_end(tested.output, OUTPUT_BYTES),
        )
