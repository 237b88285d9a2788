"""Repositories, and things that agents do to them, as they come in real life."""

import os
import subprocess

import pytest

import charter
from tests.audit import conftest
from tests.harness.scripts import run
from tests.support import CHARTER

cli = conftest.cli


@pytest.mark.parametrize(
    "script",
    [
        "git init -q svc; echo new > svc/file",
        "mkdir svc; echo new > svc/file; touch $(git rev-parse --git-dir)/index.lock",
        "mkdir svc; echo new > svc/file; git switch -qc mine; git add -A; git commit -qm Mine",
    ],
)
def test_the_agents_own_use_of_git_loses_nothing(repo, script):
    packet = repo.add(test_command="test -f svc/file")
    run(repo, script, worktree=True)
    assert (repo.packet(packet).verified, repo.git("show", "charter/landed:svc/file")) == (True, "new")


def test_a_sparse_checkout_hides_no_edit(repo):
    repo.commit({"a/file": "1", "b/file": "1", "b/other": "1"})
    repo.git("sparse-checkout", "set", "a")
    first, second = repo.add("In a worktree"), repo.add("In place")
    run(repo, "echo 2 > b/file", first, worktree=True)
    run(repo, "echo 2 > a/file", second, worktree=False)
    assert [repo.packet(each).result.output_files for each in (first, second)] == [("b/file",), ("a/file",)]


@pytest.mark.parametrize(
    ("files", "script", "says"),
    [
        ({".gitignore": "lib/\n"}, "mkdir lib; touch lib/needed", "git ignores lib"),
        ({".gitmodules": ""}, "true", "Submodules are empty"),
        ({}, "touch new; git stash -qu", "kept under refs/charter/side-work/"),
    ],
)
def test_what_a_worktree_cannot_keep_is_named(repo, cli, files, script, says):
    repo.commit(files)
    repo.add()
    assert says in cli("agent", "--exec", "--agent-command", script)


def test_another_branchs_commits_on_the_target_are_named(repo):
    repo.git("switch", "-qc", "experiment")
    repo.commit({"wip": ""})
    repo.add("First")
    assert run(repo, "touch a", worktree=True).warnings == []
    repo.git("switch", "-q", "main")
    repo.add("Second")
    [warning] = run(repo, "touch b", worktree=True).warnings
    assert repo.git("rev-parse", "--short", "experiment") in warning


def test_a_target_that_only_the_remote_has_starts_from_there(repo):
    repo.commit({"theirs": ""})
    repo.git("update-ref", "refs/remotes/origin/develop", "HEAD")
    repo.git("reset", "-q", "--hard", "HEAD~")
    packet = repo.add(test_command="test -f theirs")
    with pytest.raises(charter.BadInput, match="a remote's branch"):
        run(repo, "touch new", into="origin/develop")
    run(repo, "touch new", into="develop")
    assert repo.packet(packet).verified


def test_a_branch_named_charter_is_explained(repo):
    repo.git("branch", "charter")
    repo.add()
    with pytest.raises(charter.CharterError) as refused:
        run(repo, "true")
    assert "Rename the branch" in refused.value.hint


@pytest.mark.parametrize("redirection", ["> run.log 2>&1", "2>&1 | tee run.log"])
def test_the_runs_own_log_is_nobodys_work(repo, redirection):
    packet = repo.add(test_command="sleep 0.1")
    command = f"{CHARTER} agent --exec --in-place --agent-command 'touch new' {redirection}"
    subprocess.run(command, shell=True, cwd=repo.path, check=True, start_new_session=True, capture_output=True)
    assert (repo.packet(packet).verified, repo.packet(packet).result.output_files) == (True, ("new",))


@pytest.mark.parametrize("worktree", [False, True])
def test_a_formatters_edit_never_passes_for_the_agents(repo, one_attempt, worktree):
    packet = repo.add(test_command="echo formatted > README.md", expected_output={"type": "files"}, complexity="simple")
    run(repo, "true", worktree=worktree)
    assert repo.packet(packet).phase == "FAILED"


def test_an_agent_that_resolves_each_conflict_is_not_failed(repo):
    packets = [repo.add(f"P{n}", complexity="simple") for n in range(4)]
    append = "grep -q $CHARTER_PACKET_ID README.md || echo $CHARTER_PACKET_ID >> README.md"
    assert run(repo, f"sed -i '/^[<=>]/d' README.md; {append}; sleep 0.2", jobs=4).ok
    assert set(packets) < set(repo.git("show", "charter/landed:README.md").split())


@pytest.mark.parametrize("worktree", [False, True])
def test_an_interruption_during_the_checks_does_not_run_the_agent_again(repo, tmp_path, worktree):
    interrupt = f"{tmp_path}/once; kill -INT {os.getpid()}; sleep 30"
    packet = repo.add(test_command=f"test ! -f new || test -f {tmp_path}/once || {{ touch {interrupt}; }}")
    assert run(repo, "touch new", worktree=worktree).error.code == "interrupted"
    assert repo.packet(packet).phase == "PENDING"
    charter.run(repo.ledger)
    assert (repo.packet(packet).verified, len(repo.packet(packet).requests)) == (True, 1)
