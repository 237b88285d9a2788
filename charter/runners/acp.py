"""Any agent that speaks the Agent Client Protocol. An adapter program talks to it, and this reads what that prints.

Only the adapter imports the protocol's SDK, which is an optional extra.
"""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from charter.events.requests import Usage
from charter.ledger.config import RunnerSettings
from charter.runners.base import FaultKind, Invocation, Launch, Outcome
from charter.runners.command import CommandRunner
from charter.runners.faults import fault_in_text
from charter.runners.preset import ClientStream, Grant, Json, Tail, grants_for, show_call, show_trouble
from charter.shell import ShellCommand, plain_commands, without_redirections

_FAULTS: dict[str, FaultKind] = {"login": "auth", "start": "missing"}


class Access(Struct, kw_only=True, frozen=True):
    """The answer to an agent's request for permission.

    | Kind of tool                | `edit`                      | `shell`                     | `full` |
    | --------------------------- | --------------------------- | --------------------------- | ------ |
    | think                       | yes                         | yes                         | yes    |
    | read, search                | unless a path is outside    | unless a path is outside    | yes    |
    | edit, delete, move          | if it names paths, all in   | unless a path is outside    | yes    |
    | execute                     | the listed commands         | yes                         | yes    |
    | fetch, switch_mode, other   | no                          | no                          | yes    |
    """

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
        parts = plain_commands(command)
        return bool(parts) and all(map(self._may_run_part, parts))

    def _may_run_part(self, part: ShellCommand) -> bool:
        targets = [each.target.value for each in part.redirections if ">" in each.operator]
        paths = [path for path in targets if path != os.devnull]
        is_cd = len(part.words) == 2 and part.argv[0] == "cd" and not part.assignments
        if is_cd:  # models often put `cd FOLDER &&` before a command
            paths.append(part.argv[1])
        stays_inside = all("$" not in path and self._is_inside(path) for path in paths)
        return stays_inside and (is_cd or self._is_listed(without_redirections(part.text)))

    def _is_listed(self, part: str) -> bool:
        return any(part == command or (more and part.startswith(f"{command} ")) for command, more in self.grants)


class AdapterTask(Struct, kw_only=True, frozen=True):
    """The adapter's one argument. The prompt is on its stdin."""

    command: str
    access: Access
    model: str | None
    cancel_file: str


class Acp:
    def __init__(self, settings: RunnerSettings) -> None:
        self.settings = settings
        self._agent = CommandRunner(RunnerSettings(command=settings.acp, env=settings.env))

    def problem(self) -> str | None:
        if find_spec("acp") is None:
            return "It needs Charter's `acp` extra. Install Charter again, with [acp] after its name or path."
        return self._agent.problem()

    def invocation(self, launch: Launch) -> Invocation:
        command, model = self._agent.command, launch.model or self.settings.model
        cancel_file = launch.inbox / "charter-cancel"
        access = Access(
            level=self.settings.access,
            workdir=str(launch.workdir),
            inbox=str(launch.inbox),
            grants=grants_for(self.settings, launch),
        )
        to_select = None if "CHARTER_MODEL" in command else model
        task = AdapterTask(command=command, access=access, model=to_select, cancel_file=str(cancel_file))
        # Without -P, the project's own modules could take the place of the adapter's.
        argv = [sys.executable, "-P", "-m", "charter.runners.acp_adapter", msgspec.json.encode(task).decode()]
        env = self.settings.env | ({"CHARTER_MODEL": model} if model else {})
        return Invocation(argv=argv, env=env, cancel_file=cancel_file)

    def stream(self) -> "AcpStream":
        return AcpStream()


class AcpStream(ClientStream):
    def __init__(self) -> None:
        super().__init__()
        self._speaking = False  # a message comes a line at a time, until the next tool call

    @staticmethod
    def opens(event: Json) -> bool:
        return event["type"].text == "session"

    def read(self, event: Json) -> str:
        match event["type"].text:
            case "session":
                self.session = event["id"].text
            case "model":
                self.model = event["name"].text
            case "message":
                return self._speak(event["text"].text)
            case "tool_call":
                self._speaking = False
                return show_call(event["tool"].text, event["subject"].text)
            case "tool_result" if event["failed"]:
                return show_trouble(event["text"].text or "The tool failed.")
            case "refused":
                self.deny(event["tool"].text, event["subject"].text)
                return show_trouble(f"Refused: {event['subject'].text}")
            case "noise":
                return show_trouble(f"Not ACP: {event['text'].text}")
            case "tokens":
                self._count(event["usage"], is_partial=bool(event["partial"]))
            case "cost" if (cost := event["usd"].number) is not None:
                self.usage = replace(self.usage, cost_usd=cost, cost_basis="reported")
            case "error":
                self.kind = _FAULTS.get(event["stage"].text)
                return self.fail(event["message"].text, event["status"].count)
        return ""

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        outcome = super().finish(exit_code, stderr_tail)
        notice = fault_in_text(stderr_tail, failed=True) if outcome.error else None  # it may say why the agent left
        return replace(outcome, fault=notice or outcome.fault)

    def _speak(self, text: str) -> str:
        if not self._speaking and text.strip():
            self.message = Tail()
            self._speaking = True
        self.message.add(text.encode())
        return text.removesuffix("\n") + "\n"

    def _count(self, tokens: Json, *, is_partial: bool) -> None:
        """Agents differ in whether input includes cached tokens, and output thought. Their total shows which."""
        if tokens["inputTokens"].number is None or tokens["outputTokens"].number is None:
            return
        sent, output, thought = tokens["inputTokens"].count, tokens["outputTokens"].count, tokens["thoughtTokens"].count
        read, written = tokens["cachedReadTokens"].count, tokens["cachedWriteTokens"].count
        beyond = tokens["totalTokens"].count - sent - output
        includes_cached = beyond in (0, thought)
        includes_thought = beyond in (0, read + written)
        self.usage = Usage(
            input_tokens=max(sent - read - written, 0) if includes_cached else sent,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output if includes_thought else output + thought,
            cost_usd=self.usage.cost_usd,
            cost_basis=self.usage.cost_basis,
        )
        self.usage_is_partial = is_partial
