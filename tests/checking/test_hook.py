"""The stop hook, and putting it into a client's settings."""

import json

import pytest

import charter
from tests.checking.projects import BENDS_THE_TEST, BREAKS_ADD, FEATURE, WRONG_DIVIDE, a_test
from tests.support import CHARTER

BAD = {"value": "bad\n"}


def test_it_sends_back_what_broke_until_it_is_mended(project):
    project.write(BREAKS_ADD)
    reply = json.loads(project.run("check", "--hook", stdin=project.message(), cwd="/").stdout)
    assert reply["decision"] == "block" and "You broke these tests" in reply["reason"]
    project.write(FEATURE)
    assert project.hook() == {}


def test_it_lets_go_after_three_blocks_and_says_why(plain):
    plain.write(BAD)
    assert [plain.hook().get("decision") for _ in range(3)] == ["block"] * 3
    reply = plain.hook()
    assert reply.keys() == {"systemMessage"} and "grep -qx good value" in reply["systemMessage"]
    assert plain.hook() == {}
    assert plain.hook(session_id="two")["decision"] == "block"
    plain.write({"more": ""})
    assert plain.hook()["decision"] == "block"


def test_it_does_not_block_the_tree_that_the_session_began_with(plain):
    plain.write(BAD)
    assert plain.hook("SessionStart", source="startup") == plain.hook() == {}
    plain.write({"more": ""})
    assert plain.hook("SessionStart", source="compact") == {}
    assert plain.hook()["decision"] == "block"


def test_it_does_not_block_head_but_says_if_that_was_sent_back(plain):
    plain.git("switch", "-qc", "topic")
    plain.write(BAD)
    assert plain.hook()["decision"] == "block"
    plain.commit({})
    assert plain.hook().keys() == {"systemMessage"}
    assert plain.hook(session_id="two") == {}


def test_a_changed_test_is_raised_once(project):
    project.write(BENDS_THE_TEST)
    reply = project.hook()
    assert reply["decision"] == "block" and "Put the tests back" in reply["reason"]
    project.write({"notes.txt": "It is meant.\n"})
    reply = project.hook()
    assert reply.keys() == {"systemMessage"} and "test_add.py:7" in reply["systemMessage"]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"test_more.py": a_test("more", "add(1, 1)", 2)}, None),
        ({"test_more.py": a_test("more", "add(1, 1)", 3)}, "New tests that fail"),
        ({"test_add.py": None}, "must still run"),
        ({"calc.py": WRONG_DIVIDE["calc.py"].replace("+", "-"), "test_add.py": BENDS_THE_TEST["test_add.py"]}, "back"),
    ],
)
def test_on_a_red_base_only_the_changes_own_doing_blocks(project, change, told):
    project.commit(WRONG_DIVIDE)
    project.write(change)
    reply = project.hook()
    assert told in reply["reason"] if told else reply.keys() == {"systemMessage"}
    assert "report" not in reply.get("reason", "")


def test_a_check_with_no_tests_that_fails_on_the_base_too_does_not_block(plain):
    plain.commit(BAD)
    plain.write({"more": ""})
    assert "without the change too" in plain.hook()["systemMessage"]


@pytest.mark.parametrize(
    ("settings", "seconds", "told"),
    [
        ('[[checks]]\ncommand = "sleep 60"', 0.01, "out of time"),
        ('[[checks]]\ncommand = "test ! -f new || sleep 60"\ntimeout_minutes = 0.01', 60, "out of time"),
        ("checks = 3", 60, "charter.toml"),
        ('[[checks]]\ncommand = "true"\n[worktree]\nsetup = "false"', 60, "Setup fails"),
    ],
)
def test_a_fault_never_blocks_and_is_told_once(plain, settings, seconds, told):
    plain.commit({"charter.toml": settings})
    plain.write({"new": ""})
    reply = plain.hook(seconds=seconds)
    assert reply.keys() == {"systemMessage"} and told in reply["systemMessage"]
    assert plain.hook() == {}


@pytest.mark.parametrize("flags", [[], ["--no-such-flag"]])
def test_a_wrong_call_exits_0(plain, flags):
    assert plain.json("check", "--hook", *flags, stdin="not JSON").keys() == {"systemMessage"}


def test_it_does_nothing_inside_a_run(plain, tmp_path):
    charter.init(plain.path).close()
    plain.add("Work", complexity="simple")
    hook = f"echo bad > value; echo {{}} | env -i PATH=/usr/bin:/bin {CHARTER} check --hook > {tmp_path}/reply"
    plain.run("agent", "--exec", "--agent-command", f"{hook}; echo good > value")
    assert (tmp_path / "reply").read_text() == "{}\n"
    plain.close()


def test_on_an_unchanged_tree_it_loads_no_judge(plain):
    imports = plain.run("check", "--hook", stdin=plain.message(), env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "charter.checking.store" in imports
    assert "charter.judge" not in imports


@pytest.mark.parametrize(
    ("client", "file", "event", "timeout"),
    [
        ("claude", ".claude/settings.json", "Stop", 600),
        ("codex", ".codex/hooks.json", "Stop", 600),
        ("gemini", ".gemini/settings.json", "AfterAgent", 600_000),
    ],
)
def test_installing_keeps_what_is_there_and_may_be_repeated(plain, client, file, event, timeout):
    theirs = {"hooks": [{"type": "command", "command": "say héllo"}]}
    plain.write({file: "\N{BYTE ORDER MARK}" + json.dumps({"model": "x", "hooks": {event: [theirs]}}, indent=4)})
    installed = charter.install_hook(client, plain.path)
    ours = {"hooks": [{"type": "command", "command": installed.command, "timeout": timeout}]}
    text = (plain.path / file).read_text()
    assert json.loads(text) == {"model": "x", "hooks": {event: [theirs, ours], "SessionStart": [ours]}}
    assert installed.changed and text.startswith('{\n    "model"') and not charter.has_ledger(plain.path)
    assert not charter.install_hook(client, plain.path).changed


def test_installing_again_mends_a_program_that_has_moved_and_keeps_its_flags(plain):
    old = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "/gone/charter check --hook --prove off"}]}]}}
    plain.write({".claude/settings.json": json.dumps(old)})
    assert charter.install_hook("claude", plain.path).command.endswith("charter check --hook --prove off")
    assert "/gone" not in (plain.path / ".claude/settings.json").read_text()


@pytest.mark.parametrize("text", ["// a comment\n{}", "[]", '{"hooks": {"Stop": "x"}}'])
def test_settings_that_cannot_be_read_are_left_alone(plain, text):
    plain.write({".claude/settings.json": text})
    with pytest.raises(charter.BadInput, match=r"settings\.json"):
        charter.install_hook("claude", plain.path)
    assert (plain.path / ".claude/settings.json").read_text() == text


def test_init_with_only_a_hook_makes_no_ledger(plain):
    assert ".codex/hooks.json" in plain.run("init", "--hook", "codex").stdout
    assert plain.git("status", "--porcelain") == "?? .codex/" and not charter.has_ledger(plain.path)
    answer = plain.json("init", "--hook", "codex", "--no-detect")
    assert answer["created"] and not answer["hooks"][0]["changed"]
