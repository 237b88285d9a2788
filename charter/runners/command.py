"""The plain runner: any shell command that takes the prompt on stdin, or from `{promptFile}`."""

import os
import re

from msgspec.structs import replace

from charter.config import RunnerSettings
from charter.events.errors import BadInput
from charter.runners.base import Fault, Invocation, Launch, Outcome
from charter.runners.claude import ClaudeStream
from charter.runners.codex import CodexStream
from charter.runners.faults import closing_lines, fault_in_text, one_line
from charter.runners.gemini import GeminiStream
from charter.runners.letta import LettaStream
from charter.runners.opencode import OpencodeStream
from charter.runners.preset import installed
from charter.runners.shell import first_program, substitute
from charter.runners.streams import ClientStream, Json, Tail

MAX_BANNER_BYTES = 512  # after more text than this, a client's event is being quoted, as in an echoed prompt

_CLIENTS = (ClaudeStream, CodexStream, GeminiStream, LettaStream, OpencodeStream)
_RESULT_BLOCK = re.compile(r"(```|~~~) ?workresult\s*\n", re.IGNORECASE)
_CANNOT_RUN = re.compile(
    r"(?:/bin/sh|(?:/usr/bin/)?env): (?:(?:line )?\d+: )?(?:exec: )?['‘]?(.+?)['’]?: "
    r"(?:(?:command )?not found|No such file|Permission denied|cannot execute|is a directory|.*bad interpreter)",
    re.IGNORECASE,
)


class Command:
    def __init__(self, settings: RunnerSettings) -> None:
        self.settings = settings
        self.command = settings.command or ""
        if not self.command.strip() or "\0" in self.command:
            raise BadInput("The agent's command is empty, or holds a NUL.", "Give a shell command, like 'claude -p'.")

    def problem(self) -> str | None:
        program = first_program(self.command)
        if program is None or ("/" in program and not os.path.isabs(program)):  # relative to a folder yet to be chosen
            return None
        if installed(program, self.settings.env):
            return None
        exists = os.path.isabs(program) and os.path.exists(program)
        return f"The program {program!r} {'cannot be executed' if exists else 'was not found'}."

    def invocation(self, launch: Launch) -> Invocation:
        env = {**self.settings.env, "CHARTER_PROMPT_FILE": str(launch.prompt_file)}
        if model := launch.model or self.settings.model:
            env["CHARTER_MODEL"] = model
        command = substitute(self.command, "{promptFile}", str(launch.prompt_file), "CHARTER_PROMPT_FILE")
        return Invocation(argv=["/bin/sh", "-c", command], env=env)

    def stream(self) -> "CommandStream":
        return CommandStream(self.command)


class CommandStream:
    """Reads text, or a known client's JSON as its preset would, or other JSON for the result blocks in its strings."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._text = Tail()
        self._client: ClientStream | None = None

    def feed(self, line: bytes) -> str:
        value = Json.parse(line) if line.startswith((b"{", b"[")) else Json(None)
        if (shown := self._read_events(value)) is not None:
            return shown
        self._text.add(line + _result_blocks(value).encode())
        return line.decode(errors="replace")

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        text = str(self._text)
        if self._client is None and "\n" in text.strip() and (document := Json.parse(text)):  # indented JSON
            self._text = Tail()
            self._read_events(document)
            text += _result_blocks(document)
        outcome = self._client.finish(exit_code, stderr_tail) if self._client else Outcome()
        if not _RESULT_BLOCK.search(outcome.final_message) and (
            not outcome.final_message or _RESULT_BLOCK.search(text)
        ):
            outcome = replace(outcome, final_message=text)
        if exit_code == 126 and "Argument list too long" in stderr_tail:
            return replace(outcome, error="The prompt is too long for an argument. Let the command read it from stdin.")
        failed = bool(exit_code)
        fault = outcome.fault if self._client else self._missing(exit_code, stderr_tail)
        fault = fault or fault_in_text(text, failed=failed) or fault_in_text(stderr_tail, failed=failed)
        return replace(outcome, fault=fault)

    def _read_events(self, value: Json) -> str | None:
        """What to show of a client's event, or of an array of them. None for anything else."""
        events = list(value) if isinstance(value.value, list) else [value]
        if not events or not events[0]["type"].text:
            return None
        if self._client is None and len(self._text) <= MAX_BANNER_BYTES:
            self._client = next((client() for client in _CLIENTS if client.opens(events[0])), None)
        return "".join(map(self._client.read, events)) if self._client else None

    def _missing(self, exit_code: int | None, stderr_tail: str) -> Fault | None:
        """The shell could not run a program that the command itself names. One that the agent called is its own."""
        for line in closing_lines(stderr_tail) if exit_code in (126, 127) else ():
            if (complaint := _CANNOT_RUN.match(line)) and (
                self._names(complaint[1]) or line.startswith("/usr/bin/env")
            ):
                return Fault(kind="missing", message=f"The agent's command could not start: {one_line(line)}")
        return None

    def _names(self, program: str) -> bool:
        return os.path.basename(program) in self._command or self._command.lstrip('" ').startswith("$")


def _result_blocks(value: Json) -> str:
    """The strings in `value` that hold a result block, in order and unescaped."""
    found, pending = [], [value]
    while pending:
        value = pending.pop()
        if _RESULT_BLOCK.search(value.text):
            found.append(f"\n{value.text}\n")
        pending += reversed(list(value))
    return "".join(found)
