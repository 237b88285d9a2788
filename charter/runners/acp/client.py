"""Charter's side of a session: what the agent says becomes events on stdout, and its requests get answers."""

import asyncio
import os
import shlex
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import orjson
from acp import schema
from msgspec import Struct

from charter.runners.preset import Grant
from charter.runners.streams import MAX_FINAL_BYTES, Json, tool_subject
from charter.shell import simple_commands, without_redirections

# The answer to an agent's request for permission.
#
# | Kind of tool                | `edit`                      | `shell`                     | `full` |
# | --------------------------- | --------------------------- | --------------------------- | ------ |
# | think                       | yes                         | yes                         | yes    |
# | read, search                | unless a path is outside    | unless a path is outside    | yes    |
# | edit, delete, move          | if it names paths, all in   | unless a path is outside    | yes    |
# | execute                     | the listed commands         | yes                         | yes    |
# | fetch, switch_mode, other   | no                          | no                          | yes    |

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


Described = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


def emit(kind: str, **fields: object) -> None:
    sys.stdout.buffer.write(orjson.dumps({"type": kind, **fields}, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.buffer.flush()


class ToolCall:
    """What is known of one call. Each update names only what has changed."""

    def __init__(self) -> None:
        self.kind = "other"
        self.title = ""
        self.arguments = Json(None)
        self.paths: list[str] = []
        self.output = ""
        self.is_shown = False

    def update(self, news: Described) -> None:
        self.kind = news.kind or self.kind
        self.title = news.title or self.title
        self.arguments = Json(news.raw_input) if news.raw_input else self.arguments
        paths = [location.path for location in news.locations or ()]
        for part in news.content or ():
            if isinstance(part, schema.FileEditToolCallContent):
                paths.append(part.path)
            elif isinstance(part, schema.ContentToolCallContent) and isinstance(part.content, schema.TextContentBlock):
                self.output = part.content.text
        self.paths = list(dict.fromkeys([*self.paths, *paths]))

    @property
    def subject(self) -> str:
        if self.kind == "execute":
            return command_of(self.arguments, self.title)
        return tool_subject(self.arguments) or next(iter(self.paths), self.title)


class Client:
    """It offers the agent no files and no terminal, so the agent uses its own."""

    def __init__(self, access: Access) -> None:
        self.is_cancelled = False
        self._access = access
        self._calls: dict[str, ToolCall] = {}
        self._unfinished_line = ""

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._say(text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._follow(update)
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                emit("cost", usd=amount)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        call = self._calls.setdefault(tool_call.tool_call_id, ToolCall())
        call.update(tool_call)
        self._show(tool_call.tool_call_id, call)
        chosen = None if self.is_cancelled else self._choose(call, {option.kind: option for option in options})
        if chosen is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    def end_message(self) -> None:
        if self._unfinished_line:
            emit("message", text=self._unfinished_line)
        self._unfinished_line = ""

    def _choose(self, call: ToolCall, offered: dict[str, schema.PermissionOption]) -> schema.PermissionOption | None:
        """An agent may save an "always" in its user's settings, so that is never the answer."""
        if "allow_once" in offered and self._access.allows(call.kind, call.paths, call.subject):
            return offered["allow_once"]
        emit("refused", tool=call.kind, subject=call.subject)
        return offered.get("reject_once")

    def _say(self, text: str) -> None:
        """Only whole lines go out, since a secret that is split over two events would not be masked."""
        lines, newline, self._unfinished_line = (self._unfinished_line + text).rpartition("\n")
        if newline:
            emit("message", text=lines + newline)
        if len(self._unfinished_line) > MAX_FINAL_BYTES:
            self.end_message()

    def _follow(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        call = self._calls.setdefault(update.tool_call_id, ToolCall())
        call.update(update)
        if update.status not in (None, "pending"):  # until then its arguments may still be on their way
            self._show(update.tool_call_id, call)
        if update.status in ("completed", "failed"):
            emit("tool_result", id=update.tool_call_id, failed=update.status == "failed", text=call.output)
            del self._calls[update.tool_call_id]

    def _show(self, call_id: str, call: ToolCall) -> None:
        if not call.is_shown:
            call.is_shown = True
            self.end_message()
            emit("tool_call", id=call_id, tool=call.kind, subject=call.subject, input=call.arguments.value)


# Messages to and from the agent's process. The SDK's own transport would keep a line of any length in memory.

MAX_LINE_BYTES = 32 << 20
MAX_NOISE_BYTES = 2000


class Pipes:
    def __init__(self, agent: asyncio.subprocess.Process) -> None:
        assert agent.stdin and agent.stdout
        self._input, self._output = agent.stdin, agent.stdout
        self.overflowed = False

    async def send(self, message: dict[str, Any]) -> None:
        self._input.write(orjson.dumps(message, default=str, option=orjson.OPT_APPEND_NEWLINE))
        await self._input.drain()

    async def receive(self) -> dict[str, Any] | None:
        """The next message, or None at the end. Other lines are shown and passed over."""
        try:
            while line := await self._output.readline():
                message = Json.parse(line)
                if message["jsonrpc"]:
                    return dict(message.value)
                if line.strip():
                    is_short = len(line) <= MAX_NOISE_BYTES  # to cut a line could leave half of a secret unmasked
                    emit("noise", text=line.decode(errors="replace") if is_short else f"a line of {len(line):,} bytes")
        except ValueError:
            self.overflowed = True
        return None

    async def close(self) -> None:
        self._input.close()
