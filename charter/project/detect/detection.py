"""From a project's last commit to a charter.toml that is known to work: each setting is tried before it is written."""

import shutil
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.errors import CharterError
from charter.events.packets import SandboxMode
from charter.events.work import Check, CheckType
from charter.harness.checkout import require_accepted_settings
from charter.harness.context import Observer, Run, RunListener, start_run
from charter.judge.answers import Ran
from charter.judge.checks import Checks
from charter.judge.red_tests import find_red_tests
from charter.judge.trees import SetupFailed
from charter.ledger.config import Config
from charter.ledger.core import Ledger
from charter.ledger.inputs import typed
from charter.location import CONFIG_NAME
from charter.names import some_names, start_and_end
from charter.project.detect import settings_file
from charter.project.detect.proposal import ProjectSurvey, committed_files, described, survey, untested_source
from charter.project.detect.recipe import Candidate
from charter.project.detect.settings_file import Value
from charter.project.detect.sources import Sources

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


class Detection(Struct, kw_only=True):
    """`ok` says that setup and every required check passed on the commit `base`."""

    ok: bool
    base: str
    found: list[str]  # the kinds of project
    added: list[str]  # the settings that were written, as in `worktree.setup` and `checks.lint`
    left_alone: list[str]  # those that the file had already
    trials: list[Trial]
    sandbox: SandboxMode  # the one that was really used
    notes: list[str]
    gates_left_out: list[str]  # what the project's CI and hooks run, and no check does


def detect(
    ledger: Ledger, *, observer: Observer | None = None, leave_out: Callable[[list[str]], bool] | None = None
) -> Detection:
    """Work out setup and the checks from the last commit, try them there, and add what charter.toml lacks.

    A new check leaves out a few tests that are red on that commit, unless `leave_out` says no when given their ids.
    """
    ledger.reload_settings()
    try:
        with start_run(ledger, observer) as run:
            return _detect(run, leave_out or (lambda _: True))
    finally:
        ledger.reload_settings()


def _detect(run: Run, leave_out: Confirm) -> Detection:
    ledger, path, base = run.ledger, run.ledger.root / CONFIG_NAME, _last_commit(run)
    require_accepted_settings(ledger, run.git)
    users, text = ledger.config, settings_file.read(path)
    sources = committed_files(run.git, base)
    found = survey(sources)
    if not found.checks and not users.checks:
        raise _nothing_to_check(found)
    settings = _settings_for(found, has_own_setup=bool(users.worktree.setup))
    new = {name: value for name, value in settings.items() if not settings_file.has_setting(text, name)}
    users_types = {check.type for check in users.checks}
    wanted = [each for each in found.checks if each.check.type not in users_types]
    candidates, turned_off = [each for each in wanted if not each.needs], [each for each in wanted if each.needs]
    if candidates or "worktree.setup" in new:
        _require_programs(found)

    ledger.use_settings(typed(tomllib.loads(settings_file.with_additions(text, new, [])), Config, CONFIG_NAME))
    own_trials: list[Trial] = []
    new_trials: list[Trial] = []
    with Checks(run.machine, RunListener(run), parent=base) as runner:
        trials = Trials(run, runner, base)
        if setup := ledger.config.worktree.setup:
            own_trials.append(trials.of_setup(setup))
            if own_trials[0].status != "passed" and (lock := ledger.config.worktree.lock):
                found.notes.append(f"Setup refuses a stale lock file. If that is the cause, run `{lock}` and commit.")
        if all(each.status == "passed" for each in own_trials):
            own_trials += map(trials.of_users_check, users.checks)
            new_trials += (trials.of_candidate(each, leave_out) for each in candidates)
        tried = zip(candidates, new_trials, strict=False)
        checks = [_as_written(each, trial) for each, trial in tried if trial.required or trial.status != "missing"]
        off = [(each.check, _why_off(each)) for each in turned_off]
        all_checks = [*users.checks, *(check for check, _ in checks)]
        if new or checks or off:
            # It is read again, since a trial can take long enough for a person to edit it.
            written = settings_file.with_additions(settings_file.read(path), new, checks, off)
            settings_file.save(path, written)
            passed = {each.command for each in own_trials + new_trials if each.status == "passed"}
            linters = [each for each in all_checks if each.type == "lint" and not each.cwd and each.command in passed]
            tidied, refusals = trials.of_settings(written, linters)
            new_trials += refusals
            if settings_file.read(path) == written != tidied:
                settings_file.save(path, tidied)

    kept = [name for name in _settings_for(found, has_own_setup=False) if settings_file.has_setting(text, name)]
    return Detection(
        ok=all(each.status == "passed" for each in own_trials + new_trials if each.required),
        base=base,
        found=found.kinds,
        added=[*new, *dict.fromkeys(f"checks.{check.type}" for check, _ in checks)],
        left_alone=[*kept, *(f"checks.{name}" for name in sorted(users_types))],
        trials=own_trials + new_trials,
        sandbox=run.machine.launcher.sandbox,
        notes=[*found.notes, *_gaps(sources, own_trials + new_trials, all_checks, turned_off)],
        gates_left_out=found.gates_left_out,
    )


def _gaps(sources: Sources, trials: list[Trial], checks: list[Check], turned_off: list[Candidate]) -> Iterator[str]:
    """What a pass of these checks would not show."""
    for each in turned_off:
        yield f"`{described(each.check)}` needs {each.needs}. It is commented out in {CONFIG_NAME}, and was not tried."
    for trial in trials:
        if trial.type == "test" and trial.required and trial.status == "passed" and not trial.test_count:
            yield f"`{trial.command}` reports no tests, so Charter sees only its exit code. See docs/test-results.md."
    if checks and (bare := untested_source(sources, checks)):
        yield f"No test check covers {some_names(bare)}."


def _why_off(candidate: Candidate) -> str:
    comment = f"This needs {candidate.needs}, so Charter has not tried it."
    if candidate.needs in ("a database", "a service"):
        comment += " Tests may wipe the database that they find, so give them one of their own."
        comment += " Charter's docs/detect.md has a recipe for PostgreSQL."
    return f"{comment} To turn it on, uncomment the lines below."


def _last_commit(run: Run) -> str:
    commit = run.git.resolve("HEAD") if run.ledger.location.git_dir else None
    if commit is None:
        start = "Commit its files" if run.ledger.location.git_dir else "Run `git init` and commit its files"
        raise CharterError(
            "This project has no commit yet, and its checks are tried on one.",
            f"{start}, then run `charter init --detect` again.",
            code="no_commit",
        )
    return commit


def _nothing_to_check(found: ProjectSurvey) -> CharterError:
    hint = f"It reads the last commit only. Commit the project's files, or write [[checks]] in {CONFIG_NAME} yourself."
    message = "Charter found no Python, Node, Rust, Go or Make project here."
    if found.kinds:
        kinds = " and ".join(found.kinds)
        message = " ".join([f"Charter found {kinds}, but no test, lint or type check that it can run.", *found.notes])
    return CharterError(message, hint, code="unknown_project")


def _require_programs(found: ProjectSurvey) -> None:
    for program, kind in found.programs.items():
        if not shutil.which(program):
            raise CharterError(
                f"This is a {kind} project, but `{program}` is not on your PATH.",
                "Install it, then run `charter init --detect` again.",
                code="missing_tool",
            )


def _settings_for(found: ProjectSurvey, *, has_own_setup: bool) -> dict[str, Value]:
    """Only its author knows what another setup depends on, so that one gets no `setup_inputs` and no `lock`."""
    settings: dict[str, Value] = {"prove": "ask"}
    if found.worktree.setup and not has_own_setup:
        for key in ("setup", "lock", "setup_inputs", "build_caches"):
            if (value := getattr(found.worktree, key)) is not None:
                settings[f"worktree.{key}"] = value
    return settings


def _as_written(candidate: Candidate, trial: Trial) -> tuple[Check, str]:
    """The check, and a comment for it. A `fix` would rewrite whole files of a project that does not pass it."""
    check = replace(candidate.check, command=trial.command)
    if not trial.required:
        comment = "This failed before any packet ran. Remove `required = false` once it passes."
        return replace(check, required=False, fix=None), comment
    if trial.red_tests and trial.status == "passed":
        return check, "This leaves out tests that failed before any packet ran. Take them back in once they pass."
    return check, ""


class Trials:
    """Trying setup and the checks on the base, in the tree that a run checks in. That leaves the tree warm."""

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
