"""The user goes on committing, squashing and rebasing while work lands."""

import shlex

import pytest

import charter
from tests.harness.scripts import landed, run
from tests.harness.test_morning import needing_a_person

TARGET = "charter/landed"
NOT_BOTH = '[[checks]]\ncommand = "! (test -e theirs && test -e mine) && ! test -e red"\n'


def land(repo, command, **fields):
    packet = repo.add(**fields)
    summary = run(repo, command, packet)
    assert summary.ok, summary
    return packet


def take_in(repo):
    return run(repo, "exit 1")


def tip(repo):
    return repo.git("rev-parse", TARGET)


def amend(repo, files, remove=()):
    repo.write(files)
    for name in remove:
        (repo.path / name).unlink()
    repo.git("add", "-A")
    repo.git("commit", "--amend", "-m", "Amended")


def squash(repo, message=None):
    repo.git("merge", "--squash", TARGET)
    repo.git("commit", *(["-m", message] if message else ["--no-edit"]))


def queue_repair(repo, summary):
    (warning,) = summary.warnings
    *command, key, instruction = shlex.split(warning.splitlines()[-1])
    assert command == ["charter", "add", "--priority", "P0", "--key"]
    return repo.add(instruction, key=key, priority="P0")


def test_a_base_that_fails_only_with_the_target_stays_out_until_it_is_repaired(repo):
    repo.commit({"charter.toml": NOT_BOTH})
    land(repo, "touch theirs")
    repo.commit({"mine": ""})
    other = repo.add()
    summary = run(repo, "touch other", other)
    assert len(repo.packet(other).requests) == 1
    assert repo.packet(other).verified
    assert "mine" not in landed(repo)

    repair = queue_repair(repo, summary)
    summary = run(repo, "test -e mine && mv theirs ours", repair)
    assert summary.warnings[0].endswith(f"{repair} is there to repair that.")
    assert repo.packet(repair).verified
    repo.git("merge", "--ff-only", TARGET)
    assert {"mine", "ours", "other"} <= set(landed(repo))


def test_a_repair_starts_from_the_conflict_and_may_not_leave_its_markers(repo):
    land(repo, "echo theirs > README.md")
    repo.commit({"README.md": "mine\n", "more": ""})
    before, summary = tip(repo), take_in(repo)
    assert "they conflict in README.md" in summary.warnings[0]
    repair = queue_repair(repo, summary)
    run(repo, "true", repair)
    assert tip(repo) == before
    charter.retry(repo.ledger, repair)
    run(repo, "grep -q '^<<<<<<<' README.md && echo both > README.md", repair)
    repo.git("merge", "--ff-only", TARGET)
    assert (repo.path / "README.md").read_text() == "both\n"
    assert "more" in landed(repo)


def test_a_base_that_is_red_by_itself_is_taken_in(repo):
    repo.commit({"charter.toml": NOT_BOTH})
    land(repo, "touch theirs")
    repo.commit({"red": ""})
    assert repo.packet(land(repo, "rm red")).verified


def test_a_combination_is_checked_once_for_a_run(repo):
    repo.commit({"charter.toml": NOT_BOTH})
    land(repo, "touch theirs")
    repo.commit({"harmless": ""})
    repo.add(), repo.add()
    before, together = len(repo.events("run.base_checked")), repo.git("merge-tree", "--write-tree", "HEAD", TARGET)
    assert run(repo, "touch $CHARTER_PACKET_ID").ok
    assert [event["tree"] for event in repo.events("run.base_checked")[before:]].count(together) == 1


def test_an_amended_base_is_dropped_and_the_old_tip_is_kept(repo):
    repo.commit({"draft": "", "note": "old\n"})
    packet, old_base = land(repo, "touch theirs"), repo.git("rev-parse", "HEAD")
    old_tip = tip(repo)
    amend(repo, {"note": "new\n"}, remove=["draft"])
    assert take_in(repo).warnings == []
    assert repo.git("rev-parse", f"{TARGET}^") == repo.git("rev-parse", "HEAD") != old_base
    assert repo.git("diff", "--name-only", "HEAD", TARGET) == "theirs"
    assert packet in repo.git("log", "-1", TARGET)
    assert repo.git("rev-parse", f"refs/charter/commits/{old_tip}") == old_tip
    land(repo, "test -e theirs && touch next", after=[packet])
    assert repo.git("rev-list", "--count", f"HEAD..{TARGET}") == "2"


@pytest.mark.parametrize("message", [None, "In my own words"])
def test_squashed_work_is_recognised_though_the_user_went_on_to_change_it(repo, message):
    first = land(repo, "echo 1 > file; touch extra")
    land(repo, "echo 2 > file")
    squash(repo, message)
    land_before = repo.git("rev-parse", "HEAD")
    repo.git("rm", "extra")
    repo.commit({"file": "3\n"})
    assert take_in(repo).warnings == []
    assert tip(repo) == repo.git("rev-parse", "HEAD") != land_before
    land(repo, "grep 3 file && touch next", after=[first])
    assert "extra" not in landed(repo)


def test_only_the_cherry_picked_packet_counts_as_in(repo):
    land(repo, "touch first")
    land(repo, "touch second")
    repo.git("cherry-pick", TARGET)
    take_in(repo)
    assert repo.git("diff", "--name-only", "HEAD", TARGET) == "first"
    assert repo.git("rev-list", "--count", f"HEAD..{TARGET}") == "1"


def test_landed_work_survives_a_reset_of_the_branch_that_had_merged_it(repo):
    start = repo.git("rev-parse", "HEAD")
    land(repo, "touch theirs")
    repo.git("merge", TARGET)
    repo.commit({"draft": ""})
    take_in(repo)
    repo.git("reset", "--hard", start)
    take_in(repo)
    assert repo.git("diff", "--name-only", "HEAD", TARGET) == "theirs"


@pytest.mark.parametrize("how", ["pushed", "committed on"])
def test_a_target_that_is_not_charters_alone_only_moves_forward(repo, how):
    repo.commit({"draft": "", "note": "old\n"})
    land(repo, "touch theirs")
    if how == "pushed":
        repo.git("update-ref", f"refs/remotes/origin/{TARGET}", TARGET)
    else:
        repo.git("switch", TARGET)
        repo.commit({"by-hand": ""})
        repo.git("switch", "main")
    old_tip = tip(repo)
    amend(repo, {"note": "new\n"}, remove=["draft"])
    take_in(repo)
    repo.commit({"note": "newer\n"})
    assert take_in(repo).warnings == []
    repo.git("merge-base", "--is-ancestor", old_tip, TARGET)
    assert repo.git("diff", "--name-only", "HEAD", TARGET).split() == ["by-hand", "theirs"][how == "pushed" :]


def test_the_commits_of_another_branch_stay_for_as_long_as_it_does(repo):
    repo.git("switch", "-c", "feature")
    repo.commit({"feature": ""})
    land(repo, "touch theirs")
    repo.git("switch", "main")
    assert "an earlier base" in take_in(repo).warnings[0]
    assert "feature" in landed(repo)
    repo.git("branch", "-D", "feature")
    assert take_in(repo).warnings == []
    assert repo.git("diff", "--name-only", "HEAD", TARGET) == "theirs"


def test_work_is_put_back_on_a_deleted_target(repo):
    first = land(repo, "touch first")
    land(repo, "touch unrelated")
    second = land(repo, "touch second", after=[first])
    repo.git("branch", "-D", TARGET)
    assert run(repo, "test -e first && test -e second && touch third", repo.add(after=[second])).ok
    assert repo.git("diff", "--name-only", "HEAD", TARGET).split() == ["first", "second", "third", "unrelated"]


def test_a_dependant_waits_if_its_dependency_cannot_be_put_back(repo):
    first = land(repo, "echo theirs > README.md", test_command="true")
    repo.git("branch", "-D", TARGET)
    repo.commit({"README.md": "mine\n"})
    dependant, other = repo.add(after=[first]), repo.add()
    summary = run(repo, "touch new")
    assert f"{dependant} waits: {TARGET} no longer has the work of {first}" in summary.warnings[1]
    assert not summary.ok
    assert not repo.packet(dependant).requests
    assert repo.packet(other).phase == "DONE"
    assert first in needing_a_person(repo) and "conflicts" in repo.packet(first).reason
    assert [each.code for each in charter.land(repo.ledger, dry_run=True).left_out] == ["lost"]

    charter.approve(repo.ledger, first)  # which gives that work up
    assert run(repo, "touch newer").ok and first not in needing_a_person(repo)


def test_a_repair_of_an_amended_base_drops_the_old_one(repo):
    repo.commit({"draft": "", "note": "old\n"})
    land(repo, "echo theirs > note")
    amend(repo, {"note": "mine\n"}, remove=["draft"])
    summary = take_in(repo)
    assert take_in(repo).warnings == summary.warnings
    run(repo, "echo both > note", queue_repair(repo, summary))
    assert take_in(repo).warnings == []
    assert repo.git("diff", "--name-only", "HEAD", TARGET) == "note"
    repo.git("merge", "--ff-only", TARGET)


def test_a_dependency_that_restores_an_old_line_is_not_mistaken_for_that_line(repo):
    repo.commit({"limit": "1\n"})
    repo.commit({"limit": "2\n"})
    first = land(repo, "echo 1 > limit")
    repo.git("branch", "-D", TARGET)
    assert run(repo, "grep 1 limit && touch next", repo.add(after=[first])).ok


@pytest.mark.parametrize("is_pushed", [False, True])
def test_undoing_a_squash_forgets_no_packet(repo, is_pushed):
    land(repo, "echo 1 > file")
    land(repo, "echo 2 > file")
    if is_pushed:
        repo.git("update-ref", f"refs/remotes/origin/{TARGET}", TARGET)
    squash(repo, "In my own words")
    land(repo, "touch other")
    repo.git("reset", "--hard", "HEAD~")
    assert take_in(repo).warnings == []
    assert repo.git("show", f"{TARGET}:file") == "2" and "other" in landed(repo)


def test_lost_work_that_fails_now_is_not_put_back_until_it_passes(repo):
    repo.commit({"charter.toml": NOT_BOTH})
    packet = land(repo, "touch theirs")
    repo.git("branch", "-D", TARGET)
    repo.commit({"mine": ""})
    take_in(repo), take_in(repo)
    assert ("theirs" in landed(repo), needing_a_person(repo), len(repo.events("packet.lost"))) == (False, {packet}, 1)
    repo.git("rm", "mine")
    repo.commit({})
    take_in(repo)
    assert ("theirs" in landed(repo), needing_a_person(repo)) == (True, set())


def test_lost_work_can_be_done_again_from_its_edits(repo):
    packet = land(repo, "echo theirs > README.md", test_command="true")
    repo.git("branch", "-D", TARGET)
    repo.commit({"README.md": "mine\n"})
    take_in(repo)
    assert repo.packet(packet).next_command == f"charter cancel {packet} && charter retry {packet} --keep"
    charter.cancel(repo.ledger, packet), charter.retry(repo.ledger, packet, keep=True)
    assert run(repo, "if grep -q '^<<<' README.md; then echo both > README.md; fi").ok
    assert charter.land(repo.ledger).left_out == []
    assert (repo.path / "README.md").read_text() == "both\n"
