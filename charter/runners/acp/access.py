"""The answer to an agent's request for permission.

| Kind of tool                | `edit`                      | `shell`                     | `full` |
| --------------------------- | --------------------------- | --------------------------- | ------ |
| think                       | yes                         | yes                         | yes    |
| read, search                | unless a path is outside    | unless a path is outside    | yes    |
| edit, delete, move          | if it names paths, all in   | unless a path is outside    | yes    |
| execute                     | the listed commands         | yes                         | yes    |
| fetch, switch_mode, other   | no                          | no                          | yes    |
"""

import os
import shlex
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec import Struct

from charter.runners.preset import Grant
from charter.runners.shell import simple_commands, without_redirections
from charter.runners.streams import Json

_WRITES_TO = (">", ">>", "&>", "&>>", ">&", "<>")


class Access(Struct, kw_only=True, frozen=True):
    level: Literal["edit", "shell", "full"]
    workdir: str
    inbox: str
    grants: list[Grant]

    def allows(self, kind: str, paths: Sequence[str], command: str) -> bool:
        if self.level == "full" or kind == "think":
            return True
        if kind == "execute":
            return self.level == "shell" or self._may_run(command.strip())
        if kind in ("edit", "delete", "move") and self.level == "edit" and not paths:
            return False
        return kind in ("read", "search", "edit", "delete", "move") and all(map(self._is_inside, paths))

    def _is_inside(self, path: str) -> bool:
        if "\0" in path:
            return False
        real = Path(os.path.realpath(os.path.join(self.workdir, os.path.expanduser(path))))
        return any(real.is_relative_to(os.path.realpath(folder)) for folder in (self.workdir, self.inbox))

    def _may_run(self, command: str) -> bool:
        if any(command == grant.command for grant in self.grants):
            return True
        parts = simple_commands(command)
        return bool(parts) and all(map(self._may_run_part, parts))

    def _may_run_part(self, part: str) -> bool:
        lexer = shlex.shlex(part, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            words = list(lexer)
        except ValueError:
            return False
        paths = [word for before, word in pairwise(words) if before in _WRITES_TO and word != os.devnull]
        is_cd = len(words) == 2 and words[0] == "cd"  # models often put `cd FOLDER &&` before a command
        if is_cd:
            paths.append(words[1])
        stays_inside = all("$" not in path and self._is_inside(path) for path in paths)
        return stays_inside and (is_cd or self._is_listed(without_redirections(part)))

    def _is_listed(self, part: str) -> bool:
        return any(part == command or (more and part.startswith(f"{command} ")) for command, more in self.grants)


def command_of(arguments: Json, title: str) -> str:
    """What an `execute` tool would run. The protocol has no field for it, and Gemini CLI gives only the title."""
    command = arguments["command"]
    if not isinstance(command.value, list):
        return command.text or title
    words = [word.text for word in command]
    is_script = len(words) == 3 and os.path.basename(words[0]) in ("sh", "bash", "zsh") and words[1] in ("-c", "-lc")
    return words[2] if is_script else shlex.join(words)
