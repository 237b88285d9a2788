"""Asking for changes, and what becomes of rejected work."""

import re

import pytest

import charter
from charter.diffs import numbered
from tests.audit import conftest
from tests.harness.scripts import requests_of, run
from tests.harness.test_morning import needing_a_person

cli = conftest.cli


@pytest.fixture
def done(repo):
    packet = repo.add("Greet the user", test_command="test -s greet.txt", success_criteria=["It is polite"])
    run(repo, "printf 'one\\nhullo\\n' > greet.txt", worktree=True)
    return packet


def test_a_revision_builds_on_the_work_and_hears_the_review(repo, cli, done):
    revision = re.search(r"wp-\w+", cli("revise", done, "--note", "Spell it", "--comment", "./greet.txt:2:Say: hello"))[
        0
    ]

    run(repo, "sed -i.bak s/hullo/hello/ greet.txt; rm greet.txt.bak")

    assert repo.git("show", "charter/landed:greet.txt") == "one\nhello"
    assert repo.packet(revision).verified
    prompt = requests_of(repo, revision)[0].prompt
    for part in ("Spell it", "Greet the user", "test -s greet.txt", "It is polite", "+hullo", "> hullo\n\nSay: hello"):
        assert part in prompt
    assert repo.packet(revision).revises == done
    assert [each.id for each in repo.packet(done).thread] == [done, revision]
    assert f"{done} (DONE) > {revision} (DONE)" in cli("show", done)
    assert f"revises {done}" in cli("work", "--all")
    rows = list(charter.sql(repo.ledger, "SELECT revises, comments[1].line FROM packets ORDER BY seq"))
    assert rows == [(None, None), (done, 2)]


def test_a_bad_comment_queues_nothing(repo, done):
    causes = {
        "just words": "names no file and line",
        "greet.txt:2: ": "has no text",
        "greet.txt:0:x": "a line from 1",
        "greet.txt:3:x": "has no line 3",
        "gret.txt:1:x": "has no file",
        "../outside:1:x": "has no file",
    }
    for comment, cause in causes.items():
        with pytest.raises(charter.BadInput, match=cause):
            charter.revise(repo.ledger, done, comments=[comment])
    with pytest.raises(charter.BadInput, match="Say what should change"):
        charter.revise(repo.ledger, done, note=" ")
    with pytest.raises(charter.BadInput, match="only a revision has"):
        repo.add(revises=done)
    assert not charter.queue(repo.ledger).items


# spec: lifecycle#revisions-and-rejections
def test_only_finished_work_can_be_revised(repo):
    with pytest.raises(charter.CharterError, match="only finished work"):
        charter.revise(repo.ledger, repo.add(), note="Again")


# spec: lifecycle#revisions-and-rejections
def test_revisions_of_one_thread_take_turns_and_are_sent_once(repo, done):
    seen, long = repo.ledger.position().seq, "Explain. " * 500
    first = charter.revise(repo.ledger, done, comments=[{"file": "greet.txt", "line": 1, "text": long}], seen=seen)
    with pytest.raises(charter.CharterError, match="changed while you were reviewing"):
        charter.revise(repo.ledger, done, note="Twice", seen=seen)
    second = charter.revise(repo.ledger, done, note="And this", key="round-2")

    assert charter.revise(repo.ledger, done, note="And this", key="round-2") == second
    assert repo.packet(second).after == (first,)
    assert repo.packet(first).comments[0].text == long.strip()


# spec: lifecycle#revisions-and-rejections
def test_rejected_work_needs_a_person_while_no_revision_stands(repo, done):
    charter.cancel(repo.ledger, done, reason="Too informal")
    assert needing_a_person(repo) == {done}

    revision = charter.revise(repo.ledger, done)
    assert needing_a_person(repo) == set()
    charter.cancel(repo.ledger, revision)
    assert needing_a_person(repo) == {done}
    charter.retry(repo.ledger, revision, note="Use a full sentence")
    assert needing_a_person(repo) == set()

    run(repo, "echo 'Good morning.' > greet.txt")
    assert "Too informal" in requests_of(repo, revision)[0].prompt
    assert "Use a full sentence" in repo.packet(revision).retry_notes


@pytest.mark.parametrize("is_finished", [True, False])
def test_only_a_revision_that_is_still_to_come_answers_a_rejection(repo, done, is_finished):
    revision = charter.revise(repo.ledger, done, note="Again")
    if is_finished:
        run(repo, "echo hello > greet.txt")

    charter.cancel(repo.ledger, done, reason="The whole idea is wrong")

    assert needing_a_person(repo) == ({done} if is_finished else set())
    with pytest.raises(charter.CharterError, match="is rejected" if is_finished else "is PENDING"):
        charter.land(repo.ledger, revision)
    assert charter.land(repo.ledger).picked == []


def test_the_reason_for_a_rejection_reaches_a_retry(repo, done):
    charter.cancel(repo.ledger, done, reason="Too informal", revert=True)
    charter.retry(repo.ledger, done)

    (request,) = charter.plan(repo.ledger, done)

    assert "Too informal" in charter.get_request(repo.ledger, request.id).prompt


def test_rejected_work_can_be_knowingly_kept(repo, cli, done):
    cli("cancel", done, "--keep")

    assert needing_a_person(repo) == set()
    assert repo.git("show", "charter/landed:greet.txt")


@pytest.mark.parametrize("by_hand", [False, True])
def test_reverted_work_needs_nobody(repo, done, by_hand):
    if by_hand:
        repo.git("branch", "-f", "charter/landed", "main")

    charter.cancel(repo.ledger, done, revert=True)

    assert needing_a_person(repo) == set()
    with pytest.raises(charter.CharterError, match="is reverted"):
        charter.revise(repo.ledger, done, note="Again")


def test_a_revision_follows_work_that_landed_on_another_branch(repo):
    packet = repo.add()
    run(repo, "echo one > notes", into="feature")
    charter.revise(repo.ledger, packet, note="Add a line")

    run(repo, "echo two >> notes")

    assert repo.git("show", "feature:notes") == "one\ntwo"


def test_a_branch_that_no_forge_follows_cannot_be_revised(repo):
    packet = repo.add(expected_output={"type": "pr"})
    run(repo, "touch notes")

    with pytest.raises(charter.CharterError, match="out for review"):
        charter.revise(repo.ledger, packet, note="Again")


def test_a_diff_is_numbered_as_comments_count():
    diff = [
        "diff --git a/x b/x",
        "+++ b/x",
        "@@ -7,2 +9,2 @@",
        " same",
        "-old",
        "+new",
        "diff --git a/y b/y",
        "+++ b/y",
    ]

    assert [number for number, _ in numbered(diff)] == ["", "", "", "9", "", "10", "", ""]
