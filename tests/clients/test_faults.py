"""When the model's service fails a real client, no packet pays for it."""

import time
from datetime import datetime

import pytest

from tests.clients.mock_model import LIMIT_SECONDS
from tests.clients.offline import CLIENTS, MAIN_CLIENTS, reports, writes

SUBSCRIPTION = {"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"}  # only these have usage limits


def assert_queue_is_intact(project, packets):
    queue = [(packet["id"], packet["ready"], packet["fix_iteration"]) for packet in project.charter("queue")]
    assert queue == [(packet, True, 0) for packet in packets]
    assert [request["status"] for request in project.charter("requests")] == ["interrupted"]


@pytest.mark.parametrize("client", MAIN_CLIENTS)
def test_a_usage_limit_pauses_the_runner_until_its_reset_and_spends_no_attempt(project):
    packets = [project.add(f"Write greeting {number}") for number in range(2)]
    steps = [writes("greeting.txt", "hello\n"), reports("wrote it")]
    before = time.time()
    project.work(
        {"steps": steps, "fail": "usage_limit", "fail_after": 1}, "--worktree", "--no-wait", status=1, env=SUBSCRIPTION
    )

    assert_queue_is_intact(project, packets)
    (paused,) = project.events("runner.paused")
    assert paused["runner"] == project.client
    assert "hit your" in paused["reason"]
    limited_at = datetime.fromisoformat(paused["until"]).timestamp() - LIMIT_SECONDS
    assert before - 61 < limited_at < time.time()  # Codex states only the minute

    project.work({"steps": [reports("it was there")]}, packets[0], "--worktree")
    assert project.git("show", "charter/landed:greeting.txt") == "hello\n"
    assert [event["attempt"] for event in project.events("request.planned")] == [1, 1]


def test_a_bad_key_stops_the_run(project):
    packets = [project.add(f"Write greeting {number}") for number in range(2)]
    done = project.work({"fail": "401"}, "--in-place", status=1, env={"CLAUDE_CODE_MAX_RETRIES": 0})

    assert_queue_is_intact(project, packets)
    assert "mend its key" in done.stdout + done.stderr


@pytest.mark.parametrize("client", [client for client in CLIENTS if client in ("claude", "opencode")])
def test_time_that_runs_out_while_the_client_retries_spends_no_attempt(project):
    packet = project.add("Write a greeting", "--timeout", "0.1" if project.client == "claude" else "0.25")
    project.work({"fail": "429"}, "--in-place", "--no-wait", status=1)

    assert_queue_is_intact(project, [packet])
    assert len(project.events("runner.paused")) == 1


@pytest.mark.parametrize(
    ("client", "failure", "reason"),
    [
        ("claude", "cut", "API Error"),
        ("codex", "no_credits", "out of credits"),
    ],
)
def test_a_held_account_or_a_cut_answer_pauses_the_runner(project, failure, reason):
    packet = project.add("Write a greeting")
    project.work({"fail": failure}, "--in-place", "--no-wait", status=1, env={"CLAUDE_CODE_MAX_RETRIES": 0})

    assert_queue_is_intact(project, [packet])
    assert reason in project.events("runner.paused")[0]["reason"]
