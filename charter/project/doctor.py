"""`charter doctor`: finding set-up problems, and mending those that need no decision."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from charter.audit.anchors import AnchorBroken
from charter.audit.losses import REFETCH
from charter.audit.verification import verify
from charter.events.errors import BadInput, CharterError, LedgerDamaged
from charter.git.kept import move_out_of_refs
from charter.git.worktrees import finish_fast_forward
from charter.harness.claims import pinned_settings
from charter.harness.context import start_run
from charter.harness.recovery import recover
from charter.harness.roles import role_names, role_of, skills_of
from charter.judge.right_tree import OWN_ENVIRONMENT_ADVICE, editable_installs, environments_on
from charter.judge.slots import slot_folders
from charter.ledger.core import Ledger
from charter.ledger.inputs import suggestion
from charter.location import CONFIG_NAME, LINK_NAME, copy_id, slots_folder, state_folder
from charter.names import counted
from charter.process.sandbox import mode_in_force, why_unavailable
from charter.project.creation import link_ledger
from charter.runners.preset import Preset
from charter.runners.registry import load_runner
from charter.signing.checkpoints import configured_key

OLDEST_GIT = (2, 38)  # for `merge-tree --write-tree`


class Finding(Struct):
    subject: str
    status: Literal["ok", "mended", "warning", "problem", "damaged"]
    message: str
    hint: str = ""


def doctor(ledger: Ledger, progress: Callable[[int], None] | None = None) -> list[Finding]:
    """Check git, the settings, the runners and the ledger, and clear up after runs that died."""
    findings = [*_guarded("git", _git()), *_guarded("settings", _settings(ledger))]
    if findings[-1].status == "problem":
        return findings
    findings += [
        *_guarded("sandbox", _sandbox(ledger)),
        *_runners(ledger),
        *_guarded("ledger", _ledger(ledger, progress)),
    ]
    if findings[-1].status == "ok" and ledger.projector.writable and not ledger.inside_run:
        findings += _guarded("recovery", _recovery(ledger))
    return findings


def _guarded(subject: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    try:
        yield from findings
    except CharterError as error:
        yield Finding(subject, "problem", error.message, error.hint)


def _git() -> Iterator[Finding]:
    said = ""
    with suppress(OSError):
        said = subprocess.run(["git", "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        raise CharterError(said or "git is not installed.", "Install git {}.{} or later.".format(*OLDEST_GIT))
    yield Finding("git", "ok", said)


def _settings(ledger: Ledger) -> Iterator[Finding]:
    config, roles = ledger.config, role_names(ledger.config)
    pinned_settings(ledger)
    for name in roles:
        list(skills_of(ledger.root, role_of(config, name)))
    if config.reviewer and config.reviewer not in roles:
        raise BadInput(f"The reviewer {config.reviewer!r} is not a role.", suggestion(config.reviewer, roles))
    if bool(config.checkpoints.key) != bool(config.checkpoints.folder):
        yield Finding("settings", "warning", "No checkpoints are left.", "Set both `key` and `folder`.")
    elif (key := configured_key(ledger)) and not key.is_file():
        yield Finding("settings", "warning", f"No checkpoints are left: {key} is not there.", "Mend `key`.")
    if not config.worktree.setup:
        for install in editable_installs(environments_on(os.environ.get("PATH", ""))):
            if install.imports_from.is_relative_to(ledger.root) and "site-packages" not in install.imports_from.parts:
                message = f"{install.file} makes Python import from this checkout, wherever a check runs."
                yield Finding("settings", "warning", message, OWN_ENVIRONMENT_ADVICE)
    checks = counted(len(config.checks), "project check")
    yield Finding("settings", "ok", f"{CONFIG_NAME} is valid: {checks}; roles {', '.join(roles)}")


def _sandbox(ledger: Ledger) -> Iterator[Finding]:
    wanted = ledger.config.sandbox.mode
    if wanted == "off":
        yield Finding("sandbox", "ok", f"It is off, and {why_unavailable() or 'bubblewrap is available'}")
    elif mode_in_force(wanted) == wanted:
        yield Finding("sandbox", "ok", f"bubblewrap, in the mode {wanted}")
    else:
        hint = "Runs go on without one. Install bubblewrap, and allow it to make user namespaces."
        yield Finding("sandbox", "warning", f"None is available: {why_unavailable()}.", hint)


def _runners(ledger: Ledger) -> Iterator[Finding]:
    config = ledger.config
    names = dict.fromkeys(
        filter(None, [config.runner, *(role.runner for role in config.agents.values()), *config.runners])
    )
    if not names:
        yield Finding("runner", "warning", "None is configured.", f"Set `runner` in {CONFIG_NAME}, or give --runner.")
    for name in names:
        yield from _guarded(f"runner {name}", _runner(ledger, name))


def _runner(ledger: Ledger, name: str) -> Iterator[Finding]:
    runner = load_runner(name, ledger.config)
    if problem := runner.problem():
        raise CharterError(problem, f"Install it, or mend [runners.{name}].")
    billing = runner.billing() if isinstance(runner, Preset) else None
    yield Finding(f"runner {name}", "ok", "its program is there" + (f"; {billing}" if billing else ""))


def _ledger(ledger: Ledger, progress: Callable[[int], None] | None) -> Iterator[Finding]:
    try:
        try:
            audit = verify(ledger, progress=progress)
        except LedgerDamaged as error:
            if not error.file.startswith("cache"):
                raise
            from charter.analysis.cache import drop_cache

            drop_cache(ledger)
            ledger.rebuild(progress)
            yield Finding("cache", "mended", "It disagreed with the log, and was rebuilt.")
            audit = verify(ledger, progress=progress)
    except LedgerDamaged as error:
        yield Finding("ledger", "damaged", error.message, _way_out(ledger, error))
        return
    yield from (Finding("ledger", "warning", note) for note in audit.notes if note != ledger.log.stale)
    if ledger.log.stale:
        yield Finding("server", "problem", ledger.log.stale, "Check the server, the network and the password.")
        return
    if ledger.log.remote:
        yield Finding("server", "ok", f"{ledger.log.remote} has the same events")
    yield Finding("ledger", "ok", f"{audit.seq:,} events and {audit.blobs:,} blobs are intact")


def _way_out(ledger: Ledger, error: LedgerDamaged) -> str:
    end, damage = ledger.log.segments.readable_end()
    accept = "Restore it from a backup. Or `charter doctor --accept-loss --reason TEXT`"
    if damage and ledger.log.remote:
        return REFETCH.format(ledger.log.remote)
    if damage and end.seq:
        head = ledger.log.segments.head()
        lost = f"seq {end.seq + 1} to {head.seq}" if head and head.seq > end.seq else f"all after seq {end.seq}"
        return f"{accept} gives up {lost}, and saves what is left of that in tails/."
    if isinstance(error, AnchorBroken):
        return f"{accept} records that this history is lost. It removes nothing."
    # Any other hint may send the reader to `doctor`.
    return error.hint if "`charter doctor`" not in error.hint else "Restore it from a backup."


def _recovery(ledger: Ledger) -> Iterator[Finding]:
    if link_ledger(ledger.location):
        yield Finding("link", "mended", f"{LINK_NAME} was missing.")
    with start_run(ledger) as run:
        for line in recover(run):
            yield Finding("recovery", "mended", line)
        if ledger.location.git_dir and move_out_of_refs(run.git):
            yield Finding("git", "mended", "Recorded trees were under refs that a push could send, and no longer are.")
        if finish_fast_forward(run.git):
            yield Finding("checkout", "mended", "A landing had updated only some of your files, and is now finished.")
        for folder in slot_folders(slots_folder(ledger.location)):
            if folder.is_kept:
                hint = "Copy what you need, then delete that folder."
                yield Finding("worktree", "warning", f"{folder.path} holds edits that git could not record.", hint)
    for path in sorted((state_folder() / "worktrees" / copy_id(ledger.location)).glob("*/")):
        hint = "Copy the edits that you need, then remove it with `git worktree remove --force`."
        yield Finding("worktree", "warning", f"{path} was left by a run of an earlier Charter that died.", hint)
