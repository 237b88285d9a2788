"""The program that takes an ACP agent through one turn. Usage: python -m charter.runners.acp.adapter TASK < PROMPT

It prints one JSON event a line, for `AcpStream`. Charter starts it like any client, so the agent is in the same
sandbox, and whatever is left of it afterwards is ended in the same way.
"""

import asyncio
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Literal, cast

import acp
import msgspec
from acp import schema
from pydantic import ValidationError

from charter.runners.acp.client import MAX_LINE_BYTES, Client, Pipes, emit
from charter.runners.acp.runner import Task
from charter.version import __version__

POLL_SECONDS = 0.05
START_SECONDS = 120  # `npx` may first have to download the agent
PARTING_SECONDS = 1  # for an answer to a cancellation, and again for the agent to exit
AUTH_REQUIRED = -32000
COUNTS_ONLY_ITS_LAST_STEP = ("OpenCode",)

Stage = Literal["start", "login", "turn"]


class Failed(Exception):
    """The turn cannot be finished, for the reason given."""


class Turn:
    def __init__(self, task: Task, agent: asyncio.subprocess.Process) -> None:
        self._task, self._agent = task, agent
        self._client, self._pipes = Client(task.access), Pipes(agent)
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
        session = await self._connection.new_session(cwd=self._task.access.workdir)
        self._session = session.session_id
        emit("session", id=self._session, model=await self._select_model(session))
        self._stage = "turn"
        text = schema.TextContentBlock(type="text", text=prompt)
        answer = await self._connection.prompt(session_id=self._session, prompt=[text])
        if answer.usage:
            is_partial = bool(hello.agent_info and hello.agent_info.name in COUNTS_ONLY_ITS_LAST_STEP)
            emit("tokens", **answer.usage.model_dump(exclude={"field_meta"}), partial=is_partial)
        if answer.stop_reason != "end_turn":
            raise Failed(f"The agent stopped early: {answer.stop_reason}.")

    async def _select_model(self, session: schema.NewSessionResponse) -> str | None:
        """Returns the model that the session uses, if the agent says."""
        choices = [each for each in session.config_options or () if isinstance(each, schema.SessionConfigOptionSelect)]
        option = next((each for each in choices if each.category == "model"), None)
        wanted = self._task.model
        if not wanted:
            return option.current_value if option else None
        if option is None:
            raise Failed('The agent offers no choice of model. Pass it in the command, as in --model "$CHARTER_MODEL".')
        await self._connection.set_config_option(config_id=option.id, session_id=self._session, value=wanted)
        return wanted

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


class OneLine(logging.Handler):
    """The SDK logs a traceback for each message that it cannot read."""

    def emit(self, record: logging.LogRecord) -> None:
        emit("noise", text=record.getMessage().partition("\n")[0])


async def main() -> None:
    logging.getLogger().addHandler(OneLine(logging.WARNING))
    task = msgspec.json.decode(sys.argv[1], type=Task)
    prompt = sys.stdin.buffer.read().decode(errors="replace")
    pipe = asyncio.subprocess.PIPE
    agent = await asyncio.create_subprocess_shell(task.command, stdin=pipe, stdout=pipe, limit=MAX_LINE_BYTES)
    os._exit(await Turn(task, agent).run(prompt))  # asyncio would wait for an agent that hangs


if __name__ == "__main__":
    asyncio.run(main())
