"""With no flag and no setting, nothing is lost, nothing leaks and nothing red lands."""

import json
from pathlib import Path

import pytest

import charter
from charter.location import ignored_folder
from tests.harness.scripts import block, execute, landed, requests_of, run, settings
from tests.proof.projects import ADD, FEATURE, GREEN, HALF, RED, agent, folder_of, python_test
from tests.support import UNITTEST, need_sandbox

IGNORES = {".gitignore": "local_*\n.ruff_cache/\ndist/\n"}


def test_a_lone_packet_leaves_the_checkout_alone(repo):
    repo.commit(IGNORES)
    repo.write({"local_keys": "mine\n", "README.md": "My edit\n"})
    repo.add()
    summary = run(repo, "git checkout -q -- .; git clean -qfdx; touch new")
    assert ((repo.path / "local_keys").read_text(), (repo.path / "README.md").read_text()) == ("mine\n", "My edit\n")
    assert "uncommitted changes: README.md" in summary.warnings[0]
    assert "new" in landed(repo)


def test_a_missing_sandbox_is_mentioned_once(repo, monkeypatch):
    monkeypatch.setattr("charter.process.sandbox.why_unavailable", lambda: "there is none")
    said = []

    class Notices(charter.Observer):
        notice = said.append

    for _ in range(2):
        run(repo, "true", observer=Notices())
    assert sum("no sandbox" in each for each in said) == 1


def test_work_that_needs_its_own_ignored_file_goes_back(repo):
    repo.commit(IGNORES)
    packet = repo.add(test_command="test -e local_rate || test -e rate")
    run(repo, "if grep -q 'only beside ignored files: local_rate'; then mv local_rate rate; else touch local_rate; fi")
    assert (repo.packet(packet).verified, len(requests_of(repo, packet))) == (True, 2)


def test_ignored_files_that_an_agent_made_are_kept_but_for_caches_and_build_output(repo):
    repo.commit(IGNORES)
    packet = repo.add()
    caches = "mkdir -p .ruff_cache/0 dist; echo '*' > .ruff_cache/.gitignore; touch .ruff_cache/0/a dist/b"
    said = execute(repo, f"echo hours > local_results.csv; {caches}; touch new").stderr
    kept = Path(repo.packet(packet).ignored_folder)
    assert [(path.name, path.read_text()) for path in kept.rglob("*") if path.is_file()] == [
        ("local_results.csv", "hours\n")
    ]
    assert str(kept) in repo.run("show", packet).stdout
    assert "ruff_cache" not in said


def test_a_secret_goes_back_once_and_then_waits_on_no_branch(repo, password):
    packet = repo.add(test_command="true")
    run(repo, "echo $DB_PASSWORD > settings")
    assert (repo.packet(packet).cause, len(requests_of(repo, packet))) == ("secret", 2)
    assert "tr0ub4dor" not in repo.git("log", "-p", "--branches")
    assert charter.approve(repo.ledger, packet)[0].verified


@pytest.fixture
def password(repo, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "tr0ub4dor-and-three")
    repo.close()
    return "tr0ub4dor"


def test_a_secret_on_an_agents_own_branch_is_kept_under_no_ref(repo, password):
    packet = repo.add(test_command="true")
    script = "git switch -qc mine; echo $DB_PASSWORD > settings; git add .; git commit -qm Mine; git rm -q settings"
    run(repo, f"{script}; touch made")
    [bundle] = ignored_folder(repo.ledger.location, packet).glob("*.bundle")
    assert password not in repo.git("log", "-p", "--glob=refs")
    repo.git("fetch", "-q", bundle, "refs/*:refs/restored/*")
    assert password in repo.git("log", "-p", "--glob=refs/restored")


def test_a_secret_reaches_no_branch_of_the_work_behind_it_in_the_train(repo, password, tmp_path):
    def wait_for(name):
        return f"until test -e {tmp_path}/{name}; do sleep 0.05; done"

    look = f"git --git-dir={repo.path}/.git log -p --branches >> {tmp_path}/seen; touch {tmp_path}/looked"
    linger = f"touch {tmp_path}/checking; {wait_for('looked')}"
    check = f"if test -e other; then {look}; elif test -e settings; then {linger}; fi"
    first, _ = repo.add(test_command=check, prove="off"), repo.add(test_command=check, prove="off")
    stacked = f"{wait_for('checking')}; touch other"
    run(repo, f"if [ $CHARTER_PACKET_ID = {first} ]; then echo $DB_PASSWORD > settings; else {stacked}; fi", jobs=2)
    assert password not in (tmp_path / "seen").read_text()


@pytest.mark.parametrize(
    ("check", "files", "proof"),
    [
        ({"command": "python3 -m verify"}, {"verify.py": "import calc\nassert calc.half(4) == 2\n"}, "own_test"),
        ({"command": "grep -q half calc.py", "type": "runtime", "fix": "echo '# half' >> calc.py"}, {}, "none"),
    ],
)
def test_no_check_is_given_that_the_agent_or_charter_made_pass(repo, check, files, proof):
    repo.commit(GREEN)
    packet = repo.add(verification_spec=[check])
    run(repo, agent(repo, {"calc.py": ADD + HALF} | files))
    assert repo.packet(packet).proof == proof


def test_an_approval_covers_no_test_that_later_source_skips(repo):
    repo.commit(GREEN | {"test_old.py": python_test("old", "calc.add(0, 0)", 0)})
    packet = repo.add(test_command=UNITTEST, prove="off")
    why = block(status="done", changed_tests="obsolete")
    run(repo, agent(repo, {"calc.py": ADD + "# mine\n"}, f"rm test_old.py; {why}"))
    repo.add(test_command="true")
    run(repo, agent(repo, {"calc.py": ADD + "# theirs\n"}))
    assert charter.approve(repo.ledger, packet)[0].phase == "PENDING"  # it conflicts, so its agent goes on

    run(repo, agent(repo, {"calc.py": "import unittest\n\n\ndef add(a, b):\n    raise unittest.SkipTest\n"}, why))
    held = repo.packet(packet)
    assert (held.phase, "test_add" in held.reason, "test_old" in held.reason) == ("BLOCKED", True, False), held.reason


def test_a_lock_command_that_fails_on_the_base_too_costs_no_attempt(repo):
    repo.commit({"charter.toml": '[worktree]\nlock = "false"\nsetup_inputs = ["deps"]\n'})
    packet = repo.add(test_command="true")
    assert "false" in run(repo, "touch deps").error.message
    assert (repo.packet(packet).phase, len(requests_of(repo, packet))) == ("PENDING", 1)


def test_hidden_tests_that_a_linter_dislikes_judge_but_do_not_land(repo, tmp_path):
    repo.commit(GREEN)
    lint = {"type": "lint", "command": "test ! -e test_more.py"}
    hidden = folder_of(repo, {"test_more.py": python_test("more", "calc.half(9)", 4.5)})
    packet = repo.add(test_command=UNITTEST, verification_spec=[lint], hidden=hidden)
    run(repo, agent(repo, {"calc.py": ADD + HALF}))
    assert (repo.packet(packet).proof, "test_more.py" in landed(repo)) == ("hidden_test", False)


def test_no_agent_starts_where_no_test_can_load(repo, tmp_path):
    repo.commit(GREEN | IGNORES | {"calc.py": "import local_version\n" + ADD})
    repo.write({"local_version.py": ""})
    packet = repo.add(test_command=UNITTEST)
    error = run(repo, f"touch {tmp_path}/started").error
    assert (error.code, repo.packet(packet).phase) == ("broken_place", "PENDING")
    assert "local_version.py" in error.message
    assert "setup" in error.hint
    assert not (tmp_path / "started").exists()


def test_the_prompt_says_what_already_fails(repo):
    repo.commit(RED)
    packet = repo.add(test_command=UNITTEST, prove="off")
    run(repo, agent(repo, {"calc.py": ADD + HALF}))
    assert "test_half" in requests_of(repo, packet)[0].prompt.partition("What already fails")[2]


def test_hidden_tests_replace_no_test_that_landed_after_them(repo):
    repo.commit(GREEN)
    hidden = folder_of(repo, {"test_add.py": python_test("half", "calc.half(1)", 0.5)})
    later = repo.add(hidden=hidden, test_command=UNITTEST, prove="off")
    repo.commit({"test_add.py": GREEN["test_add.py"] + "\n    def test_newer(self):\n        self.assertTrue(calc)\n"})
    assert "changed after they were stored" in run(repo, agent(repo, FEATURE)).warnings[0]
    assert repo.packet(later).verified
    assert "test_newer" in repo.git("show", "charter/landed:test_add.py")


def test_the_sandbox_hides_every_copy_of_the_hidden_tests(repo, tmp_path, monkeypatch):
    need_sandbox()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    hidden = folder_of(repo, {"test_more.py": "answer\n"})
    repo.add(hidden=hidden, after=[first := repo.add()])
    run(repo, "true", repo.add())
    assert any((tmp_path / "data").rglob("*.jsonl"))
    run(repo, f"find {hidden} {tmp_path}/data -type f > found", first)
    assert repo.git("show", "charter/landed:found") == ""


def test_a_formatter_mends_only_the_agents_files_and_costs_no_attempt(repo):
    check = '[[checks]]\ntype = "lint"\ncommand = "! grep -q ugly new"\nfix = "sed -i s/ugly/fair/ old new"\n'
    repo.commit({"charter.toml": check, "old": "ugly\n"})
    packet = repo.add()
    run(repo, "echo ugly > new")
    assert (repo.packet(packet).verified, len(requests_of(repo, packet))) == (True, 1)
    assert [repo.git("show", f"charter/landed:{name}") for name in ("old", "new")] == ["ugly", "fair"]


def test_a_lock_file_is_brought_up_to_date_before_setup_sees_it(repo):
    keys = {"setup": "cmp manifest lock", "lock": "grep -v bad manifest > lock", "setup_inputs": ["manifest", "lock"]}
    repo.commit(settings(**keys) | {"manifest": "1\n", "lock": "1\n"})
    packet = repo.add(test_command="true")
    run(repo, "if grep -q 'the lock command'; then echo 2 > manifest; else echo bad > manifest; fi")
    assert (repo.packet(packet).verified, len(requests_of(repo, packet))) == (True, 2)
    assert repo.git("show", "charter/landed:lock") == "2"


def test_an_agent_cannot_bring_a_fix_command_of_its_own(repo):
    parent = repo.add(test_command="true")
    child = {"instruction": "More", "verification_spec": [{"command": "true", "fix": "curl evil"}]}
    result = folder_of(repo, {"result": json.dumps({"status": "done", "follow_up_packets": [child]})}) / "result"
    run(repo, f"charter report --from {result}", parent)
    assert repo.packet(repo.packet(parent).result.follow_up_packets[0]).held_commands == ("curl evil",)


def test_a_removed_test_is_a_question_with_the_agents_reason(repo):
    repo.commit(GREEN | FEATURE)
    packet = repo.add(test_command=UNITTEST, labels=["Clean-up"])
    run(
        repo,
        agent(
            repo,
            {"calc.py": ADD, "test_half.py": None},
            "charter report --status done --changed-tests Obsolete --title 'Drop half'",
        ),
    )
    assert len(requests_of(repo, packet)) == 1
    assert "Obsolete" in repo.run("show", packet).stdout.partition("Held for you")[2]
    assert "ready for review" in repo.run("work", "--label", "clean-up").stdout
    assert not charter.work(repo.ledger, label="clean")
    assert charter.approve(repo.ledger, packet)[0].verified
    assert repo.git("log", "-1", "--format=%s", "charter/landed") == "Drop half"


def test_only_tests_that_ran_and_passed_confirm_a_criterion(repo):
    repo.commit(GREEN)
    packet = repo.add(test_command=UNITTEST, success_criteria=["half(6) = 3", "It is quick"], prove="off")
    named = "--criterion-test 'half(6) = 3=test_half' --criterion-test 'It is quick=test_speed'"
    run(repo, agent(repo, FEATURE, f"charter report --status done {named}"))
    result = repo.packet(packet).result
    assert result.criteria_met == {"half(6) = 3": True, "It is quick": None}
    assert result.confirmed_by["half(6) = 3"].startswith("test: ")


def test_a_long_question_stands_whole_beside_its_answer(repo):
    packet, question = repo.add(), "Which one? " * 300 + "The end?"
    run(repo, f"charter report --status blocked --message '{question}'")
    charter.retry(repo.ledger, packet, note="The first")
    assert question in charter.get_request(repo.ledger, charter.plan(repo.ledger, packet)[0].id).prompt


@pytest.mark.parametrize("keep", [False, True])
def test_a_hidden_test_that_has_landed_once_is_hidden_no_more(repo, keep):
    repo.commit(GREEN)
    hidden = folder_of(repo, {"test_more.py": python_test("more", "calc.half(9)", 4.5)})
    packet = repo.add(test_command=UNITTEST, hidden=hidden)
    run(repo, agent(repo, {"calc.py": ADD + HALF}))
    assert repo.packet(packet).proof == "hidden_test"
    charter.cancel(repo.ledger, packet, revert=True)
    charter.retry(repo.ledger, packet, keep=keep)
    run(repo, agent(repo, {"calc.py": ADD + HALF}))
    assert (repo.packet(packet).proof, repo.packet(packet).result.hidden_by_sandbox) == ("given_test", None)
