"""From a project's last commit to a charter.toml that is known to work."""

import os
import shutil
import tomllib
from collections.abc import Callable
from functools import cache

from msgspec import Struct

from charter.events.errors import CharterError
from charter.events.packets import SandboxMode
from charter.events.work import Check
from charter.git.folders import list_tree
from charter.git.repository import Git
from charter.harness.context import Observer, Run, start_run
from charter.harness.process.sandbox import why_unavailable
from charter.harness.workspace.station import open_station
from charter.harness.workspace.unaccepted_edits import require_accepted_settings
from charter.ledger.config import CONFIG_NAME, Config
from charter.ledger.core import Ledger
from charter.ledger.inputs import typed
from charter.project.detect import settings_file
from charter.project.detect.recipe import Recipe
from charter.project.detect.settings_file import Value
from charter.project.detect.sources import Sources
from charter.project.detect.survey import joined, one_command, survey
from charter.project.detect.trial import Trial, Trials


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


def _detect(run: Run, leave_out: Callable[[list[str]], bool]) -> Detection:
    ledger, path, base = run.ledger, run.ledger.root / CONFIG_NAME, _last_commit(run)
    require_accepted_settings(ledger, run.git)
    users, text = ledger.config, settings_file.read(path)
    sources = _committed_files(run.git, base)
    recipes = survey(sources)
    recipe = joined(recipes, sources)
    if not recipe.checks and not users.checks:
        raise _nothing_to_check(recipes)
    settings = _settings_for(recipe, has_own_setup=bool(users.worktree.setup))
    new = {name: value for name, value in settings.items() if not settings_file.has_setting(text, name)}
    users_types = {check.type for check in users.checks}
    candidates = [each for each in recipe.checks if each.type not in users_types]
    if candidates or "worktree.setup" in new:
        _require_programs(recipes)

    ledger.use_settings(typed(tomllib.loads(settings_file.with_additions(text, new, [])), Config, CONFIG_NAME))
    own_trials: list[Trial] = []
    new_trials: list[Trial] = []
    with open_station(run, run.guard) as station:
        trials = Trials(station, base)
        if setup := ledger.config.worktree.setup:
            own_trials.append(trials.of_setup(setup))
        if all(each.status == "passed" for each in own_trials):
            own_trials += map(trials.of_users_check, users.checks)
            new_trials += (trials.of_candidate(each, leave_out) for each in candidates)

    checks = [_as_written(each) for each in new_trials if each.required or each.status != "missing"]
    if new or checks:  # it is read again, since a trial can take long enough for a person to edit it
        settings_file.save(path, settings_file.with_additions(settings_file.read(path), new, checks))
    if ledger.config.sandbox.mode != run.launcher.sandbox:
        recipe.notes.append(f"Runs have no sandbox on this machine, since {why_unavailable()}.")
    kept = [name for name in _settings_for(recipe, has_own_setup=False) if settings_file.has_setting(text, name)]
    return Detection(
        ok=all(each.status == "passed" for each in own_trials + new_trials if each.required),
        base=base,
        found=[each.kind for each in recipes if each.checks],
        added=[*new, *dict.fromkeys(f"checks.{check.type}" for check, _ in checks)],
        left_alone=[*kept, *(f"checks.{name}" for name in sorted(users_types))],
        trials=own_trials + new_trials,
        sandbox=run.launcher.sandbox,
        notes=recipe.notes,
    )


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


def _committed_files(git: Git, commit: str) -> Sources:
    """A link to another of them reads as that file."""

    @cache
    def read(path: str) -> bytes:
        answer = git.run("cat-file", "--batch", "--follow-symlinks", stdin=os.fsencode(f"{commit}:{path}\n")).stdout
        header, _, content = answer.partition(b"\n")
        return content[:-1] if b" blob " in header else b""

    return Sources(list_tree(git, commit).files.keys(), read)


def _nothing_to_check(recipes: list[Recipe]) -> CharterError:
    hint = f"It reads the last commit only. Commit the project's files, or write [[checks]] in {CONFIG_NAME} yourself."
    message = "Charter found no Python, Node, Rust, Go or Make project here."
    if recipes:
        kinds = " and ".join(each.kind for each in recipes)
        notes = [note for each in recipes for note in each.notes]
        message = " ".join([f"Charter found {kinds}, but no test, lint or type check that it can run.", *notes])
    return CharterError(message, hint, code="unknown_project")


def _require_programs(recipes: list[Recipe]) -> None:
    for recipe in recipes:
        for program in recipe.programs if recipe.checks else ():
            if not shutil.which(program):
                raise CharterError(
                    f"This is a {recipe.kind} project, but `{program}` is not on your PATH.",
                    "Install it, then run `charter init --detect` again.",
                    code="missing_tool",
                )


def _settings_for(recipe: Recipe, *, has_own_setup: bool) -> dict[str, Value]:
    """Only its author knows what another setup depends on, so that one gets no `setup_inputs`."""
    settings: dict[str, Value] = {"prove": "ask"}
    if not has_own_setup:
        if recipe.setup:
            settings["worktree.setup"] = one_command(recipe.setup)
        settings["worktree.setup_inputs"] = recipe.inputs if recipe.setup else []
        settings["worktree.build_caches"] = recipe.caches
    return settings | {"sandbox.mode": "auto"}


def _as_written(trial: Trial) -> tuple[Check, str]:
    """The check, and a comment for it."""
    assert trial.type != "setup"
    comment = ""
    if not trial.required:
        comment = "This failed before any packet ran. Remove `required = false` once it passes."
    elif trial.red_tests and trial.status == "passed":
        comment = "This leaves out tests that failed before any packet ran. Take them back in once they pass."
    return Check(type=trial.type, command=trial.command, cwd=trial.cwd, required=trial.required), comment
