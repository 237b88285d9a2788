"""`charter land`."""

import io
import json

import pytest

import charter
from tests.audit import conftest
from tests.harness.scripts import OBEY, block, run
from tests.harness.upkeep.test_base_moves import queue_repair
from tests.proof.projects import FEATURE, GREEN, python_test
from tests.support import UNITTEST

cli = conftest.cli


def night(repo):
    assert run(repo, OBEY).ok


def type_at_a_terminal(monkeypatch, answer):
    keyboard = io.StringIO(answer)
    keyboard.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", keyboard)


def brought(landed):
    return [each.packet for each in landed.picked]


def files_on(repo, branch):
    return set(repo.git("ls-tree", "--name-only", branch).split()) - {".gitignore", "README.md", "charter.toml"}


# spec: lifecycle#taking-packets-to-a-branch
def test_it_brings_a_thread_and_leaves_the_rest_for_later(repo, cli):
    left, taken = repo.add("touch left"), repo.add("echo 1 > taken", test_command="test -f taken")
    night(repo)
    revision = charter.revise(repo.ledger, taken, note="echo 2 > taken")
    night(repo)

    landed = json.loads(cli("land", taken, "--json"))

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


def test_it_says_what_else_it_must_bring_and_asks(repo, cli, monkeypatch):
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
    assert f"must also bring {needed}, {beneath}" in cli("land", wanted, "--into", "review", status=1)

    for answer, status, branches in [("n\n", 1, ""), ("y\n", 0, "review")]:
        type_at_a_terminal(monkeypatch, answer)
        assert f"{wanted} changes its lines" in cli("land", wanted, "--into", "review", status=status)
        assert repo.git("branch", "--list", "review") == branches
    assert "uno" in repo.git("show", "review:list")
    assert "elsewhere" not in repo.git("show", "review:list")


# spec: lifecycle#taking-packets-to-a-branch
def test_work_that_fails_without_a_packet_left_out_is_not_brought(repo):
    first, second = repo.add("touch first"), repo.add("touch second", test_command="test -f first")
    night(repo)

    with pytest.raises(charter.CharterError, match="on main with this work `test -f first`"):
        charter.land(repo.ledger, second, into="main")
    assert files_on(repo, "main") == set()

    landed = charter.land(repo.ledger, [second, first], into="main")
    assert landed.commit == repo.git("rev-parse", "charter/landed")


def test_an_approval_covers_only_the_tests_that_it_was_shown(repo, monkeypatch):
    monkeypatch.setattr("charter.harness.commands.land.MAX_LISTED_FILES", 2)  # which the two holds reach only together
    skip = "    if os.path.exists('{}') and os.path.exists('{}'):\n        raise unittest.SkipTest\n"
    source = f"import os, unittest\n\n\ndef add(a, b):\n{skip.format('work', 'work')}    return a + b\n"
    source += f"\n\ndef half(a):\n{skip.format('work', 'mine')}    return a / 2\n"
    repo.commit(GREEN | FEATURE | {"calc.py": source, "test_old.py": python_test("old", 1, 1)})
    for script in ("touch work", "rm test_old.py"):
        packet = repo.add(test_command=UNITTEST, prove="off")
        run(repo, f"{script}; {block(status='done', changed_tests='obsolete')}")
        assert charter.approve(repo.ledger, packet)[0].verified
    assert charter.land(repo.ledger, into="review").verified

    repo.commit({"mine": ""})
    with pytest.raises(charter.CharterError, match=r"expected to fail: test_half\S*$"):
        charter.land(repo.ledger)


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
    with pytest.raises(charter.BadInput, match="list of packets is empty"):
        charter.land(repo.ledger, [])
    repo.git("switch", "--detach")
    with pytest.raises(charter.BadInput, match="HEAD is detached"):
        charter.land(repo.ledger)


def test_plain_land_shows_the_work_and_fast_forwards_to_the_very_commits(repo, cli, monkeypatch):
    assert "nothing to bring: main has all accepted work" in cli("land")
    first = repo.add("touch first", test_command="test -f first")
    night(repo)
    repo.commit({"mine": ""})  # so that the target has a merge
    second = repo.add("touch second")
    night(repo)

    with monkeypatch.context() as patch:
        type_at_a_terminal(patch, "n\n")
        assert first in cli("land", status=1) and files_on(repo, "main") == {"mine"}
    said = cli("land")

    assert said.index(first) < said.index(second) < said.index("main is now at")
    assert repo.git("rev-parse", "main") == repo.git("rev-parse", "charter/landed")
    assert (repo.path / "second").exists() and charter.land(repo.ledger).picked == []


def test_plain_land_leaves_out_rejected_work_and_what_needs_it(repo, cli):
    rejected, good = repo.add("echo 1 > bad"), repo.add("touch good")
    dependant, overlapping = repo.add("touch more", after=[rejected]), repo.add("echo 2 > bad")
    reverted = repo.add("touch undone")
    night(repo)
    charter.cancel(repo.ledger, rejected)
    charter.cancel(repo.ledger, reverted, revert=True)
    assert run(repo, "true").merge_command == "charter land"

    said = cli("land")

    assert files_on(repo, "main") == {"good"} and good in said
    for why in (f"{rejected} is rejected", f"{dependant} needs {rejected}", f"{overlapping} needs {rejected}"):
        assert f"Left out: {why}" in said
    assert reverted not in repo.git("log", "main")


def test_plain_land_goes_on_top_of_new_commits_and_knows_a_squash(repo, cli):
    repo.add("echo 1 > file"), repo.add("echo 2 > file")
    night(repo)
    repo.git("merge", "--squash", "charter/landed")
    repo.git("commit", "-m", "In my own words")
    repo.commit({"file": "3\n"})
    assert charter.land(repo.ledger).picked == []
    clashing, good = repo.add("echo agent > README.md"), repo.add("touch good")
    night(repo)
    repo.commit({"README.md": "mine\n"})

    assert f"Left out: {clashing} conflicts with main in README.md" in cli("land", status=1)
    assert good in repo.git("log", "-1", "main") and repo.git("rev-list", "--merges", "main") == ""


@pytest.mark.parametrize("goes_on", [False, True])
def test_plain_land_takes_a_repair_with_its_merge(repo, goes_on):
    packet = repo.add("echo theirs > README.md")
    night(repo)
    repo.commit({"README.md": "mine\n"})
    repair = queue_repair(repo, run(repo, "true"))
    run(repo, "echo both > README.md")
    if goes_on:
        repo.commit({"later": ""})

    assert brought(charter.land(repo.ledger)) == [packet, repair]
    assert (repo.path / "README.md").read_text() == "both\n"
    assert repo.git("rev-list", "--count", "charter/landed..main") == ("2" if goes_on else "0")


def test_plain_land_leaves_another_branchs_commits_behind(repo):
    repo.git("switch", "-c", "experiment")
    repo.commit({"private": ""})
    repo.add("touch done")
    night(repo)
    repo.git("switch", "main")
    charter.land(repo.ledger)
    assert files_on(repo, "main") == {"done"}


@pytest.mark.parametrize("how", ["land", "squash"])
def test_a_revert_names_the_branches_that_have_the_work_and_land_brings_it(repo, cli, how):
    packet = repo.add("touch bad", test_command="test -f bad")
    night(repo)
    repo.git("branch", "untouched")
    if how == "land":
        charter.land(repo.ledger)
    else:
        repo.git("merge", "--squash", "charter/landed")
        repo.git("commit", "-m", "In my own words")
    repo.git("branch", "release")

    assert "These branches still have the work: main, release." in cli("cancel", packet, "--revert")
    assert "its revert" in cli("land") and files_on(repo, "main") == set()
    assert charter.land(repo.ledger).picked == []
    assert charter.cancel(repo.ledger, packet, revert=True).still_on == ["release"]


@pytest.mark.parametrize("then", ["retried", "cancelled again"])
def test_a_revert_still_comes_after_its_packet_is_retried(repo, then):
    packet = repo.add("touch bad")
    night(repo)
    charter.land(repo.ledger)
    charter.cancel(repo.ledger, packet, revert=True)
    charter.retry(repo.ledger, packet)
    if then == "cancelled again":
        charter.cancel(repo.ledger, packet)
    assert [each.revert for each in charter.land(repo.ledger).picked] == [True]
    assert (files_on(repo, "main"), charter.land(repo.ledger).picked) == (set(), [])


def test_the_revert_of_a_merged_pull_request_comes_with_plain_land(repo):
    packet = repo.add("touch bad", expected_output={"type": "pr"})
    night(repo)
    repo.git("merge", repo.packet(packet).published_branch)
    night(repo)
    charter.cancel(repo.ledger, packet, revert=True)
    assert brought(charter.land(repo.ledger)) == [packet]
    assert files_on(repo, "main") == set()


@pytest.mark.parametrize(("work", "undoing"), [("touch first", "rm first"), ("echo 2 > limit", "echo 1 > limit")])
def test_a_packet_brings_the_work_that_it_undoes_though_git_sees_no_conflict(repo, work, undoing):
    repo.commit({"limit": "1\n"})
    first, _, second = repo.add(work), repo.add("touch other"), repo.add(f"{undoing}; touch second")
    night(repo)
    planned = charter.land(repo.ledger, second, dry_run=True).picked
    assert [(each.packet, each.why) for each in planned] == [(first, "overlap"), (second, "named")]


@pytest.mark.parametrize("after_a_run", [False, True])
def test_a_branch_that_never_had_reverted_work_needs_no_revert(repo, after_a_run):
    packet = repo.add("echo 1 > file")
    night(repo)
    charter.cancel(repo.ledger, packet, revert=True)
    repo.commit({"file": "mine\n"})
    if after_a_run:
        night(repo)
    landed = charter.land(repo.ledger)
    assert (landed.picked, landed.left_out) == ([], [])


def test_a_revert_that_conflicts_with_amended_work_is_not_said_to_have_come(repo):
    packet = repo.add("echo 1 > bad")
    night(repo)
    charter.land(repo.ledger)
    (repo.path / "bad").write_text("2\n")
    repo.git("commit", "--all", "--amend", "--no-edit")
    charter.cancel(repo.ledger, packet, revert=True)
    landed = charter.land(repo.ledger)
    assert (landed.picked, [each.code for each in landed.left_out]) == ([], ["conflict"])
