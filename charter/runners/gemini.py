"""Gemini CLI."""

from charter.runners.base import Invocation, Launch, Outcome
from charter.runners.preset import ClientStream, Json, Preset, Tail, ToolCalls, show_trouble

# It exits with the HTTP status modulo 256, or with 41 when it has no credentials.
_STATUS_OF_EXIT = {status % 256: status for status in (401, 403, 404, 429, 500, 502, 503, 504, 529)} | {41: 401}


class Gemini(Preset):
    default_program = "gemini"
    package = "@google/gemini-cli"

    def invocation(self, launch: Launch) -> Invocation:
        access = self.settings.access
        argv = [self.program, "--skip-trust", "--output-format", "stream-json"]
        if access == "shell":
            argv += ["--allowed-tools", "run_shell_command"]
        elif access == "edit":
            for grant in self.grants(launch):
                if not set(grant.command) & set(",()\n"):
                    argv += ["--allowed-tools", f"run_shell_command({grant.command})"]
        argv += ["--approval-mode", "yolo" if access == "full" else "auto_edit"]
        return Invocation(argv=argv + self.own_arguments(launch), env=self.settings.env)

    def stream(self) -> "GeminiStream":
        return GeminiStream()


class GeminiStream(ClientStream):
    def __init__(self) -> None:
        super().__init__()
        self._calls = ToolCalls()
        self._speaking = False  # a message comes in pieces, until any other event

    @staticmethod
    def opens(event: Json) -> bool:
        return event["type"].text == "init" and bool(event["session_id"])

    def read(self, event: Json) -> str:
        was_speaking = self._speaking
        self._speaking = event["type"].text == "message" and event["role"].text == "assistant"
        if not self._speaking:
            return ("\n" if was_speaking else "") + self._act(event)
        if not was_speaking:
            self.message = Tail()
        self.message.add(event["content"].text.encode())
        return event["content"].text

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        self.status = _STATUS_OF_EXIT.get(exit_code or 0)
        return super().finish(exit_code, stderr_tail)

    def _act(self, event: Json) -> str:
        match event["type"].text:
            case "init":
                self.session, self.model = event["session_id"].text, event["model"].text
            case "tool_use":
                return self._calls.start(event["tool_id"].text, event["tool_name"].text, event["parameters"])
            case "tool_result" if event["status"].text == "error":
                kind, reason = event["error"]["type"].text, event["error"]["message"].text
                if kind in ("policy_violation", "tool_not_registered") or reason.startswith("Path not in workspace"):
                    self.deny(*self._calls.named(event["tool_id"].text))
                return show_trouble(reason)
            case "error":
                return show_trouble(event["message"].text)
            case "result":
                if stats := event["stats"]:
                    sent, cached = stats["input_tokens"].count, stats["cached"].count
                    output = max(stats["output_tokens"].count, stats["total_tokens"].count - sent)  # with thinking
                    self.spend(sent - cached, cached, 0, output)
                    self.model = _busiest(stats["models"]) or self.model
                if event["status"].text == "error":
                    return self.fail(event["error"]["message"].text)
        return ""


def _busiest(models: Json) -> str:
    """The model that did the work. At the start the client names only the one asked for, which may be `auto`."""
    tokens = {name: models[name]["total_tokens"].count for name in models.names()}
    return max(filter(tokens.get, tokens), key=tokens.__getitem__, default="")
