"""Two real agents, through the Agent Client Protocol."""

import pytest

from tests.clients.offline import SETTINGS, reports, writes

ACP = {
    "gemini": {"acp": 'gemini --acp --skip-trust --model "$CHARTER_MODEL"'},
    "opencode": {"acp": """OPENCODE_PERMISSION='{"edit": "ask", "bash": "ask"}' opencode acp"""},
}
GREETS = [writes("greeting.txt", "hello\n"), reports("wrote it")]


@pytest.mark.parametrize("client", ACP)
def test_a_packet_ends_done_and_other_commands_are_refused(project):
    project.configure(**ACP[project.client])
    packet = project.add("Write greeting.txt", "--test", "test -f greeting.txt")
    project.work({"steps": [*GREETS, {"shell": "touch other"}]}, "--worktree")

    assert project.charter("show", packet)["verified"]
    assert project.git("diff", "--name-only", "main", "charter/landed") == "greeting.txt\n"
    assert project.events("request.reported")[0]["claim"]["via"] == "report"
    (exited,) = project.events("request.exited")
    assert exited["denied"] == ["execute(touch other)"]
    counts_one_step = project.client == "opencode"  # of four, with 1,000 tokens each
    assert exited.get("usage_is_partial", False) == counts_one_step
    assert exited["usage"]["input_tokens"] == (1000 if counts_one_step else 4000)
    assert exited["model"] == SETTINGS[project.client]["model"]


@pytest.mark.parametrize("client", ACP)
def test_a_bad_key_stops_the_run(project):
    project.configure(**ACP[project.client])
    packet = project.add("Write a greeting")
    done = project.work({"fail": "401"}, "--in-place", status=1)

    assert "mend its key" in done.stdout + done.stderr
    assert project.charter("show", packet)["phase"] == "PENDING"
