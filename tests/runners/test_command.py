"""The plain runner, under a real shell."""

import io
import json
import os
import subprocess
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from charter.events.errors import BadInput
from tests.runners.reading import LIMIT, json_lines, launch, outcome, runner, transcript

BLOCK = '```workresult\n{"status": "blocked", "summary": "need \\"x\\""}\n```'


def run(command, folder, prompt_name="prompt.md", prompt="the prompt"):
    (folder / prompt_name).write_text(prompt)
    plain = runner("plain", command=command)
    invocation = plain.invocation(launch(prompt_file=folder / prompt_name))
    env = os.environ | invocation.env
    done = subprocess.run(invocation.argv, env=env, cwd=folder, input=prompt.encode(), capture_output=True)
    stream = plain.stream()
    for line in io.BytesIO(done.stdout):
        stream.feed(line)
    return stream.finish(done.returncode, done.stderr.decode())


@pytest.mark.parametrize("name", ["plain.md", "a b", 'it\'s "$(touch x)" `touch y` \\ $HOME;*\n{promptFile}é'])
@pytest.mark.parametrize(
    "command",
    [
        "cat {promptFile}",
        "cat '{promptFile}'",
        'cat "{promptFile}"',
        "cat <{promptFile}",
        'printf %s "$(cat {promptFile})"',
        'printf %s "$(cat "{promptFile}")"',
        "printf %s \"$( (cat '{promptFile}') )\"",
        'printf %s "`cat {promptFile}`"',
        ": \\' \"it's (\" '\"$(' {promptFile}; cat {promptFile}",
        "f='@{promptFile}'; cat \"${f#@}\"",
    ],
)
def test_the_prompt_file_arrives_whatever_its_path_and_quoting(tmp_path, command, name):
    assert run(command, tmp_path, name).final_message == "the prompt"
    assert os.listdir(tmp_path) == [name]


def test_the_command_gets_its_model_and_variables():
    env = runner("plain", model="small", env={"A": "1"}).invocation(launch(model="large")).env
    assert (env["CHARTER_MODEL"], env["A"]) == ("large", "1")


@pytest.mark.parametrize("command", ["", " \n", "a\0b"])
def test_a_command_that_cannot_be_one_is_refused(command):
    with pytest.raises(BadInput):
        runner("plain", command=command)


@pytest.mark.parametrize(
    "command", ["no-such-agent -p", "A='b c' no-such-agent|cat", "exec env A=1 'no-such-agent'", "/no/no-such-agent"]
)
def test_a_missing_program_is_noticed_before_the_run(command):
    assert "no-such-agent" in runner("plain", command=command).problem()


@pytest.mark.parametrize(
    "command",
    [
        "cat",
        "charter report --status done",
        "cd sub && ./agent",
        "./made-by-setup",
        "exit 3",
        "if true; then cat; fi",
        "(cat)",
        "{ cat; }",
        "go_on() { cat; }; go_on",
        "$AGENT -p",
        "~/agent",
        "PATH=/opt/bin elsewhere",
        "A=$(date -u) cat",
        "A=${B:-x y} cat",
        "A=1; cat",
        "2>err cat",
        "# a comment\ncat",
        "env -i cat",
        "'unclosed",
    ],
)
def test_a_command_that_may_well_run_has_no_problem(command):
    assert runner("plain", command=command).problem() is None


@pytest.mark.parametrize("command", ["./absent", "true && absent-agent -p", "./prompt.md", "exec absent", "./script"])
def test_a_program_that_the_shell_cannot_run_is_a_fault(tmp_path, command):
    (tmp_path / "script").write_text("#!/usr/bin/env absent-interpreter\n")
    (tmp_path / "script").chmod(0o755)
    assert run(command, tmp_path).fault.kind == "missing"


@pytest.mark.parametrize("command", ["exit 127", "sh prompt.md", "./script"])
def test_a_program_that_the_agent_cannot_find_is_its_own_failure(tmp_path, command):
    (tmp_path / "script").write_text("#!/bin/sh\nabsent-tool\n")
    (tmp_path / "script").chmod(0o755)
    assert run(command, tmp_path, prompt="absent-tool\n").fault is None


def test_a_prompt_too_long_for_an_argument_says_what_to_do(tmp_path):
    result = run('/bin/echo "$(cat {promptFile})"', tmp_path, prompt="x" * 3_000_000)
    assert "stdin" in result.error
    assert result.fault is None


@pytest.mark.parametrize(
    "stdout",
    [
        f"All done.\n\n{BLOCK}\n",
        transcript("claude/block.json"),
        transcript("gemini/block.json"),
        transcript("letta/block.json"),
        b"[" + transcript("claude/block.json").strip() + b"]",
        b"Starting\n" + transcript("claude/block.json") + b"Finished\n",
        b"A long banner\n" * 100 + transcript("claude/block.json"),
        transcript("claude/success") + BLOCK.encode(),
        *(
            transcript(f"{client}/success").replace(b"Wrote hello.txt and reported.", json.dumps(BLOCK)[1:-1].encode())
            for client in ("claude", "codex", "gemini", "letta", "opencode")
        ),
        json_lines({"step": 1}, {"reply": [{"text": f"All done.\n{BLOCK}"}]}, {"step": 2}),
        json_lines({"type": "result", "result": BLOCK}),
        json_lines({"type": "result", "subtype": "success", "text": BLOCK}),
        json_lines({"type": "system", "subtype": "init"}, {"type": "answer", "text": BLOCK}),
        json_lines(BLOCK),
        "  " + json_lines({"text": BLOCK}),
    ],
    ids=range(19),
)
def test_a_result_block_reads_the_same_in_text_and_in_json(stdout):
    result = outcome("plain", stdout)
    assert f"\n{result.final_message}".rstrip().endswith((f"\n{BLOCK}", f'\n{BLOCK}\n{{"step": 2}}'))
    assert (result.fault, result.error) == (None, None)


def test_a_block_that_a_client_only_read_or_was_sent_is_not_its_answer():
    block = json.dumps(BLOCK)[1:-1].encode()
    for client, old in [("gemini", b"Create hello.txt"), ("codex", b"recorded"), ("claude", b"recorded")]:
        stdout = transcript(f"{client}/success")
        assert old in stdout
        assert outcome("plain", stdout.replace(old, block)).final_message == "Wrote hello.txt and reported."


def test_json_inside_a_block_is_left_as_it_is():
    text = f"```workresult\n{json.dumps({'status': 'done', 'result_text': f'Answer like so: {BLOCK}'})}\n```\n"
    assert outcome("plain", text).final_message == text


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    ("stdout", "stderr"), [(f"{LIMIT}\n", ""), ("", LIMIT), (f"Working\n\x1b[31m{LIMIT}\x1b[0m\r\n\n", "")]
)
def test_a_usage_limit_is_a_fault_with_either_exit_code(stdout, stderr, exit_code, monkeypatch):
    monkeypatch.setattr("charter.runners.faults.JUST_PASSED", timedelta(0))
    fault = outcome("plain", stdout, exit_code, stderr).fault
    assert (fault.kind, fault.message) == ("limit", LIMIT)
    assert fault.resets_at.astimezone(ZoneInfo("Europe/Vilnius")).hour == 17


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("Claude AI usage limit reached|1798230000", "limit"),
        ("5-hour limit reached ∙ resets 3am", "limit"),
        ("ERROR: You’ve hit your usage limit. Try again later.\ntokens used\n2,100", "limit"),
        ("API Error: Request rejected (429) · Rate limit reached", "limit"),
        ("Traceback (most recent call last):\nopenai.RateLimitError: Error code: 429", "limit"),
        ("API Error: Repeated 529 Overloaded errors.", "overload"),
        ("API Error: Connection dropped (ECONNRESET).", "network"),
        ("ERROR: stream disconnected before completion: error sending request", "network"),
        ("Invalid API key · Fix external API key", "auth"),
        ("Not logged in · Please run /login", "auth"),
        ("ERROR: unexpected status 401 Unauthorized: invalid x-api-key", "auth"),
        ("Credit balance is too low", "auth"),
    ],
)
def test_a_clients_notice_in_text_is_a_fault(output, kind):
    assert outcome("plain", output, 1).fault.kind == kind
    assert outcome("plain", "", 1, output).fault.kind == kind


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize(
    "output",
    [
        "I added a rate limit: the API now answers 429 Too Many Requests.",
        "Rate limit exceeded errors are now retried.",
        "Usage limit reached banners now show.",
        "FAILED test_login.py::test_expired - 401 Unauthorized",
        "Error: connect ECONNREFUSED 127.0.0.1:5432",
        f'The banner now says "{LIMIT}".',
        f"> {LIMIT}",
        f"{LIMIT}\nInvalid API key\nare the two messages.\nBoth\nare\nhandled.",
        f"Rate limit exceeded\n{BLOCK}",
        "API Error: 400 prompt is too long",
    ],
)
def test_talk_of_limits_and_keys_is_no_fault(output, exit_code):
    assert outcome("plain", output, exit_code).fault is None


def test_a_notice_that_a_successful_agent_introduces_is_a_quotation():
    assert outcome("plain", f"The banner now says:\n{LIMIT}").fault is None


@pytest.mark.parametrize("preamble", ["# Your task\n", "You are a developer. " * 40 + "\n"])
def test_an_echoed_prompt_that_quotes_faults_is_no_fault(tmp_path, preamble):
    quoted = transcript("codex/usage_limit").decode()
    prompt = f"{preamble}Handle these\n{LIMIT}\n{quoted}\n" + "Report when you have finished.\n" * 30
    result = run("cat", tmp_path, prompt=prompt)
    assert (result.fault, result.error, result.final_message) == (None, None, prompt)
