"""The expected figures follow from the table in story.py."""

import json
import sys
from datetime import date

import pytest

import charter
from charter.analysis.stats import REPORTS
from charter.events.requests import CheckRan, CheckRun
from tests.sql.story import LOGIN, Story

EXPECTED = {
    "outcomes": [
        ("dev", "claude", "sonnet", 2, 0.0, 1.0, 0, 2, 0, 0, 0, 0, 0, 0),
        ("dev", "claude", "opus", 1, 0.0, 0.0, 0, 0, 0, 0, 0, 0, 1, 0),
        ("qa", "codex", "gpt", 1, 0.0, 0.0, 0, 0, 0, 0, 0, 1, 0, 0),
    ],
    "proof": [("dev", "claude", "sonnet", 2, 0.0, 0, 0, 0, 2)],
    "throughput": [
        (date(2100, 3, 2), 0, 1, 1, 1, 0, 1, 1, 1.0, 1.25, 0),
        (date(2100, 3, 1), 0, 1, 5, 2, 1, 5, 3, 0.3333, 2.75, 2),
    ],
    "lead_time": [("simple", 2, 900, 1140, 1200)],
    "pass_rate": [
        ("dev", "claude", "sonnet", 2, 0.0, 0.5, 2, 1, 0.5),
        ("dev", "claude", "opus", 1, 0.0, 0.0, 1, 1, 1.0),
        ("qa", "codex", "gpt", 1, 0.0, 0.0, 1, 0, 0.0),
    ],
    "attempts": [(1, 1, 1, 0), (2, 2, 1, 1)],
    "cost": [
        ("dev", "claude", "opus", 1, 1000, None, None, 100, 2.0, 0.0),
        ("dev", "claude", "sonnet", 3, 3000, None, None, 300, 1.75, 0.0),
        ("qa", "codex", "gpt", 2, 2000, None, None, 200, None, 1.0),
    ],
    "cost_per_packet": [
        ("gpt", "medium", 0, None, 0, None, 1, 2, None, 1.0),
        ("opus", "simple", 0, None, 0, None, 1, 1, 2.0, 0.0),
        ("sonnet", "simple", 0, None, 2, 1.0, 2, 3, 2.0, 0.0),
    ],
    "checks": [("make e2e", 2, 1, 1, 0.5, 2.0), ("pytest", 4, 2, 0, 0.5, 2.0)],
    "flaky_tests": [],
    "false_claims": [
        ("qa", "codex", "gpt", 1, 1, 1.0, 1, 1, 1.0),
        ("dev", "claude", "opus", 1, 1, 1.0, 1, 0, 0.0),
        ("dev", "claude", "sonnet", 3, 1, 0.3333, 3, 1, 0.3333),
    ],
    "rework": [("dev", "claude", "opus", 1, 1, 1.0, 0, 1, None), ("dev", "claude", "sonnet", 2, 0, 0.0, 0, 0, None)],
    "waiting": [("failure", 0, None, None, None, 1, date(2100, 3, 1))],
}


def figures(reports):
    return {name: [tuple(row.values()) for row in report.rows] for name, report in reports.items()}


def test_every_figure(story):
    assert figures(charter.stats(story.ledger)) == EXPECTED


@pytest.mark.parametrize("name", REPORTS)
def test_the_printed_query_gives_the_report(cli, story, name):
    assert list(charter.sql(story.ledger, cli("stats", name, "--show-sql").stdout)) == EXPECTED[name]


def test_since_and_at_split_the_history(story):
    late = figures(charter.stats(story.ledger, since="2100-03-02T00:00Z"))
    assert late["throughput"] == EXPECTED["throughput"][:1]
    assert late["pass_rate"] == [("dev", "claude", "sonnet", 1, 0.0, 1.0, 1, 1, 1.0)]
    latest = figures(charter.stats(story.ledger, since="2101-01-01"))
    assert [name for name, rows in latest.items() if rows] == ["waiting"]  # the failed packet still waits
    early = figures(charter.stats(story.ledger, "cost_per_packet", at="2100-03-02T00:00Z"))
    assert early["cost_per_packet"][1] == ("opus", "simple", 0, None, 1, 2.0, 1, 1, 2.0, 0.0)  # not yet rejected


def test_spending_belongs_to_when_it_happened_and_not_to_a_later_review(story):
    late = charter.stats(story.ledger, ["cost", "cost_per_packet"], since="2100-03-02T00:00Z")  # opus is rejected then
    assert [row["model"] for row in late["cost"].rows] == ["sonnet"]
    assert [row["model"] for row in late["cost_per_packet"].rows] == ["sonnet"]


def test_a_batchs_run_counts_once_and_its_flaky_test_is_named(repo):
    facts = {"type": "test", "origin": "charter.toml", "required": True, "duration_ms": 1, "exit_code": 1}
    blob = repo.ledger.put("{}")
    run = CheckRun(command="pytest", passed=False, output_blob=blob, tests_blob=blob, flaky_tests=("t::a",), **facts)
    told = Story(repo.ledger)
    told.create(LOGIN, "Add login")
    told.attempt(LOGIN, "sonnet", 1.0, [True], "DONE")
    ids = {"packet": LOGIN, "request": "rq-00000001", "tree": "1" * 40, "check": run}
    told.write(
        CheckRan(**ids, purpose="originals", question="batch"), CheckRan(**ids, purpose="verdict", for_tree="2" * 40)
    )
    found = figures(charter.stats(repo.ledger, ["checks", "flaky_tests"]))
    assert [row[:3] for row in found["checks"]] == [("pytest", 2, 1)]
    assert [row[:5] for row in found["flaky_tests"]] == [("t::a", "pytest", 1, 1, 1.0)]


@pytest.mark.parametrize("options", [["x.xlsx"], ["x.XLSX", "--format", "csv"], ["x.tsv"]])
def test_a_file_is_not_named_for_a_format_that_it_lacks(cli, story, options):
    assert "csv, json, markdown, parquet" in cli("sql", "FROM packets", "--output", *options, status=2).stderr
    assert not (story.path / options[0]).exists()


def test_ages_are_counted_from_the_moment_shown(cli, story):
    assert " 3h " in cli("queue", "--at", "2100-03-01T12:30Z").stdout
    assert " 1d " in cli("queue", "--at", story.ledger.position().seq).stdout


def test_a_table_has_units_and_bars(cli):
    assert cli("stats", "Rework").stdout.splitlines() == [
        "Finished work that a reviewer sent back (rework)",
        "                                            REWORK                         TURNED  REVISION",
        "AGENT  RUNNER  MODEL   DELIVERED  REWORKED    RATE                REVISED    DOWN      COST",
        "dev    claude  opus            1         1    100%  ████████████        0       1         -",
        "dev    claude  sonnet          2         0      0%                      0       0         -",
    ]
    everything = cli("stats", "--limit", 2).stdout
    assert all(text in everything for text in ("$1.75", "15.0m", "3.0k", "... and 1 more"))


def test_every_report_is_a_table_in_80_columns(cli, monkeypatch):
    piped = cli("stats").stdout.splitlines()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("stats").stdout.splitlines()
    assert sum(line.startswith("dev    claude  opus ") for line in lines) > sum(
        line.startswith("dev    claude  opus ") for line in piped
    )
    assert not [line for line in lines if line.startswith("RUNNER")]  # as in a list of fields
    assert max(map(len, lines)) <= 80 < max(map(len, piped))


def test_other_formats_have_plain_numbers(cli):
    assert cli("stats", "attempts", "--format", "csv").stdout == "attempts,packets,done,failed\n1,1,1,0\n2,2,1,1\n"
    everything = json.loads(cli("stats", "--json").stdout)
    assert list(everything) == list(REPORTS)
    assert everything["cost"] == json.loads(cli("stats", "cost", "--json").stdout)
    assert everything["cost"][2]["cost_usd"] is None
    assert cli("stats", "--format", "md").stdout.count("## ") == len(REPORTS)
    assert "one report" in cli("stats", "--format", "csv", status=2).stderr
    assert "Did you mean 'cost'?" in cli("stats", "costs", status=2).stderr


def test_an_empty_ledger_has_empty_reports(cli, repo):
    assert cli("stats", repo=repo).stdout.count("Nothing to show.") == len(REPORTS)
