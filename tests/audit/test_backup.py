import shutil
import threading

import pytest

import charter
from charter.events import log
from charter.events.blobs import Blobs
from charter.events.log import FileLog
from charter.git.kept import drop_trees, keep_trees, kept_trees
from charter.git.repository import open_git
from charter.git.snapshots import snapshot
from charter.location import Location
from tests.audit.scenes import finished, rewrite
from tests.support import Repo


def audit_of(folder):
    with charter.Ledger(Location(folder, folder, None, None)) as ledger:
        return charter.verify(ledger)


def contents(folder):
    paths = [*folder.glob("events/*"), *folder.glob("blobs/*/*"), folder / "head"]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def record_tree(repo, files):
    repo.write(files)
    git = open_git(repo.ledger.location)
    keep_trees(git, tree := snapshot(git))
    return tree


def test_a_backup_is_an_exact_copy_that_opens_through_charter_dir(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1500)
    packet = finished(repo.ledger)
    made = charter.export_ledger(repo.ledger, tmp_path / "backup")
    assert (made.seq, made.new_events, made.new_blobs) == (12, 12, 4)
    assert contents(made.folder) == contents(repo.directory)
    assert repo.json("show", packet, env={"CHARTER_DIR": str(made.folder)}, cwd=tmp_path)["verified"]


def test_a_repeat_copies_only_what_is_new_and_carries_out_redactions(repo, tmp_path):
    finished(repo.ledger, output="a secret")
    folder = charter.export_ledger(repo.ledger, tmp_path / "backup").folder
    assert charter.export_ledger(repo.ledger, folder).new_events == 0
    finished(repo.ledger, number=2)
    charter.redact(repo.ledger, containing="a secret", reason="leak")
    made = charter.export_ledger(repo.ledger, folder)
    assert (made.new_events, made.new_blobs) == (12, 1)
    assert contents(folder) == contents(repo.directory)


def test_each_backup_made_during_writes_and_redactions_verifies(repo, tmp_path):
    def write():
        with charter.open(repo.path) as ledger:
            for number in range(12):
                finished(ledger, output=f"secret-{number}", number=number)
                charter.redact(ledger, containing=f"secret-{number}", reason="leak")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        while writer.is_alive():
            made = charter.export_ledger(repo.ledger, tmp_path / "backup")
            assert audit_of(made.folder).hash == made.hash
    finally:
        writer.join()
    assert contents(charter.export_ledger(repo.ledger, tmp_path / "backup").folder) == contents(repo.directory)


def test_a_blob_that_is_redacted_in_the_middle_brings_its_event_along(repo, tmp_path, monkeypatch):
    finished(repo.ledger, output="a secret")
    find = Blobs.find

    def redact_first(blobs, name):
        monkeypatch.setattr(Blobs, "find", find)
        charter.redact(repo.ledger, containing="a secret", reason="leak")
        return find(blobs, name)

    monkeypatch.setattr(Blobs, "find", redact_first)
    assert audit_of(charter.export_ledger(repo.ledger, tmp_path / "backup").folder).seq == 13


@pytest.mark.parametrize("written", [0, 50, 900, None])
def test_an_interrupted_backup_is_finished_by_the_next(repo, tmp_path, monkeypatch, written):
    folder = charter.export_ledger(repo.ledger, tmp_path / "backup").folder
    finished(repo.ledger)

    def die(backup, data, end):
        with open(backup.segments.path(end.segment), "ab") as file:
            file.write(data[:written])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FileLog, "write", die)
        charter.export_ledger(repo.ledger, folder)
    audit_of(folder)
    charter.export_ledger(repo.ledger, folder)
    assert contents(folder) == contents(repo.directory)


@pytest.mark.parametrize("forge", [lambda events: events.pop(), lambda events: events[0].update(ledger="lg-other")])
def test_a_backup_with_history_that_the_ledger_lacks_is_kept(repo, tmp_path, forge):
    finished(repo.ledger)
    before = contents(charter.export_ledger(repo.ledger, tmp_path / "backup").folder)
    rewrite(repo.directory, forge)
    with pytest.raises(charter.CharterError, match="history that this ledger does not have"):
        charter.export_ledger(repo.ledger, tmp_path / "backup")
    assert contents(tmp_path / "backup") == before


def test_a_lost_blob_is_reported_each_time_and_the_rest_is_saved(repo, tmp_path):
    finished(repo.ledger)
    blobs = repo.ledger.log.blobs
    path = blobs.path(next(blobs.names()))
    content = path.read_bytes()
    path.write_bytes(b"rotten")
    for _ in range(2):
        with pytest.raises(charter.LedgerDamaged, match=path.name):
            charter.export_ledger(repo.ledger, tmp_path / "backup")
    path.write_bytes(content)
    assert charter.export_ledger(repo.ledger, tmp_path / "backup").new_events == 0
    assert contents(tmp_path / "backup") == contents(repo.directory)


def test_a_folder_with_other_uses_is_refused(repo):
    for folder in (repo.path, repo.directory, repo.path / ".charter" / "backup", repo.path / "README.md"):
        with pytest.raises(charter.BadInput):
            charter.export_ledger(repo.ledger, folder)
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize("in_git", [True, False])
def test_stock_git_gets_the_recorded_trees_from_the_bundle(tmp_path, in_git):
    repo, stranger = Repo.create(tmp_path / "project", git=in_git), Repo.create(tmp_path / "stranger")
    first = record_tree(repo, {"a.txt": "one"})
    charter.export_ledger(repo.ledger, tmp_path / "backup")
    second = record_tree(repo, {"a.txt": "two"})
    assert charter.export_ledger(repo.ledger, tmp_path / "backup").trees == 2
    repo.close()
    shutil.rmtree(repo.path)
    stranger.git("fetch", tmp_path / "backup" / "trees.bundle", "refs/charter/*:refs/charter/*")
    assert [stranger.git("show", f"{tree}:a.txt") for tree in (first, second)] == ["one", "two"]


def test_the_bundle_is_left_alone_unless_it_lacks_a_tree_and_is_never_the_loser(repo, tmp_path):
    first, bundle = record_tree(repo, {"a.txt": "one"}), tmp_path / "backup" / "trees.bundle"
    charter.export_ledger(repo.ledger, bundle.parent)
    inode = bundle.stat().st_ino
    charter.export_ledger(repo.ledger, bundle.parent)
    drop_trees(open_git(repo.ledger.location), [first])
    record_tree(repo, {"a.txt": "two"})
    charter.export_ledger(repo.ledger, bundle.parent)
    [kept] = bundle.parent.glob("trees-*.bundle")
    repo.git("fetch", kept, "refs/charter/*:refs/charter/*")
    assert kept.stat().st_ino == inode and first in kept_trees(open_git(repo.ledger.location))
