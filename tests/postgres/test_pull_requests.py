"""On a team ledger, any host goes on with a pull request."""

import json

import pytest

import charter
from tests.forges.github_mock import GitHubSite
from tests.forges.openapi import Description
from tests.harness.scripts import run

AGENT = 'echo "$CHARTER_PACKET_ID" >> work.txt'


@pytest.fixture
def github(tmp_path, monkeypatch):
    site = GitHubSite(Description(), tmp_path / "github")
    monkeypatch.setenv("CHARTER_FORGE_TOKEN", site.token)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield site
    site.stop()
    assert site.violations == []


@pytest.fixture
def hosts(team, github):
    """Two whose remote is on the forge. The second has yet to pull the settings."""
    first, second = team.first, team.join()
    first.commit({"charter.toml": f"[forge]\nkind = 'github'\nurl = {json.dumps(github.url)}\n"})
    for host in (first, second):
        host.git("remote", "set-url", "origin", github.remote_url)
    first.git("push", "-q", "origin", "main")
    return first, second


def test_one_host_does_the_work_and_another_opens_revises_and_releases_it(hosts, github):
    first, second = hosts
    second.git("pull", "-q", "origin", "main")
    packet = first.add(expected_output={"type": "pr"})
    dependant = first.add("Next", after=[packet])

    github.planned["pulls/list"] = [(422, {}, {"message": "Not now"})]
    run(first, AGENT)
    assert github.pull_count() == 0
    run(second, AGENT)
    github.comment(1, "writer", "A wish")
    (revision,) = run(second, AGENT).packets
    github.merge(1, "squash")
    run(first, AGENT)
    assert first.git("show", "origin/charter/landed:work.txt").split() == [packet, revision.id, dependant]
    charter.verify(first.ledger)


def test_a_squashed_pull_request_is_reverted_from_another_host(hosts, github):
    first, second = hosts
    packet = first.add(expected_output={"type": "pr"})
    run(first, AGENT)
    github.merge(1, "squash")
    run(first, AGENT)
    second.git("pull", "-q", "origin", "main")
    cancelled = charter.cancel(second.ledger, packet, revert=True)
    assert "work.txt" not in second.git("ls-tree", "--name-only", cancelled.revert_commit)
    assert "main" in cancelled.still_on
