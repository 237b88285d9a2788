"""A moving base, and `gc`, with a target on a git remote."""

import charter
from charter.events.requests import LandingAbandoned, LandingStarted
from charter.git.remote_target import LANDINGS_REF, SHARED_ARCHIVE
from charter.harness import kept_refs
from tests.harness.scripts import block
from tests.harness.upkeep.test_base_moves import queue_repair
from tests.postgres.hosts import TARGET

GIVE_UP = block(status="failed")


def work(host, command, *packets, **options):
    return charter.run(host.ledger, packets, agent_command=command, **options)


def files(team):
    return set(team.origin.git("ls-tree", "--name-only", TARGET).split()) - {"README.md", "charter.toml", ".gitignore"}


def remote_refs(team):
    return team.origin.git("for-each-ref", "--format=%(refname)", "refs/charter").split()


def test_an_amended_base_is_dropped_by_its_own_host_and_history_only_grows(team):
    first, other = team.first, team.join()
    first.git("config", "user.email", first.git("log", "-1", "--format=%ce"))
    first.commit({"draft": ""})
    work(first, "touch theirs", first.add(), base="main")
    old_tip = team.origin.git("rev-parse", TARGET)
    work(other, "true")
    assert files(team) == {"draft", "theirs"}
    first.git("mv", "draft", "final")
    first.git("commit", "--amend", "-m", "Amended")
    work(first, "true", base="main")
    assert files(team) == {"final", "theirs"}
    team.origin.git("merge-base", "--is-ancestor", old_tip, TARGET)


def test_another_host_repairs_a_conflict_with_the_base(team):
    first, other = team.first, team.join()
    work(first, "echo theirs > README.md", first.add())
    first.commit({"README.md": "mine\n"})
    queue_repair(first, work(first, "true", base="main"))
    assert work(other, "grep -q mine README.md && echo both > README.md").ok
    first.git("pull", "--ff-only", "origin", TARGET)
    assert (first.path / "README.md").read_text() == "both\n"


def test_work_is_put_back_on_a_target_that_was_reset(team):
    work(team.first, "touch first", team.first.add())
    team.origin.git("branch", "--force", TARGET, "main")
    assert work(team.join(), "test -e first && touch second", team.first.add()).ok
    assert files(team) == {"first", "second"}


def test_gc_archives_on_the_remote_and_pushes_no_snapshot(team):
    first = team.first
    first.write({"private.txt": "mine alone"})
    private = first.git("hash-object", "private.txt")
    charter.run(first.ledger, first.add(), agent_command="touch in-place", worktree=False)
    work(first, "touch done", packet := first.add(test_command="test -e done"))
    work(first, f"touch draft; {GIVE_UP}", failed := first.add())
    charter.gc(team.join().ledger, yes=True)
    charter.gc(first.ledger, yes=True)
    assert len(remote_refs(team)) == 2
    charter.gc(first.ledger, failed, yes=True)
    assert remote_refs(team) == [SHARED_ARCHIVE]
    assert private not in team.origin.git("cat-file", "--batch-all-objects", "--batch-check")
    team.origin.git("branch", "-D", TARGET)
    team.origin.git("gc", "--prune=now")
    assert charter.recheck(team.join().ledger, packet).holds


def test_gc_keeps_the_ref_that_fences_out_a_stalled_worker(team):
    first = team.first
    work(first, f"touch draft; {GIVE_UP}", packet := first.add())
    old, late = team.origin.git("rev-parse", TARGET), first.events("tree.recorded")[0]
    ids = {"packet": packet, "request": late["request"]}
    intent = LandingStarted(
        **ids, target=TARGET, old_commit=old, commit=late["commit"], revert=True, run="run-00000000"
    )
    first.ledger.transact(lambda _: [intent, LandingAbandoned(**ids, reason="its runner died")])
    team.origin.git("update-ref", fence := f"{LANDINGS_REF}/{late['commit']}", old)
    work(first, "touch done", first.add())
    charter.gc(first.ledger, yes=True)
    assert [name for name in remote_refs(team) if name.startswith(LANDINGS_REF)] == [fence]


def test_a_run_archives_the_remotes_refs_as_they_pile_up(team, monkeypatch):
    monkeypatch.setattr(kept_refs, "MAX_REMOTE_REFS", 1)
    work(team.first, "touch first", team.first.add())
    before = remote_refs(team)
    work(team.join(), "touch second", team.first.add())
    assert set(before).isdisjoint(remote_refs(team))
    assert SHARED_ARCHIVE in remote_refs(team)
