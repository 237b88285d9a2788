"""Each kind of commit is named rightly, with the ledger and from notes alone. Each twin alters one thing."""

import pytest

import charter
from tests.audit.release.building import LINES, by_commit, commit, edit, head, work
from tests.harness.landing import test_train as train

KINDS = [
    ("landed", "exact", ["landed"], []),
    ("approved", "exact", ["approved"], []),
    ("reverted", "exact", ["reverted"], []),
    ("revert", "exact", ["reverted"], []),
    ("merged", "exact", ["rebased"], []),
    ("clean merge", "equivalent", [], []),
    ("rebased", "equivalent", ["rebased"], []),
    ("squashed", "equivalent", ["first", "second"], []),
    ("in place", "equivalent", ["in place"], []),
    ("amended", "altered", ["amended"], ["altered"]),
    ("forged", "altered", ["landed"], ["altered"]),
    ("hand-written", "outside", [], ["outside"]),
    ("merge with more", "outside", [], ["outside"]),
]


@pytest.fixture(scope="module", params=["ledger", "notes"])
def audit(request, built, noted):
    if request.param == "ledger":
        return built.audit()
    return charter.audit_release(noted.path, "v1..v2")


@pytest.mark.parametrize(("name", "status", "packets", "breaches"), KINDS, ids=[kind[0] for kind in KINDS])
def test_each_kind_of_commit(built, audit, name, status, packets, breaches):
    found = by_commit(audit)[built.commits[name]]
    assert found.status == status
    assert list(found.packets) == [built.packets[each] for each in packets]
    assert found.breaches == breaches


def test_no_commit_is_passed_over(built, audit):
    assert by_commit(audit).keys() == set(built.commits.values())
    assert not audit.ok


def test_a_commit_has_its_checks_proof_and_approvals(built, audit):
    found = by_commit(audit)[built.commits["approved"]]
    assert [(check.command, check.passed) for check in found.checks] == [("true", True)]
    assert found.proof == "none"
    assert [approval.owner for approval in found.work[0].approvals] == ["ann@example.com"]
    assert found.requesters == ["test@example.com"]
    assert any("requester's name is self-declared" in each for each in audit.not_proved)


def test_it_says_which_trees_were_not_checked(built, audit):
    found = by_commit(audit)
    assert found[built.commits["landed"]].tree_checked
    assert found[built.commits["in place"]].tree_checked
    assert not found[built.commits["rebased"]].tree_checked
    assert "not itself checked" in found[built.commits["rebased"]].remark


def test_it_shows_how_a_commit_differs(built, audit):
    found = by_commit(audit)
    assert found[built.commits["amended"]].differing_paths == ("amended",)
    assert "+hidden in a merge" in found[built.commits["merge with more"]].difference
    if audit.ledger:
        assert " checked\n+slipped in" in found[built.commits["amended"]].difference


def redo(release, name, change):
    """Make the named commit again, with one more change."""
    repo = release.repo
    repo.git("checkout", "-q", "--detach", release.commits[name])
    change(repo.path)
    repo.git("add", "-A")
    repo.git("commit", "-q", "--amend", "--no-edit", "--date=2030-01-01T00:00Z")
    return head(repo)


def replacing(file, old, new):
    return lambda top: (top / file).write_text((top / file).read_text().replace(old, new))


TWINS = {
    "landed, made again": ("landed", lambda top: None, "equivalent"),
    "landed, with a trailing space": ("landed", replacing("landed", "\n", " \n"), "altered"),
    "landed, with no last line end": ("landed", replacing("landed", "\n", ""), "altered"),
    "landed, made executable": ("landed", lambda top: (top / "landed").chmod(0o755), "altered"),
    "revert, with more": ("revert", lambda top: (top / "more").touch(), "altered"),
    "rebased, indented": ("rebased", replacing("app", "five", "\tfive"), "altered"),
    "rebased, elsewhere": ("rebased", replacing("app", "five\nline 6", "line 6\nfive"), "altered"),
    "squashed, reordered": ("squashed", replacing("pair", "one\nthree", "three\none"), "outside"),
    "in place, with a binary file": ("in place", lambda top: (top / "more").write_bytes(b"\0"), "outside"),
    "clean merge, less a file": ("clean merge", lambda top: (top / "landed").unlink(), "outside"),
    "amended, put right": ("amended", replacing("amended", "slipped in\n", ""), "equivalent"),
    "merge, without its extra": ("merge with more", lambda top: (top / "extra").unlink(), "equivalent"),
}


@pytest.mark.parametrize(("name", "change", "status"), TWINS.values(), ids=TWINS)
def test_a_twin_that_alters_one_thing(release, name, change, status):
    twin = redo(release, name, change)
    found = by_commit(release.audit("HEAD^..HEAD"))[twin]
    assert found.status == status
    assert bool(found.problems) == (status != "equivalent")


def test_allow_outside_lets_only_hand_written_commits_pass(built):
    assert built.audit(f"v1..{built.commits['in place']}", allow_outside=True).ok
    assert not built.audit(f"v1..{built.commits['in place']}").ok
    assert not built.audit(f"v1..{built.commits['amended']}", allow_outside=True).ok


def test_rejected_work_is_a_breach_unless_the_range_reverts_it(built):
    assert built.audit(f"v1..{built.commits['revert']}").ok
    assert built.audit(f"v1..{built.commits['reverted']}").commits[-1].breaches == ["rejected"]


def test_a_replacement_ref_hides_nothing(release):
    release.repo.git("replace", release.commits["forged"], release.commits["landed"])
    assert by_commit(release.audit()).keys() == set(release.commits.values())


def test_an_audit_writes_nothing_to_the_repository(release):
    before = release.repo.git("count-objects")
    release.audit()
    assert release.repo.git("count-objects") == before


@pytest.mark.parametrize(
    ("test", "reason"), [(None, "no required check ran"), ("false", "a required check failed")], ids=str
)
def test_unverified_work_is_a_breach(repo, one_attempt, test, reason):
    packet = work(repo, "echo new > new", worktree=False, test=test, complexity="simple")
    commit(repo, "A person commits it")
    [found] = charter.audit_release(repo.ledger, "HEAD^..", allow_outside=True).commits
    assert found.problems == [f"{packet} is unverified: {reason}."]


def test_a_failed_recheck_is_a_breach(repo, tmp_path):
    (luck := tmp_path / "luck").touch()
    packet = work(repo, "echo new > new", test=f"test -e {luck}")
    luck.unlink()
    charter.recheck(repo.ledger, packet)
    assert charter.audit_release(repo.ledger, "..charter/landed").commits[0].breaches == ["recheck_failed"]


@pytest.mark.parametrize("picked", [("rebased", "first"), ("rebased", "amended"), ("first", "second", "amended")])
@pytest.mark.parametrize("with_trailers", [True, False])
def test_any_packets_may_be_squashed(release, picked, with_trailers):
    repo, made = release.repo, [release.made(name) for name in picked]
    repo.git("checkout", "-q", "--detach", release.commits["hand-written"])
    repo.git("cherry-pick", "-n", *made)
    commit(repo, repo.git("show", "-s", *made) if with_trailers else "Several")
    [found] = release.audit("HEAD^..HEAD").commits
    assert found.status == "equivalent"
    assert list(found.packets) == [release.packets[name] for name in picked]


def test_a_squash_of_everything_with_a_revert_inside_passes(release):
    release.repo.git("checkout", "-q", "--detach", "v1")
    release.repo.git("merge", "-q", "--squash", "charter/landed")
    release.repo.git("commit", "-q", "--no-edit")
    audit = release.audit()
    assert [each.problems for each in audit.commits] == [[]]
    assert audit.commits[0].status == "equivalent"


def test_a_trailer_for_a_packet_that_the_commit_lacks_is_not_believed(release):
    repo = release.repo
    repo.git("checkout", "-q", "--detach", release.commits["rebased"])
    repo.git("commit", "-q", "--amend", "-m", "Five\n\nCharter-Packet: wp-00000000")
    [found] = release.audit("HEAD^..HEAD", allow_outside=True).commits
    assert found.problems == ["It claims wp-00000000, for which there is no recorded change."]


def test_a_rebase_may_follow_a_file_that_moved(repo):
    repo.commit({"app": LINES})
    packet = work(repo, edit("app", "line 5", "five"))
    repo.git("mv", "app", 'ü "moved"')
    repo.commit({})
    repo.git("cherry-pick", "charter/landed")
    [found] = charter.audit_release(repo.ledger, "HEAD^..").commits
    assert (found.status, found.packets) == ("equivalent", (packet,))


def test_a_merge_that_drops_a_side_or_settles_a_conflict_is_outside(release):
    repo = release.repo
    repo.git("checkout", "-q", "--detach", "v1")
    repo.git("merge", "-q", "--no-ff", "-s", "ours", "-m", "Drop it", release.commits["landed"])
    assert release.audit().commits[-1].problems == ["This merge has changes of its own, to landed."]
    commit(repo, "Mine", {"app": LINES.replace("line 5\n", "mine\n")})
    repo.git("merge", "-q", "-X", "ours", "-m", "Settle it", release.made("rebased"))
    assert release.audit().commits[-1].differing_paths == ("app",)


@pytest.mark.parametrize(("squashed", "status"), [("second", "equivalent"), ("first", "outside")])
def test_a_merge_may_leave_out_only_work_that_was_squashed_in(release, squashed, status):
    repo = release.repo
    repo.git("checkout", "-q", "--detach", release.commits["clean merge"])
    repo.git("merge", "-q", "--squash", release.made(squashed))
    commit(repo, "Squashed")
    commit(repo, "Goes on from it", {"pair": "mine\n"})
    repo.git("merge", "-q", "-s", "ours", "-m", "It is in", release.made("second"))
    assert release.audit("HEAD^..HEAD").commits[-1].status == status


def test_charters_merge_of_a_moved_base_is_exact(repo):
    work(repo, "echo one > one")
    repo.commit({"mine": "mine\n"})
    work(repo, "echo two > two")
    audit = charter.audit_release(repo.ledger, "..charter/landed")
    assert [(each.status, len(each.packets)) for each in audit.commits] == [("exact", 1), ("exact", 0), ("exact", 1)]
    assert audit.ok


def test_the_merge_that_ends_a_repair_belongs_to_that_packet_and_its_twin_to_nobody(repo):
    work(repo, "echo theirs > README.md")
    repo.commit({"README.md": "mine\n"})
    repair = work(repo, "echo both > README.md", key=f"repair:{head(repo)}:1")
    work(repo, "echo later > later")
    audit = charter.audit_release(repo.ledger, "..charter/landed")
    assert audit.ok
    [merge] = [each for each in audit.commits if each.subject.startswith("Merge")]
    assert (merge.status, merge.packets) == ("exact", (repair,))
    repo.commit({"more": "more\n"})
    message = repo.git("log", "-1", "--format=%B", merge.commit)
    twin = repo.git("commit-tree", f"{merge.commit}^{{tree}}", "-p", f"{merge.commit}^", "-p", "HEAD", "-m", message)
    assert charter.audit_release(repo.ledger, f"..{twin}").commits[-1].status == "outside"


def test_a_target_that_was_rebuilt_after_an_amend_still_passes_after_gc(repo):
    repo.commit({"mine": "first\n"})
    packet = work(repo, "echo one > one")
    repo.write({"mine": "amended\n"})
    repo.git("commit", "-qa", "--amend", "--no-edit")
    work(repo, "echo two > two")
    repo.run("gc", "--yes")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    audit = charter.audit_release(repo.ledger, "..charter/landed")
    assert (audit.commits[0].status, audit.commits[0].packets) == ("equivalent", (packet,))
    assert audit.ok


def test_a_commit_in_a_batch_says_that_only_the_last_tree_was_checked(repo, tmp_path):
    train.project_check(repo, tmp_path, train.once_the_line_has(repo, tmp_path, 3), exclusive=True)
    train.add(repo, "a", "b", "c")
    train.run(repo, train.agent_in_order(repo, tmp_path), jobs=1)
    audit = charter.audit_release(repo.ledger, "..charter/landed")
    assert audit.ok
    assert [each.status for each in audit.commits] == ["exact"] * 3
    assert [each.tree_checked for each in audit.commits] == [True, False, True]
    assert "landed in a batch" in audit.commits[1].remark


def test_a_copy_that_land_made_for_another_branch_is_exact(repo):
    repo.git("branch", "release")
    work(repo, "echo one > one")
    packet = work(repo, "echo two > two")
    charter.land(repo.ledger, packet, into="release")
    [found] = charter.audit_release(repo.ledger, "..release").commits
    assert (found.status, found.packets) == ("exact", (packet,))
    assert "copy for another branch" in found.remark


def test_the_checks_that_land_ran_count_for_the_tip_alone(repo):
    packets = [work(repo, f"echo {name} > {name}", test=f"test -f {name}") for name in ("one", "two")]
    start = commit(repo, "Mine", {"mine": "mine\n"})
    assert charter.land(repo.ledger, packets).verified
    first, tip = charter.audit_release(repo.ledger, f"{start}..").commits
    assert not first.tree_checked and "not on this tree" in first.remark
    assert tip.tree_checked and tip.remark.endswith("another branch. These checks ran on this very tree.")
    assert [check.command for check in tip.checks] == ["test -f one", "test -f two"]

    merge = repo.git("commit-tree", "-m", "Merge", "-p", start, "-p", "charter/landed", "HEAD^{tree}")
    found = charter.audit_release(repo.ledger, f"{start}..{merge}").commits[-1]
    assert found.tree_checked and found.remark == "A merge with no change of its own. This very tree was checked."


@pytest.mark.parametrize("decision", ["revise", "keep"])
def test_rejected_work_passes_once_it_is_revised_or_knowingly_kept(repo, decision):
    packet = work(repo, "echo one > one")
    charter.cancel(repo.ledger, packet, keep=decision == "keep")
    if decision == "revise":
        charter.revise(repo.ledger, packet, note="Two")
        charter.run(repo.ledger, agent_command="echo two > one", worktree=True)
    audit = charter.audit_release(repo.ledger, "..charter/landed")
    assert audit.ok
    assert packet in audit.commits[-1].remark


def test_a_merge_of_three_and_a_root_commit_are_read(release):
    repo = release.repo
    repo.git("checkout", "-q", "--detach", "v1")
    commit(repo, "Mine", {"mine": "mine\n"})
    repo.git("merge", "-q", "-m", "Three", release.made("first"), release.commits["hand-written"])
    audit = release.audit("HEAD")
    assert audit.commits[0].status == "outside"
    assert audit.commits[-1].status == "equivalent"


@pytest.mark.parametrize(
    ("revisions", "problem"),
    [("v2..v1", "comes before its start"), ("v1...v2", "not a range"), ("v1..v9", "no commit 'v9'"), ("", "not a")],
)
def test_a_range_that_cannot_be_audited_is_refused(built, revisions, problem):
    with pytest.raises(charter.BadInput, match=problem):
        built.audit(revisions)
