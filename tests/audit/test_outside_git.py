"""With no repository, the recorded trees are inside the ledger."""

import json
import shutil

import charter
from tests.support import Repo


def test_a_backup_alone_is_enough_for_a_recheck(repo, cli, tmp_path, monkeypatch):
    packet = repo.add(test_command="test -e made")
    charter.run(repo.ledger, agent_command="touch made", worktree=True)
    monkeypatch.setenv("CHARTER_DIR", str(charter.export_ledger(repo.ledger, tmp_path / "backup").folder))
    (tmp_path / "desk").mkdir()
    assert json.loads(cli("recheck", packet, "--json", cwd=tmp_path / "desk"))["holds"]


def test_the_backup_of_a_restored_ledger_has_the_old_trees_too(tmp_path):
    first, second = Repo.create(tmp_path / "first", git=False), Repo(tmp_path / "second")
    first.add()
    charter.run(first.ledger, agent_command="echo 1 > old")
    old = charter.export_ledger(first.ledger, tmp_path / "backup")
    shutil.copytree(old.folder, second.path / ".charter")
    second.write({"other": "Not the files of any old tree."})
    second.add()
    charter.run(second.ledger, agent_command="echo 2 > new")
    assert (old.trees, charter.export_ledger(second.ledger, tmp_path / "next").trees) == (2, 4)
    first.close(), second.close()


def test_redact_names_the_trees_that_keep_a_secret(tmp_path):
    project = Repo.create(tmp_path / "project", git=False)
    project.add()
    charter.run(project.ledger, agent_command="echo pw-$((6 * 7))-file > key; echo pw-$((6 * 7))-said")
    assert charter.redact(project.ledger, containing="pw-42-said", reason="leak").still_in_files == []
    done = charter.redact(project.ledger, containing="pw-42-file", reason="leak")
    assert done.still_in_files == [project.directory / "trees.git"]
    project.close()
