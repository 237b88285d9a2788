"""Letta Code."""

from charter.runners.base import Invocation, Launch
from charter.runners.preset import ClientStream, Json, Preset, ToolCalls, show_trouble


class Letta(Preset):
    default_program = "letta"
    package = "@letta-ai/letta-code"

    def invocation(self, launch: Launch) -> Invocation:
        access = self.settings.access
        agent = ["--agent", self.settings.agent_id] if self.settings.agent_id else []
        argv = [self.program, *agent, "--new", "-p", "--output-format", "stream-json"]
        argv += ["--permission-mode", "unrestricted" if access == "full" else "acceptEdits"]
        if access == "shell":
            argv += ["--allowedTools", "Bash"]
        elif access == "edit":
            grants = (grant for grant in self.grants(launch) if not set(grant.command) & set(",()*\n"))
            argv += ["--allowedTools", ",".join(f"Bash({command}{':*' if more else ''})" for command, more in grants)]
        # It would otherwise leave .letta/settings.local.json among the packet's changes.
        env = {"LETTA_DISABLE_SESSION_PERSIST": "1", **self.settings.env}
        return Invocation(argv=argv + self.own_arguments(launch), env=env)

    def stream(self) -> "LettaStream":
        return LettaStream()


class LettaStream(ClientStream):
    def __init__(self) -> None:
        super().__init__()
        self._calls = ToolCalls()

    @staticmethod
    def opens(event: Json) -> bool:
        return event["type"].text in ("system", "result") and bool(event["agent_id"])

    def read(self, event: Json) -> str:
        self.session = event["conversation_id"].text or self.session  # its `session_id` is only the agent's id
        match event["type"].text, event["message_type"].text:
            case "system", _:
                self.model = event["model"].text or self.model
            case "message", "assistant_message":
                return self.say(event["content"].prose)
            case "message", "tool_call_message":
                call = event["tool_call"]
                arguments = Json.parse(call["arguments"].text)
                return self._calls.start(call["tool_call_id"].text, call["name"].text, arguments)
            case "message", "tool_return_message" if event["status"].text == "error":
                reason = event["tool_return"].prose
                if reason.startswith("Error: request to call tool denied"):
                    self.deny(*self._calls.named(event["tool_call_id"].text))
                return show_trouble(reason)
            case "message", "usage_statistics":
                self.recover()
                self._count(event)
            case "error", _:
                message = event["message"].text
                return self.fail(Json.parse(message)["error"]["error"]["message"].text or message)
            case "result", _:
                return self._result(event)
        return ""

    def _result(self, event: Json) -> str:
        if self.usage.input_tokens is None and event["usage"]:
            self._count(event["usage"])
        text = event["result"].text
        if event["is_error"] or event["subtype"].text not in ("success", ""):
            return self.fail(self.error or text or event["subtype"].text)
        self.recover()
        return "" if text == str(self.message) else self.say(text)

    def _count(self, usage: Json) -> None:
        sent, output = usage["prompt_tokens"].count, usage["completion_tokens"].count
        read, written = usage["cached_input_tokens"].count, usage["cache_write_tokens"].count
        includes_cached = usage["total_tokens"].count == sent + output  # this depends on the backend
        self.spend(sent - read - written if includes_cached else sent, read, written, output)
