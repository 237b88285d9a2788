"""Messages to and from the agent's process. The SDK's own transport would keep a line of any length in memory."""

import asyncio
from typing import Any

import orjson

from charter.runners.acp.client import emit
from charter.runners.streams import Json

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
