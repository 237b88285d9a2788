"""`remote set`, `remote unset` and CHARTER_REMOTE."""

import subprocess
import sys

import pytest

import charter
from charter.git.kept import kept_trees
from charter.git.repository import open_git
from tests.postgres.hosts import TARGET, files_of
from tests.support import Repo


def refusal(code, action, *args, **options):
    with pytest.raises(charter.CharterError) as raised:
        action(*args, **options)
    assert raised.value.code == code, raised.value.message
    return raised.value.message


def test_upload_join_and_leave(repo, cli, url, server, tmp_path):
    long = repo.add("A long one. " * 1000)
    uploaded = repo.json("remote", "set", url)
    assert (uploaded["action"], uploaded["seq"], uploaded["url"]) == ("uploaded", 2, url)
    stored = b"".join(line for (line,) in server.sql("SELECT line FROM events ORDER BY seq", ledger=url))
    assert stored == (repo.directory / "events" / "000000000001.jsonl").read_bytes()

    other = Repo.create(tmp_path / "other", git=False)
    assert f"Joined {uploaded['ledger']} (2 events)" in cli("remote", "set", url, cwd=other.path)
    assert not list(other.directory.glob("blobs/*/*"))
    assert "is in local files" in cli("remote", "unset", cwd=other.path)
    server.sql("DELETE FROM blobs", ledger=url)
    other.close()
    assert other.packet(long).instruction == repo.packet(long).instruction
    other.add("Local again")
    assert charter.verify(other.ledger).seq == 3
    assert server.sql("SELECT max(seq) FROM events", ledger=url) == [(2,)]
    refusal("no_remote", charter.unset_remote, other.path)


def test_an_earlier_state_joins_and_a_fork_is_refused_with_both_heads(team):
    team.first.add("Common")
    behind, forked = team.join(), team.join()
    for host in (behind, forked):
        charter.unset_remote(host.path)
    team.first.add("On the server")
    forked.add("Only here")
    assert charter.set_remote(team.url, behind.path).seq == 3
    before, message = files_of(forked), refusal("remote_differs", charter.set_remote, team.url, forked.path)
    for host in (forked, team.first):
        assert f"seq 3 ({host.ledger.position().hash.decode()[:12]})" in message
    assert files_of(forked) == before and forked.ledger.log.remote is None


def test_one_database_holds_several_ledgers(team, repo, server):
    charter.set_remote(server.new_ledger(), repo.path)
    ours, theirs = team.first.add("Ours"), repo.add("Theirs")
    assert [[each.id for each in charter.queue(host.ledger).items] for host in (team.first, repo)] == [[ours], [theirs]]


def test_a_mirror_is_not_uploaded_without_its_blobs(team, server):
    assert "is a mirror of" in refusal("remote_differs", charter.set_remote, server.new_ledger(), team.first.path)


def test_a_ledger_opened_before_the_change_cannot_fork_it(repo, url):
    repo.add("Opens it")
    with repo.ledger.log.alive("run-00000001"):
        refusal("run_active", charter.set_remote, url, repo.path)
    charter.set_remote(url, repo.path)
    refusal("remote_changed", repo.add, "Would go to the files alone")
    repo.close()
    repo.add("Shared")
    charter.unset_remote(repo.path)
    refusal("remote_changed", repo.add, "Would go to the server")


def test_the_variable_joins_a_fresh_clone(team, server):
    packet, job = team.first.add("For CI"), team.clone()
    empty = job.json("queue", env={"CHARTER_REMOTE": server.new_ledger()}, status=1)
    assert empty["error"]["code"] == "no_ledger" and not (job.path / ".git" / "charter").exists()
    assert [each["id"] for each in job.json("queue", env={"CHARTER_REMOTE": team.url})] == [packet]
    later = job.add("Without the variable, it is still a mirror")
    assert team.first.packet(later).phase == "PENDING"


def test_init_with_the_variable_starts_the_ledger_on_the_server(tmp_path, url, server, monkeypatch):
    monkeypatch.setenv("CHARTER_REMOTE", url)
    one, other = (Repo.create(tmp_path / name, git=False) for name in ("one", "other"))
    assert files_of(one) == files_of(other)
    assert server.sql("SELECT count(*) FROM events", ledger=url) == [(1,)]
    assert "CHARTER_REMOTE" in refusal("refused", charter.unset_remote, one.path)


def test_leaving_brings_the_code_home(team):
    packet, leaver = team.first.add("Work", test_command="test -f made"), team.join()
    assert charter.run(team.first.ledger, agent_command="echo 1 > made", worktree=True).ok
    charter.unset_remote(leaver.path)
    assert leaver.git("show", f"{TARGET}:made") == "1"
    assert team.first.events("tree.recorded")[0]["tree"] in kept_trees(open_git(leaver.ledger.location))
    assert "+1" in charter.diff(leaver.ledger, packet)


def test_work_that_landed_before_sharing_reaches_the_git_remote(team, server):
    host = team.first
    charter.unset_remote(host.path)
    early = host.add("Early")
    assert charter.run(host.ledger, agent_command="echo 1 > early", worktree=True).ok
    charter.set_remote(server.new_ledger(), host.path)
    host.close()
    late = host.add("Late", after=[early], test_command="test -f early")
    assert charter.run(host.ledger, agent_command="echo 1 > late").ok
    assert team.landed() == [early, late]


def test_with_no_remote_nothing_of_postgres_is_loaded(repo):
    code = "import sys, charter; charter.add(charter.open(), 'x'); print([m for m in sys.modules if 'psycopg' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=repo.path, text=True) == "[]\n"
