"""Time-outs, Ctrl-C, cancel, and faults that are not the packet's."""

import json
import os
import shlex
import signal
import subprocess
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import charter
from charter.harness import runners
from tests.harness.scripts import DONE, execute, finish, is_running, landed, launch, pids_in, requests_of, run
from tests.support import wait_until

RESET = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(hours=6)  # never one that just passed
LIMIT = f"You've hit your limit · resets {RESET.astimezone(ZoneInfo('Europe/Vilnius')):%I%p} (Europe/Vilnius)"


def test_a_time_out_ends_the_whole_tree_and_nothing_else(repo, tmp_path):
    packet, pids = repo.add(timeout_minutes=0.02), tmp_path / "pids"
    escape = shlex.quote(f"echo $$ >> {pids}; exec sleep 300")
    with subprocess.Popen(["sleep", "300"]) as bystander:
        execute(repo, f"touch kept; (env -i setsid sh -c {escape} &); setsid sh -c {escape} & sleep 300", status=1)
        assert bystander.poll() is None
        bystander.kill()
    assert not any(map(is_running, pids_in(pids, 2)))
    found = repo.packet(packet)
    assert (found.phase, found.reason, found.result.output_files) == (
        "FAILED",
        "timed out after 0.02 minutes",
        ("kept",),
    )


def test_what_an_agent_leaves_running_is_ended_before_the_checks(repo, real_processes, tmp_path):
    packet = repo.add(test_command=f"! kill -0 $(cat {tmp_path}/pid)")
    run(repo, f"touch new; trap '' TERM; sleep 300 & echo $! > {tmp_path}/pid")
    assert (repo.packet(packet).verified, len(repo.packet(packet).requests)) == (True, 1)


@pytest.mark.parametrize("afterwards", ["sleep 300", "while :; do echo busy; sleep 0.05; done"])
def test_an_agent_that_reports_and_never_exits_gets_a_grace_period(repo, afterwards):
    repo.commit({"charter.toml": "report_grace_seconds = 0.2\n"})
    packet = repo.add(test_command="true")
    execute(repo, f"touch new; {DONE}; {afterwards}")
    assert repo.packet(packet).verified


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_queues_the_packet_again_with_its_edits(repo, tmp_path, number):
    packet = repo.add(test_command="test -f half -a -f rest")
    runner = launch(repo, f"touch half; echo $$ > {tmp_path}/pid; sleep 300", "--worktree")
    [pid] = pids_in(tmp_path / "pid")
    runner.send_signal(number)
    assert (finish(runner)[0], is_running(pid), repo.packet(packet).phase) == (130, False, "PENDING")
    run(repo, "touch rest")
    assert [(each.status, each.attempt) for each in requests_of(repo, packet)] == [("interrupted", 1), ("done", 1)]


def test_a_cancelled_attempt_is_ended_and_cannot_report_or_land(repo, tmp_path):
    packet = repo.add(test_command="true")
    late = f"{DONE}; echo $? > {tmp_path}/refused; exit"
    runner = launch(repo, f"touch new; trap '{late}' TERM; echo $$ > {tmp_path}/pid; sleep 300 & wait", "--worktree")
    [pid] = pids_in(tmp_path / "pid")
    repo.run("cancel", packet, "--reason", "obsolete")
    assert not is_running(pid)
    assert (finish(runner)[0], (tmp_path / "refused").read_text(), "new" in landed(repo)) == (1, "1\n", False)
    assert "b/new" in charter.diff(repo.ledger, packet)
    late = repo.json("report", "--request", repo.packet(packet).requests[0], "--status", "done", status=1)
    assert (late["error"]["code"], repo.packet(packet).reason) == ("not_current", "cancelled: obsolete")


def test_a_cancel_just_before_landing_lands_nothing(repo):
    packet = repo.add(test_command="true")

    class Canceller(charter.Observer):
        def step(self, packet, text):
            if text.startswith("test:"):
                charter.cancel(repo.ledger, packet)

    run(repo, "touch new", worktree=True, observer=Canceller())
    assert (repo.packet(packet).phase, "new" in landed(repo), repo.events("check.ran")) == ("CANCELLED", False, [])


@pytest.mark.parametrize("command", ["no-such-agent --go", "cd . && no-such-agent", "./no-such-agent"])
def test_a_missing_program_leaves_the_packet_queued(repo, command):
    packet = repo.add()
    said = execute(repo, command, status=1).stderr
    assert "Error: The runner 'command' cannot work" in said and "no-such-agent" in said
    assert (repo.packet(packet).phase, repo.packet(packet).fix_iteration) == ("PENDING", 0)


def test_no_runner_is_ever_chosen_for_the_user(repo):
    repo.add()
    before = repo.events()
    assert repo.json("agent", "--exec", status=2)["error"]["code"] == "no_runner"
    assert repo.events() == before


@pytest.mark.parametrize("code", [0, 1])
def test_a_usage_limit_spends_no_attempt_and_the_queue_waits(repo, code):
    packets = [repo.add(f"Packet {n}") for n in range(3)]
    runner = launch(repo, f"echo {shlex.quote(LIMIT)}; exit {code}")
    while "Waiting for the runner" not in runner.stderr.readline():
        assert runner.poll() is None
    runner.send_signal(signal.SIGINT)
    finish(runner)
    assert [(p.phase, p.fix_iteration, len(p.requests)) for p in map(repo.packet, packets)] == [
        ("PENDING", 0, 1),
        *[("PENDING", 0, 0)] * 2,
    ]
    assert datetime.fromisoformat(repo.events("runner.paused")[0]["until"]) == RESET


def test_an_outage_is_retried_with_backoff_and_then_given_up(repo, monkeypatch, tmp_path):
    monkeypatch.setattr(runners, "FIRST_BACKOFF_SECONDS", 0.01)
    monkeypatch.setattr(runners, "MAX_FAULTS", 3)
    packet, overloaded = repo.add(), "echo 'API Error: 529 Overloaded'; exit 1"
    assert run(repo, overloaded).error.code == "runner_overload"
    assert run(repo, f"test -f {tmp_path}/once || {{ touch {tmp_path}/once; {overloaded}; }}").ok
    assert [each.status for each in requests_of(repo, packet)] == [*["interrupted"] * 4, "done"]


def test_no_wait_stops_at_a_limit(repo):
    repo.add()
    assert run(repo, f"echo {shlex.quote(LIMIT)}", wait=False).error.code == "runner_paused"


def test_a_bad_key_stops_the_run_with_the_queue_intact(repo):
    packets = [repo.add(f"Packet {n}") for n in range(3)]
    said = execute(repo, "echo 'Invalid API key · Fix external API key'; exit 1", status=1).stderr
    assert "Log in" in said
    assert [(p.phase, len(p.requests)) for p in map(repo.packet, packets)] == [("PENDING", n) for n in (1, 0, 0)]


def _claude_result(**fields):
    return "echo " + shlex.quote(json.dumps({"type": "result", "subtype": "success", "result": "Done.", **fields}))


def test_a_client_that_was_refused_every_write_is_blocked(repo):
    packet = repo.add(test_command="true")
    execute(
        repo, _claude_result(permission_denials=[{"tool_name": "Write", "tool_input": {"file_path": "a.py"}}]), status=1
    )
    found = repo.packet(packet)
    assert (found.phase, found.cause, "Write" in found.reason) == ("BLOCKED", "permission", True)


def test_a_budget_stops_dispatching(repo):
    packets = [repo.add(f"Packet {n}") for n in range(4)]
    summary = run(repo, _claude_result(total_cost_usd=0.6), budget=1, worktree=False)
    assert (summary.error.code, summary.cost_usd) == ("budget", 1.2)
    assert [repo.packet(each).phase for each in packets] == ["DONE", "DONE", "PENDING", "PENDING"]
    assert "Nothing ran." in execute(repo, "true", "--budget", "0", status=1).stdout
    assert "reported no cost" in execute(repo, "true", "--budget", "1").stderr


def test_a_red_base_stops_the_run_at_once(repo):
    repo.commit({"charter.toml": '[[checks]]\ncommand = "echo ALREADY $((1+1)); test -f fix"\n'})
    packets = charter.add_many(repo.ledger, [{"instruction": f"Packet {n}"} for n in range(20)])
    said = execute(repo, "touch fix", status=1).stderr
    assert "ALREADY 2" in said and "--allow-red" in said
    assert {(p.phase, p.requests) for p in map(repo.packet, packets)} == {("PENDING", ())}
    execute(repo, "touch fix", *packets[:2], "--allow-red")


def test_one_run_at_a_time_uses_a_checkout_and_a_silent_agent_keeps_its_claim(repo, tmp_path):
    first, second = repo.add("First"), repo.add("Second")
    runner = launch(repo, f"until [ -f {tmp_path}/go ]; do sleep 0.05; done", first, "--in-place")
    wait_until(lambda: repo.packet(first).phase == "EXECUTING")
    assert "Another run" in execute(repo, "true", second, "--in-place", status=1).stderr
    execute(repo, "true", "--worktree")
    assert [repo.packet(each).phase for each in (first, second)] == ["EXECUTING", "DONE"]
    (tmp_path / "go").touch()
    assert finish(runner)[0] == 0


def test_watch_takes_work_commits_and_checks_that_come_later(repo):
    runner = launch(repo, "touch new", "--watch")
    while "Waiting for work" not in runner.stderr.readline():
        assert runner.poll() is None
    repo.commit({"later": "", "charter.toml": '[[checks]]\ncommand = "test -f later"\n'})
    packet = repo.add()
    wait_until(lambda: repo.packet(packet).verified)
    runner.send_signal(signal.SIGINT)
    assert finish(runner)[0] == 130


# spec: lifecycle#claims
def test_a_replaced_attempt_cannot_finish_its_successors_claim(repo):
    packet = repo.add(test_command="true")

    class Replacer(charter.Observer):
        def step(self, packet, text):
            if text.startswith("test:"):
                charter.cancel(repo.ledger, packet)
                charter.retry(repo.ledger, packet)
                charter.claim(repo.ledger, packet)

    run(repo, "touch new", packet, worktree=True, observer=Replacer())
    assert (repo.packet(packet).phase, "new" in landed(repo), repo.events("check.ran")) == ("ACCEPTED", False, [])


def test_an_approval_that_is_interrupted_does_not_say_that_nothing_changed(repo):
    repo.commit({"charter.toml": 'protected = ["rules"]\n', "rules": "1\n"})
    packet = repo.add(test_command="grep 2 rules")
    run(repo, "echo 2 > rules")

    class Interrupter(charter.Observer):
        def step(self, packet, text):
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(charter.CharterError) as raised:
        charter.approve(repo.ledger, packet, observer=Interrupter())
    assert (raised.value.code, "is recorded" in raised.value.hint) == ("interrupted", True)
    assert len(repo.events("packet.approved")) == 1
