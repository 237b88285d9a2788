"""What the built-in presets share: finding the program, the commands that it may run, and reading its JSON stream."""

import os
import shlex
import shutil
import sysconfig
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from msgspec.structs import replace

from charter.events.requests import Usage
from charter.ledger.config import RunnerSettings
from charter.runners.base import Fault, FaultKind, Launch, Outcome
from charter.runners.faults import classify, closing_lines, fault_in_text, one_line
from charter.shell import plain_commands, without_redirections

MAX_RULE_BYTES = 16_000  # the rules travel in one argument, which holds 128 KiB, and escaping multiplies them
MAX_FINAL_BYTES = 1 << 20
MAX_SHOWN_CHARS = 200
MAX_DENIED = 20
MAX_OPEN_CALLS = 64
MAX_NUMBER = 10**12  # no real count or cost is larger, and sums of these still fit the log's integers
_TOOL_SUBJECTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "path", "url", "query", "description")
_BAD_START = ("unknown option", "unknown argument", "unexpected argument", "sandbox required but unavailable")


class Grant(NamedTuple):
    """A command that the agent may run: exactly as written, or also with more arguments."""

    command: str
    more_arguments: bool


def installed(program: str, env: Mapping[str, str]) -> bool:
    """Whether a run would find `program`. Runs also have Charter's own folder on PATH."""
    folders = [env.get("PATH", os.environ.get("PATH", os.defpath)), sysconfig.get_path("scripts")]
    return shutil.which(program, path=os.pathsep.join(folders)) is not None


class Preset:
    """The base of a preset that starts one client program."""

    default_program: str
    package: str  # where the program comes from, on npm
    paid_through: tuple[str, ...] = ()  # variables that the client prefers to a subscription, the strongest first

    def __init__(self, settings: RunnerSettings) -> None:
        self.settings = settings
        program = os.path.expanduser(settings.program or self.default_program)
        self.program = os.path.abspath(program) if "/" in program else program  # a worktree has another cwd

    def problem(self) -> str | None:
        if installed(self.program, self.settings.env):
            return None
        return f"The program {self.program!r} was not found. It comes with `npm install -g {self.package}`."

    def billing(self) -> str | None:
        """A clause that says who pays, if the environment overrides the client's login."""
        env = {**os.environ, **self.settings.env}
        variable = next((name for name in self.paid_through if env.get(name, "") not in ("", "0", "false")), None)
        return variable and f"{variable} is set, so that account is billed and no subscription is used"

    def own_arguments(self, launch: Launch) -> list[str]:
        """The model and the user's arguments."""
        model = launch.model or self.settings.model
        return [*(["--model", model] if model else []), *self.settings.args]

    def grants(self, launch: Launch) -> list[Grant]:
        return grants_for(self.settings, launch)


def grants_for(settings: RunnerSettings, launch: Launch) -> list[Grant]:
    """Charter, the user's prefixes and the checks. Clients judge each part of `a && b` by itself."""
    prefixes = ("charter", shlex.quote(str(launch.charter)), *settings.allow)
    grants = [Grant(prefix.strip(), True) for prefix in prefixes if prefix.strip()]
    room = MAX_RULE_BYTES
    for check in filter(None, map(str.strip, launch.checks)):
        if (size := len(check.encode(errors="replace")) + 32) <= room:
            room -= size
            parts = [each.text for each in plain_commands(check)]
            forms = [form for part in parts for form in (part, without_redirections(part)) if form != check]
            grants += [Grant(check, more_arguments=parts == [check]), *(Grant(form, False) for form in forms)]
    return list(dict.fromkeys(grants))


class Json:
    """A JSON value of any shape. A part that is absent, or not of the type asked for, reads as empty."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    @classmethod
    def parse(cls, data: bytes | str) -> "Json":
        try:
            return cls(orjson.loads(data))
        except orjson.JSONDecodeError:
            return cls(None)

    def __getitem__(self, key: str) -> "Json":
        return Json(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Json"]:
        """The items of an array, or the values of an object."""
        items = self.value.values() if isinstance(self.value, dict) else self.value
        return map(Json, items if isinstance(self.value, dict | list) else ())

    def __bool__(self) -> bool:
        return bool(self.value)

    def names(self) -> list[str]:
        """The keys of an object."""
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def prose(self) -> str:
        """A string, or the text of an array of content blocks."""
        return self.text or "".join(block["text"].text for block in self)

    @property
    def number(self) -> float | None:
        return float(self.value) if type(self.value) in (int, float) and 0 <= self.value <= MAX_NUMBER else None

    @property
    def count(self) -> int:
        return int(self.number or 0)


class Tail:
    """The last `MAX_FINAL_BYTES` of whatever is added."""

    def __init__(self) -> None:
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        self._kept += data[-MAX_FINAL_BYTES:]
        del self._kept[:-MAX_FINAL_BYTES]

    def __len__(self) -> int:
        return len(self._kept)

    def __str__(self) -> str:
        return self._kept.decode(errors="replace")


def tool_subject(arguments: Json) -> str:
    """The command, path or query that a tool call is about."""
    return one_line(next(filter(None, (arguments[key].text for key in _TOOL_SUBJECTS)), ""), MAX_SHOWN_CHARS)


def show_call(tool: str, subject: str) -> str:
    return f"> {one_line(f'{tool} {subject}', MAX_SHOWN_CHARS)}\n"


def show_trouble(message: str) -> str:
    return f"! {one_line(message, MAX_SHOWN_CHARS)}\n"


class ToolCalls:
    """The latest tool calls, for a client whose refusal names only the call's id."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, str, str]] = deque(maxlen=MAX_OPEN_CALLS)

    def start(self, call_id: str, tool: str, arguments: Json) -> str:
        subject = tool_subject(arguments)
        self._recent.appendleft((hash(call_id), tool[:MAX_SHOWN_CHARS], subject))
        return show_call(tool, subject)

    def named(self, call_id: str) -> tuple[str, str]:
        """The tool, and what it was called on."""
        return next(((tool, subject) for key, tool, subject in self._recent if key == hash(call_id)), ("a tool", ""))


class ClientStream(ABC):
    """Reads a client that prints one JSON event a line. A subclass notes what each event says in the fields here."""

    def __init__(self) -> None:
        self.session = ""
        self.model = ""
        self.usage = Usage()
        self.message = Tail()  # the agent's latest message
        self.error = ""  # why the run failed, or why the client is retrying; cleared when it gets through
        self.status: int | None = None  # the HTTP status behind `error`
        self.kind: FaultKind | None = None  # what the client's code for `error` means, if its words are unknown
        self.usage_is_partial = False
        self.resets_at: datetime | None = None
        self._denied: dict[str, None] = {}
        self._other = Tail()  # lines that are not events

    @staticmethod
    @abstractmethod
    def opens(event: Json) -> bool:
        """Whether output that starts with this event is this client's."""

    @abstractmethod
    def read(self, event: Json) -> str:
        """Note one event, and return what a person should see of it."""

    def feed(self, line: bytes) -> str:
        event = Json.parse(line)
        if event["type"].text:
            return self.read(event)
        self._other.add(line)
        return line.decode(errors="replace")

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        return Outcome(
            final_message=str(self.message or self._other),
            session=one_line(self.session, MAX_SHOWN_CHARS) or None,
            model=one_line(self.model, MAX_SHOWN_CHARS) or None,
            usage=self.usage,
            usage_is_partial=self.usage_is_partial,
            fault=self._fault(exit_code, stderr_tail),
            error=one_line(self.error) or None,
            denied=tuple(self._denied),
        )

    def say(self, text: str) -> str:
        """Note a whole message from the agent."""
        if not text.strip():
            return ""
        self.message = Tail()
        self.message.add(text.encode())
        return text.rstrip("\n") + "\n"

    def fail(self, error: str, status: int | None = None) -> str:
        repeated = error == self.error
        self.error, self.status = error[:4096] or "The client gave no reason.", status
        return "" if repeated else show_trouble(self.error)

    def recover(self) -> None:
        self.error = ""
        self.status = self.kind = None

    def deny(self, tool: str, subject: str) -> None:
        if len(self._denied) < MAX_DENIED:
            self._denied[one_line(f"{tool}({subject})" if subject else tool)] = None

    def spend(self, fresh: int, cache_read: int, cache_write: int, output: int, cost_usd: float | None = None) -> None:
        """Add to the usage so far. `fresh` leaves out cached tokens."""
        before = self.usage
        cost = before.cost_usd if cost_usd is None else round((before.cost_usd or 0) + cost_usd, 9)
        self.usage = Usage(
            input_tokens=(before.input_tokens or 0) + max(fresh, 0),
            cache_read_tokens=(before.cache_read_tokens or 0) + cache_read,
            cache_write_tokens=(before.cache_write_tokens or 0) + cache_write,
            output_tokens=(before.output_tokens or 0) + output,
            cost_usd=cost,
            cost_basis="unknown" if cost is None else "reported",
        )

    def _fault(self, exit_code: int | None, stderr_tail: str) -> Fault | None:
        if self.error:
            fault = classify(self.error, self.status, self.kind)
            return replace(fault, resets_at=self.resets_at) if fault and self.resets_at else fault
        failed = bool(exit_code)
        if self.message:  # the agent's own words, unless they are a notice and nothing else
            said = str(self.message).strip()
            if "\n" not in said and (fault := fault_in_text(said, failed=False)):
                return fault
        elif failed and not self.session and (fault := _failed_start(exit_code, stderr_tail)):
            return fault
        return fault_in_text(str(self._other), failed=failed) or fault_in_text(stderr_tail, failed=failed)


def _failed_start(exit_code: int | None, stderr_tail: str) -> Fault | None:
    """A client that is broken, too old or not logged in would fail every packet alike."""
    for line in stderr_tail.splitlines():
        if any(words in line.lower() for words in _BAD_START):
            return Fault(kind="missing", message=f"The client did not start: {one_line(line)}")
    lines = closing_lines(stderr_tail)
    if exit_code in (126, 127):
        return Fault(kind="missing", message=f"The client did not start: {one_line(lines[0] if lines else '')}")
    if "show help" in stderr_tail.lower():
        return Fault(kind="missing", message="The client did not start: it refused one of its arguments.")
    return classify("\n".join(reversed(lines)))
