"""The ACP runner and a scripted agent. tests/clients/test_acp.py has the real agents."""

import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from charter.events.errors import BadInput
from tests.runners.reading import json_lines, outcome, runner
from tests.support import need_sandbox, wait_until

AGENT = Path(__file__).with_name("scripted_agent.py")


def use(repo, *arguments, more=""):
    command = "exec " + shlex.join([sys.executable, "-I", "-S", str(AGENT), *arguments])
    repo.commit({"charter.toml": f'runner = "mine"\n[runners.mine]\nacp = {json.dumps(command)}\n{more}'})


def work(repo, *options, status=0, env=None):
    done = repo.run("agent", "--exec", "--no-wait", *options, status=status, env=env)
    return done.stdout + done.stderr


def test_a_turn_is_recorded_whatever_rubbish_comes_with_it(repo):
    use(repo, "rubbish", "touch made", "touch other", more='allow = ["touch made"]')
    repo.commit({"acp.py": "raise SystemExit('the project has a module of this name')"})
    packet = repo.add(test_command="test -f made")
    work(repo, env={"SOME_TOKEN": "a-secret-in-two-pieces"})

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


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        ("dies", "exited with 3 before the end of its turn"),
        ("dies and leaves a child", "exited with 3 before the end of its turn"),
        ("floods", "a line of more than 32 MiB"),
        ("answers wrongly", "does not follow the protocol"),
        ("runs out", "max_tokens"),
    ],
)
def test_a_broken_turn_fails_its_packet_and_says_why(repo, behaviour, reason):
    use(repo, behaviour)
    packet = repo.add()
    work(repo, status=1)

    assert repo.packet(packet).phase == "FAILED"
    assert reason in repo.packet(packet).reason


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [("logged out", "Log in"), ("too new", "version 99"), ("one model", "$CHARTER_MODEL"), ("limited", "is paused")],
)
def test_an_agent_that_cannot_work_costs_the_packet_nothing(repo, behaviour, said):
    use(repo, behaviour)
    packet = repo.add()

    assert said in work(repo, "--model", "large", status=1)
    assert repo.packet(packet).phase == "PENDING"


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
    tokens = {"input_tokens": sent, "output_tokens": output, "total_tokens": total}
    event = {"type": "tokens", "cached_read_tokens": 200, "thought_tokens": 30, **tokens}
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
