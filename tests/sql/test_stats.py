"""The expected figures follow from the table in story.py."""

import json
import sys
from datetime import date

import pytest

import charter
from charter.analysis.stats import REPORTS

EXPECTED = {
    "throughput": [(date(2100, 3, 2), 1, 1, 0, 1, 1, 1.0, 1.25, 0), (date(2100, 3, 1), 5, 2, 1, 5, 3, 0.3333, 2.75, 2)],
    "lead_time": [("simple", 2, 900, 1140, 1200)],
    "pass_rate": [
        ("dev", "claude", "sonnet", 2, 1, 0.5),
        ("dev", "claude", "opus", 1, 1, 1.0),
        ("qa", "codex", "gpt", 1, 0, 0.0),
    ],
    "attempts": [(1, 1, 1, 0), (2, 2, 1, 1)],
    "cost": [
        ("dev", "claude", "opus", 1, 1000, None, None, 100, 2.0, 0.0),
        ("dev", "claude", "sonnet", 3, 3000, None, None, 300, 1.75, 0.0),
        ("qa", "codex", "gpt", 2, 2000, None, None, 200, None, 1.0),
    ],
    "cost_per_packet": [
        ("gpt", "medium", 1, 2, 0, None, None, 1.0),
        ("opus", "simple", 1, 1, 0, 2.0, None, 0.0),
        ("sonnet", "simple", 2, 3, 2, 2.0, 1.0, 0.0),
    ],
    "checks": [("make e2e", 2, 1, 1, 0.5, 2.0), ("pytest", 4, 2, 0, 0.5, 2.0)],
    "false_claims": [
        ("qa", "codex", "gpt", 1, 1, 1.0),
        ("dev", "claude", "sonnet", 3, 1, 0.3333),
        ("dev", "claude", "opus", 1, 0, 0.0),
    ],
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
    assert late["pass_rate"] == [("dev", "claude", "sonnet", 1, 1, 1.0)]
    assert not any(figures(charter.stats(story.ledger, since="2101-01-01")).values())
    early = figures(charter.stats(story.ledger, "cost_per_packet", at="2100-03-02T00:00Z"))
    assert early["cost_per_packet"][1] == ("opus", "simple", 1, 1, 1, 2.0, 2.0, 0.0)  # not yet rejected


def test_a_table_has_units_and_bars(cli):
    assert cli("stats", "Pass-Rate").stdout.splitlines() == [
        "First-attempt pass rate (pass_rate)",
        "                          FIRST          PASS",
        "AGENT  RUNNER  MODEL   ATTEMPTS  PASSED  RATE",
        "dev    claude  sonnet         2       1   50%  ██████",
        "dev    claude  opus           1       1  100%  ████████████",
        "qa     codex   gpt            1       0    0%",
    ]
    everything = cli("stats", "--limit", 2).stdout
    assert all(text in everything for text in ("$1.75", "15.0m", "3.0k", "... and 1 more"))


def test_every_report_is_a_table_in_80_columns(cli, monkeypatch):
    piped = cli("stats").stdout.splitlines()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("stats").stdout.splitlines()
    assert len(lines) == len(piped)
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
