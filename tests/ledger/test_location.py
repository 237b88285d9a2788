"""Where the ledger lives."""

import pytest

from tests.support import Repo


@pytest.mark.parametrize("command", ["clean -ffdx", "stash -a", "reset --hard HEAD~", "switch --orphan other"])
def test_git_does_not_touch_the_ledger(repo, command):
    packet = repo.add()
    repo.commit({"a": ""})
    repo.write({"untracked": ""})
    repo.git(*command.split())
    assert packet in repo.run("queue").stdout
    repo.run("doctor")
    assert (repo.path / ".charter/events").is_dir() and ".charter" not in repo.git("status", "--porcelain")


def test_a_linked_worktree_and_a_subfolder_share_the_ledger(repo, tmp_path):
    repo.commit({"deep/er/file": ""})
    repo.git("worktree", "add", "-q", tmp_path / "linked")
    added = [
        repo.run("add", "Work", cwd=cwd).stdout.strip() for cwd in (tmp_path / "linked/deep", repo.path / "deep/er")
    ]
    assert [packet["id"] for packet in repo.json("queue")] == added


@pytest.mark.parametrize("command", [["queue"], ["add", "Work"], ["agent", "--exec"]])
def test_a_fresh_clone_is_never_a_silent_fresh_start(repo, tmp_path, command):
    repo.git("clone", "-q", ".", tmp_path / "clone")
    said = repo.run(*command, cwd=tmp_path / "clone", status=1).stderr
    assert "no ledger" in said and "charter init" in said
    assert not (tmp_path / "clone/.git/charter").exists()


def test_outside_git_it_is_a_folder_and_charter_dir_overrides(repo, tmp_path):
    plain = Repo.create(tmp_path / "plain", git=False)
    packet = plain.add()
    assert not (plain.path / ".charter").is_symlink()
    assert packet in repo.run("queue", env={"CHARTER_DIR": str(plain.path / ".charter")}).stdout


def test_init_is_safe_to_repeat(repo):
    repo.write({"charter.toml": 'runner = "codex"\n'})
    assert repo.json("init")["created"] is False
    assert (len(repo.events()), (repo.path / "charter.toml").read_text()) == (1, 'runner = "codex"\n')
