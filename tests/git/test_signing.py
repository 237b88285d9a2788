"""Commits for the user's history are signed as `git commit` would sign them."""

import subprocess

import pytest

import charter
from tests.harness.scripts import run
from tests.support import need


@pytest.fixture
def key(repo, tmp_path):
    key = tmp_path / "key"
    subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "gpg.ssh.allowedSignersFile", tmp_path / "signers")
    repo.git("config", "user.signingKey", key)
    repo.git("config", "commit.gpgSign", "yes")
    return key


def test_landings_merges_reverts_and_published_commits_are_signed(repo, key):
    start = repo.git("rev-parse", "HEAD")
    landed = repo.add("Lands")
    run(repo, "touch a", worktree=True)
    repo.commit({"mine": ""})
    charter.cancel(repo.ledger, landed, revert=True)
    published = repo.add("Is published", expected_output={"type": "pr"})
    run(repo, "touch b")
    history = repo.git("log", "--format=%G? %s", f"{start}..{repo.packet(published).commit}").splitlines()
    assert sorted(line.split()[1] for line in history) == ["A", "Is", "Lands", "Merge", "Revert"]
    assert {line.split()[0] for line in history} == {"G"}


def test_a_key_that_cannot_sign_is_named_before_any_agent_starts(repo, key):
    key.unlink()
    packet = repo.add()
    with pytest.raises(charter.CharterError) as caught:
        run(repo, "touch a", worktree=True)
    assert caught.value.code == "commit_signing_failed"
    assert not repo.packet(packet).requests


def test_work_outlasts_a_key_that_stops_signing(repo, key):
    packet = repo.add(test_command="test -f a")
    assert run(repo, f"touch a; mv {key} {key}.away", worktree=True).error.code == "commit_signing_failed"
    key.with_suffix(".away").rename(key)
    run(repo, "exit 1", worktree=True)
    assert repo.packet(packet).verified
