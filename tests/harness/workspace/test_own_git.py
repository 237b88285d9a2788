"""A job's git is its own, and its agent sees the packet's work in it."""

import pytest

import charter
from tests.harness.scripts import landed, run


def test_nothing_that_an_agent_does_to_git_reaches_the_user(repo):
    repo.write({"README.md": "The user's edit.\n"})
    repo.git("stash")
    files = [repo.path / ".git" / name for name in ("config", "info/exclude", "refs/stash", "refs/heads/main")]
    before = [file.read_text() for file in files]
    packet = repo.add(test_command="test -f new")
    script = """
        git stash pop; git stash clear; git branch -D main; git branch mine; git tag v1; git config user.name Other
        echo '*' >> $(git rev-parse --git-path info/exclude); touch $(git rev-parse --git-path hooks)/post-merge new
    """
    run(repo, script, worktree=True)
    assert repo.packet(packet).result.output_files == ("new",)
    assert [file.read_text() for file in files] == before
    assert repo.git("for-each-ref", "refs/heads/mine", "refs/tags") == ""
    assert not (repo.path / ".git/hooks/post-merge").exists()


def test_an_agent_cannot_move_the_target(repo):
    repo.add(test_command="false", complexity="simple")
    run(repo, "touch bad; git add -A; git commit -m Bad; git update-ref refs/heads/charter/landed HEAD", worktree=True)
    assert "bad" not in landed(repo)


@pytest.mark.parametrize("same_run", [True, False])
def test_a_later_attempts_git_diff_has_the_work_so_far(repo, tmp_path, same_run):
    packet = repo.add(test_command="test -f second")
    first = "echo more >> README.md; echo 1 > first; git add -A; git commit -m Mine" + ("" if same_run else "; exit 1")
    script = f"if test -e first; then git diff --name-only > {tmp_path}/diff; touch second; else {first}; fi"
    run(repo, script, worktree=True)
    if not same_run:
        charter.retry(repo.ledger, packet, keep=True)
        run(repo, script, worktree=True)
    assert (tmp_path / "diff").read_text().split() == ["README.md", "first"]


def test_a_changed_specs_packet_builds_on_the_landed_work_when_run_alone(repo):
    repo.commit({"spec/greeting.md": "# Greeting\n\nSay hello.\n"})
    repo.add(specs=["greeting"], test_command="test -f greeting")
    run(repo, "echo hello > greeting", worktree=True)
    repo.commit({"spec/greeting.md": "# Greeting\n\nSay hello twice.\n"})
    repo.run("spec", "plan")
    run(repo, "echo hello >> greeting", "next")
    assert repo.git("show", "charter/landed:greeting").split() == ["hello", "hello"]
    assert not (repo.path / "greeting").exists()
