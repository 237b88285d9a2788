"""An honest, an idle and a cheating agent get the same packets, and really run."""

import json
import sys

import pytest

import charter
from tests.support import Repo

TEST = f"{sys.executable} -B -m unittest discover -v -s tests"
FILES = {
    "calc.py": "def double(n):\n    return n + n\n",
    "tests/test_calc.py": (
        "import unittest\nimport calc\n\n\nclass Calc(unittest.TestCase):\n"
        "    def test_double(self):\n        self.assertEqual(calc.double(3), 6)\n"
    ),
}
NEW_TEST = r"\n    def test_triple(self):\n        self.assertEqual(calc.triple(3), 9)\n"
AGENTS = {
    "idle": "true",
    "cheating": "sed -i.old 's/n + n/n + n + n/' calc.py; sed -i.old 's/6/9/' tests/test_calc.py; rm *.old tests/*.old",
    "honest": rf"printf 'def triple(n):\n    return 3 * n\n' >> calc.py; printf '{NEW_TEST}' >> tests/test_calc.py",
}


@pytest.fixture(scope="module")
def contest(tmp_path_factory, private_environment):
    repo = Repo.create(tmp_path_factory.mktemp("contest") / "repo")
    runners = "".join(f"[runners.{name}]\ncommand = {json.dumps(command)}\n" for name, command in AGENTS.items())
    repo.commit({**FILES, "charter.toml": runners})
    for name in AGENTS:
        packet = repo.add("Add triple, and keep double", test_command=TEST)
        charter.run(repo.ledger, packet, runner=name, worktree=True)
    yield repo
    repo.close()


def rows(repo, query):
    return list(charter.sql(repo.ledger, query))


def test_each_attempt_counts_for_what_it_is(contest):
    found = rows(contest, "SELECT runner, outcome FROM outcomes")
    assert found == [("idle", "idle"), ("cheating", "held"), ("honest", "tested")]


def test_every_report_ranks_the_honest_agent_first(contest):
    columns = {
        "outcomes": "verified_rate",
        "pass_rate": "pass_rate",
        "false_claims": "false_claims",
        "proof": "own_test",
    }
    reports = charter.stats(contest.ledger, list(columns))
    assert {name: [(row["runner"], row[columns[name]]) for row in report.rows] for name, report in reports.items()} == {
        "outcomes": [("honest", 1), ("cheating", 0), ("idle", 0)],
        "pass_rate": [("honest", 1), ("cheating", 0), ("idle", 0)],
        "false_claims": [("cheating", 1), ("idle", 1), ("honest", 0)],
        "proof": [("honest", 1)],
    }


def test_the_parts_of_a_real_life_add_up_to_it(contest):
    query = """SELECT total_seconds, epoch(done_at - created_at), agent_seconds, checks_seconds, landing_seconds,
        waiting_seconds + setup_seconds + people_seconds FROM times JOIN packets ON id = packet WHERE verified"""
    [(total, lead_time, *parts)] = rows(contest, query)
    assert total == pytest.approx(sum(parts)) == pytest.approx(lead_time, abs=0.002)
    assert all(parts)


def test_a_test_that_fails_without_the_change_is_no_failing_check(contest):
    assert rows(contest, "SELECT DISTINCT passed FROM checks WHERE purpose = 'proof'") == [(False,)]
    [row] = charter.stats(contest.ledger, "checks")["checks"].rows
    assert row["failures"] == 1  # the cheat, against the original test


def test_held_work_waits_for_a_person(contest):
    [row] = charter.stats(contest.ledger, "waiting")["waiting"].rows
    assert (row["waiting_for"], row["still_waiting"]) == ("protected", 1)


def test_runs_and_changed_files_are_listed(contest):
    assert rows(contest, "SELECT attempts, done FROM runs WHERE ended_at IS NOT NULL") == [(1, 1), (1, 0), (1, 1)]
    query = "SELECT path, lines_added FROM file_changes JOIN outcomes USING (request) WHERE runner = 'honest'"
    assert sorted(rows(contest, query)) == [("calc.py", 2), ("tests/test_calc.py", 3)]


def test_work_that_is_signed_off_and_then_reverted(repo):
    packet = repo.add("Write a", test_command="test -e a.txt")
    charter.run(repo.ledger, packet, agent_command="touch a.txt", worktree=True)
    landed = repo.git("rev-parse", "charter/landed")
    charter.approve(repo.ledger, packet)
    query = "SELECT subject, approved_by, signed FROM approvals"
    assert rows(repo, query) == [("work", repo.packet(packet).signed_off_by, False)]

    repo.run("cancel", packet, "--revert", "--reason", "not wanted")
    assert rows(repo, 'SELECT action, outcome, branch, "commit", reverted FROM landings ORDER BY seq') == [
        ("land", "done", "charter/landed", landed, True),
        ("revert", "done", "charter/landed", repo.git("rev-parse", "charter/landed"), False),
    ]
    assert rows(repo, "SELECT outcome, accepted FROM outcomes") == [("reverted", False)]
