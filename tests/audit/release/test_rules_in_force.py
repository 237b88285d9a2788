"""The audit holds each commit to the approval rules, starting from those at the range's start."""

import pytest

import charter
from tests.audit.release.building import RULE, commit, edit, work
from tests.audit.scenes import make_key

NEW_FEES = {"payments/fees": "free\n"}


def breaches(release, revisions="v2..HEAD"):
    return [each.breaches for each in release.audit(revisions, allow_outside=True).commits]


def test_a_hand_written_commit_on_a_guarded_path_breaks_the_rule(release):
    commit(release.repo, "Free", {"notes": "free\n"})
    commit(release.repo, "Guarded", NEW_FEES)
    assert breaches(release) == [[], ["approvals"]]


def test_rules_that_were_changed_without_approval_stay_as_they_were(release):
    commit(release.repo, "No more rules", {"charter.toml": ""})
    commit(release.repo, "Guarded", NEW_FEES)
    assert breaches(release) == [["approvals"], ["approvals"]]
    assert breaches(release, "HEAD^..HEAD") == [[]]


def test_other_settings_may_change_freely(release):
    commit(release.repo, "A setting", {"charter.toml": f'prove = "ask"\n{RULE}'})
    assert breaches(release) == [[]]


def test_rules_that_were_changed_with_approval_apply_from_then_on_and_through_a_merge(release):
    repo = release.repo
    repo.git("branch", "next")
    packet = work(repo, edit("charter.toml", "paths.*", 'paths = ["docs"]'), into="next")
    charter.approve(repo.ledger, packet, sign_with=release.ann[0])
    commit(repo, "Meanwhile", {"notes": "free\n"})
    repo.git("merge", "-q", "-m", "Merge", "next")
    commit(repo, "No longer guarded", NEW_FEES)
    commit(repo, "Now guarded", {"docs/a": "a\n"})
    assert breaches(release) == [[], [], [], [], ["approvals"]]


def test_a_key_that_was_slipped_into_the_signers_approves_nothing(release, tmp_path):
    repo, eve = release.repo, make_key(tmp_path, "eve")
    commit(repo, "Add Eve", {"allowed_signers": eve[1].read_text()})
    repo.git("branch", "next")
    charter.approve(repo.ledger, work(repo, "echo more >> payments/fees", into="next"), sign_with=eve[0])
    assert breaches(release, "v2..next") == [["approvals"], ["approvals"]]
    assert breaches(release, "HEAD..next") == [[]]


def test_held_work_that_a_person_merges_is_neither_accepted_nor_approved(release):
    repo = release.repo
    repo.git("branch", "next")
    packet = work(repo, "echo more >> payments/fees", into="next")
    charter.approve(repo.ledger, packet)
    [branch] = repo.git("branch", "--list", f"charter/{packet}/*", "--format=%(refname)").split()
    assert breaches(release, f"v2..{branch}") == [["unverified", "approvals"]]


def test_in_a_squash_one_packets_approval_does_not_cover_another(release):
    repo = release.repo
    repo.git("checkout", "-q", "--detach", "v1")
    commit(repo, "No rules", {"charter.toml": ""})
    repo.git("branch", "unruled")
    packet = work(repo, "echo new > payments/new", into="unruled")
    repo.git("checkout", "-q", "--detach", "v1")
    repo.close()
    repo.git("cherry-pick", "-n", release.commits["approved"], repo.packet(packet).commit)
    commit(repo, "Both")
    [found] = release.audit().commits
    assert found.status == "equivalent"
    assert found.problems == ["The change to payments/new needs 1 signed approval from allowed_signers, and has none."]


def test_hidden_tests_on_a_guarded_path_need_approval_and_do_not_spoil_it(release, tmp_path):
    repo = release.repo
    (tmp_path / "hidden/payments").mkdir(parents=True)
    (tmp_path / "hidden/payments/test_fees.sh").write_text("true\n")
    repo.git("branch", "next")
    packet = work(repo, "echo new > new", into="next", hidden=tmp_path / "hidden")
    assert "payments/test_fees.sh needs 1 signed approval" in repo.packet(packet).reason
    charter.approve(repo.ledger, packet, sign_with=release.ann[0])
    assert breaches(release, "v2..next") == [[]]


def test_charter_lands_no_revert_on_a_guarded_path(release):
    before = release.repo.git("rev-parse", "charter/landed")
    with pytest.raises(charter.CharterError, match="payments/fees, which needs approval"):
        charter.cancel(release.repo.ledger, release.packets["approved"], revert=True)
    assert release.repo.git("rev-parse", "charter/landed") == before


def test_rules_that_cannot_be_read_are_a_breach(repo):
    commit(repo, "Rules", {"charter.toml": "[[approvals]\n"})
    repo.write({"charter.toml": ""})
    assert charter.audit_release(repo.ledger, "HEAD^..", allow_outside=True).commits[0].breaches == ["rules"]
