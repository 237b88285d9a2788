"""opencode."""

import orjson

from charter.runners.base import Invocation, Launch
from charter.runners.preset import Preset
from charter.runners.streams import ClientStream, Json, show_call, show_trouble, tool_subject

_REFUSALS = ("The user has specified a rule which prevents you", "The user rejected permission")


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
        return Invocation(
            # It would take its folder from an inherited PWD, not from its real one.
            argv=[self.program, "run", "--format", "json", "--dir", str(launch.workdir), *self.own_arguments(launch)],
            env={"OPENCODE_PERMISSION": permissions, **self.settings.env},
        )

    def stream(self) -> "OpencodeStream":
        return OpencodeStream()


class OpencodeStream(ClientStream):
    @staticmethod
    def opens(event: Json) -> bool:
        return bool(event["type"] and event["sessionID"])

    def read(self, event: Json) -> str:
        self.session = event["sessionID"].text or self.session
        part = event["part"]
        match event["type"].text:
            case "text":
                return self.say(part["text"].text)
            case "tool_use":
                tool, state = part["tool"].text, part["state"]
                subject, error = tool_subject(state["input"]), state["error"].text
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
