"""opencode."""

import re
from contextlib import suppress
from datetime import datetime

import orjson

from charter.runners.base import Invocation, Launch, Outcome
from charter.runners.preset import ClientStream, Json, Preset, show_call, show_trouble, tool_subject

_REFUSALS = ("The user has specified a rule which prevents you", "The user rejected permission")
_LOGGED_ERROR = re.compile(
    r'^timestamp=(\S+) level=ERROR .*?message="stream error" .*?small=false .*?error\.[\w.]+="(.*)"', re.MULTILINE
)


class Opencode(Preset):
    default_program = "opencode"
    package = "opencode-ai"

    def invocation(self, launch: Launch) -> Invocation:
        commands = {"*": "deny" if self.settings.access == "edit" else "allow"}  # the last rule that matches wins
        for command, more_arguments in self.grants(launch):
            if not set(command) & set("*?"):  # they would be wildcards
                commands[f"{command} *" if more_arguments else command] = "allow"
        beyond = "allow" if self.settings.access == "full" else "deny"
        outside = {"*": beyond, f"{launch.inbox}/*": "allow"}
        rules = {"edit": "allow", "bash": commands, "webfetch": beyond, "websearch": beyond}
        permissions = orjson.dumps({**rules, "external_directory": outside}).decode()
        argv = [self.program, "run", "--format", "json"]
        argv += ["--dir", str(launch.workdir)]  # it would take its folder from an inherited PWD, not from its real one
        if "--log-level" not in self.settings.args:
            argv += ["--print-logs", "--log-level", "ERROR"]  # only its log says that it is waiting out a limit
        env = {"OPENCODE_PERMISSION": permissions, **self.settings.env}
        return Invocation(argv=argv + self.own_arguments(launch), env=env)

    def stream(self) -> "OpencodeStream":
        return OpencodeStream()


class OpencodeStream(ClientStream):
    def __init__(self) -> None:
        super().__init__()
        self._last_event_ms = 0.0

    @staticmethod
    def opens(event: Json) -> bool:
        return bool(event["type"] and event["sessionID"])

    def read(self, event: Json) -> str:
        self.session = event["sessionID"].text or self.session
        if isinstance(timestamp := event["timestamp"].value, int):
            self._last_event_ms = timestamp
        part = event["part"]
        match event["type"].text:
            case "text":
                return self.say(part["text"].text)
            case "tool_use":
                tool, state = part["tool"].text, part["state"]
                subject, error = tool_subject(state["input"]), state["error"].text
                self.usage_is_partial |= tool == "task"  # a subagent's steps are in no event
                if error.startswith(_REFUSALS):
                    self.deny(tool, subject)
                return show_call(tool, subject) + (show_trouble(error) if error else "")
            case "step_finish":
                self.recover()
                tokens, cache = part["tokens"], part["tokens"]["cache"]
                output = tokens["output"].count + tokens["reasoning"].count
                cost = part["cost"].number or None  # it says 0 for a model whose price it does not know
                self.spend(tokens["input"].count, cache["read"].count, cache["write"].count, output, cost)
            case "error":
                name, data = event["error"]["name"].text, event["error"]["data"]
                if name == "UnknownError" and self.usage.input_tokens is None and data["ref"]:  # its own server's
                    return self.fail("opencode failed before its first step, as it does with an unknown model.", 404)
                return self.fail(f"{name}: {data['message'].text}", data["statusCode"].count)
        return ""

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        """If it was ended with no event since the last error in its log, it was still waiting to try again."""
        if exit_code is None and (logged := _LOGGED_ERROR.findall(stderr_tail)):
            timestamp, error = logged[-1]
            with suppress(ValueError, OverflowError):
                if datetime.fromisoformat(timestamp).timestamp() * 1000 >= self._last_event_ms:
                    self.fail(error)
        return super().finish(exit_code, stderr_tail)
