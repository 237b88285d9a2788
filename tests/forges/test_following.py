"""How a run follows a pull request. The forge is the mock of GitHub, which is the quicker one."""

import signal

import pytest

import charter
from charter.forges.github import GitHub
from charter.git.remote_target import PullRequestBranch
from charter.mcp import tools
from tests.forges.project import AGENT, Project, crash_after
from tests.harness.scripts import execute, launch
from tests.proof.projects import EXACT, FLOOR, GREEN, agent, both
from tests.support import UNITTEST, wait_until


@pytest.fixture
def project(repo, github, monkeypatch):
    yield Project(repo, github, monkeypatch, rounds=2, poll_seconds=0.2)
    charter.verify(repo.ledger)


def test_the_address_shows_everywhere(repo, github, project):
    packet, url = project.opened(), f"{github.url}/owner/project/pull/1"
    assert url in repo.run("show", packet).stdout
    assert url in repo.run("work").stdout
    assert url in charter.concerns(repo.ledger)[0].message  # for the morning's report, and for notifications
    assert tools.state(repo.packet(packet))["pull_request"].url == url  # for MCP
    assert repo.json("work")[0]["pull_request"] == {"url": url, "state": "open"}
    with charter.connect(repo.ledger) as db:
        assert db.execute("SELECT pull_request.url, pull_request.state FROM packets").fetchall() == [(url, "open")]
    github.pull(1)["events"] = ["added_to_merge_queue", "removed_from_merge_queue"]
    project.run()
    assert repo.events("pull_request.seen")[-1]["ejected"]
    assert "out of the merge queue" in repo.packet(packet).reason
    github.review(1, "writer", "approval", "")
    github.merge(1, "squash")
    project.run()
    merged = repo.events("pull_request.seen")[-1]
    assert (merged["approved_by"], merged["merged_by"]) == (["writer"], "owner")
    assert url in charter.render_digest(charter.digest(repo.ledger), "html")


def test_rounds_end_at_the_limit_and_a_person_can_still_revise(repo, github, project):
    packet = project.opened()
    github.comment(1, "writer", "First wish")
    (first,) = project.run().packets
    github.report(project.fetch(project.branch), "tests", "failure")
    (second,) = project.run().packets
    assert "First wish" in project.prompt(first.id)
    assert [comment.text for comment in second.comments] == ["tests failed."]
    assert project.run().packets == []  # the failure was that of an older commit

    github.comment(1, "owner", "Third wish")
    assert project.run().packets == []
    assert "past the limit on rounds" in repo.packet(packet).reason
    by_hand = charter.revise(repo.ledger, packet, note="Grant it")
    project.run()
    assert project.file_on(project.branch).split() == [packet, first.id, second.id, by_hand]
    assert github.pull_count() == 1


def test_no_revision_is_queued_behind_one_that_needs_a_person(github, project):
    project.opened()
    github.comment(1, "writer", "First wish")
    (revision,) = project.run("charter report --status blocked -m 'Which one?'").packets
    github.comment(1, "writer", "Second wish")
    assert revision.phase == "BLOCKED"
    assert project.run().packets == []


def test_a_commit_that_is_pushed_during_the_checks_is_kept(repo, github, project, tmp_path):
    hook = tmp_path / "hook"
    hook.write_text("")
    packet = project.opened(test_command=f"sh {hook}")
    theirs = project.commit_on(project.branch, {"theirs.txt": "theirs\n"})
    hook.write_text(f"git -C {repo.path} push -q origin {theirs}:refs/heads/{project.branch}; true")
    github.comment(1, "writer", "A wish")
    (revision,) = project.run().packets
    assert project.has(project.branch, theirs)
    assert project.file_on(project.branch).split() == [packet, revision.id]


def test_a_revision_that_conflicts_with_such_a_commit_waits_and_can_be_done_again(repo, github, project, tmp_path):
    hook = tmp_path / "hook"
    hook.write_text("")
    packet = project.opened(test_command=f"sh {hook}")
    theirs = project.commit_on(project.branch, {"work.txt": "theirs\n"})
    push = f"git -C {repo.path} push -q origin {theirs}:refs/heads/{project.branch}"
    hook.write_text(f"test -e {hook}.ran_on_the_base && {push}; touch {hook}.ran_on_the_base")
    revision = charter.revise(repo.ledger, packet, note="A wish")
    assert f"charter retry {revision} --keep" in project.run().warnings[0]
    assert project.fetch(project.branch) == theirs
    assert project.state(revision) is None

    charter.cancel(repo.ledger, revision)
    charter.retry(repo.ledger, revision, keep=True)
    project.run("echo both > work.txt")
    assert project.file_on(project.branch) == "both"
    assert project.has(project.branch, theirs)


def test_a_closed_pull_request_needs_a_person_until_it_is_reopened_and_merged(repo, github, project):
    packet = project.opened()
    dependant = repo.add("Next", after=[packet])
    github.comment(1, "writer", "No, thanks")
    github.set_state(1, "closed")
    assert project.run().packets == []
    assert project.state(packet) == "closed"
    assert repo.packet(packet).needs_person
    assert repo.packet(packet).next_command == f"charter cancel {packet}"

    github.set_state(1, "open")
    github.merge(1, "merge")
    project.run()
    assert not repo.packet(packet).needs_person
    assert repo.git("show", "charter/landed:work.txt").split() == [packet, dependant]


def test_a_branch_that_people_rebased_is_released_by_its_merge(repo, github, project):
    packet = project.opened()
    rewritten = project.commit_on("main", {"work.txt": "written otherwise\n"})
    repo.git("push", "-qf", "origin", f"{rewritten}:refs/heads/{project.branch}")
    github.merge(1, "rebase")
    project.run()
    assert not repo.packet(packet).needs_person

    dependant = repo.add("Next", after=[packet])  # in a later run, and still before any `git pull`
    assert project.run().warnings == []
    assert repo.git("show", "charter/landed:work.txt") == f"written otherwise\n{dependant}"


def test_a_merged_revision_is_reverted_on_the_target(repo, github, project):
    packet = project.opened()
    revision = charter.revise(repo.ledger, packet, note="A wish")
    project.run()
    github.merge(1, "squash")
    project.run()
    charter.cancel(repo.ledger, revision, revert=True)
    assert repo.git("show", "charter/landed:work.txt") == packet


def test_a_revision_that_misses_the_merge_is_not_called_merged(repo, github, project):
    packet = project.opened()
    revision = charter.revise(repo.ledger, packet, note="One more thing")

    class MergesMeanwhile(charter.Observer):
        def output(self, packet, text):
            github.merge(1, "squash")

    project.run(f"{AGENT}; echo working", observer=MergesMeanwhile())
    assert project.state(packet) == "merged"
    assert repo.packet(revision).needs_person
    assert "merged before this work reached it" in repo.packet(revision).reason

    charter.cancel(repo.ledger, revision)
    charter.retry(repo.ledger, revision, keep=True)
    project.run("true")
    assert repo.packet(revision).pull_request.url.endswith("/2")
    assert project.file_on(repo.packet(revision).published_branch).split() == [packet, revision]


@pytest.mark.parametrize(("owner", "step"), [(PullRequestBranch, "add"), (GitHub, "open")])
def test_a_crash_opens_no_second_pull_request(repo, github, project, monkeypatch, owner, step):
    packet = project.add()
    with monkeypatch.context() as patch, crash_after(patch, owner, step):
        project.run()
    assert project.state(packet) is None
    if github.pulls:
        github.set_state(1, "closed")  # so that the forge itself would not refuse another
    project.run()
    assert repo.packet(packet).pull_request.url.endswith("/1")
    assert github.pull_count() == 1


def test_an_outage_stops_no_run_and_a_lost_reply_opens_no_second_pull_request(repo, github, project):
    packet = project.add()
    github.loses_reply_to = "pulls/create"
    summary = project.run()
    assert summary.ok
    assert "cannot be reached" in summary.warnings[0]
    assert repo.packet(packet).next_command == "charter agent --exec"
    project.run()
    assert project.state(packet) == "open"
    assert [name for name, _ in github.served].count("pulls/create") == 1


def test_a_revision_goes_on_while_the_git_remote_is_away(repo, github, project, monkeypatch):
    packet = project.opened()
    revision = charter.revise(repo.ledger, packet, note="A wish")
    monkeypatch.setattr("charter.git.remote_target.PATIENCE_SECONDS", 0)
    away = github.folder.rename(github.folder.with_name("away"))
    assert project.run().ok
    assert project.state(revision) is None
    away.rename(github.folder)
    project.run()
    assert project.file_on(project.branch).split() == [packet, revision]


def test_a_watcher_answers_a_comment_and_takes_in_the_merge(repo, github, project):
    packet = project.add()
    dependant = repo.add("Next", after=[packet])
    with launch(repo, AGENT, "--watch") as watcher:
        try:
            wait_until(lambda: project.state(packet), 120)
            github.comment(1, "writer", "A wish")
            wait_until(lambda: len(repo.events("pull_request.seen")) == 2, 120)
            github.merge(1, "squash")
            wait_until(lambda: repo.packet(dependant).phase == "DONE", 120)
        finally:
            watcher.send_signal(signal.SIGINT)
    assert len(repo.git("show", "charter/landed:work.txt").split()) == 3


def test_the_token_reaches_no_process_and_no_file(repo, github, project, tmp_path):
    record = f"env >> {tmp_path}/seen-by-"
    settings = (repo.path / "charter.toml").read_text()
    repo.commit({"charter.toml": f'{settings}[worktree]\nsetup = "{record}setup"\n'})
    project.add(f"The token is {github.token}", test_command=f"{record}check")
    others = {"GH_TOKEN": "", "COPY": f"https://x:{github.token}@example.com", "KEPT": "yes"}
    done = execute(repo, f"{record}agent; {AGENT}", env=others)
    for role in ("setup", "agent", "check"):
        seen = (tmp_path / f"seen-by-{role}").read_text()
        assert "KEPT=yes" in seen
        assert github.token not in seen
    assert github.token not in done.stdout + done.stderr + str(github.pull(1))
    files = [path for path in repo.path.rglob("*") if path.is_file()]
    assert [path for path in files if github.token.encode() in path.read_bytes()] == []


def test_without_a_token_no_agent_starts(repo, project, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    packet = project.add()
    with pytest.raises(charter.CharterError, match="no token"):
        project.run()
    assert repo.packet(packet).requests == ()


@pytest.mark.parametrize("takes_second", [False, True])
def test_disputed_work_has_no_pull_request_until_a_person_chooses(repo, github, project, takes_second):
    repo.commit(GREEN)
    repo.git("push", "-q", "origin", "main")
    packet = project.add("Add half(a)", UNITTEST, second_opinion=True)
    project.run(both(agent(repo, FLOOR), agent(repo, EXACT)))
    assert (repo.packet(packet).cause, github.pull_count()) == ("disagreement", 0)

    [taken] = charter.approve(repo.ledger, packet, second=takes_second)
    assert (taken.verified, project.state(packet), github.pull_count()) == (True, "open", 1)
    assert project.file_on(taken.published_branch, "calc.py") == (EXACT if takes_second else FLOOR)["calc.py"].strip()


def test_a_squash_that_holds_landed_work_and_changes_it_reaches_the_target(repo, github, project):
    earlier = repo.add("Start the file")
    project.run()
    packet = project.add()
    project.run("echo replaced > work.txt")
    github.merge(1, "squash")
    assert project.run().warnings == []
    assert repo.packet(packet).published_branch is None
    assert repo.git("show", "charter/landed:work.txt") == "replaced"

    repo.git("pull", "-q", "origin", "main")
    later = repo.add("Go on", after=[earlier, packet])
    assert project.run().warnings == []
    assert charter.land(repo.ledger).left_out == []
    assert repo.git("show", "main:work.txt").split() == ["replaced", later]


def test_rejected_work_that_is_merged_anyway_needs_a_person_and_can_be_reverted(repo, github, project):
    packet = project.opened()
    charter.cancel(repo.ledger, packet)
    github.comment(1, "writer", "A wish")
    assert project.run().packets == []
    github.merge(1, "squash")
    project.run()
    assert repo.packet(packet).needs_person
    charter.cancel(repo.ledger, packet, revert=True)
    assert "work.txt" not in repo.git("ls-tree", "--name-only", "charter/landed")


def test_a_revision_that_missed_the_merge_still_needs_a_person_after_the_next_run(repo, github, project):
    revision = charter.revise(repo.ledger, project.opened(), note="One more thing")
    project.run(f"{AGENT}; echo '# held' >> charter.toml")
    github.merge(1, "squash")
    charter.approve(repo.ledger, revision)
    project.run()
    assert "merged before this work reached it" in repo.packet(revision).reason


def test_a_rejected_revision_is_not_done_again_while_its_pull_request_has_it(repo, github, project):
    revision = charter.revise(repo.ledger, project.opened(), note="More")
    project.run("echo bad > bad.txt")
    charter.cancel(repo.ledger, revision)
    with pytest.raises(charter.CharterError, match="still in its pull request"):
        charter.retry(repo.ledger, revision)
    charter.revise(repo.ledger, revision, note="Undo this")
    project.run("rm bad.txt")
    assert "bad.txt" not in repo.git("ls-tree", "--name-only", project.fetch(project.branch))
