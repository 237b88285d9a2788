"""What the clients say when the account, the service or the network fails, in the words of their pinned versions."""

import pytest

from charter.runners.faults import classify
from tests.runners.reading import json_lines, outcome, runner

MESSAGES = {
    "limit": [
        "Your workspace is out of credits. Ask your workspace owner to refill in order to continue.",
        "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
        "API Error: 400 This organization has been disabled.",
        "Your ANTHROPIC_API_KEY belongs to a disabled organization",
        "Your account is on hold and can't use Claude Code",
        "Your organization is out of usage credits. Contact your admin to add more.",
        "Your group's usage limit is set to $0",
        "You've hit your channel's monthly spend limit.",
        "API Error: Extra usage is required for long context",
        "API Error: Server is temporarily limiting requests (not your usage limit)",
        "You have exhausted your daily quota on this model.",
        "You've reached your Premium model usage limit.",
    ],
    "auth": [
        "Your access token could not be refreshed. Please log out and sign in again.",
        "Account credential storage is unavailable.",
        "Login expired",
        "Your organization has disabled API key authentication",
        "Your apiKeyHelper script is failing",
        "Google Cloud credentials expired or invalid",
        "Could not load credentials from any providers",
        "An update to our Consumer Terms and Privacy Policy has taken effect on October 8, 2025.",
        "This account requires setting the GOOGLE_CLOUD_PROJECT or GOOGLE_CLOUD_PROJECT_ID env var.",
        "Your account does not have credits for this model.",
    ],
    "missing": [
        "Claude Opus is not available with the Claude Pro plan.",
        "Access to this model requires an access grant",
        "codex-linux-sandbox was required but not provided",
    ],
    "overload": [
        "Policy-restricted capacity is unavailable. Please try again later.",
        "Opus is experiencing high load, please use /model to switch to Sonnet",
        "API Error: Server error mid-response. The response above may be incomplete.",
    ],
    "network": [
        "API Error: Connection lost mid-response. The response above may be incomplete.",
        "API Error: The response stopped arriving. The response above may be incomplete.",
        "API Error: Your computer went to sleep mid-response. The response above may be incomplete.",
        "API Error: The response stalled before a response was produced. Try again.",
        "API Error: Part of the response never arrived and no response was produced. Try again.",
        "API Error: The response stream was malformed and no response was produced. Try again.",
        "No response from API within the first-byte window",
        "Error while reading the server response: unexpected end of file",
    ],
    None: [
        "Codex ran out of room in the model's context window.",
        "Prompt is too long",
        "Image was too large.",
    ],
}


@pytest.mark.parametrize(("kind", "message"), [(kind, each) for kind, said in MESSAGES.items() for each in said])
def test_a_message_has_its_kind(kind, message):
    fault = classify(message)
    assert (fault and fault.kind) == kind


@pytest.mark.parametrize("message", MESSAGES["limit"][:7] + MESSAGES["network"][:6])
def test_a_notice_counts_in_plain_text_too(message):
    assert outcome("plain", "", 1, message).fault


def test_an_agent_may_quote_a_notice():
    assert outcome("plain", "Your workspace is out of credits.\n").fault is None


@pytest.mark.parametrize("is_error", [True, False])
@pytest.mark.parametrize(
    ("code", "kind"), [("verification_required", "auth"), ("server_error", "overload"), ("invalid_request", None)]
)
def test_claudes_code_decides_when_its_words_are_new(code, kind, is_error):
    said = {"type": "assistant", "error": code, "message": {"content": [{"type": "text", "text": "Alas."}]}}
    result = {"type": "result", "subtype": "success", "is_error": is_error, "result": "Alas."}
    fault = outcome("claude", json_lines(said, result), int(is_error)).fault
    assert (fault and fault.kind) == kind


@pytest.mark.parametrize(
    ("small", "event_ms", "kind"), [("false", 0, "limit"), ("false", 9000, None), ("true", 0, None)]
)
def test_opencode_says_only_in_its_log_that_it_waits(small, event_ms, kind):
    log = f'timestamp=1970-01-01T00:00:05.000Z level=ERROR run=7e message="stream error" modelID=m small={small} '
    log += 'agent=build mode=primary error.error="AI_APICallError: Rate limit reached"\n'
    event = {"type": "step_start", "timestamp": event_ms, "sessionID": "s"}
    fault = outcome("opencode", json_lines(event), None, log).fault
    assert (fault and fault.kind) == kind


@pytest.mark.parametrize(("tool", "is_partial"), [("task", True), ("bash", False)])
def test_opencodes_usage_is_partial_once_it_has_used_a_subagent(tool, is_partial):
    event = {"type": "tool_use", "sessionID": "s", "part": {"tool": tool}}
    assert outcome("opencode", json_lines(event)).usage_is_partial == is_partial


def test_geminis_model_is_the_one_that_did_the_work():
    models = {"router": {"total_tokens": 90}, "worker": {"total_tokens": 4000}}
    events = {"type": "init", "session_id": "s", "model": "auto"}, {"type": "result", "stats": {"models": models}}
    assert outcome("gemini", json_lines(*events)).model == "worker"


@pytest.mark.parametrize(("name", "variable"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY")])
def test_a_key_that_overrides_a_subscription_is_named(name, variable):
    unset = dict.fromkeys(runner(name).paid_through, "")
    assert runner(name, env=unset).billing() is None
    assert variable in runner(name, env=unset | {variable: "dummy"}).billing()
