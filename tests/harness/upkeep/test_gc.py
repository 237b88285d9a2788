import shutil
from pathlib import Path

import pytest

import charter
from charter.git import kept
from charter.judge.slots import slot_folders
from charter.location import slots_folder
from tests.audit import conftest
from tests.harness.scripts import block, run
from tests.support import Repo

cli = conftest.cli

WARM = '[worktree]\nsetup = "true"\nsetup_inputs = []\n'
GIVE_UP = block(status="failed")


def refs(repo):
    return repo.git("for-each-ref", "--format=%(refname)").split()


def prune(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")


def fail(repo, command="echo 1 > draft"):
    packet = repo.add(test_command="test -f done")
    run(repo, f"{command}; {GIVE_UP}", packet)
    return packet


def fail_and_then_land(repo):
    packet = fail(repo)
    charter.retry(repo.ledger, packet)
    assert run(repo, "touch done", packet).ok
    return packet


def test_it_shows_first_and_evidence_outlives_it(repo, cli):
    packet = fail_and_then_land(repo)
    before, events = refs(repo), repo.events()
    shown = cli("gc")
    assert f"branch charter/{packet}/1" in shown
    assert refs(repo) == before
    assert repo.events() == events

    cli("gc", "--yes")
    assert [each["name"] for each in repo.events()[-1]["dropped_refs"]] == [f"refs/heads/charter/{packet}/1"]
    assert len(refs(repo)) == 2  # main and the target
    assert charter.gc(repo.ledger, yes=True).is_empty
    repo.git("branch", "-D", "charter/landed")
    prune(repo)
    assert charter.verify(repo.ledger).missing_trees == []
    cli("recheck", packet)


def test_unlanded_work_goes_only_when_it_is_named(repo):
    named, other = fail(repo, "echo secret > draft; git branch side"), fail(repo)
    tree = repo.events("tree.recorded")[0]["tree"]
    assert {each.kind for each in charter.gc(repo.ledger, yes=True).removed} == {"folder"}
    removed = charter.gc(repo.ledger, named, yes=True).removed
    assert [each.kind for each in removed] == ["branch", "ref", "tree"]
    prune(repo)
    audit = charter.verify(repo.ledger)
    assert audit.missing_trees == [tree]
    assert f"`gc` dropped 1 recorded tree: {tree[:12]}." in audit.gaps
    with pytest.raises(charter.CharterError, match="no longer has the edits"):
        charter.retry(repo.ledger, named, keep=True)
    for packet, agent in ((other, "mv draft done"), (named, "test ! -e draft && echo 2 > done")):
        charter.retry(repo.ledger, packet, keep=packet == other)
        assert run(repo, agent, packet).ok


def test_work_that_landed_or_may_go_on_cannot_be_named(repo):
    for packet in (fail_and_then_land(repo), repo.add()):
        with pytest.raises(charter.CharterError, match="Only the unlanded work"):
            charter.gc(repo.ledger, packet, yes=True)


def test_a_packet_that_is_retried_while_the_question_is_open_loses_nothing(repo):
    packet = fail(repo)
    before = refs(repo)
    with pytest.raises(charter.CharterError, match="nothing was removed"):
        charter.gc(repo.ledger, packet, confirm=lambda _: bool(charter.retry(repo.ledger, packet, keep=True)))
    assert refs(repo) == before


def test_a_branch_that_the_user_works_on_stays(repo):
    branch = f"charter/{fail_and_then_land(repo)}/1"
    repo.git("switch", branch)
    assert [each.reason for each in charter.gc(repo.ledger, yes=True).kept] == ["it is checked out"]
    repo.commit({"mine": ""})
    repo.git("switch", "main")
    charter.gc(repo.ledger, yes=True)
    assert f"refs/heads/{branch}" in refs(repo)


def test_an_agents_side_work_is_archived_with_its_name(repo):
    run(repo, "echo aside > aside; git stash -qu; touch done", repo.add())
    (name,) = [each for each in refs(repo) if "side-work" in each]
    commit = repo.git("rev-parse", name)
    charter.gc(repo.ledger, yes=True)
    prune(repo)
    assert name not in refs(repo)
    assert f"{commit} {name}" in repo.git("log", "-1", kept.COMMIT_ARCHIVE)
    assert repo.git("show", f"{commit}^3:aside") == "aside"


def test_warm_trees_go_unless_they_are_held_or_marked(repo):
    repo.commit({"charter.toml": WARM})
    run(repo, "touch done", repo.add())
    folder = slot_folders(slots_folder(repo.ledger.location))[0]
    folder.keep()
    assert charter.gc(repo.ledger, yes=True).removed == []
    folder.keep(False)
    folder.take("run-00000000")
    assert charter.gc(repo.ledger, yes=True).removed == []
    folder.release(warm=True)
    assert charter.gc(repo.ledger, confirm=lambda _: False).freed_bytes > 0
    assert (folder.path / "agent").exists()
    charter.gc(repo.ledger, confirm=lambda _: True)
    assert list(folder.path.iterdir()) == []


def test_ignored_files_that_agents_made_go_only_when_their_packet_is_named(repo, cli):
    repo.commit({".gitignore": ".charter\n*.csv\n"})
    run(repo, "touch done; echo 1 > results.csv", packet := repo.add(test_command="true"))
    folder = Path(repo.packet(packet).ignored_folder)

    assert f"`charter gc {packet}` drops them" in cli("gc", "--yes")
    assert any(folder.rglob("results.csv")) and "results.csv" in cli("show", packet)

    assert [each.kind for each in charter.gc(repo.ledger, packet, yes=True).removed] == ["ignored"]
    assert not folder.exists() and "results.csv" not in cli("show", packet)
    assert repo.events("garbage.collected")[-1]["named_packets"] == [packet]


def test_a_safety_copy_whose_repository_is_gone_is_listed_and_stays(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    gone = Repo.create(tmp_path / "gone")
    run(gone, "touch done", gone.add())
    gone.close()
    assert charter.gc(repo.ledger).kept == []
    shutil.rmtree(gone.path)
    (copy,) = charter.gc(repo.ledger, yes=True).kept
    assert copy.kind == "copy" and str(gone.path) in copy.reason and Path(copy.name, "head").exists()


def test_it_works_outside_git(tmp_path):
    plain = Repo.create(tmp_path / "plain", git=False)
    run(plain, "touch done", packet := plain.add(test_command="test -e done"))
    assert charter.gc(plain.ledger, yes=True).done
    assert charter.recheck(plain.ledger, packet).holds
    plain.close()
