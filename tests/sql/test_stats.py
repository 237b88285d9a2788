"""The expected figures follow from the table in known.py."""

import json
import sys
from datetime import date
from pathlib import Path

import pytest

import charter
from charter.analysis.stats import REPORTS
from charter.events import packets as p
from tests.sql.known import scripted

MANUAL = Path(__file__).parents[2] / "docs" / "sql.md"
SONNET, HAIKU, OPUS = (("dev", "claude", model) for model in ("sonnet", "haiku", "opus"))
GPT = ("dev", "codex", "gpt")
NO_SECOND = (0, 0, None, 0, 0, 0, 0, None, None)


def seconds(*minutes):
    return tuple(60 * each for each in minutes)


EXPECTED = {
    "outcomes": [
        (*SONNET, 5, 0.8, 0.4, 2, 1, 1, 0, 0, 0, 0, 0, 1, 0),
        (*HAIKU, 2, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0),
        (*GPT, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0),
        (*OPUS, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0),
    ],
    "cost_per_packet": [
        (*SONNET, 5, 1.15, 5.75, 2, 0, 6, 0),
        (*HAIKU, 1, 3.2, 3.2, 0.1, 3, 3, 0),  # with the repair that opus made
        (*OPUS, 0, None, 6, 2, 0, 2, 0),  # with the killed run's 4.00
        (*GPT, 0, None, None, None, None, 2, 1),
    ],
    "time": [(11, *seconds(388, 122, 25, 111, 14, 11, 105))],
    "proof": [
        (*SONNET, "gpt", 1, 1, 0, 1, 0, 0, 0, 2, 1, 0.5, 0, 0, 1, 0, 1, 1),
        (*SONNET, None, 3, 0.6667, 0, 0, 1, 1, 1, *NO_SECOND),
    ],
    "throughput": [
        (date(2100, 3, 2), 4, 3, 0, 2, 1, 4, 3, 0.6667, 7.75, 0),
        (date(2100, 3, 1), 7, 5, 1, 2, 1, 9, 6, 0, 7.2, 2),  # six moves to DONE, and two to FAILED
    ],
    "lead_time": [("medium", 5, *seconds(12, 61, 83)), ("simple", 3, *seconds(50, 118, 135))],
    "pass_rate": [(*SONNET, 4, 2, 0.5), (*HAIKU, 2, 0, 0), (*GPT, 2, 0, 0), (*OPUS, 1, 0, 0)],
    "attempts": [(1, 7, 6, 1), (2, 2, 2, 0)],
    "cost": [
        (*OPUS, 3, 0, 0, 3000, None, None, 300, 9, 0),
        (*SONNET, 6, 0, 0, 6000, None, None, 600, 4.5, 0),
        ("second", "codex", "gpt", 0, 0, 2, None, None, None, None, 1, 0),
        ("qa", "claude", "haiku", 0, 1, 0, None, None, None, None, 0.25, 0),
        (*HAIKU, 2, 0, 0, 2000, None, None, 200, 0.2, 0),
        (*GPT, 2, 0, 0, 2000, None, None, 200, None, 1),
    ],
    "checks": [("pytest", 14, 4, 1, 0.2857, 60)],  # the batch's run counts once
    "flaky_tests": [("t::pages", "pytest", 14, 1, 0.0714, date(2100, 3, 1))],
    "false_claims": [(*GPT, 2, 2, 1), (*HAIKU, 2, 1, 0.5), (*OPUS, 2, 1, 0.5), (*SONNET, 6, 2, 0.3333)],
    "rework": [
        (*HAIKU, 1, 1, 1, 1, 0, 3),
        (*OPUS, 1, 1, 1, 0, 1, 0),
        (*SONNET, 5, 1, 0.2, 0, 1, 0),
        (*GPT, 1, 0, 0, 0, 0, None),
    ],
    "waiting": [("failure", 1, 3600, 3600, 3600, 1, date(2100, 3, 1)), ("disagreement", 1, 900, 900, 900, 0, None)],
}


def figures(reports):
    return {name: [tuple(row.values()) for row in report.rows] for name, report in reports.items()}


def picked(report, *columns):
    return [tuple(row[column] for column in columns) for row in report.rows]


def test_every_figure(known):
    assert figures(charter.stats(known.ledger)) == EXPECTED


def test_the_printed_query_gives_the_report(cli, known):
    assert list(charter.sql(known.ledger, cli("stats", "time", "--show-sql").stdout)) == EXPECTED["time"]
    grouped = cli("stats", "pass_rate", "--by", "label", "--show-sql").stdout
    assert ("backend", 3, 1, 0.3333) in list(charter.sql(known.ledger, grouped))


def test_every_cost_figure_has_the_same_total_since_any_moment(known):
    columns = {"cost": "cost_usd", "cost_per_packet": "spent_usd", "throughput": "cost_usd"}
    for name, report in charter.stats(known.ledger, list(columns), since="2100-03-01T10:00Z").items():
        assert sum(row[columns[name]] or 0 for row in report.rows) == pytest.approx(14.1)


def test_the_views_agree_on_the_cost(known):
    query = """SELECT (SELECT sum(cost_usd) FROM packets), (SELECT sum(spent_usd) FROM outcomes),
        (SELECT sum(cost_usd) + sum(review_cost_usd) + sum(second_cost_usd) FROM requests)"""
    assert list(charter.sql(known.ledger, query)) == [pytest.approx((14.95,) * 3)]


def test_since_and_at_split_the_history(known):
    late = figures(charter.stats(known.ledger, ["throughput", "time"], since="2100-03-02T00:00Z"))
    assert late == {"throughput": EXPECTED["throughput"][:1], "time": [(4, *seconds(185, 120, 0, 40, 4, 6, 15))]}
    early = charter.stats(known.ledger, "cost_per_packet", at="2100-03-01T10:30Z")["cost_per_packet"]
    assert ("opus", 1, 2) in picked(early, "model", "accepted", "spent_usd")  # not yet rejected


def test_a_packet_counts_once_under_each_of_its_labels(known):
    found = charter.stats(known.ledger, by="label")
    assert set(REPORTS) - set(found) == {"checks", "flaky_tests", "waiting"}
    assert all("label" in report.rows[0] for report in found.values())
    assert set(picked(found["outcomes"], "label", "packets", "verified_rate")) == {
        ("backend", 3, 0.6667),
        ("billing", 1, 0),
        ("frontend", 2, 0),
        (None, 4, 0.5),  # two models tried search
    }
    assert dict(picked(found["cost_per_packet"], "label", "spent_usd")) == {
        "backend": 8.6,
        "billing": 3.1,
        "frontend": 2,
        None: 4.35,
    }
    assert picked(found["time"], "label", "total_seconds", "setup_seconds")[0] == ("backend", *seconds(214, 25))


def test_other_groups(cli, known):
    found = json.loads(cli("stats", "time", "--by", "Model", "--by", "complexity", "--json", repo=known).stdout)
    assert [tuple(row.values())[:4] for row in found[:2]] == [
        ("sonnet", "simple", 2, 185 * 60),
        ("sonnet", "medium", 3, 123 * 60),
    ]
    by_role = charter.stats(known.ledger, "cost", by="agent")["cost"]
    assert picked(by_role, "agent", "cost_usd") == [("dev", 13.7), ("second", 1), ("qa", 0.25)]
    assert "Did you mean 'label'?" in cli("stats", "--by", "labels", status=2).stderr
    assert "has its own groups" in cli("stats", "checks", "--by", "label", status=2).stderr


def test_each_end_of_a_disagreement(repo):
    with scripted(repo.ledger) as s:

        def judged(name):
            return s.add(name).claim().work("sonnet", 1, 1.0).second(0.5).check()

        judged("first").disagree().approve().check().land("own_test", "disagreed")
        judged("second").disagree().approve(second=True).end("BLOCKED", cause="protected").approve()
        s.land("own_test", "disagreed")
        judged("note").disagree().retry().claim().work("sonnet", 1, 1.0).check().land("own_test", "mended")
        judged("mended").end("FIXING").work("sonnet", 1, 1.0).check().land("own_test", "mended")
        judged("waits").disagree()
        judged("no usable test").land("own_test", "none")
    rows = charter.sql(repo.ledger, "SELECT opinion, choice FROM second_opinions ORDER BY seq")
    assert list(rows) == [
        ("disagreed", "first"),
        ("disagreed", "second"),
        ("disagreed", "note"),
        ("mended", None),
        ("disagreed", None),
        ("none", None),
    ]
    [row] = figures(charter.stats(repo.ledger, "proof"))["proof"]
    assert row == (*SONNET, "gpt", 4, 1, 0, 0, 0, 4, 0, 6, 5, 0.8333, 1, 1, 1, 1, 3, 0.6)


def test_what_revisions_holds_and_conflicts_count_as(repo):
    with scripted(repo.ledger) as s:

        def done(model):
            return s.claim().work(model, 1, 1.0).land("own_test")

        s.add("revised twice"), done("haiku").revise("again"), done("sonnet").revise("again"), done("opus")
        s.add("its revision is still queued"), done("haiku").revise("queued")
        kept = s.add("its revision was dropped").packet
        done("haiku").revise("dropped").move("CANCELLED")
        s.write(p.PacketRevised(packet=kept, revision=s.packet, dropped=True))
        first = s.add("rejected after its revision").packet
        (
            done("haiku").revise("in vain"),
            done("opus").write(p.PhaseChanged(packet=first, phase="CANCELLED", reason="no")),
        )
        s.add("lacks a proof").claim().work("gpt", 1, 1.0).end("BLOCKED", cause="proof")
        s.add("lacks signatures").claim().work("gpt", 1, 1.0).end("BLOCKED", cause="approvals")
        s.add("asked for a test").claim().work("gpt", 1, 1.0).end("FIXING", fix_iteration=0)
        s.add("overtaken").claim().work("gpt", 1, 1.0).record(files_changed=1, conflicts=("a.py",)).end("FIXING")
    assert list(charter.sql(repo.ledger, "SELECT model, outcome, charged_to.model, accepted FROM outcomes")) == [
        ("haiku", "revised", "haiku", False),
        ("sonnet", "revised", "haiku", False),
        ("opus", "tested", "haiku", True),
        ("haiku", "revised", "haiku", False),
        ("haiku", "tested", "haiku", True),
        ("haiku", "rejected", "haiku", False),
        ("opus", "tested", "haiku", False),
        ("gpt", "held", "gpt", False),
        ("gpt", "waiting", "gpt", False),
        ("gpt", "waiting", "gpt", False),
        ("gpt", "waiting", "gpt", False),
    ]


def test_a_later_recheck_is_no_part_of_a_packets_life(repo):
    with scripted(repo.ledger) as s:
        s.add("old").claim().work("sonnet", 10, 1.0).check().land("none").wait(500).setup(3).check(purpose="recheck")
    assert figures(charter.stats(repo.ledger, "time"))["time"] == [(1, *seconds(12, 0, 0, 10, 1, 1, 0))]


@pytest.mark.parametrize("options", [["x.xlsx"], ["x.XLSX", "--format", "csv"], ["x.tsv"]])
def test_a_file_is_not_named_for_a_format_that_it_lacks(cli, story, options):
    assert "csv, json, markdown, parquet" in cli("sql", "FROM packets", "--output", *options, status=2).stderr
    assert not (story.path / options[0]).exists()


def test_ages_are_counted_from_the_moment_shown(cli, story):
    assert " 3h " in cli("queue", "--at", "2100-03-01T12:30Z").stdout
    assert " 1d " in cli("queue", "--at", story.ledger.position().seq).stdout


def as_on_a_terminal(monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")


def test_plain_stats_is_the_one_screen_of_the_manual(cli, known, monkeypatch):
    as_on_a_terminal(monkeypatch)
    shown = cli("stats", repo=known).stdout
    assert f"$ charter stats\n{shown}```" in MANUAL.read_text()
    assert shown.count("\n") <= 24


def test_a_wide_report_is_several_tables_on_a_terminal(cli, known, monkeypatch):
    as_on_a_terminal(monkeypatch)
    lines = cli("stats", "proof", repo=known).stdout.splitlines()
    assert sum(line.startswith("dev    claude  sonnet  gpt ") for line in lines) > 1
    assert max(map(len, lines)) <= 80


def test_a_cost_that_leaves_some_out_says_so(cli, known):
    lines = cli("stats", "--by", "agent", repo=known).stdout.splitlines()
    assert any(" $14.95+ " in line for line in lines)
    assert "+ Some costs are unknown, and are left out." in lines


def test_other_formats_have_plain_numbers_and_every_report(cli, known):
    csv = cli("stats", "attempts", "--format", "csv", repo=known).stdout
    assert csv == "attempts,packets,done,failed\n1,7,6,1\n2,2,2,0\n"
    everything = json.loads(cli("stats", "--json", repo=known).stdout)
    assert list(everything) == list(REPORTS)
    assert everything["cost"][-1]["cost_usd"] is None
    assert cli("stats", "attempts", "--format", "md", repo=known).stdout.endswith("| 2 | 2 | 2 | 0 |\n")
    assert "one report" in cli("stats", "--format", "csv", status=2).stderr
    assert "Did you mean 'cost'?" in cli("stats", "costs", status=2).stderr


def test_an_empty_ledger_has_empty_reports(cli, repo):
    assert cli("stats", repo=repo).stdout.count("Nothing to show.") == 3
    assert cli("stats", "--format", "md", "--by", "agent", repo=repo).stdout.count("## ") == len(REPORTS) - 3
