"""The real clients work inside Charter's sandbox, with their own left on."""

import pytest

from tests.clients.offline import reports, writes
from tests.support import need_sandbox


@pytest.fixture(autouse=True)
def sandbox():
    need_sandbox()


@pytest.mark.parametrize(("mode", "place"), [("auto", "--worktree"), ("strict", "--in-place")])
def test_a_client_edits_runs_commands_and_reports(project, mode, place):
    project.configure(sandbox=mode, access="shell")
    packet = project.add("Write two files", "--test", "grep -x hello by-tool.txt && grep -x hello by-shell.txt")
    steps = [writes("by-tool.txt", "hello\n"), {"shell": "echo hello > by-shell.txt"}, reports("wrote")]
    project.work({"steps": steps}, place)

    result = project.charter("show", packet)["result"]
    assert result["verified"]
    assert result["sandbox"] == mode
    assert [event["claim"]["via"] for event in project.events("request.reported")] == ["report"]
    assert [event["sandbox"] for event in project.events("request.started")] == [mode]


@pytest.mark.parametrize("client", ["codex"])
def test_the_sandbox_of_codex_still_holds_inside(project):
    project.configure(sandbox="strict")
    packet = project.add("Write a file", "--test", "test -f inside")
    outside = project.home / "outside"  # Charter's own sandbox lets an agent write there
    project.work({"steps": [{"shell": f"touch inside {outside}"}, reports("wrote")]}, "--worktree")

    assert project.charter("show", packet)["verified"]
    assert not outside.exists()
