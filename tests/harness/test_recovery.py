"""After kill -9."""

import shlex
import subprocess
import sys

import pytest

import charter
from charter.git.target import Target
from charter.harness.context import Job
from charter.rules.lifecycle import MAX_CRASHES
from tests.harness.scripts import DONE, execute, finish, is_running, landed, launch, pids_in, requests_of, run, settings

# A real run that is killed at one point of its landing.
DIES_LANDING = """
import os, sys, charter
from charter.git.target import Target
advance = Target.advance
def die(self, old, new):
    if old is None:
        return advance(self, old, new)
    if sys.argv[1] == "after":
        advance(self, old, new)
    os.kill(os.getpid(), 9)
Target.advance = die
charter.run(charter.open(), agent_command="echo x >> new", worktree=True)
"""


def killed(repo, tmp_path, script, *flags, heard=None):
    """Kill a run once its agent, or a check, has written its process id, and the run has `heard` a line."""
    runner = launch(repo, script, *flags)
    [pid] = pids_in(tmp_path / "pid")
    assert heard is None or heard in runner.stderr
    runner.kill()
    runner.communicate()
    return pid


@pytest.mark.parametrize("flag", ["--in-place", "--worktree"])
def test_the_next_runner_ends_the_old_agent_and_keeps_its_edits(repo, tmp_path, flag):
    packet = repo.add(test_command="test -f half -a -f rest")
    script = f"touch half; echo said; echo $$ > {tmp_path}/pid; exec env -i sleep 300"
    pid = killed(repo, tmp_path, script, "next", flag, heard="said\n")
    assert is_running(pid) and "its runner died" in repo.run("work").stdout
    execute(repo, "touch rest", flag)
    first, second = requests_of(repo, packet)
    assert (is_running(pid), first.status, first.output_text, second.attempt) == (False, "interrupted", "said\n", 1)
    assert repo.packet(packet).result.output_files == ("half", "rest")
    assert len(repo.git("worktree", "list").splitlines()) == 2  # the checkout, and the one that keeps trees


def test_edits_that_the_log_could_not_take_are_recorded_by_the_next_run(repo, monkeypatch):
    def unreachable(job, *events):
        raise charter.CharterError("The ledger's server is away.")

    packet, other = repo.add(), repo.add()
    with monkeypatch.context() as patch:
        patch.setattr(Job, "preserve", unreachable)
        assert not run(repo, "touch half", packet).ok
    run(repo, "touch other", other)
    assert "b/half" in charter.diff(repo.ledger, packet)


def test_a_report_that_no_runner_read_is_appended_once(repo, tmp_path):
    packet = repo.add(test_command="true")
    after_death = f"until [ -f {tmp_path}/go ]; do sleep 0.02; done; {DONE} >/dev/null; echo $$ > {tmp_path}/reported"
    killed(repo, tmp_path, f"touch new; echo $$ > {tmp_path}/pid; {after_death}", "--worktree")
    (tmp_path / "go").touch()
    pids_in(tmp_path / "reported")
    run(repo, "exit 1")
    assert (repo.packet(packet).verified, len(repo.events("request.reported")), "new" in landed(repo)) == (
        True,
        1,
        True,
    )


def test_death_during_a_check_does_not_run_the_agent_again(repo, tmp_path):
    packet = repo.add(
        test_command=f"test ! -f new || test -f {tmp_path}/pid || {{ echo $$ > {tmp_path}/pid; sleep 300; }}"
    )
    pid = killed(repo, tmp_path, "touch new", "--worktree")
    run(repo, "exit 1")
    assert (repo.packet(packet).verified, len(repo.packet(packet).requests), is_running(pid)) == (True, 1, False)


@pytest.mark.parametrize("when", ["before", "after"])
def test_death_while_landing_lands_exactly_once(repo, when):
    packet = repo.add(test_command="true")
    assert subprocess.run([sys.executable, "-c", DIES_LANDING, when], cwd=repo.path).returncode == -9
    assert repo.packet(packet).phase == "VERIFYING"
    execute(repo, "exit 1", "--worktree")
    assert (repo.packet(packet).verified, repo.git("show", "charter/landed:new")) == (True, "x")
    assert repo.git("rev-list", "HEAD..charter/landed") == repo.packet(packet).commit
    for_verdicts = [event for event in repo.events("check.ran") if event["purpose"] == "verdict"]
    assert len(for_verdicts) == (1 if when == "after" else 2)


def test_cancel_is_refused_while_a_living_run_lands(repo, monkeypatch):
    packet, advance, refusals = repo.add(), Target.advance, []

    def cancel_first(self, old, new):
        if old:
            refusals.append(repo.json("cancel", packet, status=1)["error"]["code"])
        return advance(self, old, new)

    monkeypatch.setattr(Target, "advance", cancel_first)
    run(repo, "touch new", worktree=True)
    assert (refusals, repo.packet(packet).phase) == (["landing"], "DONE")


def test_a_packet_that_keeps_killing_its_runner_ends_failed(repo, tmp_path):
    repo.commit(settings())
    packet = repo.add()
    kill_runner = shlex.join([sys.executable, "-c", "import psutil; psutil.Process().parents()[2].kill()"])
    statuses = [finish(launch(repo, f"{kill_runner}; true"))[0] for _ in range(MAX_CRASHES + 1)]
    assert statuses[:-1] == [-9] * MAX_CRASHES
    assert (repo.packet(packet).phase, repo.packet(packet).reason) == ("FAILED", "its runner died, 5 times in a row")


@pytest.mark.parametrize("command", ["cancel", "doctor"])
def test_cancel_and_doctor_clear_up_after_a_dead_run(repo, tmp_path, command):
    packet = repo.add()
    pid = killed(repo, tmp_path, f"touch half; echo $$ > {tmp_path}/pid; sleep 300", "--worktree")
    repo.run(command, *[packet] * (command == "cancel"))
    assert (is_running(pid), "b/half" in charter.diff(repo.ledger, packet)) == (False, True)
    assert repo.packet(packet).phase == ("CANCELLED" if command == "cancel" else "PENDING")


def test_two_runs_share_a_queue_and_each_packet_lands_once(repo):
    packets = [repo.add(f"P{n}", test_command="true") for n in range(8)]
    runners = [launch(repo, "echo x >> $CHARTER_PACKET_ID", "--jobs", "2", "--worktree") for _ in range(2)]
    assert [finish(runner)[0] for runner in runners] == [0, 0]
    assert sorted(repo.git("log", "--format=%s", "HEAD..charter/landed").split()) == [f"P{n}" for n in range(8)]
    assert {len(repo.packet(each).requests) for each in packets} == {1}
