"""What is particular to Gitea."""

import pytest

from charter.forges.base import FailedJob, PullRemark
from charter.harness.pull_requests import new_feedback


@pytest.fixture
def site(shared_gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", shared_gitea.server.tokens["writer"])
    return shared_gitea


def test_a_token_that_is_no_administrators_trusts_only_its_own_user(forge, monkeypatch):
    remarks = [PullRemark(key=user, author=user, text="A wish") for user in ("stranger", "owner", "writer")]
    monkeypatch.setattr(forge, "remarks", lambda number: remarks)
    monkeypatch.setattr(forge, "failed_jobs", lambda commit, warn: [FailedJob(name="tests")])
    warnings = []
    assert [each.author for each in new_feedback(forge, 1, "c0ffee", (), warnings.append)] == ["writer", "CI"]
    assert len(warnings) == 2
    assert "administrators" in warnings[0]


def test_a_cancelled_job_has_not_failed(site, forge, repo):
    repo.git("push", "-q", site.remote_url, "main")
    site.wait_for_branch("main")
    head = repo.git("rev-parse", "HEAD")
    site.report(head, "cancelled", "failure", "Has been cancelled")
    site.report(head, "tests", "failure", "Failing after 2s")
    assert [each.name for each in forge.failed_jobs(head, pytest.fail)] == ["tests"]
