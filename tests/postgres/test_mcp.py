"""The MCP tools, while a team's server is away."""

from charter.mcp.server import create_server
from tests.doors.test_mcp import connected

AGE = "Reading this host's mirror, which is 0:"


def test_replies_and_refusals_say_how_old_the_mirror_is(team, server, monkeypatch):
    packet = team.first.add()
    monkeypatch.chdir(team.first.path)
    with connected(create_server()) as agent:
        assert "warning" not in agent.call("queue")
        server.stop()
        try:
            assert AGE in agent.call("queue")["warning"]
            assert AGE in agent.call("show", id=packet)["warning"]
            assert AGE in agent.call("sql", query="select 1")["warning"]
            assert AGE in agent.refusal("show", id="wp-00000000")
        finally:
            server.start()
