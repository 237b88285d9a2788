"""From a claim to a verdict."""

import json
import shlex
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

import charter
from charter.events.work import CheckType
from charter.packets.inbox import result_in
from charter.rules.lifecycle import MAX_ATTEMPTS
from tests.harness.scripts import DONE, OBEY, block, execute, phases_of, requests_of, run, settings
from tests.support import Repo


def test_a_failed_check_goes_back_with_its_output(repo):
    packet = repo.add(test_command="cat answer; grep -q 42 answer")
    execute(
        repo, f"if grep -q 'WRONG GUESS'; then echo 42 > answer; else echo WRONG GUESS > answer; fi; {DONE}", "next"
    )
    found = repo.json("show", packet)
    assert (found["verified"], found["fix_iteration"], found["result"]["output_files"]) == (True, 1, ["answer"])
    attempt = ["EXECUTING", "VERIFYING"]
    assert phases_of(repo, packet) == ["PENDING", "ACCEPTED", *attempt, "FIXING", *attempt, "DONE"]
    assert repo.git("show", f"{found['result']['tree']}:answer") == "42"
    repo.git("gc", "-q", "--prune=now")
    assert repo.git("show", f"{requests_of(repo, packet)[0].tree}:answer") == "WRONG GUESS"


def test_attempts_are_bounded_by_complexity(repo):
    assert MAX_ATTEMPTS == {"simple": 3, "medium": 5, "complex": 10}
    packet = repo.add(test_command="false", complexity="simple")
    assert not run(repo, "echo All is complete").ok
    found = repo.packet(packet)
    assert (found.phase, len(found.requests), found.result.tests_passed) == ("FAILED", 3, False)
    assert charter.retry(repo.ledger, packet).fix_iteration == 0


def test_the_echo_of_the_prompt_is_no_report(repo):
    packet = repo.add('Reply with:\n```workresult\n{"status": "blocked"}\n```')
    execute(repo, "cat")
    assert (requests_of(repo, packet)[0].claim.via, repo.packet(packet).verified) == ("exit_code", False)


@pytest.mark.parametrize("wrap", ["text", "claude", "other"])
def test_a_block_gives_the_same_verdict_as_text_or_in_json(repo, wrap):
    packet = repo.add()
    text = 'Sorry.\n```workresult\n{"status": "Blocked", "summary": "Which key?"}\n```'
    event = {"type": "result", "subtype": "success", "result": text} if wrap == "claude" else {"say": [{"it": text}]}
    execute(repo, "printf '%s\\n' " + shlex.quote(text if wrap == "text" else json.dumps(event)), status=1)
    found = repo.packet(packet)
    assert (found.phase, found.cause, found.reason) == ("BLOCKED", "question", "Which key?")


def test_the_claim_is_a_report_else_a_block_else_the_exit_code(repo, tmp_path):
    claims = [
        (f"charter report --status failed -m no; {DONE}; {block(status='failed')}; exit 1", "DONE", "report"),
        (f"{block(status='failed')}; {block(status='done')}; exit 1", "DONE", "block"),
        (block(status="failed"), "FAILED", "block"),
        ("""printf '```workresult\\n{"status": "failed", oops\\n```\\n'""", "FAILED", "block"),
        ("echo fine", "DONE", "exit_code"),
        ("echo broke; exit 7", "FAILED", "exit_code"),
        ("kill -9 $$", "FAILED", "exit_code"),
    ]
    packets = [repo.add() for _ in claims]
    for packet, (script, _, _) in zip(packets, claims, strict=True):
        (tmp_path / packet).write_text(script)
    run(repo, f"exec sh {tmp_path}/$CHARTER_PACKET_ID")
    found = [(repo.packet(each).phase, requests_of(repo, each)[0].claim.via) for each in packets]
    assert found == [(phase, via) for _, phase, via in claims]


_PIECES = ["```", "~~~", "workresult", "\n", '{"status":', '"done"', '"failed"', "}", "[", ",", '"summary":', "\ud800"]
_PIECES += ['"criteria_met":', '{"a":[]}', '"follow_up_packets":', "null", "1e999", '"\\ud800"', " ", "\r"]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=5), max_size=30).map("".join))
def test_any_message_gives_a_valid_result_or_none(noise):
    result = result_in(f"```workresult\n{noise}", "")
    assert result is None or result.status in ("done", "failed", "blocked")
    assert result_in(noise, noise) is None


@given(st.text())
def test_a_blocks_summary_may_hold_anything(summary):
    assert result_in(f"```workresult\n{json.dumps({'status': 'done', 'summary': summary})}\n```", "").summary == summary


# A packet's fields, what its agent does, and why that is not verified.
VERDICTS = [
    ({"test_command": "true"}, "true", "no file changed"),
    ({"test_command": "echo same > README.md; touch made"}, "true", "no file changed"),
    ({"test_command": "true", "expected_output": {"type": "report"}}, "true", None),
    ({}, "touch a", "no required check ran"),
    ({"verification_spec": [{"command": "true", "required": False}]}, "touch b", "no required check ran"),
    ({"verification_spec": [{"command": "true", "paths": ["*.py"]}]}, "touch c", "no required check ran"),
    ({"verification_spec": [{"command": "true", "paths": ["*.py"]}]}, "touch d.py", None),
    ({"test_command": "date +%N >> README.md"}, "touch e", "files kept changing while the checks ran: README.md"),
    ({"test_command": "echo other > README.md"}, "touch f", None),
]


@pytest.mark.parametrize("worktree", [False, True])
def test_verified_needs_a_required_check_and_a_change(repo, worktree):
    repo.write({"already-dirty": "x"})
    packets = [repo.add(script, **fields) for fields, script, _ in VERDICTS]
    run(repo, OBEY, worktree=worktree)
    found = [(each.phase, each.verified, each.result.unverified_reason) for each in map(repo.packet, packets)]
    assert found == [("DONE", why is None, why) for _, _, why in VERDICTS]


def test_every_view_says_unverified_and_why(repo):
    packet = repo.add(test_command="true")
    views = [execute(repo, "true"), repo.run("show", packet), repo.run("work", "--all")]
    assert all("unverified" in view.stdout and "no file changed" in view.stdout for view in views)


def test_asking_for_files_and_getting_none_is_not_done(repo):
    packet = repo.add(expected_output={"type": "files"}, complexity="simple")
    run(repo, "true")
    assert repo.packet(packet).phase == "FAILED"
    assert "no file changed" in requests_of(repo, packet)[1].prompt


def test_checks_of_every_type_and_origin_are_recorded(repo):
    repo.commit(
        {"charter.toml": '[[checks]]\ntype = "LINT"\ncommand = "test -f inner"\ncwd = "sub"\n', "sub/inner": ""}
    )
    spec = [{"type": kind, "command": f"echo {kind}"} for kind in get_args(CheckType)]
    spec += [{"command": "exit 9", "required": False}, {"command": "test -f .git/f || ! touch .git/f", "retries": 2}]
    packet = repo.add(test_command="true", verification_spec=spec)
    run(repo, "touch new")
    result = repo.packet(packet).result
    checks = result.verification_result.checks
    assert [check.origin for check in checks] == ["test_command", *["verification_spec"] * 9, "charter.toml"]
    assert [repo.ledger.text(check.output_blob).strip() for check in checks[1:8]] == list(get_args(CheckType))
    assert (result.verified, checks[8].exit_code, checks[9].flaky, checks[9].retry) == (True, 9, True, 1)


def test_a_check_that_hangs_fails(repo, one_attempt):
    packet = repo.add(verification_spec=[{"command": "sleep 60", "timeout_minutes": 0.003}], complexity="simple")
    run(repo, "true")
    assert "ran out of time" in repo.packet(packet).reason


def test_five_megabytes_of_failure_are_kept_and_the_prompt_is_bounded(repo):
    packet = repo.add(test_command="test ! -f broken || { yes failing | head -c 5000000; echo THE END; exit 1; }")
    execute(repo, "if grep -q '^THE END'; then mv broken fixed; else touch broken; fi")
    first, second = requests_of(repo, packet)
    assert len(repo.ledger.text(first.checks[0].output_blob)) == 5_000_008
    assert len(second.prompt) < 30_000


def test_criteria_say_who_confirmed_them(repo):
    proof = [{"command": "true", "criterion": "Proved"}]
    packet = repo.add(success_criteria=["Proved", "Claimed", "Unknown"], verification_spec=proof)
    run(repo, block(status="done", criteria_met={"claimed.": True}))
    result = repo.packet(packet).result
    assert result.criteria_met == {"Proved": True, "Claimed": True, "Unknown": None}
    assert result.confirmed_by == {"Proved": "check: true", "Claimed": "agent"}


@pytest.mark.parametrize("spelled", ["Fast", "It is quick"])
def test_a_criterion_reported_unmet_is_not_done(repo, spelled):
    packet = repo.add(success_criteria=["Fast"], complexity="simple")
    run(repo, block(status="done", criteria_met={spelled: False}))
    assert (repo.packet(packet).phase, len(repo.packet(packet).requests)) == ("FAILED", 3)


def test_a_reviewers_objection_feeds_the_fix_loop(repo):
    yes, no = (block(status="done", summary="Say PLEASE", criteria_met={"Polite": met}) for met in (True, False))
    judge = json.dumps(f"touch vandalism; if grep -q please note; then {yes}; else {no}; fi")
    repo.commit(
        {"charter.toml": f'reviewer = "qa"\n[agents.qa]\nrunner = "judge"\n[runners.judge]\ncommand = {judge}\n'}
    )
    packet = repo.add(success_criteria=["Polite"], test_command="true")
    run(repo, "if grep -q PLEASE; then echo please > note; else echo now > note; fi")
    result = repo.packet(packet).result
    assert (result.verified, result.confirmed_by, result.output_files) == (True, {"Polite": "reviewer: qa"}, ("note",))
    assert len(repo.packet(packet).requests) == 2


def test_an_agent_cannot_weaken_the_projects_checks(repo):
    repo.commit({"charter.toml": '[[checks]]\ncommand = "test -f needed"\n'})
    packet = repo.add(complexity="simple")
    execute(repo, ": > charter.toml", status=1)
    assert repo.packet(packet).phase == "FAILED"


def test_a_spec_that_changes_during_the_run_marks_the_result(repo):
    repo.commit(settings())
    repo.commit({"spec/auth.md": "# Auth\n\nOld.\n"})
    packet = repo.add(specs=["auth"], test_command="true")
    run(repo, f"touch new; echo New. >> {repo.path}/spec/auth.md", worktree=True)
    assert repo.packet(packet).result.outdated_specs == ("auth",)
    assert "built on the old version of auth" in repo.run("show", packet).stdout


@pytest.mark.parametrize("git", ["none", "no commit"])
def test_it_all_works_without_a_commit_or_without_git(tmp_path, git):
    repo = Repo.create(tmp_path / "plain", git=False)
    if git == "no commit":
        repo.git("init", "-q")
    first = repo.add(test_command="test -f new")
    second = repo.add(test_command="true", after=[first])
    execute(repo, f"date +%N > new; {DONE}")
    assert [repo.packet(each).verified for each in (first, second)] == [True, True]
    assert "+++ b/new" in charter.diff(repo.ledger, first)


def test_odd_files_are_recorded_and_the_users_index_is_not_touched(repo):
    repo.commit({"hidden": "1", "folder/a": "", "gone": ""})
    packet, index = repo.add(test_command="true"), repo.git("ls-files", "--stage")
    script = """git update-index --assume-unchanged hidden; echo 2 > hidden; rm -r gone folder; ln -s . folder
                git init -q nested; touch "$(printf 'bad\\377')" ./-dash"""
    run(repo, script)
    assert repo.packet(packet).result.output_files == ("-dash", "bad\ufffd", "folder", "folder/a", "gone", "hidden")
    assert repo.git("ls-files", "--stage") == index
