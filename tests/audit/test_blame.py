"""`blame` and `recheck`, on work that the real harness ran with a shell command as its agent."""

import json
import shlex

import pytest

import charter
from charter.audit.blame import likeness
from charter.ledger.copies import copies_of

GREET = "def greet(name):\n    greeting = f'Hello, {name}!'\n    return greeting\n"
PART = "def part(name):\n    farewell = f'Goodbye, {name}!'\n    return farewell\n"


def work(repo, text, *, file="app.py", worktree=True, test="true", **fields):
    packet = repo.add(f"Write {text.split()[1]}", test_command=test, **fields)
    command = f"printf %s {shlex.quote(text)} >> {shlex.quote(file)}"
    charter.run(repo.ledger, [packet], agent_command=command, worktree=worktree)
    assert repo.packet(packet).verified
    return packet


def found(repo, line, file="app.py"):
    blame = charter.blame(repo.ledger, file, line)
    return blame.packet.id, blame.via


def test_a_line_leads_to_its_commit_packet_prompt_spec_checks_and_approver(repo, cli, ann):
    repo.commit({"spec/greeting.md": "# Greeting\n\nSay hello.\n"})
    first, second = work(repo, GREET, specs=["greeting"]), work(repo, PART)
    charter.approve(repo.ledger, first, reason="reads well", sign_with=ann[0])
    repo.git("merge", "-q", "charter/landed")
    blame = json.loads(cli("blame", "app.py:2", "--json"))
    assert (blame["packet"]["id"], blame["via"], blame["commit"]) == (first, "commit", repo.packet(first).commit)
    assert blame["request"]["prompt_sha256"] == repo.events("request.planned")[0]["prompt_blob"]
    text = cli("blame", "../app.py:2:5", cwd=repo.path / "spec")
    for part in ("Hello, {name}", "greeting@", "pass  true", "(test@example.com) signed an approval", "reads well"):
        assert part in text
    assert found(repo, 5) == (second, "commit")
    audit = charter.verify(repo.ledger, allowed_signers=ann[1])
    assert (audit.anchor.source, len(audit.signed_approvals)) == (repo.packet(second).commit, 1)


def test_a_line_is_followed_through_a_rename_and_edits_around_it(repo):
    packet = work(repo, GREET)
    repo.git("merge", "-q", "charter/landed")
    repo.git("mv", "app.py", "moved.py")
    repo.commit({})
    repo.write({"moved.py": "import os\n" + GREET})
    assert found(repo, 3, "moved.py") == (packet, "commit")


def test_after_a_squash_or_rebase_the_recorded_diffs_answer_and_it_says_so(repo, cli):
    first, second = work(repo, GREET), work(repo, PART)
    repo.commit({"other.txt": "meanwhile\n"})
    for message in (None, ["--no-edit"], ["-m", "Both"]):
        repo.git("checkout", "-q", "--detach", "main")
        if message is None:
            repo.git("cherry-pick", "HEAD..charter/landed")
        else:
            repo.git("merge", "--squash", "charter/landed")
            repo.git("commit", *message)
        lines = charter.blame_lines(repo.ledger, "app.py")
        assert [(each.packet.id, each.via) for each in lines] == [(first, "diff")] * 3 + [(second, "diff")] * 3
        assert "squash or a rebase" in cli("blame", "app.py:1")


def test_work_in_place_is_found_before_and_after_a_person_commits_it(repo):
    name = 'ü "odd" name.py'
    packet = work(repo, GREET, file=name, worktree=False)
    assert "not committed" in charter.blame(repo.ledger, name, 2).note
    repo.commit({})
    assert found(repo, 2, name) == (packet, "diff")


def test_an_uncommitted_line_in_a_tracked_file_is_never_credited_to_a_commit(repo):
    packet = work(repo, GREET, file="README.md", worktree=False)
    assert found(repo, 3, "README.md") == (packet, "diff")


def test_with_its_diff_redacted_a_rebased_commit_has_only_its_trailer(repo):
    packet = work(repo, GREET)
    repo.commit({"other.txt": "meanwhile\n"})
    repo.git("cherry-pick", "charter/landed")
    charter.redact(repo.ledger, containing="Hello, {name}", reason="private")
    assert found(repo, 2) == (packet, "trailer")


def test_a_line_that_a_revert_put_back_says_so(repo):
    packet = repo.add("Empty the README", test_command="true")
    charter.run(repo.ledger, [packet], agent_command="echo gone > README.md", worktree=True)
    charter.cancel(repo.ledger, packet, revert=True)
    repo.git("merge", "-q", "charter/landed")
    assert found(repo, 1, "README.md") == (packet, "revert")


def test_a_persons_line_is_not_credited_to_a_packet(repo, cli):
    work(repo, GREET + "x = 1\n")
    repo.git("merge", "-q", "charter/landed")
    repo.commit({"app.py": GREET + "x = 1\nimport sys\nx = 1\n"})
    assert "by Test" in cli("blame", "app.py:6", status=1)
    assert "No packet" in cli("blame", "README.md:1", status=1)


def test_a_line_older_than_the_diff_that_repeats_it_is_not_credited(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        repo.commit({"app.py": GREET})
    work(repo, GREET)
    with pytest.raises(charter.CharterError, match="No packet"):
        found(repo, 2)


@pytest.mark.parametrize(
    ("place", "problem"),
    [("README.md:x", "no file"), ("README.md:2", "it has 1"), ("README.md:0", "no line 0"), ("no.py:1", "no file")],
)
def test_a_bad_place_is_named(cli, place, problem):
    assert problem in cli("blame", place, status=2)


def test_only_an_added_line_of_that_file_matches():
    diff = b"diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n kept for a long, long time\n-old\n+new\n"
    lines = [b"kept for a long, long time", b"    new\r"]
    assert likeness(diff, b"f", lines, 1) == 31
    assert likeness(diff, b"f", lines, 0) == likeness(diff, b"g", lines, 1) == likeness(diff, b"f", [b"old"], 0) == 0


@pytest.mark.parametrize("worktree", [True, False])
def test_recheck_judges_the_recorded_tree_and_not_todays_files(repo, cli, worktree):
    packet = work(repo, GREET, test="grep -q Hello app.py", worktree=worktree)
    repo.write({"app.py": "changed since\n"})
    status = repo.git("status", "--porcelain"), repo.git("worktree", "list")
    assert "holds: 1 required check passed again" in cli("recheck", packet)
    assert (repo.git("status", "--porcelain"), repo.git("worktree", "list")) == status
    assert repo.packet(packet).recheck_holds is True
    assert [event["purpose"] for event in repo.events("check.ran")][-1] == "recheck"


def test_a_verdict_that_does_not_hold_shows_in_every_view(repo, cli, tmp_path):
    (luck := tmp_path / "luck").touch()
    packet = work(repo, GREET, test=f"test -e {luck}", worktree=False)
    luck.unlink()
    assert json.loads(cli("recheck", packet, "--json", status=1))["holds"] is False
    charter.receipt(repo.ledger, packet, tmp_path / "made")
    views = [["work"], ["show", packet], ["replay", packet], ["replay", "--from", 1], ["blame", "app.py:1"]]
    for args in [*views, ["verify", "--receipt", tmp_path / "made"]]:
        assert "recheck failed" in cli(*args), args
    assert json.loads(cli("sql", "select recheck_holds from packets", "--json")) == [{"recheck_holds": False}]
    luck.touch()
    cli("recheck", packet)
    assert not repo.packet(packet).needs_person


def test_a_failed_recheck_is_in_the_safety_copy(repo, tmp_path):
    (luck := tmp_path / "luck").touch()
    packet = work(repo, GREET, test=f"test -e {luck}", worktree=False)
    luck.unlink()
    charter.recheck(repo.ledger, packet)
    [folder] = copies_of(repo.ledger)
    with charter.open(folder) as copy:
        assert charter.story(copy, packet).packet.recheck_holds is False


def test_recheck_refuses_what_it_cannot_judge_and_records_nothing(repo, cli):
    unchecked, queued = repo.add(), repo.add()
    charter.run(repo.ledger, [unchecked], agent_command="touch made")
    assert "No required check" in cli("recheck", unchecked, status=1)
    said = cli("recheck", queued, status=1)
    assert "only DONE" in said and "--checks-only" not in said  # which would be refused too
    assert repo.events("packet.rechecked") == []
