"""What the built-in presets share: finding the program, and the commands that `edit` access allows."""

import os
import shlex
import shutil
import sysconfig
from collections.abc import Mapping
from typing import NamedTuple

from charter.ledger.config import RunnerSettings
from charter.runners.base import Launch
from charter.shell import simple_commands, without_redirections

MAX_RULE_BYTES = 16_000  # the rules travel in one argument, which holds 128 KiB, and escaping multiplies them


class Grant(NamedTuple):
    """A command that the agent may run: exactly as written, or also with more arguments."""

    command: str
    more_arguments: bool


def installed(program: str, env: Mapping[str, str]) -> bool:
    """Whether a run would find `program`. Runs also have Charter's own folder on PATH."""
    folders = [env.get("PATH", os.environ.get("PATH", os.defpath)), sysconfig.get_path("scripts")]
    return shutil.which(program, path=os.pathsep.join(folders)) is not None


class Preset:
    """The base of a preset that starts one client program."""

    default_program: str
    package: str  # where the program comes from, on npm
    paid_through: tuple[str, ...] = ()  # variables that the client prefers to a subscription, the strongest first

    def __init__(self, settings: RunnerSettings) -> None:
        self.settings = settings
        program = os.path.expanduser(settings.program or self.default_program)
        self.program = os.path.abspath(program) if "/" in program else program  # a worktree has another cwd

    def problem(self) -> str | None:
        if installed(self.program, self.settings.env):
            return None
        return f"The program {self.program!r} was not found. It comes with `npm install -g {self.package}`."

    def billing(self) -> str | None:
        """A clause that says who pays, if the environment overrides the client's login."""
        env = {**os.environ, **self.settings.env}
        variable = next((name for name in self.paid_through if env.get(name, "") not in ("", "0", "false")), None)
        return variable and f"{variable} is set, so that account is billed and no subscription is used"

    def own_arguments(self, launch: Launch) -> list[str]:
        """The model and the user's arguments."""
        model = launch.model or self.settings.model
        return [*(["--model", model] if model else []), *self.settings.args]

    def grants(self, launch: Launch) -> list[Grant]:
        return grants_for(self.settings, launch)


def grants_for(settings: RunnerSettings, launch: Launch) -> list[Grant]:
    """Charter, the user's prefixes and the checks. Clients judge each part of `a && b` by itself."""
    prefixes = ("charter", shlex.quote(str(launch.charter)), *settings.allow)
    grants = [Grant(prefix.strip(), True) for prefix in prefixes if prefix.strip()]
    room = MAX_RULE_BYTES
    for check in filter(None, map(str.strip, launch.checks)):
        if (size := len(check.encode(errors="replace")) + 32) <= room:
            room -= size
            parts = simple_commands(check)
            forms = [form for part in parts for form in (part, without_redirections(part)) if form != check]
            grants += [Grant(check, more_arguments=parts == [check]), *(Grant(form, False) for form in forms)]
    return list(dict.fromkeys(grants))
