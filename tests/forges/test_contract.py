"""What every forge must do. Both give two items a page, so each list here has several pages."""

from datetime import UTC, datetime

import pytest

from charter.forges.base import FailedJob, ForgeRefused

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
BRANCH = "charter/pr/wp-1"
OTHERS = ("other-1", "other-2")


@pytest.fixture(params=["gitea", "github"])
def site(request, monkeypatch):
    if request.param == "gitea" and "head" not in request.fixturenames:
        site = request.getfixturevalue("shared_gitea")
        monkeypatch.setenv("GITEA_TOKEN", site.token)
        return site
    return request.getfixturevalue(request.param)


@pytest.fixture
def head(site, repo):
    """The commit of three branches, each one commit ahead of main."""
    repo.commit({"greeting.txt": "one\ntwo\n"})
    refs = ["HEAD~:refs/heads/main", *(f"HEAD:refs/heads/{name}" for name in (BRANCH, *OTHERS))]
    repo.git("push", "-q", site.remote_url, *refs)
    site.wait_for_branch(BRANCH)
    return repo.git("rev-parse", "HEAD")


def test_a_pull_request_is_opened_once_and_found_in_every_state(site, forge, repo, head):
    assert forge.find(BRANCH, LONG_AGO) is None
    pull = forge.open(BRANCH, "main", "Greet, «é»", "The text")
    assert (pull.state, pull.base, pull.merge_commit) == ("open", "main", None)
    assert pull.url.endswith(f"/{pull.number}")
    assert site.pull(pull.number)["title"] == "Greet, «é»"
    assert site.pull(pull.number)["body"] == "The text"
    with pytest.raises(ForgeRefused, match="already exists"):
        forge.open(BRANCH, "main", "Again", "")
    for other in OTHERS:
        forge.open(other, "main", "Newer", "")
    assert site.pull_count() == 3
    assert forge.find(BRANCH, LONG_AGO) == pull

    site.set_state(pull.number, "closed")
    assert forge.get(pull.number).state == "closed"
    assert forge.get(pull.number).merge_commit is None
    assert forge.find(BRANCH, LONG_AGO).state == "closed"

    site.set_state(pull.number, "open")
    for user, kind in [("writer", "changes"), ("writer", "approval"), ("stranger", "approval"), ("writer", "comment")]:
        site.review(pull.number, user, kind, "A review")
    site.merge(pull.number, "squash")
    merged = forge.get(pull.number)
    assert (merged.state, merged.approved_by, merged.merged_by) == ("merged", ("writer",), "owner")
    assert merged.merge_commit == repo.git("ls-remote", site.remote_url, "main").split()[0]
    assert forge.find(BRANCH, LONG_AGO) == merged
    assert repo.git("ls-remote", site.remote_url, f"refs/pull/{pull.number}/head").split()[0] == head


def test_remarks_are_all_that_was_said_and_still_stands(site, forge, head):
    number = forge.open(BRANCH, "main", "Greet", "").number
    for text in ("first", "second", "third"):
        site.comment(number, "stranger", text)
    site.dismiss(number, site.review(number, "reader", "changes", "withdrawn", [("greeting.txt", 1, "withdrawn")]))
    site.review(number, "writer", "comment", "", [("greeting.txt", 1, "a"), ("greeting.txt", 2, "b")])
    site.review(number, "stranger", "approval", "Looks good", [("greeting.txt", 2, "a nit")])
    site.review(number, "owner", "draft", "not sent", [("greeting.txt", 1, "not sent")])
    site.review(number, "writer", "changes", "Not yet")

    remarks = forge.remarks(number)
    assert {(each.author, each.text, each.path, each.line) for each in remarks} == {
        ("stranger", "first", None, None),
        ("stranger", "second", None, None),
        ("stranger", "third", None, None),
        ("writer", "a", "greeting.txt", 1),
        ("writer", "b", "greeting.txt", 2),
        ("stranger", "a nit", "greeting.txt", 2),
        ("writer", "Not yet", None, None),
    }
    assert len({each.key for each in remarks}) == 7


def test_only_those_who_can_push_may_write(forge):
    users = ("owner", "writer", "reader", "stranger", "no-such-user", "helper[bot]")
    assert [user for user in users if forge.may_write(user)] == ["owner", "writer"]


def test_a_job_has_failed_if_its_latest_run_did(site, forge, head):
    assert forge.failed_jobs(head, pytest.fail) == []
    site.report(head, "build", "error", "no compiler")
    site.report(head, "flaky", "failure")
    site.report(head, "flaky", "success")
    site.report(head, "slow", "pending")
    site.report(head, "style", "success")
    site.report(head, "tests", "failure", "2 failed")
    failed = {FailedJob(name="build", text="no compiler"), FailedJob(name="tests", text="2 failed")}
    assert set(forge.failed_jobs(head, pytest.fail)) == failed


def test_a_refusal_names_the_request_and_not_the_token(site, forge):
    with pytest.raises(ForgeRefused, match=r"404 to GET .*/pulls/99") as refusal:
        forge.get(99)
    assert site.token not in refusal.value.message
