"""`charter audit` and `charter blame` on the release: formats, exit statuses, and users' text."""

import csv
import json
from io import StringIO

import pytest

from tests.audit.release.building import commit


@pytest.fixture
def repo(release):
    return release.repo


def test_the_table_names_each_problem_and_the_exit_status_suits_ci(release, cli):
    text = cli("audit", "v1..v2", status=1)
    assert "FAILED  v1..v2 has 13 commits: 5 exact, 4 equivalent, 2 altered, 2 outside. 4 have problems." in text
    assert "+slipped in" in text
    assert "1 passed, on another tree" in text
    assert "OK  " in cli("audit", f"v1..{release.commits['clean merge']}")


def test_json_has_whole_hashes(release, cli):
    found = json.loads(cli("audit", "v1..v2", "--json", status=1))
    assert found["ok"] is False
    assert {each["commit"] for each in found["commits"]} == set(release.commits.values())
    assert json.loads(cli("audit", "v1..v2", "--format", "json", status=1))["commits"] == found["commits"]


def test_a_subject_stays_text_in_every_format(repo, cli, tmp_path):
    commit(repo, "=cmd() <script>\x1b[2J", {"<b>": "<i>\n"})
    assert "\x1b" not in cli("audit", "v2..", status=1)
    [row] = csv.DictReader(StringIO(cli("audit", "v2..", "--format", "csv", status=1)))
    assert row["subject"].startswith("'=cmd()")
    cli("audit", "v1..", "--output", tmp_path / "audit.html", status=1)
    page = (tmp_path / "audit.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (["--write-notes"], "must be signed"),
        (["--sign-with", "key"], "--write-notes"),
        (["--output", "audit.xlsx"], "says no format"),
        (["--output", ".git/charter/head", "--format", "csv"], "inside the ledger"),
        (["--allowed-signers", "nowhere"], "no allowed-signers file"),
    ],
)
def test_a_mistake_is_named(cli, args, problem):
    assert problem in cli("audit", "v2..v2", *args, status=2)


def test_receipt_writes_in_toto(release, cli):
    text = cli("receipt", release.packets["landed"], "--format", "in-toto", "--sign-with", release.ann[0])
    assert json.loads(text)["payloadType"] == "application/vnd.in-toto+json"


def packets_of(cli, place):
    return [line["packet"] and line["packet"]["id"] for line in json.loads(cli("blame", place, "--json"))]


def test_blame_takes_a_range_or_a_whole_file(release, cli):
    assert packets_of(cli, "pair") == [release.packets["first"], release.packets["second"]]
    assert packets_of(cli, "app:4-6") == [None, release.packets["rebased"], None]
    assert f"{release.packets['rebased']}  DONE" in cli("blame", "app#L4-L6")
    assert "run backwards" in cli("blame", "app:6-4", status=2)


@pytest.mark.parametrize("place", ["amended:2", "forged:1", "extra:1"])
def test_blame_gives_no_packet_a_line_that_it_did_not_write(cli, place):
    assert "No packet" in cli("blame", place, status=1)


def test_blame_keeps_the_untouched_line_of_an_amended_commit_and_warns(release, cli):
    found = json.loads(cli("blame", "amended:1", "--json"))
    assert found["packet"]["id"] == release.packets["amended"]
    assert "differs from the recorded work" in found["note"]


@pytest.mark.parametrize("is_there", [True, False])
def test_blame_is_not_affected_by_ignored_revisions(release, repo, cli, is_there):
    if is_there:
        repo.write({"ignored-revs": release.commits["approved"] + "\n"})
    repo.git("config", "blame.ignoreRevsFile", "ignored-revs")
    assert json.loads(cli("blame", "payments/fees:5", "--json"))["via"] == "commit"
