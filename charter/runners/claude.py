"""Claude Code."""

import re
import sys
from datetime import UTC, datetime

import orjson

from charter.events.requests import Usage
from charter.runners.base import FaultKind, Invocation, Launch
from charter.runners.faults import MAX_WAIT
from charter.runners.preset import ClientStream, Grant, Json, Preset, installed, show_call, show_trouble, tool_subject

# `--dangerously-skip-permissions` refuses to run as root, which is usual in a container.
_EVERY_TOOL = ["Bash", "Read", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch"]
_SANDBOX = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
_STATUS_OF = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}
_KIND_OF: dict[str, FaultKind] = {
    "account_on_hold": "limit",
    "cloud_credential_error": "auth",
    "model_not_found": "missing",
    "oauth_org_not_allowed": "auth",
    "overloaded": "overload",
    "server_error": "overload",
    "verification_required": "auth",
}


class Claude(Preset):
    default_program = "claude"
    package = "@anthropic-ai/claude-code"
    paid_through = (
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_API_KEY",
    )

    def problem(self) -> str | None:
        needed = ("bwrap", "socat") if self.settings.access == "shell" and sys.platform == "linux" else ()
        if absent := [program for program in needed if not installed(program, self.settings.env)]:
            return f"`shell` access uses Claude Code's sandbox, which needs {' and '.join(absent)}."
        return super().problem()

    def invocation(self, launch: Launch) -> Invocation:
        # In JSON a rule stays one rule. `--allowedTools` would split it at a parenthesis in a check.
        settings = {
            "edit": {"permissions": {"allow": [rule for grant in self.grants(launch) for rule in _rules(grant)]}},
            "shell": {"permissions": {"allow": ["Bash"]}, "sandbox": _SANDBOX},
            "full": {"permissions": {"allow": _EVERY_TOOL}},
        }[self.settings.access]
        argv = [self.program, "-p", "--output-format", "stream-json", "--verbose", "--add-dir", str(launch.inbox)]
        argv += ["--settings", orjson.dumps(settings).decode(), "--permission-mode", "acceptEdits"]
        return Invocation(argv=argv + self.own_arguments(launch), env=self.settings.env)

    def stream(self) -> "ClaudeStream":
        return ClaudeStream()


def _rules(grant: Grant) -> list[str]:
    """Claude Code undoes one level of escapes to find the pattern, and another if the pattern has a wildcard."""
    patterns = [] if "*" in grant.command else [grant.command]
    if grant.more_arguments or not patterns:
        patterns.append(re.sub(r"[\\*]", r"\\\g<0>", grant.command) + " *")
    return ["Bash(" + re.sub(r"[\\()]", r"\\\g<0>", pattern) + ")" for pattern in patterns]


class ClaudeStream(ClientStream):
    @staticmethod
    def opens(event: Json) -> bool:
        return event["type"].text in ("system", "result") and bool(event["subtype"]) and not event["agent_id"]

    def read(self, event: Json) -> str:
        self.session = event["session_id"].text or self.session
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                self.model = event["model"].text
            case "system", "api_retry":
                status = event["error_status"].count
                cause = f"{status} {event['error'].text}" if status else "connection error"
                return self.fail(f"Retrying ({event['attempt'].count}) after {cause}", status)
            case "rate_limit_event", _:
                self._note_limit(event["rate_limit_info"])
            case "assistant", _:
                return self._assistant(event)
            case "user", _:
                blocks = event["message"]["content"]
                return "".join(show_trouble(block["content"].prose) for block in blocks if block["is_error"])
            case "result", _:
                return self._result(event)
        return ""

    def _note_limit(self, limit: Json) -> None:
        wait = limit["resetsAt"].count - datetime.now(UTC).timestamp()
        stated = limit["status"].text == "rejected" and 0 < wait <= MAX_WAIT.total_seconds()
        self.resets_at = datetime.fromtimestamp(limit["resetsAt"].count, UTC) if stated else None

    def _assistant(self, event: Json) -> str:
        content = event["message"]["content"]
        if event["error"]:
            self.kind = _KIND_OF.get(event["error"].text)
            return self.fail(content.prose, _STATUS_OF.get(event["error"].text) or event["api_error_status"].count)
        self.recover()
        said = "" if event["parent_tool_use_id"] else self.say(content.prose)
        calls = (block for block in content if block["type"].text == "tool_use")
        return said + "".join(show_call(call["name"].text, tool_subject(call["input"])) for call in calls)

    def _result(self, event: Json) -> str:
        self._count(event)
        for denial in event["permission_denials"]:
            self.deny(denial["tool_name"].text, tool_subject(denial["tool_input"]))
        text = event["result"].text
        if event["is_error"] or (text and text == self.error):
            errors = " ".join(error.text for error in event["errors"])
            self.kind = self.kind if text == self.error else None
            status = (self.status if text == self.error else None) or event["api_error_status"].count
            return self.fail(text or f"{event['terminal_reason'].text or event['subtype'].text}: {errors}", status)
        self.recover()
        return "" if text == str(self.message) else self.say(text)

    def _count(self, result: Json) -> None:
        """A result holds the totals so far. Only those by model include subagents, as the cost does."""
        self.usage = Usage()
        if models := list(result["modelUsage"]):
            self.model = self.model or models[0]["canonicalModel"].text
            keys = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
        else:
            models = [result["usage"]]
            keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, read, written, output = (sum(model[key].count for model in models) for key in keys)
        self.spend(fresh, read, written, output, result["total_cost_usd"].number)
