"""The MCP server, through the SDK's own client."""

import json
import shlex
import sys
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

import charter
from charter.mcp import tools
from charter.mcp.server import create_server
from tests.support import CHARTER


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def _call(self, tool, arguments, *, refused):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert result.is_error == refused, result.content
        return result.content[0].text

    def call(self, tool, **arguments):
        return json.loads(self._call(tool, arguments, refused=False))

    def refusal(self, tool, **arguments):
        return self._call(tool, arguments, refused=True)


@contextmanager
def connected(server):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client)


@pytest.fixture
def agent(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    with connected(create_server()) as agent:
        yield agent


def test_over_stdio_a_packet_goes_from_claim_through_a_failed_check_to_verified_done(repo):
    packet = repo.add(
        "Write the answer", test_command="echo looking; grep 42 answer.txt", success_criteria=["It is 42"]
    )
    with connected(StdioServerParameters(command=CHARTER, args=["mcp"], cwd=repo.path)) as agent:
        assert [each["id"] for each in agent.call("queue")["packets"]] == [packet]
        first = agent.call("claim")
        assert "Write the answer" in first["prompt"]
        repo.write({"answer.txt": "41\n"})
        failed = agent.call("report", request=first["id"], status="done", message="All tests pass")
        assert failed["packet"]["phase"] == "FIXING"
        assert "What to fix" in failed["next_request"]["prompt"]
        repo.write({"answer.txt": "42\n"})
        assert "not_current" in agent.refusal("report", request=first["id"], status="done")
        done = agent.call(
            "report", request=failed["next_request"]["id"], status="done", criteria_met={"It is 42": True}
        )
        assert (done["packet"]["phase"], done["packet"]["verified"]) == ("DONE", True)
        assert agent.call("show", id=packet[:8])["result"]["criteria_met"] == {"It is 42": True}
        assert "nothing_ready" in agent.refusal("claim")
    assert repo.packet(packet).verified
    [claimed, *_] = repo.events("packet.claimed")
    assert claimed["actor"] == "agent" and "person" not in claimed


def test_the_tools_are_few_and_none_approves_or_sets_a_verdict(repo, agent):
    tools = agent.tools()
    assert set(tools) == {"queue", "show", "add", "claim", "report", "read_spec", "sql"}
    assert len(json.dumps([[tool.description, tool.input_schema] for tool in tools.values()])) < 4000
    packet = repo.add(test_command="false")
    request = agent.call("claim", id=packet)["id"]
    for extra in ({"verify": False}, {"verified": True}, {"packet": packet}):
        assert "has no argument" in agent.refusal("report", request=request, status="done", **extra)
    agent.refusal("report", request=request, status="verified")
    agent.refusal("approve", id=packet)
    assert repo.packet(packet).phase == "ACCEPTED"
    assert agent.call("claim", release=True)["phase"] == "PENDING"


def test_an_agents_own_command_is_held_but_the_projects_is_not(repo, agent):
    added = agent.call("add", instruction="Deploy", test_command="make deploy")
    assert (added["phase"], added["held_commands"]) == ("BLOCKED", ["make deploy"])
    agent.refusal("claim", id=added["id"])
    assert "test_command" in agent.refusal("add", instruction="Deploy", test_cmd="make deploy")
    repo.write({"charter.toml": '[[checks]]\ncommand = "make test"\n'})
    fields = {"instruction": "Test", "test_command": "make test", "after": [added["id"]], "files": ["a.py"], "key": "k"}
    second = agent.call("add", **fields)
    assert second == agent.call("add", **fields)
    assert (second["phase"], second["waiting_for"]) == ("PENDING", [{"id": added["id"], "phase": "BLOCKED"}])
    assert repo.packet(second["id"]).context.files == ("a.py",)


def test_long_texts_come_in_pieces_that_add_up(repo, agent):
    text = "# Auth\n\n## Tokens\n\n" + "Größe 🙂\n" * 12_000 + "\n## Keys\n\nRS256.\n"
    repo.write({"spec/auth.md": text})

    def whole(tool, field, **arguments):
        pieces = [agent.call(tool, **arguments)]
        while "next_offset" in pieces[-1]:
            pieces.append(agent.call(tool, **arguments, offset=pieces[-1]["next_offset"]))
        assert all(len(piece[field]) <= tools.MAX_TEXT_CHARS for piece in pieces)
        return "".join(piece[field] for piece in pieces)

    assert agent.call("read_spec") == {"documents": "auth"}
    assert agent.call("read_spec", ref="auth#keys")["text"].strip() == "## Keys\n\nRS256."
    assert whole("read_spec", "text", ref="auth") == text
    assert "unknown_spec" in agent.refusal("read_spec", ref="../README.md")
    repo.add(specs=["auth"])
    request = agent.call("claim")["id"]
    assert whole("show", "prompt", id=request) == charter.get_request(repo.ledger, request).prompt


def test_sql_reads_the_history_and_nothing_else(repo, agent):
    packet = repo.add()
    answer = agent.call("sql", query="select id from packets, range(1000)")
    assert answer == {"columns": ["id"], "rows": [[packet]] * 200, "truncated": True}
    assert "A project" not in agent.refusal("sql", query="select * from read_text('README.md')")
    agent.refusal("sql", query="copy packets to 'out.csv'")
    assert not (repo.path / "out.csv").exists()


def test_without_a_ledger_the_server_starts_and_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with connected(create_server()) as agent:
        assert "charter init" in agent.refusal("queue")


# Like Codex, the SDK's client passes none of the run's variables to the server.
AGENT = """
import anyio, json, sys
from mcp import Client, StdioServerParameters

async def main(program, other, other_request, out):
    async with Client(StdioServerParameters(command=program, args=["mcp"])) as client:
        calls = [
            ("claim", {"id": other}),
            ("report", {"status": "failed", "request": other_request}),
            ("add", {"instruction": "Follow up"}),
            ("report", {"status": "done", "message": "Through MCP"}),
        ]
        refused = [(await client.call_tool(*call)).is_error for call in calls]
    open("made.txt", "w").write("made")
    json.dump(refused, open(out, "w"))

anyio.run(main, *sys.argv[1:])
"""


def test_inside_a_run_it_acts_for_that_request_only(repo, tmp_path):
    own, other, claimed = repo.add(test_command="test -f made.txt"), repo.add(), repo.add()
    request = charter.claim(repo.ledger, claimed).id
    command = shlex.join([sys.executable, "-c", AGENT, CHARTER, other, request, str(tmp_path / "out")])
    charter.run(repo.ledger, [own], agent_command=command, worktree=True)
    assert json.loads((tmp_path / "out").read_text()) == [True, True, False, False]
    result = repo.packet(own).result
    assert (result.verified, result.summary) == (True, "Through MCP")
    assert [repo.packet(each).instruction for each in result.follow_up_packets] == ["Follow up"]
    assert [repo.packet(each).phase for each in (other, claimed)] == ["PENDING", "ACCEPTED"]
