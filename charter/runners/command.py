"""The plain runner: any shell command that takes the prompt on stdin, or from `{promptFile}`."""

import os
import re

from msgspec.structs import replace

from charter.events.errors import BadInput
from charter.ledger.config import RunnerSettings
from charter.runners.base import Fault, Invocation, Launch, Outcome
from charter.runners.claude import ClaudeStream
from charter.runners.codex import CodexStream, refused_edit
from charter.runners.faults import closing_lines, fault_in_text, one_line
from charter.runners.gemini import GeminiStream
from charter.runners.letta import LettaStream
from charter.runners.opencode import OpencodeStream
from charter.runners.preset import ClientStream, Json, Tail, installed
from charter.shell import first_program, substitute

MAX_BANNER_BYTES = 512  # amid more text than this, a client's events are being quoted, as in an echoed prompt

_CLIENTS = (ClaudeStream, CodexStream, GeminiStream, LettaStream, OpencodeStream)
_RESULT_BLOCK = re.compile(r"(```|~~~) ?workresult\s*\n", re.IGNORECASE)
_CANNOT_RUN = re.compile(
    r"(?:/bin/sh|(?:/usr/bin/)?env): (?:(?:line )?\d+: )?(?:exec: )?['‘]?(.+?)['’]?: "
    r"(?:(?:command )?not found|No such file|Permission denied|cannot execute|is a directory|.*bad interpreter)",
    re.IGNORECASE,
)


class CommandRunner:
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
        self._all = Tail()  # the output, with each result block in a JSON line spelled out after it
        self._text = Tail()  # the same without a client's events
        self._client: ClientStream | None = None
        self._banner = False  # text came before the client's first event
        self._in_block = False

    def feed(self, line: bytes) -> str:
        start = line[:64].lstrip()
        if start.startswith((b"```", b"~~~")):
            self._in_block = bool(_RESULT_BLOCK.search(start.decode(errors="replace")))
        value = Json.parse(line) if start.startswith((b"{", b"[", b'"')) and not self._in_block else Json(None)
        spelled_out = line + _result_blocks(value).encode() if b"workresult" in line.lower() else line
        self._all.add(spelled_out)
        if (shown := self._read_events(value)) is not None:
            return shown
        self._text.add(spelled_out)
        return line.decode(errors="replace")

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        if exit_code == 126 and "Argument list too long" in stderr_tail:
            return Outcome(error="The prompt is too long for an argument. Let the command read it from stdin.")
        self._read_indented_json()
        text, failed = str(self._text), bool(exit_code)
        if self._client and not (self._banner and len(self._text) > MAX_BANNER_BYTES):
            outcome = self._client.finish(exit_code, stderr_tail)
            if _RESULT_BLOCK.search(text) and not _RESULT_BLOCK.search(outcome.final_message):
                outcome = replace(outcome, final_message=text)
            elif not outcome.final_message and not outcome.error:  # it only resembled that client
                outcome = replace(outcome, final_message=str(self._all) if exit_code == 0 else text)
        else:
            refusal, missing = refused_edit(stderr_tail), self._missing(exit_code, stderr_tail)
            outcome = Outcome(final_message=str(self._all), fault=missing, denied=(refusal,) if refusal else ())
        fault = outcome.fault or fault_in_text(text, failed=failed) or fault_in_text(stderr_tail, failed=failed)
        return replace(outcome, fault=fault)

    def _read_events(self, value: Json) -> str | None:
        """What to show of a client's event, or of an array of them. None for anything else."""
        events = list(value) if isinstance(value.value, list) else [value]
        if not events or not events[0]["type"].text:
            return None
        if self._client is None:
            self._client = next((client() for client in _CLIENTS if client.opens(events[0])), None)
            self._banner = bool(self._text)
        return "".join(map(self._client.read, events)) if self._client else None

    def _read_indented_json(self) -> None:
        """Some clients print one document over many lines."""
        text = str(self._text).strip()
        if self._client is None and "\n" in text and (document := Json.parse(text)):
            self._text = Tail()
            self._all.add(_result_blocks(document).encode())
            self._read_events(document)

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
