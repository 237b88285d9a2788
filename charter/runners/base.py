"""What a runner is: how to start a coding agent, and how to read what it prints."""

from collections.abc import Mapping
from datetime import datetime
from math import isfinite
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace

from charter.events.requests import Usage
from charter.ledger.config import Price, RunnerSettings

TOKENS_PER_PRICE = 1_000_000

FaultKind = Literal["limit", "overload", "network", "auth", "missing"]


class Launch(Struct, kw_only=True, frozen=True):
    """What one attempt needs from its runner. The prompt goes on stdin, and is also in `prompt_file`."""

    workdir: Path
    inbox: Path  # the one folder outside `workdir` that the agent must be able to write; also its TMPDIR
    prompt_file: Path
    charter: Path  # the executable that the prompt tells the agent to call, by this absolute path
    checks: tuple[str, ...] = ()  # shell commands that the agent may run
    model: str | None = None


class Invocation(Struct, kw_only=True, frozen=True):
    argv: list[str]
    env: dict[str, str] = {}
    cancel_file: Path | None = None  # Charter creates it to ask the program to stop, shortly before any signal


class Fault(Struct, kw_only=True, frozen=True):
    """A failure that is not the packet's. `auth` and `missing` stop the run; the others pause the runner."""

    kind: FaultKind
    message: str
    resets_at: datetime | None = None


class Outcome(Struct, kw_only=True, frozen=True):
    final_message: str = ""  # where a result block is looked for
    session: str | None = None
    model: str | None = None
    usage: Usage = Usage()
    usage_is_partial: bool = False  # the client left some out, such as that of its subagents
    fault: Fault | None = None
    error: str | None = None  # the client itself says that the run failed, whatever its exit code
    denied: tuple[str, ...] = ()  # permissions that the client refused the agent


class Stream(Protocol):
    """Reads one run's stdout."""

    def feed(self, line: bytes) -> str:
        """Take one line, with its LF if it has one, and return what a person should see of it. Never raises."""

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome: ...


class Runner(Protocol):
    """A preset is a class with this shape, named in the `charter.runners` entry-point group."""

    def __init__(self, settings: RunnerSettings) -> None: ...

    def problem(self) -> str | None:
        """Why this runner cannot start on this machine, such as a missing program. Quick, and calls no model."""

    def invocation(self, launch: Launch) -> Invocation: ...

    def stream(self) -> Stream: ...


def priced(usage: Usage, model: str | None, prices: Mapping[str, Price]) -> Usage:
    """`usage` with its cost: as its client reported, else by the user's prices, else unknown.

    A `provider/model` is also looked up without its provider.
    """
    if usage.cost_usd is not None:
        return replace(usage, cost_basis="reported")
    price = (prices.get(model) or prices.get(model.rpartition("/")[2])) if model else None
    if price is not None and usage.input_tokens is not None and usage.output_tokens is not None:
        cost = (
            usage.input_tokens * price.input
            + usage.output_tokens * price.output
            + (usage.cache_read_tokens or 0) * (price.input if price.cache_read is None else price.cache_read)
            + (usage.cache_write_tokens or 0) * (price.input if price.cache_write is None else price.cache_write)
        ) / TOKENS_PER_PRICE
        if isfinite(cost):
            return replace(usage, cost_usd=round(cost, 9), cost_basis="price_table")
    return replace(usage, cost_basis="unknown")
