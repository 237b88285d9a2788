"""The views and reports on what the harness really writes."""

import json

import charter
from charter.harness.context import Interrupted, Observer
from tests.sql.agreement import assert_views_equal_folds
from tests.support import UNITTEST


def test_fixes_retries_edits_cancels_and_manual_closes(repo):
    ledger = repo.ledger

    def run(packet, command, **options):
        charter.run(ledger, packet, agent_command=command, **options)
        return repo.packet(packet).phase

    fixed = repo.add("Write two lines", test_command="test $(wc -l < a.txt) = 2", success_criteria=["It has two"])
    assert run(fixed, "echo line >> a.txt") == "DONE"
    repo.commit({})

    retried = repo.add("Write b", test_command="test -e b.txt")
    assert run(retried, "exit 3") == "FAILED"
    charter.edit(ledger, retried, priority="P0", after=[fixed])
    charter.retry(ledger, retried, note="Try again")
    assert run(retried, "touch b.txt", worktree=True) == "DONE"
    charter.approve(ledger, retried)
    charter.cancel(ledger, retried, reason="not wanted")

    claimed = repo.add("Write c", test_command="test -e c.txt", success_criteria=["It exists"])
    request = charter.claim(ledger, claimed)
    repo.write({"c.txt": "c"})
    charter.report(ledger, request=request.id, status="done", criteria_met={"it exists.": True})

    by_hand = repo.add("Phone the customer")
    charter.report(ledger, packet=by_hand, status="done", message="Phoned", verify=False)
    charter.cancel(ledger, repo.add("Never mind"))

    for seq in [ledger.position().seq // 2, None]:
        assert_views_equal_folds(ledger, seq)
    rows = charter.sql(ledger, "SELECT attempts, verified, rejected, manual FROM packets ORDER BY seq")
    assert list(rows) == [
        (2, True, False, False),
        (2, False, True, False),
        (1, True, False, False),
        (0, False, False, True),
        (0, False, False, None),
    ]
    assert list(charter.sql(ledger, f"SELECT met, claimed FROM criteria WHERE packet = '{claimed}'")) == [(True, True)]
    reports = charter.stats(ledger)

    def total(report, column):
        return sum(row[column] for row in reports[report].rows)

    assert [total("throughput", column) for column in ("created", "done", "failed", "attempts")] == [5, 3, 0, 5]
    assert (total("pass_rate", "first_attempts"), total("pass_rate", "passed")) == (3, 1)
    assert (total("false_claims", "claims"), total("false_claims", "false_claims")) == (4, 2)
    assert total("cost_per_packet", "accepted") == 2


def test_a_packet_that_goes_on_with_only_its_checks_took_one_attempt(repo):
    class InterruptOnce(Observer):
        due = True

        def step(self, packet, text):
            if self.due and text.startswith("test:"):
                self.due = False
                raise Interrupted("the run was interrupted")

    packet = repo.add("Write a", test_command="test -e a.txt")
    charter.run(repo.ledger, packet, agent_command="touch a.txt", observer=InterruptOnce())
    assert [entry.phase for entry in repo.packet(packet).phase_history].count("EXECUTING") == 2

    assert_views_equal_folds(repo.ledger)
    query = "SELECT attempts, r.status, checks_passed FROM packets AS p JOIN requests AS r ON p.id = packet"
    assert list(charter.sql(repo.ledger, query)) == [(1, "done", True)]
    [day] = charter.stats(repo.ledger, "throughput")["throughput"].rows[:1]
    assert (day["done"], day["attempts"], day["pass_rate"]) == (1, 1, 1)


def test_a_person_takes_the_second_agents_work(repo):
    def agent(code, name, claim):
        test = f"import a, unittest\\nclass T(unittest.TestCase):\\n  def test_{name}(self): assert {claim}\\n"
        write_test = f"printf '{test}' > test_{name}.py"
        return json.dumps(f"echo 'def f(n): return {code}' > a.py; {write_test}")

    settings = f"""
        [runners.one]
        command = {agent("n + 2", "one", "a.f(2) == 4")}
        [runners.two]
        command = {agent("n * 2", "two", "a.f(3) == 6")}
        [agents.second]
        runner = "two"
    """
    repo.commit({"charter.toml": settings, "a.py": "def f(n): return n\n", ".gitignore": "__pycache__\n"})
    packet = repo.add("Make f double", test_command=UNITTEST, second_opinion=True)
    charter.run(repo.ledger, packet, runner="one")
    assert repo.packet(packet).cause == "disagreement"
    charter.approve(repo.ledger, packet, second=True)

    rows = charter.sql(repo.ledger, "SELECT outcome, accepted FROM outcomes")
    assert list(rows) == [("waiting", False), ("rejected", True)]
    [row] = charter.stats(repo.ledger, "proof")["proof"].rows
    assert [row[name] for name in ("runner", "second_model", "disagreed", "took_second")] == ["one", "two", 1, 1]
