"""An audit answers an auditor's questions by itself, in every format."""

import json
import subprocess
from html import unescape
from os import environ

import pytest
from msgspec.structs import replace

import charter
from charter.audit.release.accounts import writers
from charter.events import packets as p
from charter.events import requests as r
from charter.events.ledger import ChangeChecked, Remark
from tests.audit.release.building import RULE, by_commit, commit, work
from tests.audit.scenes import append

FORMATS = ["table", "json", "csv", "html"]
URL = "https://forge.example/shop/pull/7"


def report(cli, format_, *args, status=0):
    return unescape(cli("audit", *args, "--format", format_, status=status))


def test_every_format_says_who_and_when_and_under_which_rules(repo, cli, ann):
    runner = '[runners.own]\ncommand = "echo new > new"\nmodel = "model-7"\n'
    repo.commit({"charter.toml": f"{RULE}{runner}", "allowed_signers": ann[1].read_text()})
    packet = repo.add(test_command="true", context={"references": ["CHG-1042"]})
    charter.run(repo.ledger, runner="own", worktree=True)
    charter.approve(repo.ledger, packet)
    asked, landed, approved = (
        repo.events(k)[0]["ts"] for k in ("packet.created", "landing.finished", "packet.approved")
    )
    head = repo.events()[-1]["hash"]
    for format_ in FORMATS:
        text = report(cli, format_, "..charter/landed", "--allow-outside")
        for part in ("CHG-1042", "model-7", "payments/**", "ann@example.com", head, asked[11:19], landed[11:19]):
            assert part in text, (format_, part)
        if format_ != "json":
            assert f"test@example.com (unsigned, own work, late), {approved[:10]} {approved[11:19]} UTC" in text
            assert "--allow-outside: a hand-written commit passes" in text
    audit = charter.audit_release(repo.ledger, "..charter/landed", allow_outside=True)
    [found] = audit.commits
    assert audit.allow_outside
    assert (found.work[0].asked_at, found.landed_at, found.landed_by) == (asked, landed, "test@example.com")


def test_an_approval_before_the_landing_is_not_late(built):
    assert by_commit(built.audit())[built.commits["approved"]].approvers == ["ann@example.com"]


def test_a_pull_request_is_shown_as_the_forges_word(release, cli):
    repo, packet = release.repo, release.packets["rebased"]
    facts = {"branch": "b", "url": URL, "number": 7, "approved_by": ("octo",), "merged_by": "hubot"}
    append(repo.ledger, r.PullRequestSeen(packet=packet, state="merged", commit=release.commits["rebased"], **facts))
    revisions = f"{release.commits['rebased']}^..{release.commits['rebased']}"
    for format_ in FORMATS:
        text = cli("audit", revisions, "--format", format_, cwd=repo.path)
        assert all(part in text for part in (URL, "octo", "hubot", "forge")), format_


def test_it_names_the_rules_that_a_commit_put_in_force(repo, ann):
    ruled = commit(repo, "Rules", {"charter.toml": RULE, "allowed_signers": ann[1].read_text()})
    before, after = charter.audit_release(repo.ledger, "HEAD^..").rules
    assert (before.after, before.rules) == (None, [])
    assert (after.after, after.rules[0].paths, after.rules[0].people) == (ruled, ("payments/**",), ["ann@example.com"])


def test_a_verdict_of_check_stands_beside_the_commit_with_its_tree_and_clears_nothing(repo, cli):
    checked, other = commit(repo, "Checked", {"a": "1\n"}), commit(repo, "Not checked", {"a": "2\n"})
    base, tree = repo.git("rev-parse", f"{checked}^^{{tree}}", f"{checked}^{{tree}}").split()
    finding = Remark(kind="vanished_test", message="private words")
    held = ChangeChecked(
        base_tree=base, tree=tree, outcome="hold", verified=True, proof="own_test", findings=(finding,)
    )
    append(repo.ledger, held, replace(held, base_tree=tree, outcome="pass", findings=()))
    found = by_commit(charter.audit_release(repo.ledger, "HEAD~2.."))
    assert (found[checked].checked.outcome, found[checked].breaches, found[other].checked) == (
        "hold",
        ["outside"],
        None,
    )
    for format_ in ("table", "csv", "html"):
        assert "hold, verified, tested (own test); it found vanished_test" in report(cli, format_, "HEAD~2..", status=1)


def test_a_damaged_ledger_is_not_relied_on(repo, cli):
    work(repo, "echo new > new")
    blob = repo.ledger.log.blobs.find(repo.events("check.ran")[0]["check"]["output_blob"])
    blob.unlink()
    assert "is missing" in cli("audit", "..charter/landed", status=4)


IDS = {"packet": "wp-1", "request": "rq-1"}


def attempt(number, model):
    ids = {**IDS, "request": f"rq-{number}"}
    planned = r.RequestPlanned(**ids, attempt=number, agent="dev", prompt_blob="")
    return [planned, r.RequestStarted(**ids, runner="claude", model=model)]


def retried(keep):
    return p.PhaseChanged(packet="wp-1", phase="PENDING", reason="", keep=keep)


BLOBS = {"prompt_blob": "", "output_blob": "", "duration_ms": 1, "usage": r.Usage()}
SECOND = r.SecondAttempted(**IDS, agent="second", runner="codex", model="gpt", base_tree="a", tree="b", **BLOBS)
TAKEN = p.PacketApproved(packet="wp-1", subject="tree", tree="b", second=True)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([*attempt(1, "small"), *attempt(2, "small")], ["dev small"]),
        ([*attempt(1, "small"), retried(keep=True), *attempt(2, "large")], ["dev small", "dev large"]),
        ([*attempt(1, "small"), retried(keep=False), *attempt(2, "large")], ["dev large"]),
        ([*attempt(1, "small"), SECOND, replace(TAKEN, second=False)], ["dev small"]),
        ([*attempt(1, "small"), SECOND, TAKEN], ["second gpt"]),
        ([*attempt(1, "small"), SECOND, TAKEN, *attempt(2, "small")], ["second gpt", "dev small"]),
    ],
)
def test_who_wrote_it(events, expected):
    assert [f"{each.agent} {each.model}" for each in writers(events)] == expected


def test_a_period_is_the_stretch_of_a_branch_and_no_date_hides_a_commit_in_it(repo, cli):
    repo.git("checkout", "-q", "--orphan", "dated")
    for day in ("2025-01-10", "2025-02-10", "2020-01-01", "2025-02-20", "2025-03-10"):
        env = {**environ, "GIT_COMMITTER_DATE": f"{day}T12:00:00Z"}
        subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", day], cwd=repo.path, env=env, check=True)

    def subjects(*period):
        found = json.loads(cli("audit", "dated", "--allow-outside", "--json", *period))
        return [each["subject"] for each in found["commits"]]

    assert subjects("--since", "2025-02-01", "--until", "2025-03-01") == ["2025-02-10", "2020-01-01", "2025-02-20"]
    assert subjects("--since", "2025-03-01") == ["2025-03-10"]
    assert subjects("--since", "2025-01-01", "--until", "2025-02-15")[0] == "2025-01-10"
    assert subjects("--since", "2025-04-01") == []
    assert "not a range" in cli("audit", "main..dated", "--since", "1d", status=2)
    assert "no commit before" in cli("audit", "dated", "--until", "2019-01-01", status=2)
    assert "ends before it starts" in cli("audit", "dated", "--since", "1d", "--until", "2d", status=2)
