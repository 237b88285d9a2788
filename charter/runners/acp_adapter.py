"""The program that takes an ACP agent through one turn. Usage: python -m charter.runners.acp_adapter TASK < PROMPT

It prints one JSON event a line, for `AcpStream`. Charter starts it like any client, so the agent is in the same
sandbox, and whatever is left of it afterwards is ended in the same way.
"""

import asyncio
import logging
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, cast

import acp
import msgspec
import orjson
from acp import schema
from pydantic import ValidationError

from charter.runners.acp import Access, AdapterTask
from charter.runners.preset import MAX_FINAL_BYTES, Json, tool_subject
from charter.version import __version__

POLL_SECONDS = 0.05
START_SECONDS = 120  # `npx` may first have to download the agent
PARTING_SECONDS = 1  # for an answer to a cancellation, and again for the agent to exit
MAX_LINE_BYTES = 32 << 20
MAX_NOISE_BYTES = 2000
AUTH_REQUIRED = -32000
COUNTS_ONLY_ITS_LAST_STEP = ("OpenCode",)

Stage = Literal["start", "login", "turn"]


class Failed(Exception):
    """The turn cannot be finished, for the reason given."""


class AcpTurn:
    def __init__(self, task: AdapterTask, agent: asyncio.subprocess.Process) -> None:
        self._task, self._agent = task, agent
        self._client, self._meter = AcpClient(task.access), Meter(task.model)
        self._pipes = Pipes(agent, self._meter.overhear)
        self._connection = acp.connect_to_agent(cast(acp.Client, self._client), self._pipes)
        self._session = ""
        self._stage: Stage = "start"

    async def run(self, prompt: str) -> int:
        """Returns the exit code."""
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._note_cancellation)
        error, status = "", None
        try:
            await self._watch(asyncio.create_task(self._converse(prompt)))
        except Failed as failure:
            error = str(failure)
        except acp.RequestError as refusal:
            error = f"{refusal}: {refusal.data}" if refusal.data else str(refusal)
            self._stage = "login" if refusal.code == AUTH_REQUIRED else self._stage
            status = refusal.code if refusal.code in range(400, 500) else None  # Gemini CLI calls the rest 500
        except ValidationError:
            error = "The agent's answer does not follow the protocol."
        except ConnectionError:
            error = await self._why_it_left()
        self._client.end_message()
        is_cancelled = self._client.is_cancelled and self._stage == "turn"
        if error and not is_cancelled:
            emit("error", message=error, status=status, stage=self._stage)
        await self._pipes.close()
        await self._wait_for_exit()
        return 128 + signal.SIGTERM if is_cancelled else 1 if error else 0

    async def _converse(self, prompt: str) -> None:
        charter = schema.Implementation(name="charter", version=__version__)
        hello = await self._connection.initialize(protocol_version=acp.PROTOCOL_VERSION, client_info=charter)
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise Failed(f"The agent speaks version {hello.protocol_version} of ACP, not {acp.PROTOCOL_VERSION}.")
        name = hello.agent_info and hello.agent_info.name
        self._meter.counts_only_its_last_step = name in COUNTS_ONLY_ITS_LAST_STEP
        self._session = (await self._connection.new_session(cwd=self._task.access.workdir)).session_id
        emit("session", id=self._session)
        if self._task.model:
            await self._select_model(self._task.model)
        self._stage = "turn"
        text = schema.TextContentBlock(type="text", text=prompt)
        answer = await self._connection.prompt(session_id=self._session, prompt=[text])
        if answer.stop_reason != "end_turn":
            raise Failed(f"The agent stopped early: {answer.stop_reason}.")

    async def _select_model(self, model: str) -> None:
        if (option := self._meter.model_option) is None:
            raise Failed('The agent offers no choice of model. Pass it in the command, as in --model "$CHARTER_MODEL".')
        emit("model", name=model)  # unless the answer names another
        await self._connection.set_config_option(config_id=option, session_id=self._session, value=model)

    async def _watch(self, conversation: asyncio.Task[None]) -> None:
        """Wait for the turn's end. The agent's output may stay open after it dies, if a child of it holds that."""
        start_by = time.monotonic() + START_SECONDS
        while not conversation.done():
            await asyncio.wait([conversation], timeout=POLL_SECONDS)
            if os.path.exists(self._task.cancel_file):
                self._note_cancellation()
            if self._stage == "start" and (self._client.is_cancelled or time.monotonic() > start_by):
                raise Failed("The agent opened no session. Its command may lack a flag such as --acp.")
            if self._client.is_cancelled or self._agent.returncode is not None:
                await self._last_words(conversation)
        conversation.result()

    async def _last_words(self, conversation: asyncio.Task[None]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(PARTING_SECONDS):
                if self._client.is_cancelled:
                    await self._connection.cancel(session_id=self._session)
                await asyncio.wait([conversation])
        if not conversation.done():
            raise ConnectionError

    def _note_cancellation(self) -> None:
        self._client.is_cancelled = True

    async def _why_it_left(self) -> str:
        if self._pipes.overflowed:
            return f"The agent sent a line of more than {MAX_LINE_BYTES >> 20} MiB."
        await self._pipes.close()
        await self._wait_for_exit()
        how = "stopped talking" if self._agent.returncode is None else f"exited with {self._agent.returncode}"
        return f"The agent {how} before {'it opened a session' if self._stage == 'start' else 'the end of its turn'}."

    async def _wait_for_exit(self) -> None:
        deadline = time.monotonic() + PARTING_SECONDS
        while self._agent.returncode is None and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS / 5)


class ToolCall:
    """What is known of one call. Each update names only what has changed."""

    def __init__(self) -> None:
        self.kind = "other"
        self.title = ""
        self.arguments = Json(None)
        self.paths: list[str] = []
        self.output = ""
        self.is_shown = False

    def update(self, news: schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate) -> None:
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


def command_of(arguments: Json, title: str) -> str:
    """What an `execute` tool would run. The protocol has no field for it, and Gemini CLI gives only the title."""
    command = arguments["command"]
    if not isinstance(command.value, list):
        return command.text or title
    words = [word.text for word in command]
    is_script = len(words) == 3 and os.path.basename(words[0]) in ("sh", "bash", "zsh") and words[1] in ("-c", "-lc")
    return words[2] if is_script else shlex.join(words)


class AcpClient:
    """Prints what the agent says, and answers its requests. It offers no files and no terminal."""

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


class Meter:
    """Follows the session's model and its tokens.

    It reads the messages as they were sent. The protocol has not settled where tokens are reported, and each version of
    the SDK drops the places that it does not know, while agents go on using them.
    """

    def __init__(self, wanted_model: str | None) -> None:
        self.model_option: str | None = None
        self.counts_only_its_last_step = False
        self._wanted_model = wanted_model
        self._has_running_total = False

    def overhear(self, message: Json) -> None:
        answer, update = message["result"], message["params"]["update"]
        if option := model_option(
            answer["configOptions"] or update["configOptions"], self._wanted_model, self.model_option
        ):
            self.model_option = option["id"].text
            emit("model", name=option["currentValue"].text)
        if total := update["cumulativeUsage"]:
            self._has_running_total = bool(total["inputTokens"])
            emit("tokens", usage=total.value)
        elif answer["usage"] and not self._has_running_total:
            emit("tokens", usage=answer["usage"].value, partial=self.counts_only_its_last_step)


def model_option(options: Json, wanted: str | None, known_id: str | None) -> Json | None:
    """The config option that selects the model. The protocol forbids a client to require a category."""
    selects = [each for each in options if each["type"].text == "select"]
    if known_id:
        return next((each for each in selects if each["id"].text == known_id), None)

    def signs(option: Json) -> tuple[bool, bool, bool]:
        choices = [choice for entry in option["options"] for choice in entry["options"] or [entry]]  # may be in groups
        offers_it = any(choice["value"].text == wanted for choice in choices)
        is_so_named = "model" in (option["id"].text.lower(), option["name"].text.lower())
        return option["category"].text == "model", is_so_named, offers_it

    return max((each for each in selects if any(signs(each))), key=signs, default=None)


class Pipes:
    """Messages to and from the agent's process. The SDK's own transport would keep a line of any length in memory."""

    def __init__(self, agent: asyncio.subprocess.Process, overhear: Callable[[Json], None]) -> None:
        assert agent.stdin and agent.stdout
        self._input, self._output = agent.stdin, agent.stdout
        self._overhear = overhear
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
                    self._overhear(message)
                    return dict(message.value)
                if line.strip():
                    is_short = len(line) <= MAX_NOISE_BYTES  # to cut a line could leave half of a secret unmasked
                    emit("noise", text=line.decode(errors="replace") if is_short else f"a line of {len(line):,} bytes")
        except ValueError:
            self.overflowed = True
        return None

    async def close(self) -> None:
        self._input.close()


def emit(kind: str, **fields: object) -> None:
    sys.stdout.buffer.write(orjson.dumps({"type": kind, **fields}, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.buffer.flush()


class OneLine(logging.Handler):
    """The SDK logs a traceback for each message that it cannot read."""

    def emit(self, record: logging.LogRecord) -> None:
        emit("noise", text=record.getMessage().partition("\n")[0])


async def main() -> None:
    logging.getLogger().addHandler(OneLine(logging.WARNING))
    task = msgspec.json.decode(sys.argv[1], type=AdapterTask)
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    pipe = asyncio.subprocess.PIPE
    agent = await asyncio.create_subprocess_shell(task.command, stdin=pipe, stdout=pipe, limit=MAX_LINE_BYTES)
    os._exit(await AcpTurn(task, agent).run(prompt))  # asyncio would wait for an agent that hangs


if __name__ == "__main__":
    asyncio.run(main())
