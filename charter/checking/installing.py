"""Adding the hook to a coding client's project settings."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from charter.checking.hook import CLIENT_SECONDS
from charter.events import disk
from charter.events.errors import BadInput
from charter.ledger.config import MAX_CONFIG_BYTES
from charter.ledger.inputs import read_text
from charter.ledger.location import locate

HookClient = Literal["claude", "codex", "gemini"]


class _Client(NamedTuple):
    file: str
    stop_event: str
    timeout: int
    next_step: str


_CLIENTS: dict[HookClient, _Client] = {
    "claude": _Client(".claude/settings.json", "Stop", CLIENT_SECONDS, "It starts with Claude Code's next session."),
    "codex": _Client(
        ".codex/hooks.json", "Stop", CLIENT_SECONDS, "Codex runs it once you trust the project, and the hook in /hooks."
    ),
    "gemini": _Client(
        ".gemini/settings.json", "AfterAgent", CLIENT_SECONDS * 1000, "Gemini CLI runs it once you trust the folder."
    ),
}
_OURS = re.compile(r"\bcharter'? check\b.* --hook\b")


class InstalledHook(Struct, kw_only=True):
    client: HookClient
    file: Path
    command: str
    changed: bool
    next_step: str


def install_hook(client: HookClient, path: Path | str | None = None) -> InstalledHook:
    """Have this client ask Charter before its agent stops. It needs no ledger, and keeps what the settings have."""
    location, known, command = locate(path), _CLIENTS[client], f"{_program()} check --hook"
    if location.git_dir is None:
        raise BadInput("This folder is not in a git repository, so the hook could check nothing.", "Run `git init`.")
    file = location.root / known.file
    text = read_text(file, MAX_CONFIG_BYTES) if file.exists() else ""
    try:
        settings = json.loads(text.strip() or "{}")
        for event in ("SessionStart", known.stop_event):
            groups = settings.setdefault("hooks", {}).setdefault(event, [])
            command = _add(groups, command, known.timeout)
    except (ValueError, AttributeError, TypeError) as error:
        cause = f"is not plain JSON: {error}" if isinstance(error, ValueError) else "has hooks of an unknown shape"
        hint = f"Mend it, or add the command `{command}` to its SessionStart and {known.stop_event} hooks yourself."
        raise BadInput(f"{known.file} {cause}.", hint) from None
    if changed := settings != json.loads(text.strip() or "{}"):
        indent = re.search(r"^[ \t]+", text, re.MULTILINE)
        content = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        real = file.resolve()
        real.parent.mkdir(exist_ok=True)
        mode = real.stat().st_mode if real.exists() else None
        disk.write_file(real, [content.encode()])
        if mode:
            real.chmod(mode)
    return InstalledHook(client=client, file=file, command=command, changed=changed, next_step=known.next_step)


def _add(groups: list[Any], command: str, timeout: int) -> str:
    """Returns the hook's command. One that is there keeps its flags, and its program too unless that is gone."""
    for hook in (hook for group in groups for hook in group.get("hooks", ())):
        if _OURS.search(old := hook.get("command", "")):
            program, _, flags = old.partition(" check ")
            if (first := shlex.split(program)[0]).startswith("/") and not os.path.exists(first):
                hook["command"] = f"{_program()} check {flags}"
            return str(hook["command"])
    groups.append({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
    return command


def _program() -> str:
    """Its plain name suits a team. A client may start without a virtual environment, so there it needs its path."""
    own, found = Path(sys.executable).with_name("charter"), shutil.which("charter")
    if found and (sys.prefix == sys.base_prefix or Path(found).parent != own.parent):
        return "charter"
    return shlex.join([str(own)] if own.exists() else [sys.executable, "-m", "charter"])
