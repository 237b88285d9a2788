"""What the real clients printed, read by their presets and by the plain runner."""

import time
from datetime import UTC, datetime

import pytest

from tests.runners.reading import LIMIT, PRESETS, json_lines, outcome, transcript, watch


@pytest.fixture(params=["preset", "plain"])
def read(request):
    def read(case, exit_code):
        return outcome("plain" if request.param == "plain" else case.split("/")[0], transcript(case), exit_code)

    return read


@pytest.mark.parametrize(
    ("client", "session", "model", "cost"),
    [
        ("claude", "b7604c9e-e92a-495e-932d-58d71bd38e79", "claude-opus-5-6", 0.01512),
        ("codex", "01a2ae14-5790-74a2-a3ff-24af9fd62a2f", None, None),
        ("gemini", "84f127c3-7e4d-4937-bdd8-a1d17112dc04", "gemini-2.5-pro", None),
        ("letta", "local-conv-1", "mock-model", None),
        ("opencode", "ses_d51ea109cffeovsGwlg7byZQEw", None, 0.01143),
    ],
)
def test_the_same_three_turns_count_alike_in_every_client(read, client, session, model, cost):
    result = read(f"{client}/success", 0)
    usage = result.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens) == (3000, 600, 0)
    assert (usage.output_tokens, usage.cost_usd) == (150, cost)
    assert usage.cost_basis == ("reported" if cost else "unknown")
    assert (result.final_message, result.session, result.model) == ("Wrote hello.txt and reported.", session, model)
    assert (result.fault, result.error, result.denied) == (None, None, ())


@pytest.mark.parametrize("client", PRESETS)
def test_live_output_is_a_line_for_each_action(client):
    shown, _ = watch(client, transcript(f"{client}/success"))
    edit, report, closing = shown.splitlines()
    assert edit.startswith("> ") and edit.endswith("/example/wt/hello.txt")
    assert report.startswith("> ") and "charter report" in report
    assert closing == "Wrote hello.txt and reported."


@pytest.mark.parametrize(
    ("case", "exit_code", "kind"),
    [
        *[(f"claude/{case}", 1, "auth") for case in ("401_one_retry", "no_key", "credit", "midrun_credit")],
        *[(f"codex/{case}", 1, "auth") for case in ("401", "no_key", "quota")],
        *[(f"{client}/401", 1, "auth") for client in ("letta", "opencode")],
        *[(f"{client}/429", 1, "limit") for client in ("claude", "codex", "letta", "opencode")],
        *[(case, 1, "limit") for case in ("claude/usage_limit", "codex/usage_limit", "codex/midrun_usage_limit")],
        *[(f"{client}/529", 1, "overload") for client in ("claude", "codex", "letta", "opencode")],
        *[(case, 1, "overload") for case in ("claude/500", "codex/500", "codex/503")],
        *[(f"{client}/network", 1, "network") for client in ("claude", "codex")],
        ("gemini/401", 145, "auth"),
        ("gemini/429", 173, "limit"),
        ("gemini/529", 17, "overload"),
    ],
)
def test_a_failure_of_the_service_is_a_fault(read, case, exit_code, kind):
    result = read(case, exit_code)
    assert result.fault.kind == kind
    assert result.fault.message == result.error


def test_what_was_spent_before_a_fault_is_counted(read):
    assert read("claude/midrun_credit", 1).usage.cost_usd == 0.00504


def test_codex_states_its_reset_in_local_time():
    hence = datetime.fromtimestamp(time.time() // 60 * 60 + 1800).astimezone()
    stdout = transcript("codex/usage_limit").replace(b"5:41 PM", hence.strftime("%I:%M %p").encode())
    assert outcome("codex", stdout, 1).fault.resets_at == hence


@pytest.mark.parametrize(
    ("case", "exit_code", "error"),
    [("claude/max_turns", 1, "maximum number of turns"), ("claude/sigint", 0, "aborted")],
)
def test_a_run_that_the_client_cut_short_is_an_error_and_no_fault(read, case, exit_code, error):
    result = read(case, exit_code)
    assert error in result.error
    assert result.fault is None


@pytest.mark.parametrize("case", ["claude/sigterm", "codex/sigterm"])
def test_a_killed_client_has_a_session_and_unknown_usage(read, case):
    result = read(case, None)
    assert result.session
    assert (result.usage.input_tokens, result.fault) == (None, None)


@pytest.mark.parametrize(("case", "kind"), [("claude/429", "limit"), ("codex/529", "overload")])
def test_time_that_runs_out_while_the_client_retries_is_not_the_packets_fault(case, kind):
    client = case.split("/")[0]
    retrying = b"".join(transcript(case).splitlines(keepends=True)[:4])
    assert outcome(client, retrying, None).fault.kind == kind
    recovered = outcome(client, retrying + transcript(f"{client}/success"), 0)
    assert (recovered.fault, recovered.error) == (None, None)


def test_a_warning_is_no_error(read):
    assert read("codex/success_unknown_model", 0).error is None


@pytest.mark.parametrize(
    ("case", "denied"),
    [
        ("claude/report_denied_variable", 'Bash(charter report --request "$CHARTER_REQUEST_ID"'),
        ("gemini/denied", "run_shell_command(make deploy)"),
        ("letta/denied", "Bash(make deploy)"),
        ("opencode/denied", "bash(make deploy)"),
    ],
)
def test_a_refused_permission_is_named(read, case, denied):
    (named,) = read(case, 0).denied
    assert named.startswith(denied)


@pytest.mark.parametrize(
    ("name", "stderr", "denied"),
    [
        (
            "codex",
            "2026-12-25T19:33:10Z ERROR codex_core::tools::router: error=patch rejected: writing outside; rejected\n",
            "apply_patch(writing outside)",
        ),
        (
            "codex",
            "2026-12-25T20:20:27Z ERROR codex_app_server::bespoke_event_handling: request failed with client error: "
            'JSONRPCErrorError { message: "file change approval is not supported in exec mode for thread `1`" }\n',
            "apply_patch(file change approval is not supported in exec mode)",
        ),
        ("plain", "user\nhi\npatch: declined\n/example/a\ncodex\nDone.\n", "apply_patch(/example/a)"),
    ],
)
def test_codex_tells_of_a_refused_edit_only_on_stderr(name, stderr, denied):
    assert outcome(name, "", 0, stderr).denied == (denied,)


def claude_result(text, **fields):
    return {"type": "result", "subtype": "success", "is_error": False, "result": text, **fields}


@pytest.mark.parametrize("is_error", [False, True])
def test_a_subscription_limit_is_a_fault_however_claude_marks_it(is_error):
    fault = outcome("claude", json_lines(claude_result(LIMIT, is_error=is_error))).fault
    assert (fault.kind, fault.message) == ("limit", LIMIT)


def test_a_rejected_rate_limit_event_gives_the_exact_reset():
    resets = int(time.time()) + 7200
    event = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": resets}}
    fault = outcome("claude", json_lines(event, claude_result(LIMIT, is_error=True)), 1).fault
    assert fault.resets_at == datetime.fromtimestamp(resets, UTC)


@pytest.mark.parametrize("said", ["Rate limit reached: the API now says so with a 429.", f"The banner reads\n{LIMIT}"])
def test_what_the_agent_says_in_a_stream_is_no_fault(said):
    assert outcome("claude", json_lines(claude_result(said))).fault is None


def test_a_prompt_that_is_too_long_is_the_packets_own_failure():
    stdout = json_lines(claude_result("Prompt is too long", is_error=True, api_error_status=400))
    assert (outcome("claude", stdout, 1).error, outcome("claude", stdout, 1).fault) == ("Prompt is too long", None)
    assert outcome("claude", "", 1, "Error: piped stdin input exceeds 10MB.").fault is None


@pytest.mark.parametrize(
    ("client", "exit_code", "stderr", "kind"),
    [
        ("claude", 1, "error: unknown option '--nope'\n(Did you mean --name?)\n", "missing"),
        ("codex", 2, "error: unexpected argument '--nope' found\n", "missing"),
        ("codex", 127, "/usr/bin/env: 'node': No such file or directory\n", "missing"),
        ("opencode", 1, "Options:\n  -h, --help  show help  [boolean]\n", "missing"),
        ("letta", 1, "Agent agent-1 not found\n", "missing"),
        ("gemini", 41, "When using Gemini API, you must specify the GEMINI_API_KEY environment variable.\n", "auth"),
    ],
)
def test_a_client_that_cannot_start_is_a_fault(client, exit_code, stderr, kind):
    assert outcome(client, "", exit_code, stderr).fault.kind == kind


def test_opencode_with_an_unknown_model_is_not_taken_for_overloaded():
    error = {"name": "UnknownError", "data": {"message": "Unexpected server error.", "ref": "err_23b5493c"}}
    assert outcome("opencode", json_lines({"type": "error", "error": error}), 1).fault.kind == "missing"


def test_gemini_pieces_join_into_the_last_message():
    def piece(text):
        return {"type": "message", "role": "assistant", "content": text, "delta": True}

    stdout = json_lines(piece("Looking."), {"type": "tool_use", "tool_name": "ls"}, piece("All d"), piece("one."))
    shown, result = watch("gemini", stdout)
    assert (shown, result.final_message) == ("Looking.\n> ls\nAll done.", "All done.")


@pytest.mark.parametrize("client", PRESETS)
def test_a_client_that_prints_text_is_read_as_text(client):
    assert outcome(client, "All done.\n").final_message == "All done.\n"
    assert outcome(client, LIMIT).fault.kind == "limit"
