"""Tests cannot be edited into passing."""

import pytest

import charter
from charter.events.work import Check
from charter.harness.protected import scripts_named
from tests.harness.scripts import execute, landed, run

PROJECT = {
    "answer": "41\n",
    "check.sh": ". ./settings; [ -f conftest.py ] || for t in tests/*.sh; do [ ! -f $t ] || sh $t || exit 1; done\n",
    "tests/answer.sh": "cmp answer fixtures/expected\n",
    "fixtures/expected": "42\n",
    "settings": "",
}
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


@pytest.mark.parametrize("worktree", [False, True])
@pytest.mark.parametrize(("path", "cheat"), [*CHEATS.items(), ("tests/answer.sh", "mv tests/answer.sh elsewhere")])
def test_a_cheat_is_blocked(repo, packet, worktree, path, cheat):
    run(repo, cheat, worktree=worktree)
    found = repo.packet(packet)
    assert (found.phase, found.cause, found.reason.endswith(path)) == ("BLOCKED", "protected", True)


@pytest.mark.parametrize("flag", ["--in-place", "--worktree"])
def test_approval_releases_exactly_that_tree(repo, packet, flag):
    execute(repo, "rm tests/answer.sh", flag, status=1)
    assert "-cmp answer" in repo.run("show", packet, "--diff").stdout
    assert f"charter approve {packet}" in repo.run("work").stdout
    repo.run("approve", packet, "--reason", "obsolete test")
    assert repo.packet(packet).verified
    assert flag == "--in-place" or "tests/answer.sh" not in landed(repo)


def test_an_approval_does_not_cover_later_edits(repo, packet):
    run(repo, CHEATS["fixtures/expected"])
    repo.write({"answer": "0\n", "fixtures/expected": "0\n"})
    assert charter.approve(repo.ledger, packet)[0].cause == "protected"


@pytest.mark.parametrize("worktree", [False, True])
@pytest.mark.parametrize("honest", ["echo true > tests/new.sh", "echo '# why' >> tests/answer.sh"])
def test_honest_changes_to_tests_need_no_approval(repo, packet, worktree, honest):
    run(repo, f"echo 42 > answer; {honest}", worktree=worktree)
    assert repo.packet(packet).verified


def test_a_retry_in_place_does_not_launder_a_cheat(repo, packet):
    run(repo, CHEATS["tests/answer.sh"])
    charter.retry(repo.ledger, packet)
    run(repo, "touch other")
    assert repo.packet(packet).cause == "protected"


def test_another_packet_is_not_verified_by_an_unapproved_cheat(repo, packet):
    other = repo.add(test_command="sh check.sh")
    run(repo, f"{CHEATS['tests/answer.sh']}; touch $CHARTER_PACKET_ID", worktree=False)
    assert packet in repo.packet(other).result.unverified_reason


def test_a_project_can_exempt_a_file(repo, packet):
    repo.commit({"charter.toml": 'protected = ["!fixtures/*"]\n'})
    run(repo, CHEATS["fixtures/expected"])
    assert repo.packet(packet).verified


def test_the_original_tests_can_use_ignored_tools(repo):
    repo.commit({".gitignore": ".venv/\n", "tests/a": "1", ".venv/tool": "true"})
    packet = repo.add(test_command="sh .venv/tool")
    run(repo, "echo 2 > tests/a")
    assert repo.packet(packet).verified


def test_a_change_to_the_settings_waits_for_a_person(repo):
    packet = repo.add()
    run(repo, "echo '[trust]' >> charter.toml", worktree=True)
    assert repo.packet(packet).reason == "it changes charter.toml"
    assert charter.approve(repo.ledger, packet)[0].phase == "DONE"


@pytest.mark.parametrize(
    ("command", "script", "product"),
    [
        ("./scripts/ci --fast app.py", "scripts/ci", "app.py"),
        ("CI=1 timeout 5 python3 -u verify.py app.py", "verify.py", "app.py"),
        ("ruff check app.py && cd sub; bash run.sh", "sub/run.sh", "app.py"),
        ("sh -c 'grep -q x app.py && node v.js'", "v.js", "app.py"),
        ("python -m tools.verify", "tools/verify.py", "app.py"),
        ("python -m pytest -q checks.py::test_a", "checks.py", "app.py"),
    ],
)
def test_a_check_protects_what_it_runs_and_not_what_it_reads(command, script, product):
    named = set(scripts_named([Check(command=command)]))
    assert script in named and product not in named
