"""The history outlives the clone."""

import shutil
import subprocess

import pytest

import charter
from charter.ledger.copies import abandoned_copies, copies_of, folders_to_hide, update_safety_copy
from charter.location import Location
from tests.audit.scenes import finished, rewrite
from tests.support import Repo


@pytest.fixture(autouse=True)
def data_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def saved(repo):
    """Finish a packet and bring the copy up to date. Returns the copy's folder."""
    finished(repo.ledger, output="a secret")
    update_safety_copy(repo.ledger)
    [folder] = copies_of(repo.ledger)
    return folder


def audit_of(folder):
    with charter.Ledger(Location(folder, folder, None, None)) as ledger:
        return charter.verify(ledger)


def clone_again(repo, path):
    """Delete the repository, and clone it afresh."""
    bare = repo.path.with_name("bare")
    subprocess.run(["git", "clone", "-q", "--bare", repo.path, bare], check=True)
    repo.close()
    shutil.rmtree(repo.path)
    subprocess.run(["git", "clone", "-q", bare, path], check=True)


# spec: log#the-safety-copy
def test_a_new_clone_at_the_same_path_gets_the_ledger_back_and_goes_on(repo, caplog):
    folder = saved(repo)
    before = charter.verify(repo.ledger)
    clone_again(repo, repo.path)
    with charter.init(repo.path) as ledger:
        assert (charter.verify(ledger).hash, charter.verify(ledger).blobs) == (before.hash, before.blobs)
        charter.add(ledger, "More")
        update_safety_copy(ledger)
        assert abandoned_copies(ledger) == []
    assert audit_of(folder).seq == before.seq + 1
    assert [message.split()[0] for message in caplog.messages] == ["Restored"]


def test_at_another_path_init_only_prints_a_command_that_restores_it(repo, tmp_path, caplog):
    folder = saved(repo)
    clone_again(repo, path := tmp_path / "another place")
    with charter.init(path) as ledger:
        assert ledger.position().seq == 1
        assert [copy.folder for copy in abandoned_copies(ledger)] == [folder]
    subprocess.run(caplog.messages[0].splitlines()[-1], shell=True, check=True)
    with charter.open(path) as ledger:
        assert charter.verify(ledger).hash == audit_of(folder).hash


# spec: log#the-safety-copy
def test_another_project_at_the_same_path_neither_gets_nor_overwrites_the_copy(repo, monkeypatch):
    folder = saved(repo)
    before = audit_of(folder)
    repo.close()
    shutil.rmtree(repo.path)
    monkeypatch.setenv("GIT_AUTHOR_DATE", "2001-01-01T00:00:00Z")
    other = Repo.create(repo.path)
    assert other.ledger.position().seq == 1
    assert saved(other) != folder
    assert audit_of(folder) == before
    assert [copy.folder for copy in abandoned_copies(other.ledger)] == [folder]
    other.close()


def test_a_damaged_copy_is_not_restored(repo, caplog):
    segment = next(saved(repo).glob("events/*"))
    segment.write_bytes(segment.read_bytes().replace(b"PENDING", b"pending"))
    clone_again(repo, repo.path)
    with charter.init(repo.path) as ledger:
        assert ledger.position().seq == 1
    assert "could not be restored" in caplog.text


# spec: log#the-safety-copy
def test_redact_reaches_the_copy_also_after_the_repository_has_moved(repo, tmp_path):
    first = saved(repo)
    repo.close()
    with charter.open(repo.path.rename(tmp_path / "moved")) as ledger:
        update_safety_copy(ledger)
        charter.redact(ledger, containing="a secret", reason="leak")
        folders = copies_of(ledger)
    assert first in folders and len(folders) == 2
    for folder in folders:
        assert not any(b"a secret" in path.read_bytes() for path in folder.glob("blobs/*/*"))
        assert len(audit_of(folder).redactions) == 1


# spec: log#the-safety-copy
def test_history_that_the_ledger_has_lost_is_set_aside_and_never_overwritten(repo, caplog):
    folder = saved(repo)
    before = audit_of(folder).hash
    rewrite(repo.directory, lambda events: events.pop())
    update_safety_copy(repo.ledger)
    [aside] = abandoned_copies(repo.ledger)
    assert (audit_of(aside.folder).hash, audit_of(folder).hash) == (before, charter.verify(repo.ledger).hash)
    assert str(aside.folder) in caplog.text


@pytest.mark.parametrize(
    ("setting", "copies", "warnings"),
    [("enabled = false", 0, 0), ('folder = "../safe"', 1, 0), ('folder = "in"', 0, 1), ('folder = "../file"', 0, 1)],
)
def test_the_settings_and_a_failure_that_only_warns(repo, tmp_path, caplog, setting, copies, warnings):
    repo.write({"charter.toml": f"[backup]\n{setting}\n", "../file": ""})
    repo.ledger.reload_settings()
    update_safety_copy(repo.ledger)
    made = [path.parents[1] for path in tmp_path.rglob("origin.json")]
    assert (len(made), len(caplog.messages)) == (copies, warnings)
    for folder in made:
        assert folder in folders_to_hide(repo.ledger) and folder.parent == tmp_path / "safe"
        assert folder.stat().st_mode & 0o077 == 0


def test_held_work_whose_edits_went_with_the_clone_says_so_and_can_be_done_again(repo):
    packet = repo.add()
    charter.run(repo.ledger, agent_command="echo '# Mine' >> charter.toml")
    repo.git("branch", "-D", f"charter/{packet}/1")
    shutil.rmtree(repo.path / ".git/worktrees")
    repo.git("prune", "--expire=now")
    clone_again(repo, repo.path)
    charter.init(repo.path).close()
    with pytest.raises(charter.CharterError, match="no longer has the edits"):
        charter.approve(repo.ledger, packet)
    charter.retry(repo.ledger, packet)
    assert charter.run(repo.ledger, agent_command="touch new").ok
