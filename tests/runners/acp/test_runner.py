"""The ACP runner and a scripted agent. tests/clients/test_acp.py has the real agents."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
import pytest

from charter.events.errors import BadInput
from charter.runners.acp import AdapterTask
from charter.runners.acp_adapter import MAX_LINE_BYTES, AcpTurn, model_option
from charter.runners.preset import Json
from tests.runners.reading import json_lines, launch, outcome, runner
from tests.support import need_sandbox, wait_until

AGENT = Path(__file__).with_name("scripted_agent.py")


def command_for(*arguments):
    return "exec " + shlex.join([sys.executable, "-I", "-S", str(AGENT), *arguments])


def use(repo, *arguments, more='[sandbox]\nmode = "off"'):
    command = command_for(*arguments)
    repo.commit({"charter.toml": f'runner = "mine"\n[runners.mine]\nacp = {json.dumps(command)}\n{more}'})


def work(repo, *options, status=0, env=None):
    done = repo.run("agent", "--exec", "--no-wait", *options, status=status, env=env)
    return done.stdout + done.stderr


def test_a_turn_is_recorded_whatever_rubbish_comes_with_it(repo):
    use(repo, "rubbish", "touch made", "touch other", more='allow = ["touch made"]')
    repo.commit({"acp.py": "raise SystemExit('the project has a module of this name')"})
    packet = repo.add(test_command="test -f made")
    work(repo, "--in-place", env={"SOME_TOKEN": "a-secret-in-two-pieces"})

    assert repo.packet(packet).verified
    assert not (repo.path / "other").exists()
    (exited,) = repo.events("request.exited")
    assert exited["denied"] == ["execute(touch other)"]
    assert "refused execute(touch other)" in " ".join(repo.run("show", packet).stdout.split())
    assert exited["session"] == "s-1"
    assert exited["model"] == "usual"
    assert exited["usage"]["input_tokens"] == 1000
    assert exited["usage"]["cost_usd"] == 0.25
    shown = repo.ledger.text(exited["output_blob"])
    assert "! Not ACP: Welcome!\n" in shown
    assert "> execute touch made\n> execute touch other\n! Refused: touch other\n" in shown
    assert "All done with " in shown
    assert "two-pieces" not in repo.ledger.text(exited["stdout_blob"])


@pytest.fixture
def turn(tmp_path, capsysbinary):
    """The outcome of the adapter and the agent alone. The adapter runs in this process, as its SDK loads slowly."""

    async def take(task):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": MAX_LINE_BYTES}
        agent = await asyncio.create_subprocess_shell(task.command, cwd=tmp_path, process_group=0, **pipes)
        try:
            return await AcpTurn(task, agent).run("")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(agent.pid, signal.SIGKILL)  # what the agent left behind
            agent._transport.close()
            await agent.wait()

    def turn(behaviour, model):
        acp = runner("acp", acp=command_for(behaviour), model=model)
        task = msgspec.json.decode(acp.invocation(launch(workdir=tmp_path, inbox=tmp_path)).argv[-1], type=AdapterTask)
        exit_code = asyncio.run(take(task))
        return outcome("acp", capsysbinary.readouterr().out, exit_code)

    return turn


@pytest.mark.parametrize(
    ("behaviour", "reason", "fault"),
    [
        ("dies", "exited with 3 before the end of its turn", None),
        ("dies and leaves a child", "exited with 3 before the end of its turn", None),
        ("floods", "a line of more than 32 MiB", None),
        ("answers wrongly", "does not follow the protocol", None),
        ("runs out", "max_tokens", None),
        ("logged out", "Who are you?", "auth"),
        ("too new", "version 99", "missing"),
        ("one model", "$CHARTER_MODEL", "missing"),
        ("limited", "Rate limit reached", "limit"),
    ],
)
def test_a_broken_turn_says_why_and_whether_the_packet_is_to_blame(turn, behaviour, reason, fault):
    ended = turn(behaviour, "large")
    assert reason in ended.error
    assert (ended.fault and ended.fault.kind) == fault


def test_the_model_that_an_agent_falls_back_to_is_recorded_though_its_option_has_no_category(turn):
    ended = turn("falls back", "large")
    assert (ended.error, ended.model) == (None, "small")
    assert (ended.usage.input_tokens, ended.usage.output_tokens) == (7, 3)


def select(id, *values, **more):
    return {"id": id, "name": "A choice", "type": "select", "options": [{"value": each} for each in values], **more}


@pytest.mark.parametrize(
    ("options", "known", "found"),
    [
        ([select("model"), select("a", category="model"), select("b", category="model")], None, "a"),
        ([select("mode", "ask"), select("a", name="Model", category="_ours")], None, "a"),
        ([select("mode", "ask"), select("engine", "large")], None, "engine"),
        ([select("engine", options=[{"group": "g", "options": [{"value": "large"}]}])], None, "engine"),
        ([select("model", type="slider"), select("mode", "ask")], None, None),
        ([select("model"), select("engine", "small")], "engine", "engine"),
    ],
)
def test_the_option_that_selects_the_model(options, known, found):
    option = model_option(Json(options), "large", known)
    assert (option and option["id"].text) == found


def test_the_runners_load_without_the_sdk():
    subprocess.run(
        [sys.executable, "-c", "import sys; sys.modules['acp'] = None; import charter.runners.registry"], check=True
    )


def test_a_program_that_never_answers_is_not_the_packets_fault(repo):
    repo.commit({"charter.toml": 'runner = "mine"\n[runners.mine]\nacp = "cat >/dev/null"\n'})
    packet = repo.add(timeout_minutes=0.01)

    assert "opened no session" in work(repo, status=1)
    assert repo.packet(packet).phase == "PENDING"


def cancel_midway(repo, behaviour):
    use(repo, behaviour)
    packet = repo.add()
    with repo.start("agent", "--exec", "--in-place") as run:
        try:
            pid = wait_until(lambda: (repo.path / "pid").exists() and (repo.path / "pid").read_text())
            repo.run("cancel", packet)
            run.communicate(timeout=60)
        finally:
            run.kill()
    return int(pid)


def test_a_cancelled_agent_is_told_so_and_its_last_words_count(repo):
    cancel_midway(repo, "waits")

    (exited,) = repo.events("request.exited")
    assert repo.ledger.text(exited["output_blob"]) == "Got session/cancel.\n"
    assert exited["usage"]["output_tokens"] == 50


def test_an_agent_that_hangs_is_ended(repo):
    assert not psutil.pid_exists(cancel_midway(repo, "hangs"))


def test_the_agent_is_in_the_sandbox(repo):
    need_sandbox()
    forged = repo.directory / "forged"
    use(repo, "works", f"touch made {forged}", more='access = "full"\n[sandbox]\nmode = "strict"')
    packet = repo.add(test_command="test -f made")
    work(repo, "--worktree")

    assert repo.packet(packet).verified
    assert not forged.exists()


@pytest.mark.parametrize(
    ("sent", "output", "total"), [(1000, 80, 1280), (1200, 80, 1280), (1000, 50, 1280), (1200, 50, 1280)]
)
def test_tokens_count_alike_however_an_agent_adds_them_up(sent, output, total):
    tokens = {"inputTokens": sent, "outputTokens": output, "totalTokens": total}
    event = {"type": "tokens", "usage": {"cachedReadTokens": 200, "thoughtTokens": 30, **tokens}}
    usage = outcome("acp", json_lines(event)).usage
    assert usage.input_tokens == 1000
    assert usage.output_tokens == 80


@pytest.mark.parametrize("other", [{"command": "x"}, {"preset": "claude"}, {"args": ("-x",)}])
def test_a_setting_that_would_do_nothing_is_refused(other):
    with pytest.raises(BadInput, match="would do nothing"):
        runner("mine", acp="agent", **other)


def test_what_is_missing_is_named(monkeypatch):
    assert "no-such-agent" in runner("mine", acp="no-such-agent --acp").problem()
    monkeypatch.setitem(sys.modules, "acp", None)
    assert "`acp` extra" in runner("mine", acp="sh").problem()
