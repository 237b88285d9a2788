"""What is particular to GitHub, and that the mock's judge can say no."""

from contextlib import closing

import pytest
from jsonschema import ValidationError

from charter.forges.base import FailedJob, ForgeAway, ForgeRefused
from charter.forges.client import ForgeClient
from charter.forges.github import API_VERSION, MAX_LOG_CHARS, end_of_log
from charter.harness.pull_requests import new_feedback

NOW = 1_800_000_000
PULL = {"head": "work", "base": "main", "title": "Title"}
LIMITED = {"message": "You have exceeded a secondary rate limit."}


class Clock:
    now = NOW

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def client(github, repo, clock):
    repo.git("push", "-q", github.remote_url, "HEAD:refs/heads/main", "HEAD:refs/heads/work")
    headers = {"Authorization": f"Bearer {github.token}", "X-GitHub-Api-Version": API_VERSION}
    with closing(ForgeClient(f"{github.url}/api/v3/repos/owner/project", headers, clock)) as client:
        yield client


def assert_quiet_for(seconds, github, client, clock):
    served = len(github.served)
    clock.now += seconds - 1
    with pytest.raises(ForgeAway):
        client.get("pulls/1")
    assert len(github.served) == served
    clock.now += 1


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"Retry-After": 30}, {"message": "Slow down"}, 30),
        ({"Retry-After": "Fri, 15 Jan 2027 08:05:00 GMT"}, {"message": "Slow down"}, 300),
        ({"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": NOW + 3000}, {"message": "Spent"}, 3000),
        ({"X-RateLimit-Remaining": 7, "X-RateLimit-Reset": NOW + 3000}, LIMITED, 60),
        ({"Retry-After": "soon"}, LIMITED, 60),
    ],
)
def test_a_rate_limit_is_waited_out(github, client, clock, headers, body, seconds):
    github.planned["pulls/create"] = [(403, headers, body)]
    with pytest.raises(ForgeAway, match="limits the rate"):
        client.post("pulls", PULL)
    assert_quiet_for(seconds, github, client, clock)
    assert client.post("pulls", PULL).status_code == 201


def test_the_last_request_of_a_quota_is_answered_and_the_next_waits(github, client, clock):
    client.post("pulls", PULL)
    spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": NOW + 100}
    github.planned["pulls/list-reviews"] = [(200, spent, [])]
    assert client.get("pulls/1/reviews").json() == []
    assert_quiet_for(100, github, client, clock)
    assert client.get("pulls/1").status_code == 200


def test_each_failure_in_a_row_doubles_the_wait(github, client, clock):
    client.post("pulls", PULL)
    for waits in ([2, 4, 8], [2]):
        github.planned["pulls/get"] = [(503, {}, {"message": "Unavailable"})] * len(waits)
        for seconds in waits:
            with pytest.raises(ForgeAway, match="503"):
                client.get("pulls/1")
            assert_quiet_for(seconds, github, client, clock)
        assert client.get("pulls/1").status_code == 200


def test_a_missing_permission_is_no_rate_limit(github, client):
    github.planned["pulls/create"] = [(403, {}, {"message": "Resource not accessible by personal access token"})]
    with pytest.raises(ForgeRefused, match="not accessible"):
        client.post("pulls", PULL)
    assert client.post("pulls", PULL).status_code == 201


def test_what_has_not_changed_is_not_sent_again(github, client):
    client.post("pulls", PULL)
    states = [client.get("pulls/1").json()["state"], client.get("pulls/1").json()["state"]]
    github.set_state(1, "closed")
    assert [*states, client.get("pulls/1").json()["state"]] == ["open", "open", "closed"]
    assert [status for _, status in github.served] == [201, 200, 304, 200]


def test_failed_check_runs_count_as_statuses_do(github, forge):
    output = {"title": "2 failed", "summary": "test_a, test_b"}
    conclusions = ("success", "cancelled", "skipped", None, "neutral", "failure", "timed_out")
    github.check_runs["c0ffee"] = [{"name": str(each), "conclusion": each, "output": output} for each in conclusions]
    failed = [FailedJob(name=name, text="2 failed\ntest_a, test_b") for name in ("failure", "timed_out")]
    assert forge.failed_jobs("c0ffee", pytest.fail) == failed


CHECKS = {"checks/list-for-ref", "checks/list-annotations"}
ACTIONS = {"actions/list-workflow-runs-for-repo"}


def failed_names(forge):
    return [each.name for each in forge.failed_jobs("c0ffee", pytest.fail)]


@pytest.mark.parametrize("forbidden", [set(), CHECKS, ACTIONS], ids=["classic", "fine-grained", "checks only"])
def test_only_the_newest_run_counts_and_a_cancelled_one_does_not(github, forge, forbidden):
    github.forbidden = forbidden
    for conclusion in ("success", "cancelled", None):
        github.run_workflow("c0ffee", "failure", {"tests": "failure"})
        assert [name.removeprefix("CI 1 / ") for name in failed_names(forge)] == ["tests"]
        github.run_workflow("c0ffee", conclusion, {"tests": conclusion})
        assert failed_names(forge) == []


def test_a_job_is_not_hidden_by_its_namesake_in_another_workflow(github, forge):
    github.run_workflow("c0ffee", "failure", {"tests": "failure", "lint": "success", "rest": "cancelled"})
    github.run_workflow("c0ffee", "success", {"tests": "success"}, workflow=2)
    assert failed_names(forge) == ["CI 1 / tests"]


def test_a_failed_job_comes_with_its_annotations_and_the_end_of_its_log(github, forge):
    with_log, _ = github.run_workflow("c0ffee", "failure", {"tests": "failure", "its log is unreachable": "failure"})
    lines = ["\x1b[31mFAILED\x1b[0m test_é", "##[error]Exit code 1.", "Post job cleanup."]
    github.logs[with_log] = ("\ufeff" + "".join(f"2027-01-01T10:00:00.1234567Z {each}\r\n" for each in lines)).encode()
    github.annotations[with_log] = [
        {"path": "a.py", "start_line": 3, "annotation_level": level, "message": f"A {level}"}
        for level in ("warning", "notice", "failure")
    ]
    texts = ["a.py:3: A failure\nThe end of its log:\nFAILED test_é\n##[error]Exit code 1.", ""]
    assert [each.text for each in forge.failed_jobs("c0ffee", pytest.fail)] == texts
    github.logs.clear()  # it is not fetched again
    assert [each.text for each in forge.failed_jobs("c0ffee", pytest.fail)] == texts


def test_a_long_log_keeps_its_end():
    end = end_of_log(f"{'x' * 500} {number}" for number in range(1000))
    assert len(end) == MAX_LOG_CHARS
    assert end.endswith(" 999")


def test_comments_are_answered_though_the_token_reads_no_ci(github, client, forge):
    client.post("pulls", PULL)
    github.comment(1, "writer", "A wish")
    github.forbidden, warnings = {*CHECKS, *ACTIONS, "repos/get-combined-status-for-ref"}, []
    assert [each.text for each in new_feedback(forge, 1, "c0ffee", (), warnings.append)] == ["A wish"]
    assert len(warnings) == 2


def test_it_is_ejected_from_leaving_the_merge_queue_until_it_is_queued_again(github, client, forge):
    client.post("pulls", PULL)
    added, removed = "added_to_merge_queue", "removed_from_merge_queue"
    for events, ejected in [
        ([added], False),
        ([added, removed, "labeled"], True),
        ([added, removed, added], False),
        ([added, "merged", removed], False),
    ]:
        github.pull(1)["events"] = events
        assert forge.get(1).ejected == ejected


def test_an_approval_that_was_withdrawn_or_came_after_the_merge_is_none(github, client, forge):
    client.post("pulls", PULL)
    github.review(1, "writer", "approval", "")
    github.review(1, "writer", "changes", "No, wait")
    github.merge(1, "squash")
    github.review(1, "owner", "approval", "")
    assert forge.get(1).approved_by == ()


def test_a_deleted_account_says_nothing(github, client, forge):
    client.post("pulls", PULL)
    github.comment(1, None, "From a ghost")
    assert forge.remarks(1) == []


@pytest.mark.parametrize(
    ("method", "path", "query", "body"),
    [
        ("GET", "pull-requests", {}, None),
        ("DELETE", "pulls/1", {}, None),
        ("GET", "pulls/one", {}, None),
        ("GET", "pulls", {"limit": "5"}, None),
        ("GET", "pulls", {"state": "merged"}, None),
        ("POST", "pulls", {}, {"head": "work"}),
        ("POST", "pulls", {}, {**PULL, "description": "Text"}),
    ],
)
def test_the_description_refuses_a_wrong_request(description, method, path, query, body):
    with pytest.raises(ValidationError):
        operation, parameters = description.operation(method, f"/repos/owner/project/{path}")
        description.check_request(operation, parameters | query, body)


@pytest.mark.parametrize(("status", "change"), [(200, {"state": "merged"}), (200, {"html_url": None}), (418, {})])
def test_the_description_refuses_a_wrong_reply(description, status, change):
    operation, _ = description.operation("GET", "/repos/owner/project/pulls/1")
    sound = description.reply(operation, 200, {})
    description.check_reply(operation, 200, sound)
    with pytest.raises(ValidationError):
        description.check_reply(operation, status, sound | change)
