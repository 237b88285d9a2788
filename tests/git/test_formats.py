"""Repositories with encrypted files, or with another kind of hash."""

import pytest

from tests.harness.scripts import run
from tests.support import Repo, need


def test_files_under_git_crypt_are_plain_in_trees_and_encrypted_in_commits(repo):
    need("git-crypt")
    repo.git("crypt", "init")
    repo.commit({".gitattributes": "*.secret filter=git-crypt diff=git-crypt\n", "a.secret": "first\n" * 9})
    packet = repo.add(test_command="grep first a.secret && grep second a.secret")
    run(repo, "echo second >> a.secret && git diff | grep -x +second", worktree=True)
    assert repo.packet(packet).verified
    assert repo.git("grep", "-l", "--text", "GITCRYPT", "charter/landed") == "charter/landed:a.secret"


@pytest.mark.parametrize("output", ["files", "pr"])
def test_a_sha256_repository(tmp_path, monkeypatch, output):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    repo = Repo.create(tmp_path / "repo")
    monkeypatch.delenv("GIT_DEFAULT_HASH")
    repo.commit({"charter.toml": '[worktree]\npublish = "git show $CHARTER_BRANCH:new"\n'})
    packet = repo.add(test_command="git show HEAD:new", expected_output={"type": output})
    run(repo, "touch new && git add new && git commit -m Mine", worktree=True)
    assert repo.packet(packet).verified
    assert len(repo.packet(packet).commit) == 64
    repo.close()
