"""Landing on a branch that the user has checked out, and is working with."""

from contextlib import closing

import pytest

import charter
from tests.harness.scripts import finish, launch, pids_in, run
from tests.support import Repo, wait_until


@pytest.mark.parametrize("ending", ["--abort", "--continue"])
def test_a_landing_waits_for_the_users_rebase(repo, tmp_path, ending):
    repo.commit({"mine": "1\n"})
    before, packet = repo.git("rev-parse", "main"), repo.add(test_command="test -f new")
    started, go, log = tmp_path / "started", tmp_path / "go", tmp_path / "log"
    agent = f"echo $$ > {started}; until test -e {go}; do sleep 0.02; done; echo 1 > new"
    with log.open("w") as file:
        runner = launch(repo, agent, "--into", "main", stderr=file)
    pids_in(started)
    repo.git("-c", "sequence.editor=sed -i.bak s/^pick/edit/", "rebase", "-i", "HEAD~1")
    repo.git("commit", "--amend", "-m", "Reworded")
    go.touch()
    wait_until(lambda: "Waiting for your rebase of main" in log.read_text() or runner.poll() is not None)
    assert repo.git("rev-parse", "main") == before
    repo.git("rebase", ending)
    runner.communicate(timeout=60)
    assert repo.packet(packet).verified
    assert repo.git("show", "main:new") == "1"
    assert repo.git("status", "--porcelain") == ""


def kill_during_fast_forward(repo, tmp_path):
    """git writes `a`, and is then held by the filter of `b.slow`."""
    held, pids = tmp_path / "held", tmp_path / "pids"
    repo.commit({".gitattributes": "*.slow filter=slow\n", "a": "old\n", "b.slow": "old\n", "gone": "old\n"})
    smudge = f'if test -e {held} && test "$PWD" = {repo.path}; then echo $$ > {pids}; sleep 60; fi; cat'
    repo.git("config", "filter.slow.smudge", smudge)
    held.touch()
    packet = repo.add(test_command="test -f c")
    runner = launch(repo, "for f in a b.slow c; do echo new > $f; done; rm gone", "--into", "main")
    pids_in(pids)
    runner.kill()
    finish(runner)
    held.unlink()
    return packet


def test_recovery_finishes_a_fast_forward(repo, tmp_path):
    packet = kill_during_fast_forward(repo, tmp_path)
    repo.write({"README.md": "Mine.\n"})
    run(repo, "exit 1", into="main")
    assert repo.packet(packet).verified
    assert repo.git("rev-parse", "main") == repo.packet(packet).commit
    assert repo.git("status", "--porcelain") == "M README.md"


def test_recovery_never_writes_over_an_edit_made_since(repo, tmp_path):
    packet = kill_during_fast_forward(repo, tmp_path)
    repo.write({"a": "mine\n"})
    charter.doctor(repo.ledger)
    assert (repo.path / "a").read_text() == "mine\n"
    assert repo.packet(packet).phase != "DONE"


@pytest.mark.parametrize("size", [3, 32])
def test_conflict_markers_of_any_size_never_land(repo, one_attempt, size):
    repo.commit({".gitattributes": f"* conflict-marker-size={size}\n", "shared": "old\n"})
    late = repo.add(test_command="test -f shared", complexity="simple")
    run(repo, "echo late > shared; exit 1", late)
    run(repo, "echo early > shared", repo.add())
    charter.retry(repo.ledger, late, keep=True)
    run(repo, "touch other", late)
    assert repo.packet(late).phase == "FAILED"
    assert repo.git("show", "charter/landed:shared") == "early"


@pytest.mark.parametrize("by", ["a run", "land"])
def test_an_update_that_could_not_write_every_file_is_finished_later(repo, tmp_path, by):
    """git fails halfway, as it does on a full disk."""
    repo.commit({".gitattributes": "*.big filter=disk\n", "a": "old\n", "b.big": "old\n"})
    full = tmp_path / "full"
    repo.git("config", "filter.disk.smudge", f'! (test -e {full} && test "$PWD" = {repo.path}) && cat')
    repo.git("config", "filter.disk.clean", "cat")
    repo.git("config", "filter.disk.required", "true")
    full.touch()
    packet, agent = repo.add(test_command="true"), "echo new > a; echo new > b.big"
    if by == "land":
        run(repo, agent)
        with pytest.raises(charter.CharterError, match="half updated"):
            charter.land(repo.ledger)
    else:
        assert run(repo, agent, into="main").error.code == "update_unfinished"
    assert repo.git("status", "--porcelain") != ""
    full.unlink()

    assert "mended" in [each.status for each in charter.doctor(repo.ledger)]

    assert (repo.git("status", "--porcelain"), (repo.path / "b.big").read_text()) == ("", "new\n")
    assert repo.packet(packet).verified and repo.git("rev-parse", "main") == repo.packet(packet).commit


@pytest.mark.parametrize("from_elsewhere", [False, True])
def test_the_files_of_a_submodule_follow_its_branch(repo, tmp_path, from_elsewhere):
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", repo.path, "inner")
    with closing(inner := Repo(repo.path / "inner")), closing(linked := Repo(tmp_path / "linked")):
        charter.init(inner.path).close()
        inner.git("worktree", "add", "--detach", linked.path)
        packet = inner.add(test_command="true")
        run(inner, "touch new")
        charter.land((linked if from_elsewhere else inner).ledger, packet, into="main")
        assert (inner.path / "new").exists() and "new" not in inner.git("status", "--porcelain")
