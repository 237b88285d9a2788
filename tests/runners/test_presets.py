"""How the presets start their clients. tests/clients shows that the real ones obey."""

import json

import pytest

from charter.shell import plain_commands
from tests.runners.reading import PRESETS, launch, runner

BREAKOUTS = ("x), Bash(rm", "x),run_shell_command(rm", "x\\), Bash", 'x", "Bash', "ls *", "npm run test:*", "a?")


def after(flag, argv):
    return [argv[index + 1] for index, word in enumerate(argv) if word == flag]


def rules(name, *checks, **settings):
    """The shell commands that the client is told to allow, in its own syntax."""
    invocation = runner(name, **settings).invocation(launch(checks=checks))
    if name == "claude":
        return json.loads(after("--settings", invocation.argv)[0])["permissions"]["allow"]
    if name == "opencode":
        commands = json.loads(invocation.env["OPENCODE_PERMISSION"])["bash"]
        return [command for command, verdict in commands.items() if verdict == "allow"]
    if name == "letta":
        return after("--allowedTools", invocation.argv)[0].split(",")
    return after("--allowed-tools", invocation.argv)


@pytest.mark.parametrize(
    ("name", "form"),
    [("claude", "Bash({} *)"), ("gemini", "run_shell_command({})"), ("letta", "Bash({}:*)"), ("opencode", "{} *")],
)
def test_edit_access_is_charter_the_checks_and_the_users_prefixes(name, form):
    commands = ["charter", "/venv/bin/charter", "git diff", "pytest -q"]
    allowed = rules(name, "pytest -q", " ", allow=("git diff", ""))
    assert {form.format(command) for command in commands} <= set(allowed)
    assert all(any(command in rule for command in commands) for rule in allowed)


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("gemini", ["run_shell_command(ls *)", "run_shell_command(npm run test:*)", "run_shell_command(a?)"]),
        ("letta", ["Bash(a?:*)"]),
        ("opencode", ["x), Bash(rm", "x),run_shell_command(rm", "x\\), Bash *", 'x", "Bash *']),
    ],
)
def test_a_check_that_a_clients_rules_cannot_spell_is_left_out(name, added):
    assert rules(name, *BREAKOUTS) == rules(name) + added


def test_claudes_rules_escape_their_own_syntax():
    added = rules("claude", "x), Bash(rm", "npm run test:*")[len(rules("claude")) :]
    assert added == [r"Bash(x\), Bash\(rm)", r"Bash(npm run test:\\* *)"]


def test_the_parts_of_a_compound_check_take_no_more_arguments():
    added = rules("claude", "rm -r out && make 2>&1")[len(rules("claude")) :]
    assert added == ["Bash(rm -r out && make 2>&1)", "Bash(rm -r out)", "Bash(make 2>&1)", "Bash(make)"]


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("a && b || c; d | e\nf", list("abcdef")),
        ("a 'x; y' \"|\" \\; 2>&1", ["a 'x; y' \"|\" \\; 2>&1"]),
        ("cat <<END\nrm -r /\nEND", []),
        ('echo "$(a; b)"', []),
        ("a # ; b", []),
        ("a 'b; c", []),
    ],
)
def test_only_real_commands_are_parts(command, parts):
    assert [each.text for each in plain_commands(command)] == parts


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("checks", [["x" * 200_000], [f"t{n}" for n in range(20_000)], ["\\\\" * 3000] * 2])
def test_no_checks_make_an_argument_too_long(name, checks):
    invocation = runner(name).invocation(launch(checks=tuple(checks)))
    assert max(len(word.encode()) for word in [*invocation.argv, *invocation.env.values()]) < 128 * 1024


@pytest.mark.parametrize("name", PRESETS)
def test_settings_reach_the_client(name):
    preset = runner(name, program="/opt/client", args=("--extra",), env={"A": "1"}, model="small")
    invocation = preset.invocation(launch())
    assert (invocation.argv[0], invocation.env["A"]) == ("/opt/client", "1")
    assert "--extra" in invocation.argv
    assert after("--model", invocation.argv) == ["small"]
    assert after("--model", preset.invocation(launch(model="large")).argv) == ["large"]


@pytest.mark.parametrize(
    ("name", "flag", "edit", "full"),
    [
        ("codex", "--sandbox", "workspace-write", "danger-full-access"),
        ("gemini", "--approval-mode", "auto_edit", "yolo"),
        ("letta", "--permission-mode", "acceptEdits", "unrestricted"),
    ],
)
def test_full_access_is_only_by_choice(name, flag, edit, full):
    assert after(flag, runner(name).invocation(launch()).argv) == [edit]
    assert after(flag, runner(name, access="full").invocation(launch()).argv) == [full]


def test_letta_starts_a_new_conversation_with_the_named_agent():
    argv = runner("letta", agent_id="agent-1").invocation(launch()).argv
    assert argv[:6] == ["letta", "--agent", "agent-1", "--new", "-p", "--output-format"]


@pytest.mark.parametrize("name", PRESETS)
def test_a_missing_client_is_a_problem_that_says_how_to_get_it(name, tmp_path):
    preset = runner(name, env={"PATH": str(tmp_path)})
    assert "npm install" in preset.problem()
    (tmp_path / name).touch(0o755)
    assert preset.problem() is None
