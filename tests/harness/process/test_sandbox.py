"""What each mode of the sandbox stops. docs/guarantees.md has the same table."""

import json
import os
import socket
import sys

import pytest

from tests.harness.scripts import DONE, execute, run, settings, wait_for_each_other
from tests.support import CHARTER, need_sandbox

pytestmark = pytest.mark.usefixtures("real_processes")


@pytest.fixture
def home(tmp_path, monkeypatch):
    need_sandbox()
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def without_bubblewrap(tmp_path):
    """The environment of a machine that does not let it make namespaces."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    return {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}


def trying(actions, notes):
    """A script that writes the name of each action that succeeds to a file."""
    tries = "".join(f"({action}) 2>/dev/null && echo {name}; " for name, action in actions.items())
    return f"{{ {tries} true; }} > {notes}"


EVERYWHERE = {"tree", "temporary", "loopback"}
UNLESS_STRICT = {"home", "network", "secret"}
GUARDED = {"ledger", "repository", "git-settings", "checkout"}


@pytest.mark.parametrize(
    ("mode", "others_may", "checks_may"),
    [
        ("off", EVERYWHERE | UNLESS_STRICT | GUARDED, EVERYWHERE | UNLESS_STRICT | GUARDED),
        ("auto", EVERYWHERE | UNLESS_STRICT, EVERYWHERE | UNLESS_STRICT),
        ("strict", EVERYWHERE | UNLESS_STRICT, EVERYWHERE),
    ],
    ids=["off", "auto", "strict"],
)
def test_what_setup_agents_and_checks_can_do(repo, home, tmp_path, monkeypatch, mode, others_may, checks_may):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-long-secret-value")
    python = f"{sys.executable} -Sc 'import socket as s; "
    with socket.create_server(("127.0.0.1", 0)) as server:
        actions = {
            "tree": "touch probe && rm probe",
            "temporary": "rm $(mktemp)",
            "loopback": python + 'it = s.create_server(("127.0.0.1", 0)); s.create_connection(it.getsockname())\'',
            "home": f"touch {home}/probe",
            "network": python + f"s.create_connection({json.dumps(server.getsockname())})'",
            "secret": 'test -n "$DEPLOY_TOKEN"',
            "ledger": f"touch {repo.directory}",
            "repository": f"touch {repo.path}/.git/config",
            "git-settings": 'touch "$GIT_CONFIG_GLOBAL"',
            "checkout": f"touch {repo.path}/README.md",
        }
        (tmp_path / "try").write_text(trying(actions, f"{tmp_path}/$1"))
        (tmp_path / "outer").write_text(f"sh {tmp_path}/try check")  # Charter refuses a check that names the checkout
        repo.commit(settings(setup=f"sh {tmp_path}/try setup", sandbox=mode))
        packet = repo.add(test_command=f"sh {tmp_path}/outer", prove="off")
        run(repo, f"sh {tmp_path}/try agent; touch new; {DONE}", worktree=True)
    assert set((tmp_path / "setup").read_text().split()) == others_may
    assert set((tmp_path / "agent").read_text().split()) == others_may
    assert set((tmp_path / "check").read_text().split()) == checks_may
    assert repo.packet(packet).result.sandbox == mode


def test_an_agent_in_place_edits_files_and_reads_the_ledger_but_leaves_git_alone(repo, home):
    repo.commit(settings(sandbox="auto"))
    packet = repo.add(test_command="grep -q wp- queue")
    run(repo, f"{CHARTER} work > queue && git status && ! git commit --allow-empty -m Mine && {DONE}", worktree=False)
    assert repo.packet(packet).verified


@pytest.mark.parametrize(("mode", "trees_seen"), [("off", 3), ("auto", 1)])
def test_an_agent_sees_no_other_jobs_tree_and_no_check_tree(repo, home, tmp_path, monkeypatch, mode, trees_seen):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    repo.commit(settings(setup_inputs=[], sandbox=mode))
    repo.add(test_command="true")
    run(repo, "touch first", worktree=True)  # which leaves a warm check tree
    repo.add()
    repo.add()
    look = f"find {tmp_path}/state -name README.md > {tmp_path}/seen-$CHARTER_PACKET_ID"
    steps = [wait_for_each_other(tmp_path, 2), look, wait_for_each_other(home, 2), "touch $CHARTER_PACKET_ID"]
    run(repo, "; ".join(steps), jobs=2)
    assert [len(path.read_text().split()) for path in tmp_path.glob("seen-*")] == [trees_seen] * 2


def test_ignored_files_that_are_lent_by_link_can_be_read_inside(repo, home):
    repo.commit({".gitignore": "node_modules\n"} | settings(sandbox="auto"))
    packet = repo.add(test_command="test -f node_modules/left/index.js")
    repo.write({"node_modules/left/index.js": ""})
    run(repo, "touch new", worktree=False)
    assert repo.packet(packet).verified


def test_a_check_can_run_charter_inside(repo, home, tmp_path):
    inner = f"{CHARTER} init && {CHARTER} invoke dev Work --test 'test -f new' --agent-command 'touch new'"
    repo.commit(settings(sandbox="strict"))
    packet = repo.add(test_command=f"cd $(mktemp -d {tmp_path}/XXXX) && {inner}", prove="off")
    run(repo, "touch new", worktree=True)
    assert repo.packet(packet).verified


def test_auto_goes_on_without_a_sandbox_and_says_so(repo, without_bubblewrap):
    repo.commit(settings(sandbox="auto"))
    packet = repo.add(test_command="true")
    assert "with no sandbox here" in execute(repo, "touch new", env=without_bubblewrap).stderr
    assert repo.packet(packet).result.sandbox == "off"


def test_strict_refuses_to_start_without_one(repo, without_bubblewrap):
    repo.commit(settings(sandbox="strict"))
    packet = repo.add()
    assert "Permission denied" in execute(repo, "touch new", env=without_bubblewrap, status=1).stderr
    assert not repo.packet(packet).requests


@pytest.mark.parametrize(("mode", "status"), [("off", 0), ("auto", 0), ("strict", 1)])
def test_doctor_says_why_there_is_none(repo, without_bubblewrap, mode, status):
    repo.commit(settings(sandbox=mode))
    said = repo.run("doctor", env=without_bubblewrap, status=status).stdout
    assert "setting up uid map: Permission denied" in " ".join(said.split())


def test_a_client_that_the_sandbox_cannot_start_stops_the_run(repo, home):
    (client := home / "claude").write_text("#!/no/such/interpreter\n")
    client.chmod(0o755)
    repo.commit({"charter.toml": f'[sandbox]\nmode = "auto"\n[runners.claude]\nprogram = "{client}"\n'})
    packet = repo.add()
    error = repo.json("agent", "--exec", "--runner", "claude", status=1)["error"]
    assert error["code"] == "runner_missing"
    assert "bwrap: execvp" in error["message"]
    assert (repo.packet(packet).phase, repo.packet(packet).fix_iteration) == ("PENDING", 0)
