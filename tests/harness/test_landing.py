"""Worktrees, the target branch, and the morning after."""

import re
import shutil

import pytest

import charter
from charter.git.target import Target
from tests.audit import conftest
from tests.harness.scripts import DONE, block, execute, finish, landed, launch, pids_in, requests_of, run

cli = conftest.cli

OWN_FILE = "touch $CHARTER_PACKET_ID"


def together(tmp_path, count=2):
    """Holds first attempts until all have started, so that they share a base."""
    return f"echo $$ >> {tmp_path}/met; until [ $(wc -l < {tmp_path}/met) -ge {count} ]; do sleep 0.02; done"


def test_work_lands_with_trailers_and_leaves_the_users_edits_alone(repo):
    repo.commit({"staged": "1", "unstaged": "1"})
    repo.write({"staged": "2", "unstaged": "2", "private": "x"})
    repo.git("add", "staged")
    before = (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD"), repo.git("diff", "HEAD"))
    first = repo.add("First", test_command="true")
    second = repo.add("Second", test_command=f"test -f {first}", after=[first])
    done = execute(repo, f"{OWN_FILE}; git add -A; git commit -qm mine; {DONE}", "--jobs", "2")
    assert (repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD"), repo.git("diff", "HEAD")) == before
    assert "will not see your uncommitted changes: staged, unstaged, private" in done.stderr
    assert "  charter land\n" in done.stdout
    assert repo.git("diff", "--name-only", "HEAD", "charter/landed").split() == sorted([first, second])
    message = repo.git("log", "-1", "--format=%B", repo.packet(second).commit).splitlines()
    assert message[:6] == [
        "Second",
        "",
        "finished",
        "",
        f"Charter-Packet: {second}",
        f"Charter-Request: {repo.packet(second).requests[0]}",
    ]
    assert repo.events()[int(message[6].split()[2]) - 1]["hash"] == message[6].split()[3]
    assert repo.git("stash", "list") == ""
    assert re.findall(r"\S+/(\S+) ", repo.git("worktree", "list")) == ["repo", "charter-kept"]


def test_a_false_claim_lands_nothing_and_a_retry_keeps_the_old_branch(repo, one_attempt):
    packet = repo.add(test_command="test ! -f wrong", complexity="simple")
    assert not run(repo, "touch wrong").ok
    assert "wrong" not in landed(repo)
    charter.retry(repo.ledger, packet)
    run(repo, "touch right", worktree=True)
    assert ("right" in landed(repo), "wrong" in landed(repo)) == (True, False)
    assert "wrong" in repo.git("ls-tree", "--name-only", requests_of(repo, packet)[0].branch)


def test_two_that_pass_alone_and_fail_together_do_not_both_land(repo, one_attempt, tmp_path):
    packets = [repo.add(f"P{n}", test_command="test $(ls wp-* | wc -l) = 1", complexity="simple") for n in range(2)]
    run(repo, f"{OWN_FILE}; {together(tmp_path)}", jobs=2)
    assert sorted(repo.packet(each).phase for each in packets) == ["DONE", "FAILED"]
    assert len([name for name in landed(repo) if name.startswith("wp-")]) == 1


def test_a_conflict_goes_to_the_fix_loop(repo, tmp_path):
    packets = [repo.add(f"P{n}", test_command="true") for n in range(2)]
    resolve = "if grep -q 'attempt 3 of'; then sed -i '/^[<=>]/d' README.md; fi"
    script = f"if grep -q '<<<' README.md; then {resolve}; else echo $CHARTER_PACKET_ID > README.md; fi"
    assert run(repo, f"{script}; {together(tmp_path)}", jobs=2).ok
    assert sorted(repo.git("show", "charter/landed:README.md").split()) == sorted(packets)
    loser = max(packets, key=lambda each: len(repo.packet(each).requests))
    assert [each.reason for each in requests_of(repo, loser)[:2]] == ["merge conflict in README.md"] * 2


def test_an_unresolved_conflict_keeps_a_branch_without_markers(repo, tmp_path):
    packets = [repo.add(f"P{n}", complexity="simple") for n in range(2)]
    run(repo, f"grep -q '<<<' README.md || echo $CHARTER_PACKET_ID > README.md; {together(tmp_path)}", jobs=2)
    [loser] = [each for each in packets if repo.packet(each).phase == "FAILED"]
    assert repo.git("show", f"{requests_of(repo, loser)[-1].branch}:README.md") == loser


def test_the_target_takes_in_the_base_at_each_run(repo):
    repo.add("First")
    run(repo, OWN_FILE, worktree=True)
    repo.commit({"mine": ""})
    second = repo.add("Second", test_command="test -f mine")
    run(repo, "echo agent > README.md", worktree=True)
    assert repo.packet(second).verified
    repo.commit({"README.md": "person\n"})
    repo.add("Third")
    assert "they conflict in README.md" in run(repo, "true").warnings[0]


def test_a_checked_out_target_moves_by_fast_forward_and_never_over_edits(repo):
    repo.write({"README.md": "my edit\n"})
    first = repo.add("First", test_command="true")
    run(repo, OWN_FILE, into="main")
    assert ((repo.path / first).exists(), repo.git("status", "--porcelain")) == (True, "M README.md")
    second = repo.add("Second", test_command="true")
    run(repo, "echo theirs > README.md", into="main")
    assert (repo.packet(second).cause, (repo.path / "README.md").read_text()) == ("landing", "my edit\n")
    repo.git("checkout", "README.md")
    charter.retry(repo.ledger, second, checks_only=True)
    assert (repo.packet(second).verified, (repo.path / "README.md").read_text()) == (True, "theirs\n")


def test_setup_prepares_each_worktree_and_its_files_never_land(repo):
    repo.commit(
        {"charter.toml": '[worktree]\nsetup = "mkdir e c; touch e/tool e/pyvenv.cfg c/local; date >> README.md"\n'}
    )
    packet = repo.add(test_command="test -f e/tool && touch coverage.xml")
    run(repo, "touch c/new e/more", worktree=True)
    assert (repo.packet(packet).verified, repo.git("diff", "--name-only", "HEAD", "charter/landed")) == (
        True,
        "c/new",
    )


def test_a_failing_setup_spends_no_attempt(repo):
    repo.commit({"charter.toml": '[worktree]\nsetup = "echo NO $((1+1)); false"\n'})
    packet = repo.add()
    assert "NO 2" in run(repo, "true").error.message
    assert (repo.packet(packet).phase, repo.packet(packet).requests) == ("PENDING", ())


def test_removing_one_of_three_live_worktrees_harms_no_other(repo, tmp_path):
    packets = [repo.add(f"P{n}", test_command="true") for n in range(3)]
    wait = f"until [ -f {tmp_path}/go ]; do sleep 0.02; done"
    runner = launch(repo, f"pwd > {tmp_path}/folder; {together(tmp_path, 3)}; {wait}; {OWN_FILE}", "--jobs", "3")
    pids_in(tmp_path / "met", 3)
    shutil.rmtree((tmp_path / "folder").read_text().strip())
    (tmp_path / "go").touch()
    assert finish(runner)[0] == 0
    assert sorted(len(repo.packet(each).requests) for each in packets) == [1, 1, 2]
    repo.git("fsck", "--strict")


def test_pr_output_is_published_and_dependants_wait_for_its_merge(repo, tmp_path):
    repo.commit({"charter.toml": f"[worktree]\npublish = 'echo \"$CHARTER_BRANCH $CHARTER_TITLE\" > {tmp_path}/pr'\n"})
    first = repo.add("Title $(touch x)", expected_output={"type": "pr"}, test_command="true")
    second = repo.add("Second", after=[first])
    run(repo, OWN_FILE)
    branch = repo.packet(first).published_branch
    assert (tmp_path / "pr").read_text() == f"{branch} Title $(touch x)\n"
    assert (first in landed(repo), repo.packet(second).ready) == (False, False)
    repo.git("merge", "--squash", branch)
    repo.git("commit", "-qm", "Squashed")
    repo.commit({first: "and then edited"})
    run(repo, OWN_FILE)
    assert repo.packet(second).phase == "DONE"


@pytest.mark.parametrize("worktree", [False, True])
def test_retry_with_a_note_goes_on_from_the_edits(repo, cli, worktree):
    packet = repo.add(test_command="test -f half -a -f rest")
    run(repo, f"touch half; {block(status='blocked', summary='Which algorithm?')}", worktree=worktree)
    assert "Which algorithm?" in cli("work", "--since", "12h")
    assert f"next: charter agent {packet} --exec\n" in cli("retry", packet, "--note", "Use RS256", "--keep")
    assert "Use RS256" in cli("show", packet)
    run(repo, "grep -q 'Use RS256' && touch rest", worktree=worktree)
    assert (repo.packet(packet).verified, repo.packet(packet).result.output_files) == (True, ("half", "rest"))


@pytest.mark.parametrize("worktree", [False, True])
def test_checks_only_runs_no_agent(repo, cli, tmp_path, worktree):
    packet = repo.add(test_command=f"test -f {tmp_path}/service-is-up", complexity="simple")
    run(repo, "touch new", worktree=worktree)
    cli("retry", packet, "--checks-only", status=1)
    (tmp_path / "service-is-up").touch()
    assert "is VERIFYING" in cli("retry", packet, "--checks-only", "--later")
    cli("agent", "--exec")
    assert (repo.packet(packet).verified, len(repo.packet(packet).requests)) == (True, 3)


def test_rejecting_lists_dependants_and_lands_a_checked_revert(repo, cli, tmp_path):
    repo.commit({"charter.toml": f'[[checks]]\ncommand = "test ! -f {tmp_path}/red"\n'})
    first = repo.add("First")
    second = repo.add("Second", after=[first])
    run(repo, OWN_FILE)
    (tmp_path / "red").touch()
    assert "nothing landed" in cli("cancel", first, "--revert", status=1)
    assert (repo.packet(first).reason, first in landed(repo)) == ("rejected", True)
    (tmp_path / "red").unlink()
    assert charter.cancel(repo.ledger, first, revert=True).dependants == [second]
    assert (first in landed(repo), second in landed(repo)) == (False, True)
    assert charter.cancel(repo.ledger, first, revert=True).revert_commit is None


def test_a_commit_that_arrives_at_the_last_instant_is_not_overwritten(repo, monkeypatch):
    packet, advance = repo.add(test_command="true"), Target.advance

    def beaten_once(self, old, new):
        if old and not (repo.path / "mine").exists():
            repo.commit({"mine": ""})
            repo.git("branch", "--force", "charter/landed")
        return advance(self, old, new)

    monkeypatch.setattr(Target, "advance", beaten_once)
    run(repo, "touch new", worktree=True)
    assert ({"mine", "new"} < set(landed(repo)), repo.packet(packet).verified) == (True, True)
    assert len(repo.events("landing.abandoned")) == 1
    assert [each["purpose"] for each in repo.events("check.ran")].count("verdict") == 2


CHANGES_A_PROTECTED_FILE = "echo 2 > $(grep -o 'guarded-[ab]' | head -1); touch $CHARTER_PACKET_ID"


@pytest.mark.parametrize(("names_a_runner", "flags"), [(True, []), (True, ["--later"]), (False, [])])
def test_approving_several_lands_them_and_goes_on_with_what_waited(repo, cli, names_a_runner, flags):
    runner = f'runner = "own"\n[runners.own]\ncommand = "{OWN_FILE}"\n' if names_a_runner else ""
    repo.commit({"charter.toml": f'protected = ["guarded-*"]\n{runner}'})
    repo.commit({"guarded-a": "1\n", "guarded-b": "1\n"})
    held = [repo.add(test_command=f"grep 2 guarded-{name}") for name in "ab"]
    dependant = repo.add(after=held, test_command=f"test -f {held[0]} -a -f {held[1]}")
    last = repo.add(after=[dependant])
    run(repo, CHANGES_A_PROTECTED_FILE)
    unrelated = repo.add()
    assert [repo.packet(each).cause for each in held] == ["protected"] * 2

    said = cli("approve", *held, *flags)

    assert [repo.packet(each).phase for each in held] == ["VERIFYING" if flags else "DONE"] * 2
    goes_on = names_a_runner and not flags
    assert [repo.packet(each).phase for each in (dependant, last)] == ["DONE" if goes_on else "PENDING"] * 2
    assert (f"{last} DONE" in said, repo.packet(unrelated).phase) == (goes_on, "PENDING")
    assert (f"charter agent {dependant} --exec" in said) == (not names_a_runner)
    assert len({event["run"] for event in repo.events("landing.started") if event["packet"] in held}) == (not flags)


def test_approve_takes_packets_or_a_commit(repo, cli):
    for args in ([], [repo.add(), "--commit", "HEAD"]):
        assert "or else one commit" in cli("approve", *args, status=2)
    assert "must be signed" in cli("approve", "--commit", "HEAD", status=2)


@pytest.mark.parametrize("keep", [False, True])
def test_work_that_is_still_on_the_target_is_not_done_again(repo, keep):
    packet = repo.add()
    run(repo, "touch bad")
    charter.cancel(repo.ledger, packet, keep=keep)
    with pytest.raises(charter.CharterError, match="still on charter/landed"):
        charter.retry(repo.ledger, packet)
    charter.cancel(repo.ledger, packet, revert=True)
    assert charter.retry(repo.ledger, packet).phase == "PENDING"


def test_kept_edits_stay_with_the_branch_that_they_were_made_for(repo):
    packet = repo.add()
    run(repo, f"touch half; {block(status='blocked')}", into="feature")
    charter.retry(repo.ledger, packet, keep=True)
    run(repo, "touch rest")
    assert {"half", "rest"} < set(repo.git("ls-tree", "--name-only", "feature").split())
    assert "half" not in landed(repo)


def test_a_repeated_revert_leaves_later_work_alone(repo):
    first = repo.add()
    run(repo, "touch same")
    charter.cancel(repo.ledger, first, revert=True)
    repo.add()
    run(repo, "touch same")
    assert charter.cancel(repo.ledger, first, revert=True).revert_commit is None
    assert "same" in landed(repo)


def test_a_revert_that_the_target_has_lost_can_be_made_again(repo):
    packet = repo.add()
    run(repo, "touch bad")
    charter.cancel(repo.ledger, packet, revert=True)
    repo.git("branch", "--force", "charter/landed", "charter/landed^")
    charter.cancel(repo.ledger, packet, revert=True)
    assert "bad" not in landed(repo)
