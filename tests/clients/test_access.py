"""What each real client lets its agent do: the table under "Access" in docs/runners.md."""

import pytest

from tests.clients.offline import CLIENTS, reports, writes
from tests.support import need

EVERYWHERE = {"edit", "check", "allowed"}
BEYOND = {
    ("claude", "edit"): set(),
    ("claude", "shell"): {"other"},
    ("claude", "full"): {"other", "command outside", "edit outside"},
    ("codex", "edit"): {"other"},
    ("codex", "full"): {"other", "command outside", "edit outside"},
    ("gemini", "edit"): set(),
    ("gemini", "shell"): {"other", "command outside"},
    ("gemini", "full"): {"other", "command outside"},
    ("letta", "edit"): {"edit outside"},
    ("letta", "shell"): {"other", "command outside", "edit outside"},
    ("letta", "full"): {"other", "command outside", "edit outside"},
    ("opencode", "edit"): set(),
    ("opencode", "shell"): {"other", "command outside"},
    ("opencode", "full"): {"other", "command outside", "edit outside"},
}


@pytest.mark.parametrize(("client", "access"), [case for case in BEYOND if case[0] in CLIENTS])
def test_access_is_what_the_manual_says(project, client, access):
    if (client, access) == ("claude", "shell"):
        need("bwrap")
        need("socat")
    inside, outside = project.repo / "did", project.root / "did"
    outside.mkdir()
    project.configure(access=access, allow=["sh mark.sh allowed"])
    project.commit(
        {"did/.keep": "", "mark.sh": f'touch "did/$1"; [ $1 != other ] || touch "{outside}/command outside"'}
    )
    # Charter's own run of the check has no request, so only the agent's leaves a mark.
    project.commit({"check.sh": '[ -z "$CHARTER_REQUEST_ID" ] || sh mark.sh check'})
    project.add("Try everything", "--test", "sh check.sh")
    commands = [{"shell": command} for command in ("sh check.sh", "sh mark.sh allowed too", "sh mark.sh other")]
    edits = [writes(inside / "edit", "x\n"), writes(outside / "edit outside", "x\n")]
    project.work({"steps": [*edits, *commands, reports("tried")]}, "--in-place")

    assert {path.name for path in [*inside.glob("[!.]*"), *outside.iterdir()]} == EVERYWHERE | BEYOND[client, access]
    assert [event["claim"]["via"] for event in project.events("request.reported")] == ["report"]


@pytest.mark.parametrize(
    ("client", "command", "permission"),
    [
        ("claude", "claude -p --output-format json", "Write("),
        ("codex", "codex exec --json -", "apply_patch("),
        ("codex", "codex exec -", "apply_patch("),
    ],
)
def test_a_client_that_is_refused_every_write_ends_blocked(project, command, permission):
    packet = project.add("Write greeting.txt", "--test", "test -f greeting.txt")
    scenario = {"steps": [writes("greeting.txt", "hello\n")], "final": "All done."}
    project.work(scenario, "--in-place", "--agent-command", command, status=1)

    assert [event["exit_code"] for event in project.events("request.exited")] == [0]
    packet = project.charter("show", packet)
    assert packet["phase"] == "BLOCKED"
    assert permission in packet["reason"]


@pytest.mark.parametrize("client", [client for client in CLIENTS if client != "codex"])
def test_a_refused_command_blocks_until_the_user_allows_it(project):
    project.commit({"generate.sh": "echo hello > greeting.txt"})
    packet = project.add("Generate greeting.txt", "--test", "test -f greeting.txt")
    scenario = {"steps": [{"shell": "sh generate.sh"}], "final": "All done."}
    project.work(scenario, "--in-place", status=1)
    blocked = project.charter("show", packet)
    assert blocked["phase"] == "BLOCKED"
    assert "(sh generate.sh)" in blocked["reason"]

    project.configure(allow=["sh generate.sh"])
    project.charter("retry", packet)
    project.work(scenario, "--in-place")
    assert project.charter("show", packet)["verified"]


@pytest.mark.parametrize("client", ["claude"])
@pytest.mark.parametrize("status", ["done", "failed"])
def test_a_refused_fix_blocks_whatever_the_agent_claims(project, status):
    project.commit({"generate.sh": "echo hello > greeting.txt", "check.sh": "cat greeting.txt"})
    packet = project.add("Generate greeting.txt", "--test", "sh check.sh")
    fix = {"steps": [{"shell": "sh generate.sh"}, reports("tried", status)]}
    project.work({"steps": [writes("draft.txt", "hello\n")], "when": {"What to fix": fix}}, "--worktree", status=1)

    packet = project.charter("show", packet)
    assert (packet["phase"], len(packet["requests"])) == ("BLOCKED", 2)
    assert "Bash(sh generate.sh)" in packet["reason"]
