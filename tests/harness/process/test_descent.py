"""A process that a run started is known by its ancestors, whatever its environment says."""

import sys

import psutil
import pytest

from charter.location import Ancestor, jobs_folder
from charter.process import supervised
from tests.harness.scripts import is_running, pids_in, run
from tests.support import CHARTER

BARE = f"env -i PATH=/usr/bin:/bin {CHARTER}"

pytestmark = pytest.mark.usefixtures("real_processes")


@pytest.mark.parametrize("role", ["agent", "check"])
def test_steering_is_refused_with_a_bare_environment(repo, tmp_path, role):
    failed = repo.add()
    run(repo, "false", failed)
    commands = [f"retry {failed}", f"approve {failed}", f"edit {failed} --test true", f"cancel {failed}"]
    script = f"(cd {repo.path}; {'; '.join(f'{BARE} {each} --json' for each in commands)}) > {tmp_path}/said 2>&1; true"
    packet = repo.add(test_command=script if role == "check" else "true", prove="off")
    run(repo, script if role == "agent" else "touch new", packet, worktree=True)
    assert (tmp_path / "said").read_text().count("inside_run") == len(commands)
    assert repo.packet(failed).phase == "FAILED"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_an_orphan_in_a_session_of_its_own_is_still_the_agents(repo, tmp_path):
    packet = repo.add()
    orphan = f"(setsid sh -c 'sleep 0.2; {BARE} report --status done --message orphan; touch {tmp_path}/ended' &)"
    run(repo, f"touch new; {orphan}; until test -e {tmp_path}/ended; do sleep 0.05; done")
    assert repo.packet(packet).result.summary == "orphan"


def test_a_check_may_use_a_scratch_ledger(repo, tmp_path):
    check = f"cd $(mktemp -d {tmp_path}/XXXX) && {CHARTER} init && {CHARTER} cancel $({CHARTER} add Scratch)"
    packet = repo.add(test_command=check, prove="off")
    run(repo, "touch new", worktree=True)
    assert repo.packet(packet).verified


def test_where_orphans_cannot_be_adopted_the_process_group_is_ended(tmp_path):
    """As on macOS. Killing the supervisor leaves its orphans to the system."""
    script = f"(env -i sleep 60 >/dev/null 2>&1 & echo $! > {tmp_path}/pid); kill -9 $PPID"
    env = {"PATH": "/usr/bin:/bin", supervised.TAG: str(tmp_path)}
    with supervised.Process(["/bin/sh", "-c", script], tmp_path, env, Ancestor(), lambda *_: None) as process:
        process.wait(lambda: True)
    assert not is_running(*pids_in(tmp_path / "pid"))


def test_on_macos_jobs_work_under_a_path_with_no_space(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME")
    assert jobs_folder() == tmp_path / ".local/state/charter"


def test_a_shell_is_told_to_stop_before_the_child_that_it_waits_for(tmp_path, monkeypatch):
    """Otherwise it may see the child end, and exit without its handler."""
    terminate, told = psutil.Process.terminate, []
    monkeypatch.setattr(psutil.Process, "terminate", lambda process: (told.append(process.pid), terminate(process)))
    script = f"trap 'touch {tmp_path}/handled; exit' TERM; echo $$ > {tmp_path}/pids; "
    script += f"for n in $(seq 40); do sleep 60 & echo $! >> {tmp_path}/pids; done; wait"
    env = {"PATH": "/usr/bin:/bin", supervised.TAG: str(tmp_path)}
    with supervised.Process(["/bin/sh", "-c", script], tmp_path, env, Ancestor(), lambda *_: None):
        shell, *children = pids_in(tmp_path / "pids", 41)
    assert (told[0], set(told[1:]), (tmp_path / "handled").exists()) == (shell, set(children), True)
