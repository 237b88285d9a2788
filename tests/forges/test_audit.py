"""The audit of work that reached its branch through a pull request."""

import pytest

import charter
from tests.forges.project import Project


@pytest.fixture
def project(repo, github, monkeypatch):
    return Project(repo, github, monkeypatch)


def audited(project):
    found = charter.audit_release(project.repo.path, f"main..{project.fetch('main')}")
    return found.ok, [(commit.status, sorted(commit.packets)) for commit in found.commits]


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_a_packet_and_its_revision_are_accounted_for(project, github, how):
    packet = project.opened()
    github.comment(1, "writer", "A wish")
    (revision,) = project.run().packets
    github.review(1, "writer", "approval", "")
    github.merge(1, how)
    project.run()
    expected = {
        "merge": [("exact", [packet]), ("exact", [revision.id]), ("equivalent", [])],
        "squash": [("equivalent", sorted([packet, revision.id]))],
    }
    assert audited(project) == (True, expected[how])
    for commit in charter.audit_release(project.repo.path, f"main..{project.fetch('main')}").commits:
        assert [(each.approved_by, each.merged_by) for each in commit.pull_requests] == [(("writer",), "owner")]
        assert commit.landed_at


@pytest.mark.parametrize("how", ["merge", "squash"])
def test_what_a_person_pushed_to_the_pull_request_does_not_pass_as_checked_work(project, github, how):
    packet = project.opened()
    project.push(project.branch, {"theirs.txt": "theirs\n"})
    github.merge(1, how)
    project.run()
    expected = {"merge": [("exact", [packet]), ("outside", []), ("equivalent", [])], "squash": [("outside", [])]}
    assert audited(project) == (False, expected[how])
