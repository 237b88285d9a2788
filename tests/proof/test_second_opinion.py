"""Two scripted agents solve one packet."""

import json
import os
import shlex
import signal

import pytest

import charter
from charter.location import ignored_folder
from tests.harness.scripts import block, finish, landed, launch, pids_in, requests_of, run, wait_for_each_other
from tests.proof.projects import EXACT, FEATURE, FLOOR, GREEN, agent, both
from tests.support import UNITTEST

COSTS_A_DOLLAR = {"type": "result", "subtype": "success", "result": "Done.", "total_cost_usd": 1}


@pytest.fixture
def packet(repo):
    repo.commit(GREEN)
    return repo.add("Add half(a)", test_command=UNITTEST, second_opinion=True)


def disagree(repo, second="true"):
    explains = block(status="done", summary="Halves are whole numbers")
    run(repo, both(agent(repo, FLOOR, explains), f"{second}; {agent(repo, EXACT)}"))


def test_it_works_beside_the_first_and_its_tests_prove_the_work_without_landing(repo, real_processes, packet, tmp_path):
    meet = wait_for_each_other(tmp_path, 2).replace("$CHARTER_PACKET_ID", "$CHARTER_ACTOR")
    run(repo, f"{meet}; {both(agent(repo, FEATURE), agent(repo, EXACT))}", jobs=2)
    assert repo.packet(packet).proof == "independent_test"
    assert "test_exact.py" not in landed(repo)
    assert [event["agent"] for event in repo.events("second.attempted")] == ["second"]


def test_a_disagreement_is_one_screen_and_the_person_may_take_the_first(repo, packet, tmp_path):
    look = f'echo "$prompt"; git log --all -p; charter show {packet} --diff; charter events'
    disagree(repo, f"{{ {look}; }} > {tmp_path}/seen 2>&1")
    seen = (tmp_path / "seen").read_text()
    assert "def half(a)" in seen
    assert "MARK_OF_THE_FIRST" not in seen
    assert "whole numbers" not in seen
    first, again = requests_of(repo, packet)
    assert ("4.5" in first.prompt, "4.5" in again.prompt) == (False, True)
    screen = repo.run("show", packet).stdout.partition("Two agents disagree")[2]
    assert all(words in screen for words in ("calc.half(9)", "4 != 4.5", "Halves are whole numbers", "--second"))

    [taken] = charter.approve(repo.ledger, packet)
    assert (taken.proof, taken.result.second_opinion.outcome) == ("own_test", "disagreed")


def test_the_second_agents_work_is_judged_in_full_when_it_is_taken(repo, packet):
    run(repo, both(agent(repo, FLOOR), agent(repo, EXACT | {"charter.toml": "# Mine\n"})))
    [held] = charter.approve(repo.ledger, packet, second=True)
    assert "it changes charter.toml" in held.reason
    assert charter.approve(repo.ledger, packet)[0].proof == "own_test"
    assert "test_exact.py" in landed(repo)
    assert requests_of(repo, packet)[-1].prompt.startswith("# Role: second")
    assert repo.packet(packet).result.second_opinion.summary.endswith("a person chose the second's work")
    assert "MARK_OF_THE_FIRST" not in repo.git("show", "charter/landed:calc.py")


def test_taking_the_second_in_place_keeps_the_users_edits_and_its_ignored_files(repo, packet):
    repo.commit({".gitignore": "notes\n"})
    run(repo, both(agent(repo, FLOOR), agent(repo, EXACT, "echo kept > notes")), worktree=False)
    assert [path.read_text() for path in ignored_folder(repo.ledger.location, packet).rglob("notes")] == ["kept\n"]
    repo.write({"calc.py": "# Mine\n" + FLOOR["calc.py"]})
    said = repo.run("approve", packet, "--second").stderr
    assert f"`charter show {requests_of(repo, packet)[-2].id} --diff` has all that the first had changed" in said
    assert (repo.path / "calc.py").read_text() == "# Mine\n" + EXACT["calc.py"]


def test_a_persons_note_settles_it(repo, packet):
    disagree(repo)
    charter.retry(repo.ledger, packet, note="Round down", keep=True)
    run(repo, "true")
    assert repo.packet(packet).verified
    assert len(repo.events("second.attempted")) == 1


def test_a_test_that_the_first_agent_has_seen_is_no_longer_independent(repo, packet):
    first = f'case "$prompt" in *4.5*) {agent(repo, FEATURE)};; *) {agent(repo, FLOOR)};; esac'
    run(repo, both(first, agent(repo, EXACT)))
    assert (repo.packet(packet).proof, repo.packet(packet).result.second_opinion.outcome) == ("own_test", "mended")


@pytest.mark.parametrize(("second", "why"), [("exit 3", "exited 3"), ("true", "changed nothing")])
def test_a_second_agent_with_nothing_to_show_holds_nothing(repo, packet, second, why):
    run(repo, both(agent(repo, FEATURE), second))
    assert repo.packet(packet).proof == "own_test"
    assert why in repo.packet(packet).result.second_opinion.reason


def test_no_second_agent_starts_once_the_budget_is_spent(repo, packet):
    spends = f"{agent(repo, FEATURE)}; echo {shlex.quote(json.dumps(COSTS_A_DOLLAR))}"
    run(repo, both(spends, agent(repo, EXACT)), budget=0.5)
    assert repo.packet(packet).proof == "own_test"
    assert "budget" in repo.packet(packet).result.second_opinion.reason


def test_it_is_asked_again_after_a_crash_and_stopped_by_a_cancel(repo, packet, tmp_path):
    script = both(agent(repo, FEATURE), f"echo $$ >> {tmp_path}/pids; sleep 300")
    process = launch(repo, script)
    pids_in(tmp_path / "pids")
    os.kill(process.pid, signal.SIGKILL)
    finish(process)
    process = launch(repo, script)
    pids_in(tmp_path / "pids", 2)
    charter.cancel(repo.ledger, packet)
    finish(process)
    assert len(repo.packet(packet).requests) == 1
    assert [event.get("interrupted") for event in repo.events("second.attempted")] == [True, True]
