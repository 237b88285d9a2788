"""Codex."""

import re

from charter.runners.base import Invocation, Launch, Outcome
from charter.runners.preset import ClientStream, Json, Preset, show_call, show_trouble

_REFUSED_EDIT = (  # the most telling first
    re.compile(r"ERROR codex_core::\S+ error=patch rejected: ([^;\n]{1,200})"),
    re.compile(r"\npatch: declined\n(.{1,200})"),
    re.compile(r'ERROR codex_\S+ .{1,200}"(file change approval is not supported in exec mode)'),
)


class Codex(Preset):
    """Codex confines commands with a sandbox, not a list, so `edit` and `shell` access are the same."""

    default_program = "codex"
    package = "@openai/codex"
    paid_through = ("CODEX_API_KEY",)

    def invocation(self, launch: Launch) -> Invocation:
        sandbox = "danger-full-access" if self.settings.access == "full" else "workspace-write"
        argv = [self.program, "exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox]
        argv += ["--add-dir", str(launch.inbox), "-c", "approval_policy=never"]
        argv += ["-c", "allow_login_shell=false"]  # a login shell resets PATH, and loses the project's tools
        return Invocation(argv=[*argv, *self.own_arguments(launch), "-"], env=self.settings.env)

    def stream(self) -> "CodexStream":
        return CodexStream()


class CodexStream(ClientStream):
    @staticmethod
    def opens(event: Json) -> bool:
        return event["type"].text == "thread.started"

    def read(self, event: Json) -> str:
        match event["type"].text:
            case "thread.started":
                self.session = event["thread_id"].text
            case "item.started":
                self.recover()
                return _show_start(event["item"])
            case "item.completed":
                return self._completed(event["item"])
            case "error":
                return self.fail(event["message"].text)
            case "turn.failed":
                return self.fail(event["error"]["message"].text)
            case "turn.completed":
                self.recover()
                if usage := event["usage"]:
                    read, written = usage["cached_input_tokens"].count, usage["cache_write_input_tokens"].count
                    fresh = usage["input_tokens"].count - read - written
                    self.spend(fresh, read, written, usage["output_tokens"].count)
        return ""

    def finish(self, exit_code: int | None, stderr_tail: str) -> Outcome:
        if refusal := refused_edit(stderr_tail):
            self.deny(refusal, "")
        return super().finish(exit_code, stderr_tail)

    def _completed(self, item: Json) -> str:
        match item["type"].text, item["status"].text:
            case "agent_message", _:
                self.recover()
                return self.say(item["text"].text)
            case "error", _:
                return show_trouble(item["message"].text)
            case kind, "declined":
                self.deny(kind, _subject(item))
                return show_trouble(f"Refused: {_subject(item)}")
            case "command_execution", "failed":
                return show_trouble(f"exit {item['exit_code'].count}: {item['aggregated_output'].text[-160:]}")
            case _, "failed":
                return show_trouble(f"Failed: {_subject(item)}")
        return ""


def refused_edit(stderr: str) -> str | None:
    """An edit that the sandbox refused is in no event, only in Codex's log."""
    return next((f"apply_patch({logged[1]})" for words in _REFUSED_EDIT if (logged := words.search(stderr))), None)


def _subject(item: Json) -> str:
    paths = " ".join(change["path"].text for change in item["changes"])
    return item["command"].text or paths or item["tool"].text or item["query"].text


def _show_start(item: Json) -> str:
    kind, subject = item["type"].text, _subject(item)
    return show_call({"command_execution": "Run", "file_change": "Edit"}.get(kind, kind), subject) if subject else ""
