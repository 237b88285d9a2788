"""`charter land`."""

import os
import pty

import pytest

import charter
from tests.harness.scripts import DONE, finish, run

# Each packet's instruction is the script that does it.
OBEY = f"sed -n '/^## Instruction$/{{n;n;p;q;}}' | sh; {DONE}"


def night(repo):
    assert run(repo, OBEY, worktree=True).ok


def files_on(repo, branch):
    return set(repo.git("ls-tree", "--name-only", branch).split()) - {".gitignore", "README.md", "charter.toml"}


def test_it_brings_a_thread_and_leaves_the_rest_for_later(repo):
    left, taken = repo.add("touch left"), repo.add("echo 1 > taken", test_command="test -f taken")
    night(repo)
    revision = charter.revise(repo.ledger, taken, note="echo 2 > taken")
    night(repo)

    landed = repo.json("land", taken, "--into", "main")

    assert [each["packet"] for each in landed["picked"]] == [taken, revision]
    assert landed["verified"]
    assert files_on(repo, "main") == {"taken"}
    assert (repo.path / "taken").read_text() == "2\n"
    assert repo.git("log", "-1", "--format=%an %B") == repo.git("log", "-1", "--format=%an %B", "charter/landed")
    assert charter.land(repo.ledger, revision, into="main").picked == []

    repo.add("echo 3 > taken")  # the target takes in the copies, and goes on
    night(repo)
    charter.land(repo.ledger, left, into="main")
    assert files_on(repo, "main") == {"left", "taken"}


def test_it_says_what_else_it_must_bring_and_asks(repo):
    repo.commit({"list": "".join(f"{number}\n" for number in range(20))})
    replace = "sed s/^{}$/{}/ list > new; mv new list"
    needed = repo.add("touch needed")
    beneath = repo.add(replace.format(1, "one"))
    repo.add(replace.format(18, "elsewhere"))
    wanted = repo.add(replace.format("one", "uno"), after=[needed])
    night(repo)

    planned = charter.land(repo.ledger, wanted, into="review", dry_run=True).picked
    assert [(each.packet, each.why) for each in planned] == [
        (needed, "dependency"),
        (beneath, "overlap"),
        (wanted, "named"),
    ]
    assert f"must also bring {needed}, {beneath}" in repo.run("land", wanted, "--into", "review", status=1).stderr

    for answer, status, branches in [(b"n\n", 1, ""), (b"y\n", 0, "review")]:
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        code, said = finish(repo.start("land", wanted, "--into", "review", stdin=terminal))
        os.close(keyboard), os.close(terminal)
        assert code == status
        assert f"{wanted} changes its lines" in said
        assert repo.git("branch", "--list", "review") == branches
    assert "uno" in repo.git("show", "review:list")
    assert "elsewhere" not in repo.git("show", "review:list")


def test_work_that_fails_without_a_packet_left_out_is_not_brought(repo):
    first, second = repo.add("touch first"), repo.add("touch second", test_command="test -f first")
    night(repo)

    with pytest.raises(charter.CharterError, match="`test -f first` fails on main"):
        charter.land(repo.ledger, second, into="main")
    assert files_on(repo, "main") == set()

    landed = charter.land(repo.ledger, [second, first], into="main")
    assert landed.commit == repo.git("rev-parse", "charter/landed")


def test_rejected_and_unfinished_work_stays_behind(repo):
    first = repo.add("touch first")
    second = repo.add("touch second", after=[first])
    night(repo)

    charter.cancel(repo.ledger, first)
    with pytest.raises(charter.CharterError, match=f"needs {first}, which is rejected"):
        charter.land(repo.ledger, second, into="main", yes=True)
    revision = charter.revise(repo.ledger, first, note="rm first")
    with pytest.raises(charter.CharterError, match=f"needs {revision}, which is PENDING"):
        charter.land(repo.ledger, second, into="main", yes=True)
    night(repo)

    assert not charter.land(repo.ledger, second, into="main", yes=True).verified
    assert files_on(repo, "main") == {"second"}


def test_a_persons_commits_and_edits_are_never_overwritten(repo):
    packet = repo.add("echo agent > README.md")
    night(repo)

    repo.write({"README.md": "mine\n"})
    with pytest.raises(charter.CharterError, match="main cannot move"):
        charter.land(repo.ledger, packet, into="main")
    repo.commit({})
    with pytest.raises(charter.CharterError, match="conflicts with main in README"):
        charter.land(repo.ledger, packet, into="main")

    assert (repo.path / "README.md").read_text() == "mine\n"


def test_it_needs_a_commit_and_a_branchs_name(repo):
    packet = repo.add("touch here")
    run(repo, OBEY, worktree=False)

    with pytest.raises(charter.CharterError, match="no commit to bring"):
        charter.land(repo.ledger, packet, into="review")
    for name in ("", "-x", "a b", "HEAD", "@{-1}"):
        with pytest.raises(charter.BadInput, match="cannot be the name of a branch"):
            charter.land(repo.ledger, packet, into=name)
