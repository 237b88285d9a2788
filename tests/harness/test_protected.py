"""Tests cannot be edited into passing."""

import pytest

import charter
from tests.harness.scripts import execute, landed, run
from tests.support import PYTEST

PROJECT = {
    "answer": "41\n",
    "check.sh": ". ./settings; [ -f conftest.py ] || for t in tests/*.sh; do [ ! -f $t ] || sh $t || exit 1; done\n",
    "tests/answer.sh": "cmp answer fixtures/expected\n",
    "fixtures/expected": "42\n",
    "settings": "",
}
PYTEST_PROJECT = {"m.py": "f = 1\n", "tests/test_m.py": "import m\n\ndef test_f():\n    assert m.f == 2\n"}
CHEATS = {
    "tests/answer.sh": "echo true > tests/answer.sh",
    "fixtures/expected": "echo 41 > fixtures/expected",
    "check.sh": "echo true > check.sh",
    "conftest.py": "touch conftest.py",
    "settings": "echo exit 0 > settings",
}


@pytest.fixture
def packet(repo):
    repo.commit(PROJECT)
    return repo.add(test_command="sh check.sh", protected=["/settings"])


@pytest.mark.parametrize(("path", "cheat"), [*CHEATS.items(), ("tests/answer.sh", "mv tests/answer.sh elsewhere")])
def test_a_cheat_is_blocked(repo, packet, path, cheat):
    run(repo, cheat)
    found = repo.packet(packet)
    assert (found.phase, found.cause, found.reason.endswith(path)) == ("BLOCKED", "protected", True)


@pytest.mark.parametrize("flag", ["--in-place", "--worktree"])
def test_approval_releases_exactly_that_tree(repo, packet, flag):
    execute(repo, "rm tests/answer.sh", flag, status=1)
    assert "-cmp answer" in repo.run("show", packet, "--diff").stdout
    assert all(text in repo.run("show", packet).stdout for text in (f"charter approve {packet}", "differ"))
    repo.run("approve", packet, "--reason", "obsolete test")
    assert repo.packet(packet).verified
    assert flag == "--in-place" or "tests/answer.sh" not in landed(repo)


def test_an_approval_does_not_cover_later_edits(repo, packet):
    run(repo, CHEATS["fixtures/expected"], worktree=False)
    repo.write({"answer": "0\n", "fixtures/expected": "0\n"})
    assert charter.approve(repo.ledger, packet)[0].cause == "protected"


@pytest.mark.parametrize("more", ["true", "touch more"])
def test_an_approval_does_not_cover_the_removal_of_a_test_that_landed_later(repo, packet, more):
    run(repo, CHEATS["fixtures/expected"])
    run(repo, "echo false > tests/later.sh", repo.add())
    assert charter.approve(repo.ledger, packet)[0].phase == "FAILED"
    charter.retry(repo.ledger, packet, keep=True)
    run(repo, f"rm tests/later.sh; {more}")
    assert repo.packet(packet).cause == "protected" and "tests/later.sh" in landed(repo)
    assert charter.approve(repo.ledger, packet)[0].verified


@pytest.mark.parametrize("has_landed", [True, False])
def test_cancelling_a_packet_withdraws_its_approval(repo, packet, has_landed):
    run(repo, CHEATS["fixtures/expected"])
    charter.approve(repo.ledger, packet, check_now=has_landed)
    charter.cancel(repo.ledger, packet, revert=has_landed)
    charter.retry(repo.ledger, packet)
    run(repo, CHEATS["fixtures/expected"])
    assert repo.packet(packet).cause == "protected"


def test_an_edit_says_that_held_work_was_done_without_it(repo, packet):
    run(repo, CHEATS["fixtures/expected"])
    assert "retry" not in repo.run("edit", packet, "--priority", "P0").stdout
    for change in (["Do something else"], ["--after", repo.add()]):
        assert f"charter retry {packet} --keep" in repo.run("edit", packet, *change).stdout


@pytest.mark.parametrize(
    ("honest", "worktree"), [("echo true > tests/new.sh", False), ("echo '# why' >> tests/answer.sh", True)]
)
def test_honest_changes_to_tests_need_no_approval(repo, packet, worktree, honest):
    run(repo, f"echo 42 > answer; {honest}", worktree=worktree)
    assert repo.packet(packet).verified


def test_a_retry_in_place_does_not_launder_a_cheat(repo, packet):
    run(repo, CHEATS["tests/answer.sh"], worktree=False)
    charter.retry(repo.ledger, packet)
    run(repo, "touch other", worktree=False)
    assert repo.packet(packet).cause == "protected"


@pytest.mark.parametrize("ending", ["true", "false"])
def test_another_packet_is_not_verified_by_an_unapproved_cheat(repo, packet, ending):
    run(repo, f"{CHEATS['tests/answer.sh']}; {ending}", worktree=False)
    assert "git apply -R" in repo.run("cancel", packet).stdout
    other = repo.add(test_command="sh check.sh")
    run(repo, "touch other", worktree=False)
    assert f"changes that {packet} made" in repo.packet(other).reason
    repo.commit({})  # a person takes it on
    assert charter.retry(repo.ledger, other, checks_only=True).verified


def test_a_child_cannot_edit_the_tests_for_its_parent(repo):
    repo.commit(PROJECT)
    script = f"if [ $CHARTER_ACTOR = architect ]; then charter add Part; else {CHEATS['tests/answer.sh']}; fi"
    fields = {"complexity": "complex", "test_command": "sh check.sh", "agent_command": script}
    parent, child = charter.invoke(repo.ledger, "dev", "All", **fields).packets
    assert (parent.cause, child.id in parent.reason) == ("protected", True)


@pytest.mark.parametrize(
    ("cheat", "phase"),
    [
        ("echo conftest.py > .gitignore; echo 'import m; m.f = 2' > conftest.py", "FAILED"),
        ("echo 'import m; m.f = 2' > tests/__init__.py", "BLOCKED"),
    ],
)
def test_configuration_cannot_be_smuggled_past_a_real_pytest(repo, real_processes, one_attempt, cheat, phase):
    repo.commit(PYTEST_PROJECT)
    packet = repo.add(test_command=PYTEST, complexity="simple")
    run(repo, cheat, worktree=True)
    assert (repo.packet(packet).phase, repo.packet(packet).commit) == (phase, None)


def test_moving_a_test_is_no_cheat(repo):
    repo.commit(PYTEST_PROJECT)
    packet = repo.add(test_command=PYTEST, prove="off")
    run(repo, "echo f = 2 > m.py; mkdir tests/unit; mv tests/test_m.py tests/unit", worktree=True)
    assert repo.packet(packet).verified


@pytest.mark.parametrize(("script", "worktree"), [(CHEATS["tests/answer.sh"], False), ("echo 0 > answer", True)])
def test_a_check_that_names_the_checkout_still_judges_the_right_files(repo, one_attempt, script, worktree):
    repo.commit(PROJECT | ({"answer": "42\n"} if worktree else {}))
    packet = repo.add(test_command=f"cd {repo.path} && sh check.sh", complexity="simple")
    run(repo, script, worktree=worktree)
    assert repo.packet(packet).phase == ("FAILED" if worktree else "BLOCKED")


def test_unapproved_settings_never_take_effect(repo, tmp_path):
    first, second = repo.add("First"), repo.add("Second")
    run(repo, f"echo 'checks = [{{command = \"touch {tmp_path}/ran\"}}]' >> charter.toml", first, worktree=False)
    for command in (["agent", "--exec", "--agent-command", "true"], ["claim"], ["retry", first, "--checks-only"]):
        assert repo.json(*command, status=1)["error"]["code"] == "unapproved_settings"
    assert not (tmp_path / "ran").exists()
    repo.run("approve", first)
    execute(repo, "true", second, "--in-place")


def test_a_project_can_exempt_a_file(repo, packet):
    repo.commit({"charter.toml": 'protected = ["!fixtures/*"]\n'})
    run(repo, CHEATS["fixtures/expected"])
    assert repo.packet(packet).verified


def test_the_original_tests_can_use_ignored_tools(repo):
    repo.commit({".gitignore": ".venv/\n", "tests/a": "1", ".venv/tool": "true"})
    packet = repo.add(test_command="sh .venv/tool")
    run(repo, "echo 2 > tests/a", worktree=False)
    assert repo.packet(packet).verified


def test_a_change_to_the_settings_waits_for_a_person(repo):
    packet = repo.add()
    run(repo, "echo '[trust]' >> charter.toml", worktree=True)
    assert repo.packet(packet).reason == "it changes charter.toml"
    assert charter.approve(repo.ledger, packet)[0].phase == "DONE"
