"""Charter's side of a session: what the agent says becomes events on stdout, and its requests get answers."""

import sys
from typing import Any

import orjson
from acp import schema

from charter.runners.acp.access import Access, command_of
from charter.runners.streams import MAX_FINAL_BYTES, Json, tool_subject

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
