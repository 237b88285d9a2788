"""The real Claude Code and Codex call the server, registered by the very line that `init --agents` prints."""

import shlex

import pytest

from tests.clients.offline import Offline, writes
from tests.support import CHARTER

# How each client is told that it may call the tools without asking.
ALLOW = {
    "claude": ["--allowedTools", "mcp__charter"],
    "codex": [
        "-c",
        "mcp_servers.charter.default_tools_approval_mode=approve",
        "-c",
        "mcp_servers.charter.required=true",
    ],
}
HEADLESS = {
    "claude": ["claude", "-p", "Work.", "--permission-mode", "acceptEdits"],
    "codex": ["codex", "exec", "Work.", "-s", "workspace-write"],
}


def calls(tool, **arguments):
    return {"tool": f"mcp__charter__{tool}", "input": arguments}


@pytest.fixture(params=ALLOW)
def project(request):
    with Offline(request.param) as project:
        yield project


def run_registered(project, command, steps):
    """Each offline run starts from fresh settings, so it registers the server first."""
    line = project.charter("init", "--agents")["register"][project.client]
    done = project.run("sh", "-c", f"{line} && {shlex.join(command)}", scenario={"steps": steps})
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_client_claims_a_packet_and_gets_it_to_verified_done(project):
    packet = project.add("Write the answer", "--test", "grep 42 answer.txt")
    planned = project.charter("agent", packet)  # the scripted model must know the request's id beforehand
    steps = [
        calls("claim"),
        writes(project.repo / "answer.txt", "42\n"),
        calls("report", request=planned["id"], status="done", message="Through MCP"),
    ]
    run_registered(project, [*HEADLESS[project.client], *ALLOW[project.client]], steps)
    result = project.charter("show", packet)["result"]
    assert result, project.model_requests()[-1]["results"]
    assert (result["verified"], result["summary"]) == (True, "Through MCP")


def test_a_client_that_charter_started_reports_its_own_request_and_claims_no_other(project):
    project.configure(args=ALLOW[project.client])
    own, other = project.add("Write the answer", "--test", "grep 42 answer.txt"), project.add("Other work")
    steps = [
        calls("claim", id=other),
        writes("answer.txt", "42\n"),
        calls("report", status="done", message="Through MCP"),
    ]
    run_registered(project, [CHARTER, "agent", own, "--exec", "--worktree"], steps)
    result = project.charter("show", own)["result"]
    assert (result["verified"], result["summary"]) == (True, "Through MCP")
    assert project.charter("show", other)["phase"] == "PENDING"
