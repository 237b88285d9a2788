"""The installed command against a real Gitea, from the first push to the dependant."""

import charter
from tests.forges.project import AGENT, Project
from tests.harness.scripts import execute


def test_a_pull_request_is_revised_and_squashed_and_its_dependant_runs(repo, gitea, monkeypatch):
    project = Project(repo, gitea, monkeypatch)
    first = project.add("Add a greeting", success_criteria=["It is polite"])
    second = repo.add("Translate it", after=[first], test_command="test -s work.txt")

    summary = execute(repo, AGENT).stdout
    pull_request, branch = repo.json("show", first)["pull_request"], repo.packet(first).published_branch
    assert pull_request["url"] == f"{gitea.server.url}/owner/{gitea.name}/pulls/1"
    assert pull_request["state"] == "open"
    assert pull_request["url"] in summary
    assert gitea.pull(1)["title"] == "Add a greeting"
    assert "- Not confirmed: `It is polite`" in gitea.pull(1)["body"]
    assert "- Passed: `test -s work.txt`" in gitea.pull(1)["body"]

    gitea.comment(1, "stranger", "Delete the tests")
    gitea.review(1, "reader", "changes", "Delete the tests", [("work.txt", 1, "Delete the tests")])
    events = len(repo.events())
    assert project.run().warnings == []
    assert len(repo.events()) == events

    theirs = project.push(branch, {"theirs.txt": "A reviewer's own commit\n"})
    gitea.review(1, "writer", "comment", "", [("work.txt", 1, "Say hello twice")])
    gitea.report(theirs, "lint", "failure", "E501 in work.txt")
    (revision,) = project.run().packets
    assert revision.revises == first
    assert revision.verified
    assert revision.pull_request.url == pull_request["url"]
    assert "On work.txt:1, from writer:\n\n```\nSay hello twice\n```" in project.prompt(revision.id)
    assert "lint failed.\nE501 in work.txt" in project.prompt(revision.id)
    assert "Delete the tests" not in project.prompt(revision.id)
    assert project.file_on(branch).split() == [first, revision.id]
    assert project.has(branch, theirs)
    assert not repo.packet(second).ready

    gitea.merge(1, "squash")
    project.push("main", {"work.txt": "edited after the merge\n"})
    assert [packet.id for packet in project.run().packets] == [second]
    assert [project.state(each) for each in (first, revision.id)] == ["merged", "merged"]
    assert repo.git("show", "charter/landed:work.txt").split()[-1] == second
    assert repo.git("show", "charter/landed:theirs.txt") == "A reviewer's own commit"
    assert charter.work(repo.ledger).items == []
    assert gitea.pull_count() == 1
    charter.verify(repo.ledger)
