"""The stop hook of Claude Code, Codex and Gemini CLI. It runs after every turn, so it loads the judge late."""

import json
import os
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from charter.checking.store import Store, home_of, open_store
from charter.events import disk
from charter.events.errors import BadInput, CharterError
from charter.events.work import Check, Prove
from charter.git.snapshots import snapshot
from charter.ledger.config import MAX_CONFIG_BYTES
from charter.ledger.inputs import read_text
from charter.location import locate, started_by

if TYPE_CHECKING:
    from charter.checking.sending_back import Judged


MAX_BLOCKS = 3
CLIENT_SECONDS = 600  # the limit in the client's settings. Charter gives up in time to say so.
SECONDS = CLIENT_SECONDS - 30

Reply = dict[str, str]


class HookMessage(Struct):
    session_id: str = ""
    cwd: str = ""
    hook_event_name: str = "Stop"
    source: str = ""  # why a session starts
    turn_id: str | None = None  # only Codex has it

    @property
    def client(self) -> str:
        return "gemini" if self.hook_event_name == "AfterAgent" else "claude" if self.turn_id is None else "codex"


class Conversation(Struct):
    """What the hook remembers of one conversation. The first three are trees."""

    started_with: str | None = None
    let_through: str | None = None
    blocked: str | None = None
    blocks: int = 0  # in a row. The clients' own `stop_hook_active` is not reliable.
    problem: str = ""  # with the blocked tree
    raised: set[str] = set()  # the holds that the agent has heard of
    started_at: float | None = None  # ignored files that are written after this are the agent's


def answer_hook(
    message: bytes,
    *,
    base: str | None = None,
    checks: Sequence[Check] = (),
    may_change: Sequence[str] = (),
    prove: Prove | None = None,
    seconds: float = SECONDS,
) -> dict[str, str]:
    """The JSON object to print for a coding client's hook message. No fault makes it raise, or block."""

    def judge(git: Store, asked: HookMessage, started_at: float | None) -> "Judged":
        from charter.checking.checking import CheckRequest, judged
        from charter.checking.sending_back import Deadline, Judged

        request = CheckRequest(
            base=base,
            checks=tuple(checks),
            may_change=tuple(may_change),
            prove=prove,
            client=asked.client,
            session=asked.session_id[:200] or None,
            started_at=started_at,
        )
        return Judged(*judged(git, request, Deadline(seconds)))

    try:
        return _answer(msgspec.json.decode(message, type=HookMessage), judge)
    except Exception as error:
        return _not_checked(error)


def _answer(message: HookMessage, judge: Callable[[Store, HookMessage, float | None], "Judged"]) -> Reply:
    location = locate(message.cwd)
    if location.git_dir is None or os.environ.get("CHARTER_REQUEST_ID") or started_by(location.directory):
        return {}
    file = home_of(location) / f"session-{sha256(message.session_id.encode()).hexdigest()[:16]}.json"
    session, reply = Conversation(), Reply()
    with suppress(FileNotFoundError, msgspec.DecodeError):
        session = msgspec.json.decode(file.read_bytes(), type=Conversation)
    with open_store(location) as git:
        if message.hook_event_name in ("Stop", "AfterAgent"):
            tree = snapshot(git)
            reply = _at_stop(
                session, tree, git.resolve("HEAD", "tree"), lambda: judge(git, message, session.started_at)
            )
            if "decision" in reply:
                session.blocked, session.blocks = tree, session.blocks + 1
            else:
                session.let_through, session.blocked, session.blocks = tree, None, 0
        elif message.hook_event_name == "SessionStart" and message.source != "compact":  # that is in mid-work
            session.started_at = session.started_at or time.time()
            session.started_with = snapshot(git)
    file.write_bytes(msgspec.json.encode(session))  # before the reply, or a block might go uncounted
    return reply


def _at_stop(session: Conversation, tree: str, head: str | None, judge: Callable[[], "Judged"]) -> Reply:
    if tree == head == session.blocked:
        return {"systemMessage": f"Charter sent this work back, and it was committed as it was.\n{session.problem}"}
    if tree in (head, session.started_with, session.let_through):
        return {}
    try:
        judged = judge()
    except Exception as error:
        return _not_checked(error)
    reasons = judged.reasons(session.raised)
    if reasons and session.blocks < MAX_BLOCKS:
        session.raised |= judged.holds
        session.problem = judged.summary
        return {"decision": "block", "reason": reasons}
    if reasons:
        return {"systemMessage": f"Charter sent this back {MAX_BLOCKS} times, and now lets go.\n{judged.summary}"}
    return {"systemMessage": f"Charter leaves this to you.\n{judged.summary}"} if judged.summary else {}


def _not_checked(error: Exception) -> Reply:
    why = f"{error.message} {error.hint}" if isinstance(error, CharterError) else f"{type(error).__name__}: {error}"
    return {"systemMessage": f"Charter did not check this work. {why}".strip()}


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
